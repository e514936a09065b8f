#pragma once

#include <cstdint>
#include <sstream>

#include "tools/common/options.hpp"

namespace lpf::tools {

/// Processes in one MPI job, far above the largest machine's.
inline constexpr unsigned max_process_count = 1U << 24;

struct Host {
  std::string name;
  unsigned slot_count;

  bool operator==(const Host&) const = default;
};

/// Each name once, in the order of first occurrence.
using Hosts = std::vector<Host>;

/// Launchers pass the name to ssh and a remote shell, so it must not parse as an option or command.
inline void check_host_name(const std::string& name) {
  if (name.empty() || name.starts_with('-') || !is_alphanumeric_or(name, ".-_@")) {
    reject_input("'{:.80}' is not a host name", name);
  }
  if (name.find_first_not_of("0123456789") == name.npos) {
    reject_input("'{0:.80}' is not a host name; a count is written HOST:{0:.80}", name);
  }
}

inline Hosts parse_host_line(std::string_view line) {
  Hosts entries;  // A slot_count of 0 means that none is given.
  unsigned max_slots = 1;
  for (const std::string& field : split(line.substr(0, line.find('#')), " \t,;")) {
    const size_t separator = field.find_first_of(":=");
    const std::string key = field.substr(0, separator);
    const auto parse_count = [&] {
      return parse_number_in_range(field.substr(separator + 1), 1U, max_process_count);
    };
    if (separator == field.npos || field[separator] == ':') {
      check_host_name(key);
      entries.push_back({key, separator == field.npos ? 0 : parse_count()});
    } else if (!entries.empty() && entries.back().slot_count == 0 && key == "slots") {
      entries.back().slot_count = parse_count();
    } else if (entries.size() == 1 && (key == "max_slots" || key == "max-slots")) {
      max_slots = parse_count();
    } else {
      reject_input("'{:.80}' does not match HOST, HOST:N or HOST slots=N", field);
    }
  }
  for (Host& entry : entries) {
    if (entry.slot_count == 0) entry.slot_count = max_slots;
  }
  return entries;
}

/// Parses entries HOST, HOST:N or HOST slots=N, separated by white space, commas or semicolons,
/// with comments from # to the end of the line. The default is one slot, and repeats add up.
/// Throws std::invalid_argument, which names the line if `file` is not empty.
[[nodiscard]] inline Hosts parse_hosts(std::string_view text, std::string_view file = "") {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  if (text.find('\0') != text.npos) reject_input("{} is UTF-16 or binary; save it as UTF-8", file);

  Hosts hosts;
  std::map<std::string, size_t> host_indices;
  unsigned slot_count = 0;
  std::istringstream lines{std::string(text)};
  const char line_end = text.find('\n') == text.npos ? '\r' : '\n';
  std::string line;
  for (unsigned line_number = 1; std::getline(lines, line, line_end); ++line_number) {
    std::ranges::replace(line, '\r', ' ');
    call_with_error_prefix(file.empty() ? "" : fmt::format("{}:{}: ", file, line_number), [&] {
      for (const Host& entry : parse_host_line(line)) {
        slot_count += entry.slot_count;
        if (slot_count > max_process_count) reject_input("more than {} slots", max_process_count);
        const auto [found, is_new] = host_indices.try_emplace(entry.name, hosts.size());
        if (is_new) hosts.push_back({entry.name, 0});
        hosts[found->second].slot_count += entry.slot_count;
      }
    });
  }
  if (hosts.empty()) reject_input("{} names no host", file.empty() ? "the list" : file);
  return hosts;
}

[[nodiscard]] inline unsigned count_slots(const Hosts& hosts) {
  unsigned slot_count = 0;
  for (const Host& host : hosts) slot_count += host.slot_count;
  return slot_count;
}

/// Adds slots up to `process_count`, in proportion and with the remainder on the first hosts.
/// Launchers differ in where they would start the excess processes.
[[nodiscard]] inline Hosts oversubscribe_hosts(Hosts hosts, unsigned process_count) {
  const std::uint64_t total = count_slots(hosts);
  if (hosts.empty() || process_count <= total) return hosts;
  for (Host& host : hosts) {
    host.slot_count = static_cast<unsigned>(std::uint64_t{host.slot_count} * process_count / total);
  }
  const unsigned remainder = process_count - count_slots(hosts);
  for (unsigned i = 0; i < remainder; ++i) ++hosts[i].slot_count;
  return hosts;
}

}  // namespace lpf::tools
