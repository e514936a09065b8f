#pragma once

#include <algorithm>
#include <vector>

#include "core/endpoint.hpp"
#include "core/message_queue.hpp"
#include "core/relay_schedule.hpp"

namespace lpf {

/// The collective operation and the flags of one process, or their reduction over all.
class SyncFlags {
 public:
  enum Operation : std::uint32_t {
    sync = 1,
    rehook = 2,
    exit = 4,
    failure = 8,
    /// Takes part in the exchange in place of `sync`. Processes that called `sync` get an error,
    /// but the context stays usable.
    cancel = 16,
    /// An exchange of a ScheduleBuilder.
    capture = 32,
  };

  /// For libraries: all processes learn whether any has set one.
  enum UserFlag : std::uint32_t { no_flag = 0, user_flag_0 = 64, user_flag_1 = 128 };

  SyncFlags() = default;
  SyncFlags(Operation operation, Pid pid, UserFlag flag = no_flag)
      : bits_(std::uint32_t{operation} | flag | (operation == sync ? 0 : ~pid << pid_shift)) {}

  [[nodiscard]] std::uint32_t encode() const { return bits_; }
  void merge(std::uint32_t encoded) {
    bits_ = (std::max(bits_, encoded) & ~flag_mask) | ((bits_ | encoded) & flag_mask);
  }

  [[nodiscard]] bool has_flag(UserFlag flag) const { return (bits_ & flag) != 0; }

  /// Whether the set of operations is exactly `operations`.
  [[nodiscard]] bool has_only(std::uint32_t operations) const {
    return (bits_ & (user_flag_0 - 1)) == operations;
  }

  /// Whether all processes exchange send buffers.
  [[nodiscard]] bool has_messages() const { return has_only(sync) || has_only(capture); }

  /// The lowest process whose operation is not `sync`.
  [[nodiscard]] Pid get_first_non_sync_pid() const { return ~bits_ >> pid_shift; }

 private:
  static constexpr unsigned pid_shift = 8;
  static constexpr std::uint32_t flag_mask = (1U << pid_shift) - 1;

  std::uint32_t bits_ = 0;
};

/// Takes the fragments of the send buffers that arrive; those of one origin are consecutive.
class FragmentHandler {
 public:
  virtual void handle_fragment(Pid origin, Bytes fragment) = 0;

 protected:
  ~FragmentHandler() = default;
};

/// The first round of a superstep, which is also its barrier: it delivers every send buffer, and
/// reduces the SyncFlags.
///
/// Among few processes, each sends to every other. Among many, and between hosts, they follow a
/// RelaySchedule. Only short send buffers are relayed. Of a longer one a notification is, and the
/// buffer is then sent directly. Two patterns take one *multicast* instead of P relayed items:
/// equal short buffers for all others, and the notifications of a dense pattern within a host.
///
/// Send buffers are delivered by their origin's distance, so that the result of overlapping puts
/// depends neither on timing nor on the schedule.
class Exchange {
 public:
  explicit Exchange(Endpoint& endpoint, const Thresholds& thresholds = {});

  /// Collective. With a null `handler`, the process relays, but sends and applies no messages.
  void start(SyncFlags flags, MessageQueue& queue, FragmentHandler* handler);

  /// Whether all has been received; the sends may be incomplete. Unless all processes called
  /// `sync`, only some send buffers may have been delivered.
  bool test();

  [[nodiscard]] SyncFlags get_reduced_flags() const { return flags_; }

  /// 0 if the exchange is direct.
  [[nodiscard]] std::size_t get_max_multicast_size() const {
    return relay_packets_.empty() ? 0 : schedule_.get_max_relayed_size();
  }

  /// Bounds on the memory for relaying.
  [[nodiscard]] std::size_t get_max_relay_size() const;
  [[nodiscard]] std::size_t get_relay_packet_count() const { return relay_packets_.size(); }

 private:
  /// Precedes a send buffer in a relay packet; `size` 0 makes it a notification.
  struct RelayHeader {
    Pid origin;
    Pid target;
    std::uint32_t size;
  };

  /// The target of a multicast.
  static constexpr Pid all_targets = no_peer;

  /// How this process's send buffers travel in a relayed exchange.
  enum class SendMode { unicast, multicast, direct };

  /// Passes the fragments of one packet to `handle`. Returns whether the last has arrived.
  template <typename Handle>
  bool receive_packet(Pid source, PacketOpcode opcode, WaitHint hint, Handle&& handle);

  Segment* finalize_send_buffer(Pid target) const {
    return handler_ == nullptr ? nullptr : queue_->get_peer(target).send_buffer.finalize();
  }
  void deliver_fragment(Pid origin, Bytes fragment) const {
    if (handler_ != nullptr) handler_->handle_fragment(origin, fragment);
  }

  /// Calls `visit(target, send_buffer, is_relayed)` for each that is not empty.
  template <typename Visit>
  void for_each_remote_send_buffer(Visit&& visit);
  /// With the common buffer of a multicast.
  [[nodiscard]] std::pair<SendMode, Bytes> select_send_mode();
  void send_to_all(std::uint32_t immediate);
  void start_relay_round();
  bool test_relay_rounds();
  void forward_buffer(const RelayHeader& header, const std::byte* buffer);
  void unpack_relay_fragment(Bytes fragment);
  void list_origins();
  [[nodiscard]] Pid get_pid_before(std::size_t distance) const {
    return endpoint_.pid + (distance > endpoint_.pid ? endpoint_.nprocs : 0) - distance;
  }

  Endpoint& endpoint_;
  MessageQueue* queue_ = nullptr;
  FragmentHandler* handler_ = nullptr;
  SyncFlags flags_;
  SendMode send_mode_ = SendMode::unicast;
  std::size_t source_index_ = 0;
  std::size_t round_index_ = 0;
  /// In the order of delivery: all others, or those whose buffer or notification was relayed.
  std::vector<Pid> origins_;
  RelaySchedule schedule_;
  /// None if the exchange is direct.
  std::vector<PacketBuilder> relay_packets_;
  /// By origin: a copy of its relayed send buffer; empty after a notification.
  ZeroedArray<Bytes> relayed_buffers_;
  /// One bit per origin, by its distance.
  std::vector<std::uint64_t> origin_bitmap_;
};

}  // namespace lpf
