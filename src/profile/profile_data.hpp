#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/types.hpp"

namespace lpf::profile {

/// On the steady clock of the process that holds the value.
using Nanoseconds = std::int64_t;

/// A row of the trace: a process of an outermost section and, unless `inner` is 0, a process of a
/// section that it has started.
struct Track {
  Pid outer;
  Pid inner;

  auto operator<=>(const Track&) const = default;
};

/// Sums over supersteps. Times are in seconds, and are means over the processes.
struct Totals {
  double superstep_count = 0;
  double message_count = 0;
  double h = 0;
  double compute = 0;
  double wait = 0;
  double transfer = 0;
  double predicted = 0;

  [[nodiscard]] double get_elapsed_seconds() const { return compute + wait + transfer; }
  void operator+=(const Totals& other) {
    for (const auto field :
         {&Totals::superstep_count, &Totals::message_count, &Totals::h, &Totals::compute,
          &Totals::wait, &Totals::transfer, &Totals::predicted}) {
      this->*field += other.*field;
    }
  }
};

/// The supersteps that ended at one return address.
struct CallSite {
  std::string packed_address;
  Totals totals{};
  /// By the process that arrived last.
  std::map<Track, double> caused_wait_seconds{};
};

/// One superstep of one process.
struct Event {
  Track track;
  std::uint32_t site_index;
  Nanoseconds start;
  Nanoseconds arrival;
  Nanoseconds last_arrival;
  Nanoseconds end;
  std::uint64_t h;
};

/// The profile of some sections. Its size does not grow with the number of supersteps.
struct ProfileData {
  /// Half of them are the earliest events, and half the latest.
  static constexpr std::size_t max_event_count = 200'000;

  std::vector<CallSite> sites;
  /// The second half is a ring buffer.
  std::vector<Event> events;
  std::size_t ring_index = 0;
  std::uint64_t dropped_event_count = 0;
  /// Bytes, by source and destination.
  std::map<std::pair<Track, Track>, double> traffic;

  /// Returns the index in `sites`.
  [[nodiscard]] std::uint32_t find_or_add_site(const std::string& packed_address);

  void add_event(const Event& event) {
    if (events.size() < max_event_count) return events.push_back(event);
    events[max_event_count / 2 + ring_index] = event;
    ring_index = (ring_index + 1) % (max_event_count / 2);
    ++dropped_event_count;
  }

  /// For a long section: avoids reallocation, and most page faults.
  void reserve_events();

  [[nodiscard]] std::vector<Event> get_ordered_events() const;

  /// The clock of `other` is ahead by `clock_offset`. If `parent_pid` is given, that process has
  /// started the sections of `other`; otherwise they have the same processes as these.
  void merge(const ProfileData& other, Nanoseconds clock_offset, std::optional<Pid> parent_pid);

  [[nodiscard]] std::string serialize() const;
  [[nodiscard]] static ProfileData deserialize(std::string_view blob);
};

}  // namespace lpf::profile
