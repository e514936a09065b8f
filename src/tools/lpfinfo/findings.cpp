#include "tools/lpfinfo/findings.hpp"

#include <algorithm>
#include <array>

namespace lpf::tools {
namespace {

/// Ratios to the median. A link at half of its width is slow. Latency also varies with the number
/// of switches on the path.
constexpr double max_bandwidth_ratio = 1.8;
constexpr double max_latency_ratio = 4;

constexpr size_t max_list_size = 8;

constexpr std::array route_names{"between threads", "within a host", "between hosts"};

std::string format_speed(const LinkSpeed& speed) {
  return fmt::format("{:.2f} us, {:.3g} GB/s", speed.latency_seconds * 1e6,
                     speed.bytes_per_second * 1e-9);
}

}  // namespace

LinkSpeed select_speed(std::vector<LinkSpeed> speeds, size_t index) {
  std::ranges::sort(speeds, {}, &LinkSpeed::latency_seconds);
  const double latency_seconds = speeds[index].latency_seconds;
  std::ranges::sort(speeds, std::greater{}, &LinkSpeed::bytes_per_second);
  return {latency_seconds, speeds[index].bytes_per_second};
}

std::string format_list(const std::vector<std::string>& items) {
  std::string text;
  for (size_t i = 0; i < std::min(items.size(), max_list_size); ++i)
    text += (i == 0 ? "" : ", ") + items[i];
  if (items.size() > max_list_size)
    text += fmt::format(" and {} more", items.size() - max_list_size);
  return text;
}

std::string format_route(Route route, const RouteSamples& samples) {
  std::vector<LinkSpeed> best_speeds;
  std::multimap<double, std::pair<std::string, LinkSpeed>> by_bandwidth;
  for (const auto& [host, speeds] : samples) {
    const LinkSpeed best = best_speeds.emplace_back(select_speed(speeds, 0));
    by_bandwidth.insert({best.bytes_per_second, {host, best}});
  }
  const LinkSpeed median = select_speed(best_speeds, (best_speeds.size() - 1) / 2);
  std::vector<std::string> slow_hosts;
  for (const auto& [bandwidth, entry] : by_bandwidth) {
    const auto& [host, best] = entry;
    if (bandwidth * max_bandwidth_ratio < median.bytes_per_second ||
        best.latency_seconds > max_latency_ratio * median.latency_seconds) {
      slow_hosts.push_back(fmt::format("{} ({})", host, format_speed(best)));
    }
  }
  const std::string name = route_names.at(static_cast<size_t>(route));
  std::string text = format_row(name, format_speed(median));
  if (!slow_hosts.empty())
    text += fmt::format("  WARNING: slow {}: {}\n", name, format_list(slow_hosts));
  return text;
}

std::string format_hosts(const HostProperties& hosts) {
  std::vector<std::string> host_names;
  std::map<std::string, std::map<std::string, std::vector<std::string>>> hosts_by_value;
  for (const auto& [host, properties] : hosts) {
    host_names.push_back(host);
    for (const auto& [name, value] : properties) hosts_by_value[name][value].push_back(host);
  }
  std::string text = format_row("names", format_list(host_names));
  for (const auto& [name, groups] : hosts_by_value) {
    const auto common =
        std::ranges::max_element(groups, {}, [](const auto& group) { return group.second.size(); });
    text += format_row(name, common->first);
    for (const auto& [value, odd_hosts] : groups) {
      if (value == common->first) continue;
      text +=
          fmt::format("  WARNING: different {} on {}: {}\n", name, format_list(odd_hosts), value);
    }
  }
  return text;
}

}  // namespace lpf::tools
