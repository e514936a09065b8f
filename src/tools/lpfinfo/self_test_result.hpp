#pragma once

#include <fmt/core.h>

#include "engines/registry.hpp"
#include "tools/common/child_process.hpp"

namespace lpf::tools {

/// Whether an engine or a GPU runtime works on this machine.
struct SelfTestResult {
  std::string_view name;
  bool is_usable;
  std::string reason;  ///< One line. After a failure, the cause and a hint.
  Arguments device_lines{};
};

/// LPF's first message, or else the first paragraph: launchers put theirs between separator lines.
[[nodiscard]] inline std::string extract_error_message(std::string_view output) {
  const Arguments lines = split(output, "\r\n");
  for (const std::string& line : lines) {
    if (line.starts_with("lpf") || line.starts_with("LPF")) return line;
  }
  Arguments words;
  for (const std::string& line : lines) {
    const bool is_separator = line.find_first_not_of("-=* \t") == line.npos;
    if (is_separator && !words.empty()) break;
    if (!is_separator) append(words, split(line, " \t"));
  }
  constexpr size_t max_word_count = 40;
  const char* ellipsis = words.size() > max_word_count ? " ..." : "";
  words.resize(std::min(words.size(), max_word_count));
  return format_arguments(words, Quoting::none) + ellipsis;
}

[[nodiscard]] inline SelfTestResult evaluate_self_test(const EngineInfo& engine,
                                                       const Arguments& command,
                                                       const ExitStatus& status,
                                                       std::string_view output) {
  if (status.code == 0) return {engine.name, true, "two processes exchanged data"};
  std::string cause = status.termination_signal == SIGALRM
                          ? "timed out"
                          : fmt::format("ended with status {}", status.code);
  if (const auto message = extract_error_message(output); !message.empty()) cause += ": " + message;
  return {engine.name, false,
          fmt::format("the self-test {}. Check {}, then try: {}", cause,
                      engine.uses_mpi ? "the MPI installation and the LPF and MPI variables"
                                      : "the LPF installation and variables",
                      format_arguments(command, Quoting::where_needed))};
}

}  // namespace lpf::tools
