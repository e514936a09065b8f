#pragma once

#include <fmt/core.h>

#include <map>

#include "tools/lpfinfo/schedule.hpp"

// Turns the results of all hosts into a few lines of text. Free of I/O.

namespace lpf::tools {

struct LinkSpeed {
  double latency_seconds;
  double bytes_per_second;
};

/// The measurements of one route, by host.
using RouteSamples = std::map<std::string, std::vector<LinkSpeed>>;

/// From the name of a property to its value, by host.
using HostProperties = std::map<std::string, std::map<std::string, std::string>>;

/// The latency and the bandwidth at `index`, where each is sorted from best to worst.
[[nodiscard]] LinkSpeed select_speed(std::vector<LinkSpeed> speeds, size_t index);

/// The median speed, and a warning for the hosts that are much slower, the slowest first. A host is
/// rated by its best measurement, since a slow partner affects the others.
[[nodiscard]] std::string format_route(Route route, const RouteSamples& samples);

/// The most common value of each property, and a warning for the hosts that have another.
[[nodiscard]] std::string format_hosts(const HostProperties& hosts);

[[nodiscard]] inline std::string format_row(const std::string& name, const std::string& value) {
  return fmt::format("  {:<16} {}\n", name + ":", value);
}

/// "a, b, c and 5 more"
[[nodiscard]] std::string format_list(const std::vector<std::string>& items);

}  // namespace lpf::tools
