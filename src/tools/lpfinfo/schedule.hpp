#pragma once

#include <string>
#include <vector>

#include "support/types.hpp"

// Which processes exchange data in the self-test, and in which order. Free of I/O.

namespace lpf::tools {

enum class Route { threads, within_host, between_hosts };
inline constexpr size_t route_count = 3;

struct ProcessLocation {
  std::string host;
  int os_pid;
};

/// Disjoint pairs of processes, which exchange data at the same time.
struct Round {
  Route route;
  bool is_measured;
  std::vector<std::pair<Pid, Pid>> pairs = {};
};

/// `locations` is indexed by pid. Each pair of hosts is in a round, and each process that has a
/// peer. There are about as many rounds as hosts, or as processes on a host if that is more, and at
/// most seven are measured; those come first.
[[nodiscard]] std::vector<Round> build_schedule(const std::vector<ProcessLocation>& locations);

}  // namespace lpf::tools
