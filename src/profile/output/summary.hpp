#pragma once

#include <array>
#include <ostream>

#include "profile/output/plugin.hpp"

namespace lpf::profile {

/// A call site in the source, which may have several addresses.
struct Row {
  SourceLocation location;
  Totals totals;
  Track slowest;
};

/// ProfileData with its call sites resolved: the input of every output format.
struct Summary {
  explicit Summary(const ProfileData& profile_data);

  [[nodiscard]] std::size_t get_track_index(Track track) const;

  const ProfileData& data;
  /// By Event::site_index.
  std::vector<std::string> site_names;
  /// By decreasing elapsed time.
  std::vector<Row> rows;
  std::vector<Event> events;
  /// Those with events or traffic, sorted.
  std::vector<Track> tracks;
  Nanoseconds start = INT64_MAX;
  Nanoseconds end = INT64_MIN;
};

struct Phase {
  const char* name;
  Nanoseconds start;
  Nanoseconds end;
};

[[nodiscard]] inline std::array<Phase, 3> get_phases(const Event& event) {
  return {{{"compute", event.start, event.arrival},
           {"wait", event.arrival, event.last_arrival},
           {"transfer", event.last_arrival, event.end}}};
}

[[nodiscard]] std::string format_track(Track track);
[[nodiscard]] std::string format_seconds(double seconds);
[[nodiscard]] std::string format_bytes(double bytes);

/// The header, and then the cells of each row. The last column is the call site.
[[nodiscard]] std::vector<std::array<std::string, 9>> format_table(const Summary& summary);

void write_table(std::ostream& out, const Summary& summary);
void write_json(std::ostream& out, const Summary& summary);
void write_trace(std::ostream& out, const Summary& summary);
void write_report(std::ostream& out, const Summary& summary);

/// See OutputPlugin.
[[nodiscard]] SourceLocation resolve_address(const std::string& packed_address);

}  // namespace lpf::profile
