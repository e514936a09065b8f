#pragma once

#include <optional>
#include <vector>

#include "support/bitmap.hpp"
#include "support/containers.hpp"
#include "support/thresholds.hpp"
#include "transport/transport.hpp"

namespace lpf {

/// One process's part of a hierarchical Bruck schedule for an exchange.
///
/// Processes form a hierarchy: hosts, their cache domains, and the processes in those. The groups
/// of one level exchange in O(log n) rounds: in round r each sends to those 1 to radix-1 steps of
/// radix^r ahead. One member of a group sends each of these packets and another receives it, and
/// before and after each round the members exchange among themselves in the same way.
class RelaySchedule {
 public:
  struct Send {
    Pid peer;
    /// Below get_packet_count().
    std::size_t packet_index;
  };

  struct Round {
    std::vector<Send> sends;
    std::vector<Pid> sources;
  };

  RelaySchedule(const Transport& transport, const Thresholds& thresholds);

  /// None if each process sends straight to every other.
  [[nodiscard]] const std::vector<Round>& get_rounds() const { return rounds_; }
  [[nodiscard]] std::size_t get_packet_count() const { return packet_count_; }

  /// Of the relay packet in which this process forwards a send buffer for `peer`.
  [[nodiscard]] std::size_t get_packet_index(Pid peer) const;

  /// Calls `visit(packet_index)` for each relay packet in which this process forwards what `origin`
  /// sends to all others.
  void for_each_multicast_packet(Pid origin, auto&& visit) {
    const std::size_t word_count = get_multicast_word_count();
    std::uint64_t* const route = &(*multicast_routes_)[origin * word_count];
    if (route[0] == 0) [[unlikely]]
      compute_multicast_route(origin, route);
    for_each_bit({route, word_count}, [&](std::size_t bit) {
      if (bit > 0) visit(bit - 1);
    });
  }

  /// Whether all processes share memory.
  [[nodiscard]] bool is_local() const { return levels_.front().is_local; }

  /// The longest send buffer that is relayed.
  [[nodiscard]] std::size_t get_max_relayed_size() const { return max_relayed_size_; }

  /// How many send buffers a process may have to forward or keep in one exchange.
  [[nodiscard]] std::size_t get_max_relayed_count() const { return max_relayed_count_; }

 private:
  /// The groups of one level around this process. They are runs of positions in `order_`.
  struct Level {
    Pid first;
    Pid count;
    /// Where each group starts, and the last one ends; empty if each is one process.
    std::vector<Pid> starts;
    /// Whether the groups share memory.
    bool is_local;
    Pid local_group = 0;
    Pid radix = 0;
    std::size_t first_packet_index = 0;

    [[nodiscard]] Pid get_group_start(Pid group) const;
    [[nodiscard]] Pid find_group(Pid position) const;
    /// The members that communicate with the group so many steps away.
    [[nodiscard]] Pid get_sender(Pid group, Pid steps) const;
    [[nodiscard]] Pid get_receiver(Pid group, Pid steps) const;
  };

  void find_levels(const Transport& transport, Pid direct_peer_count);
  void compute_multicast_route(Pid origin, std::uint64_t* route) const;
  [[nodiscard]] std::size_t get_multicast_word_count() const { return packet_count_ / 64 + 1; }
  void add_rounds(std::size_t depth);
  void compute_relay_bounds();
  [[nodiscard]] Pid get_position(Pid pid) const {
    return positions_.empty() ? pid : positions_[pid];
  }
  [[nodiscard]] Pid get_pid(Pid position) const {
    return order_.empty() ? position : order_[position];
  }

  /// The pids, sorted by location, and the inverse. Empty if that is the order of their pids.
  std::vector<Pid> order_;
  std::vector<Pid> positions_;
  Pid position_;
  Pid nprocs_;
  bool spans_hosts_ = false;
  std::vector<Level> levels_;
  std::vector<Round> rounds_;
  std::size_t packet_count_ = 0;
  std::size_t max_relayed_size_ = 0;
  std::size_t max_relayed_count_ = 0;
  /// A bitmap per origin: bit 0 once it is computed, and bit i + 1 for packet index i.
  std::optional<ZeroedArray<std::uint64_t>> multicast_routes_;
};

}  // namespace lpf
