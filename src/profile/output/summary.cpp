#include "profile/output/summary.hpp"

#include <algorithm>
#include <set>

namespace lpf::profile {
namespace {

/// With three significant digits, except in the smallest unit. Each unit is `base` of the previous.
std::string format_with_unit(double value, double base, std::initializer_list<const char*> units) {
  const char* const* unit = units.begin();
  for (; value >= 999.5 && unit + 1 != units.end(); ++unit) value /= base;
  const int precision = unit == units.begin() || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, precision, *unit);
}

}  // namespace

Summary::Summary(const ProfileData& profile_data)
    : data(profile_data), events(data.get_ordered_events()) {
  std::map<std::string, std::pair<SourceLocation, CallSite>> sites_by_name;
  for (const CallSite& site : data.sites) {
    const SourceLocation location = resolve_address(site.packed_address);
    auto& [merged_location, merged] =
        sites_by_name[location.file + site_names.emplace_back(location.to_string())];
    merged_location = location;
    merged.totals += site.totals;
    for (const auto& [track, seconds] : site.caused_wait_seconds)
      merged.caused_wait_seconds[track] += seconds;
  }
  for (const auto& [name, entry] : sites_by_name) {
    const auto& [location, site] = entry;
    const auto slowest = std::ranges::max_element(site.caused_wait_seconds, {},
                                                  [](const auto& wait) { return wait.second; });
    rows.push_back({location, site.totals,
                    slowest != site.caused_wait_seconds.end() ? slowest->first : Track{}});
  }
  std::ranges::stable_sort(rows, std::greater(),
                           [](const Row& row) { return row.totals.get_elapsed_seconds(); });

  std::set<Track> track_set;
  for (const Event& event : events) {
    track_set.insert(event.track);
    start = std::min(start, event.start);
    end = std::max(end, event.end);
  }
  for (const auto& [pair, bytes] : data.traffic) track_set.insert({pair.first, pair.second});
  tracks.assign(track_set.begin(), track_set.end());
}

std::size_t Summary::get_track_index(Track track) const {
  return std::ranges::lower_bound(tracks, track) - tracks.begin();
}

std::string format_track(Track track) {
  return track.inner == 0 ? std::to_string(track.outer)
                          : fmt::format("{}.{}", track.outer, track.inner);
}

std::string format_seconds(double seconds) {
  return format_with_unit(seconds * 1e9, 1000, {"ns", "us", "ms", "s"});
}

std::string format_bytes(double bytes) {
  return format_with_unit(bytes, 1024, {"B", "KiB", "MiB", "GiB", "TiB"});
}

std::vector<std::array<std::string, 9>> format_table(const Summary& summary) {
  std::vector<std::array<std::string, 9>> table{
      {"supersteps", "messages", "h", "compute", "wait", "slowest", "transfer", "hg + l", "site"}};
  for (const auto& [location, totals, slowest] : summary.rows) {
    table.push_back({fmt::format("{:.0f}", totals.superstep_count),
                     fmt::format("{:.0f}", totals.message_count), format_bytes(totals.h),
                     format_seconds(totals.compute), format_seconds(totals.wait),
                     totals.wait > 0 ? format_track(slowest) : "-", format_seconds(totals.transfer),
                     format_seconds(totals.predicted), location.to_string()});
  }
  return table;
}

void write_table(std::ostream& out, const Summary& summary) {
  std::string text = "LPF profile: sums over supersteps; times are means over processes\n";
  for (const auto& cells : format_table(summary)) {
    for (std::size_t i = 0; i + 1 < cells.size(); ++i) text += fmt::format("{:>10} ", cells[i]);
    text += " " + cells.back() + "\n";
  }
  out << text;
}

}  // namespace lpf::profile
