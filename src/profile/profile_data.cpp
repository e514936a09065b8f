#include "profile/profile_data.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "support/serialize.hpp"

namespace lpf::profile {
namespace {

struct WaitEntry {
  Track track;
  double seconds;
};

struct TrafficEntry {
  Track source;
  Track destination;
  double bytes;
};

}  // namespace

std::uint32_t ProfileData::find_or_add_site(const std::string& packed_address) {
  const std::size_t index =
      std::ranges::find(sites, packed_address, &CallSite::packed_address) - sites.begin();
  if (index == sites.size()) sites.push_back({packed_address});
  return static_cast<std::uint32_t>(index);
}

void ProfileData::reserve_events() {
  if (events.capacity() >= max_event_count) return;
  events.reserve(max_event_count);
  void* start = events.data();
  std::size_t size = max_event_count * sizeof(Event);
  std::align(getpagesize(), 1, start, size);
  madvise(start, size, MADV_HUGEPAGE);
}

std::vector<Event> ProfileData::get_ordered_events() const {
  std::vector<Event> ordered = events;
  if (ring_index > 0) {
    const auto ring = std::span(ordered).subspan(max_event_count / 2);
    std::rotate(ring.begin(), ring.subspan(ring_index).begin(), ring.end());
  }
  return ordered;
}

void ProfileData::merge(const ProfileData& other, Nanoseconds clock_offset,
                        std::optional<Pid> parent_pid) {
  const auto map_track = [&](Track track) {
    return parent_pid ? Track{*parent_pid, track.inner != 0 ? track.inner : track.outer} : track;
  };
  std::vector<std::uint32_t> site_indices;
  for (const CallSite& other_site : other.sites) {
    CallSite& site = sites[site_indices.emplace_back(find_or_add_site(other_site.packed_address))];
    site.totals += other_site.totals;
    for (const auto& [track, seconds] : other_site.caused_wait_seconds)
      site.caused_wait_seconds[map_track(track)] += seconds;
  }
  for (const Event& event : other.get_ordered_events()) {
    add_event({map_track(event.track), site_indices.at(event.site_index),
               event.start - clock_offset, event.arrival - clock_offset,
               event.last_arrival - clock_offset, event.end - clock_offset, event.h});
  }
  dropped_event_count += other.dropped_event_count;
  for (const auto& [tracks, bytes] : other.traffic)
    traffic[{map_track(tracks.first), map_track(tracks.second)}] += bytes;
}

std::string ProfileData::serialize() const {
  std::vector<std::string> fields{to_bytes(dropped_event_count),
                                  vector_to_bytes(get_ordered_events()), ""};
  for (const auto& [tracks, bytes] : traffic)
    fields.back() += to_bytes(TrafficEntry{tracks.first, tracks.second, bytes});
  for (const CallSite& site : sites) {
    fields.insert(fields.end(), {site.packed_address, to_bytes(site.totals), ""});
    for (const auto& [track, seconds] : site.caused_wait_seconds)
      fields.back() += to_bytes(WaitEntry{track, seconds});
  }
  return pack_blobs(fields);
}

ProfileData ProfileData::deserialize(std::string_view blob) {
  const std::vector<std::string> fields = unpack_blobs(blob);
  ProfileData data;
  data.dropped_event_count = from_bytes<std::uint64_t>(fields.at(0));
  data.events = vector_from_bytes<Event>(fields.at(1));
  for (const TrafficEntry& entry : vector_from_bytes<TrafficEntry>(fields.at(2)))
    data.traffic[{entry.source, entry.destination}] = entry.bytes;
  for (std::size_t i = 3; i + 2 < fields.size(); i += 3) {
    data.sites.push_back({fields[i], from_bytes<Totals>(fields[i + 1])});
    for (const WaitEntry& entry : vector_from_bytes<WaitEntry>(fields[i + 2]))
      data.sites.back().caused_wait_seconds[entry.track] = entry.seconds;
  }
  return data;
}

}  // namespace lpf::profile
