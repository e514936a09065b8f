#include "support/limits.hpp"

#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace lpf {
namespace {

namespace fs = std::filesystem;

/// The minimum of `read_limit` over this process's cgroups of `controller` (v1 or v2) and their
/// ancestors. `read_limit` returns nothing for a cgroup directory that sets no limit.
using CgroupReader = std::optional<double> (*)(const fs::path& directory);
std::optional<double> read_cgroup_limit(const fs::path& root, const std::string& controller,
                                        CgroupReader read_limit) {
  std::optional<double> min_limit;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "ID:CONTROLLERS:PATH", with no controllers in version 2.
  for (std::string id, controllers, path; std::getline(groups, id, ':') &&
                                          std::getline(groups, controllers, ':') &&
                                          std::getline(groups, path);) {
    if (!controllers.empty() &&
        ("," + controllers + ",").find("," + controller + ",") == std::string::npos) {
      continue;
    }
    // A container sees only the lower part of the path, at the top of the mount: try every level.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      const auto limit = read_limit(root / "sys/fs/cgroup" / controllers / group);
      if (limit && (!min_limit || *limit < *min_limit)) min_limit = limit;
      if (group.empty()) break;
    }
  }
  return min_limit;
}

/// Version 2 keeps "QUOTA PERIOD" in one file and version 1 in two. No limit is "max" or -1.
std::optional<double> read_quota(const fs::path& group) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return quota / period;
}

/// Empty for a missing file, or for "max".
std::optional<double> read_bytes(const fs::path& file) {
  double bytes = 0;
  return std::ifstream(file) >> bytes ? std::optional(bytes) : std::nullopt;
}

std::optional<double> read_ram_limit(const fs::path& group) {
  const auto version_2_limit = read_bytes(group / "memory.max");
  return version_2_limit ? version_2_limit : read_bytes(group / "memory.limit_in_bytes");
}

// Version 2 limits the swap alone, and version 1 its sum with the RAM.

std::optional<double> read_swap_limit(const fs::path& group) {
  return read_bytes(group / "memory.swap.max");
}

std::optional<double> read_total_limit(const fs::path& group) {
  return read_bytes(group / "memory.memsw.limit_in_bytes");
}

/// The number after `key` in a file with one key per line.
std::optional<double> read_field(const fs::path& file, std::string_view key) {
  std::ifstream lines(file);
  for (std::string word; lines >> word; std::getline(lines, word)) {
    if (double value = 0; word == key && lines >> value) return value;
  }
  return std::nullopt;
}

std::optional<double> read_available_ram(const fs::path& group) {
  const auto limit = read_ram_limit(group);
  if (!limit) return std::nullopt;
  const auto version_2_usage = read_bytes(group / "memory.current");
  const auto read_cache_size = [&](const std::string& key) {
    return read_field(group / "memory.stat", version_2_usage ? key : "total_" + key).value_or(0);
  };
  const double usage =
      version_2_usage ? *version_2_usage : read_bytes(group / "memory.usage_in_bytes").value_or(0);
  return std::max(
      0.0, *limit - usage + read_cache_size("active_file") + read_cache_size("inactive_file"));
}

}  // namespace

std::size_t round_up_to_page(std::size_t size) {
  return (size + getpagesize() - 1) / getpagesize() * getpagesize();
}

std::optional<double> read_cpu_quota(const fs::path& root) {
  return read_cgroup_limit(root, "cpu", read_quota);
}

std::size_t read_memory_limit(const fs::path& root, std::size_t ram, std::size_t swap) {
  const auto apply_limit = [&](std::size_t size, CgroupReader read_limit) {
    const auto bytes = static_cast<double>(size);
    return static_cast<std::size_t>(
        std::min(bytes, read_cgroup_limit(root, "memory", read_limit).value_or(bytes)));
  };
  const std::size_t usable_ram = apply_limit(ram, read_ram_limit);
  if (swap == 0) return usable_ram;
  return apply_limit(usable_ram + apply_limit(swap, read_swap_limit), read_total_limit);
}

std::size_t get_memory_limit() {
  static const std::size_t limit = [] {
    struct sysinfo host {};
    sysinfo(&host);
    return read_memory_limit("/", host.totalram * host.mem_unit, host.totalswap * host.mem_unit);
  }();
  return limit;
}

std::size_t get_available_memory(const fs::path& root) {
  const auto kibibytes = read_field(root / "proc/meminfo", "MemAvailable:");
  const double bytes = kibibytes ? *kibibytes * 1024 : static_cast<double>(get_memory_limit());
  return static_cast<std::size_t>(
      std::min(bytes, read_cgroup_limit(root, "memory", read_available_ram).value_or(bytes)));
}

bool is_overcommit_allowed() {
  constexpr int strict_mode = 2;
  int mode = 0;
  std::ifstream("/proc/sys/vm/overcommit_memory") >> mode;
  return mode != strict_mode;
}

}  // namespace lpf
