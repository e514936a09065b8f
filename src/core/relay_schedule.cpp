#include "core/relay_schedule.hpp"

#include <algorithm>
#include <array>
#include <numeric>

namespace lpf {
namespace {

/// A send buffer is relayed while copying it costs less than a message of its own. Between hosts
/// that holds for longer ones, as far as a relay has memory for all that may pass through it.
constexpr std::size_t min_relay_limit = 256;
constexpr std::size_t max_relay_limit = 4 * kibibyte;
constexpr std::size_t relay_memory_size = 4 * mebibyte;

std::size_t divide_up(std::size_t dividend, std::size_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

unsigned count_rounds(std::size_t group_count, Pid radix) {
  unsigned round_count = 0;
  for (std::size_t step = 1; step < group_count; step *= radix) ++round_count;
  return round_count;
}

/// The smallest one that needs no more rounds than the largest.
Pid choose_radix(Pid group_count, Pid max_radix) {
  Pid radix = 2;
  while (count_rounds(group_count, radix) > count_rounds(group_count, max_radix)) ++radix;
  return radix;
}

}  // namespace

Pid RelaySchedule::Level::get_group_start(Pid group) const {
  return starts.empty() ? first + group : starts[group];
}

Pid RelaySchedule::Level::find_group(Pid position) const {
  if (starts.empty()) return position - first;
  return std::upper_bound(starts.begin(), starts.end(), position) - starts.begin() - 1;
}

Pid RelaySchedule::Level::get_sender(Pid group, Pid steps) const {
  return get_group_start(group) +
         (steps - 1) % (get_group_start(group + 1) - get_group_start(group));
}

Pid RelaySchedule::Level::get_receiver(Pid group, Pid steps) const {
  return get_group_start(group + 1) - 1 - (get_sender(group, steps) - get_group_start(group));
}

RelaySchedule::RelaySchedule(const Transport& transport, const Thresholds& thresholds)
    : position_(transport.pid), nprocs_(transport.nprocs) {
  const auto get_direct_peer_count = [&](bool is_local) {
    return thresholds.direct_peer_count > 0 ? thresholds.direct_peer_count
           : is_local                       ? max_direct_local_count
                                            : transport.limits.max_direct_peer_count;
  };
  find_levels(transport, get_direct_peer_count(true));
  for (Level& level : levels_) {
    level.radix = thresholds.exchange_radix > 0
                      ? std::clamp(thresholds.exchange_radix, 2U, level.count)
                  : level.count <= get_direct_peer_count(level.is_local)
                      ? level.count
                      : choose_radix(level.count, transport.limits.max_radix);
    level.local_group = level.find_group(position_);
    level.first_packet_index = packet_count_;
    packet_count_ += std::size_t{count_rounds(level.count, level.radix)} * (level.radix - 1);
  }
  if (levels_.empty() || levels_.front().radix == transport.nprocs) {
    packet_count_ = 0;
    return;
  }
  add_rounds(0);
  multicast_routes_.emplace(nprocs_ * get_multicast_word_count());
  compute_relay_bounds();
  if (thresholds.relay_size > 0) max_relayed_size_ = thresholds.relay_size;
}

void RelaySchedule::find_levels(const Transport& transport, Pid direct_peer_count) {
  std::vector<TopologyLocation> locations(transport.nprocs);
  for (Pid pid = 0; pid < transport.nprocs; ++pid)
    locations[pid] = transport.get_attributes(pid).location;
  if (!std::is_sorted(locations.begin(), locations.end())) {
    order_.resize(transport.nprocs);
    positions_.resize(transport.nprocs);
    std::iota(order_.begin(), order_.end(), 0);
    std::stable_sort(order_.begin(), order_.end(),
                     [&](Pid left, Pid right) { return locations[left] < locations[right]; });
    for (Pid position = 0; position < transport.nprocs; ++position)
      positions_[order_[position]] = position;
    position_ = positions_[transport.pid];
  }

  Pid first = 0;
  Pid end = transport.nprocs;
  // The ends of a run differ most in their location, and one of them is another process.
  const auto is_local = [&] {
    return std::ranges::all_of(std::array{first, end - 1}, [&](Pid position) {
      return position == position_ ||
             transport.get_attributes(get_pid(position)).locality != Locality::remote_host;
    });
  };
  const auto divide_by = [&](Pid TopologyLocation::*field) {
    std::vector<Pid> starts{first};
    for (Pid position = first + 1; position < end; ++position) {
      if (locations[get_pid(position)].*field != locations[get_pid(position - 1)].*field)
        starts.push_back(position);
    }
    const auto count = static_cast<Pid>(starts.size());
    if (count == 1 || count == end - first) return false;
    starts.push_back(end);
    const Level& level = levels_.emplace_back(Level{first, count, std::move(starts), is_local()});
    first = level.get_group_start(level.find_group(position_));
    end = level.get_group_start(level.find_group(position_) + 1);
    return true;
  };
  spans_hosts_ = divide_by(&TopologyLocation::host);
  if (end - first > direct_peer_count && is_local()) divide_by(&TopologyLocation::domain);
  if (end - first > 1) levels_.push_back({first, end - first, {}, is_local()});
}

void RelaySchedule::add_rounds(std::size_t depth) {
  if (depth == levels_.size()) return;
  const Level& level = levels_[depth];
  std::size_t packet_index = level.first_packet_index;
  for (std::size_t step = 1; step < level.count; step *= level.radix) {
    add_rounds(depth + 1);
    Round& round = rounds_.emplace_back();
    for (Pid steps = 1; steps < level.radix && steps * step < level.count;
         ++steps, ++packet_index) {
      const Pid next_group = (level.local_group + steps * step) % level.count;
      const Pid previous_group = (level.local_group + level.count - steps * step) % level.count;
      if (level.get_sender(level.local_group, steps) == position_) {
        round.sends.push_back({get_pid(level.get_receiver(next_group, steps)), packet_index});
      }
      if (level.get_receiver(level.local_group, steps) == position_) {
        round.sources.push_back(get_pid(level.get_sender(previous_group, steps)));
      }
    }
  }
  add_rounds(depth + 1);
}

void RelaySchedule::compute_relay_bounds() {
  // In one round a packet carries ceil(count / radix) group-to-group blocks of at most largest^2
  // send buffers, and a process handles at most ceil((radix - 1) / smallest) packets.
  std::size_t max_round_count = nprocs_;
  for (const Level& level : levels_) {
    std::size_t smallest = nprocs_;
    std::size_t largest = 1;
    for (std::size_t group = 0; group + 1 < level.starts.size(); ++group) {
      smallest = std::min<std::size_t>(smallest, level.starts[group + 1] - level.starts[group]);
      largest = std::max<std::size_t>(largest, level.starts[group + 1] - level.starts[group]);
    }
    max_round_count =
        std::max(max_round_count, divide_up(level.radix - 1, smallest) *
                                      divide_up(level.count, level.radix) * largest * largest);
  }
  max_relayed_count_ = rounds_.size() * max_round_count + nprocs_;
  // Relays must agree on this, and the first level is the only one that they all have.
  const Level& top = levels_.front();
  const std::size_t per_host = divide_up(nprocs_, top.count);
  max_relayed_size_ = spans_hosts_ ? std::clamp(relay_memory_size / (per_host * nprocs_),
                                                min_relay_limit, max_relay_limit)
                                   : min_relay_limit;
}

std::size_t RelaySchedule::get_packet_index(Pid peer) const {
  Pid destination = get_position(peer);
  for (auto level = levels_.begin();; ++level) {
    // The next hop clears the lowest digit of the distance that is left.
    std::size_t distance =
        (std::size_t{level->find_group(destination)} + level->count - level->local_group) %
        level->count;
    if (distance == 0) continue;
    std::size_t round = 0;
    for (; distance % level->radix == 0; distance /= level->radix) ++round;
    const Pid steps = distance % level->radix;
    destination = level->get_sender(level->local_group, steps);
    if (destination == position_)
      return level->first_packet_index + round * (level->radix - 1) + steps - 1;
  }
}

void RelaySchedule::compute_multicast_route(Pid origin, std::uint64_t* route) const {
  set_bit(route, 0);
  // At each level, the multicast spreads from the member at which it has entered the level above.
  Pid root = get_position(origin);
  for (const Level& level : levels_) {
    const std::size_t distance =
        (std::size_t{level.local_group} + level.count - level.find_group(root)) % level.count;
    std::size_t first_index = level.first_packet_index;
    for (std::size_t step = 1; step < level.count;
         step *= level.radix, first_index += level.radix - 1) {
      if (distance >= step) {
        // It arrives in the round of the distance's highest digit.
        if (distance < step * level.radix)
          root = level.get_receiver(level.local_group, distance / step);
        continue;
      }
      for (Pid steps = 1; steps < level.radix && distance + steps * step < level.count; ++steps) {
        if (level.get_sender(level.local_group, steps) == position_)
          set_bit(route, first_index + steps);
      }
    }
  }
}

}  // namespace lpf
