#pragma once

#include <lpf/core.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "core/peer_state.hpp"
#include "core/remote_slot_table.hpp"
#include "core/wire_format.hpp"
#include "support/containers.hpp"
#include "support/copy.hpp"
#include "support/thresholds.hpp"

namespace lpf {

/// Where a rendezvous message is one memcpy. At this size both protocols take equally long.
inline constexpr std::size_t mapped_eager_threshold = 4 * kibibyte;

class DeviceStaging;
namespace gpu {
class Runtime;
}

/// A put or a get, as its origin gives it.
struct Message {
  /// wire::Opcode::put or get; for AsyncMessages also lock or unlock.
  wire::Opcode opcode;
  lpf_memslot_t local_slot;
  std::size_t local_offset;
  Pid peer;
  lpf_memslot_t remote_slot;
  std::size_t remote_offset;
  std::size_t size;

  [[nodiscard]] bool is_get() const { return opcode == wire::Opcode::get; }
};

/// A process's slots and the messages of its current superstep. Within the capacity, no superstep
/// grows it, and none costs anything for a peer that it does not involve.
class MessageQueue {
 public:
  /// An exchange relays up to `relay_size` bytes for other processes, in `relay_packet_count`
  /// packets.
  MessageQueue(Transport& context_transport, std::size_t relay_size, std::size_t relay_packet_count,
               const Thresholds& thresholds = {});
  ~MessageQueue();

  /// The fast path: a valid eager message of up to `max_size` bytes for the same remote slot as the
  /// one before, which fits in the segment. Returns false, having done nothing, for any other.
  /// With `max_size` at max_tiny_size it calls no function.
  [[gnu::always_inline]] bool try_add(const Message& message, std::size_t max_size = SIZE_MAX) {
    if (message.peer >= fast_path_pid_count_ || message.size - 1 >= max_size) return false;
    PeerState& peer = peers_[message.peer];
    if (peer.selected_slot != message.remote_slot ||
        !is_eager(peer, message, peer.eager_threshold) ||
        !peer.send_buffer.has_capacity(get_eager_record_size(message)) ||
        (message.is_get() && !peer.pending_gets.has_capacity(sizeof(PendingGet)))) {
      return false;
    }
    Slot* local = slots.find(message.local_slot);
    if (local == nullptr || !local->contains_host_range(message.local_offset, message.size))
      return false;
    write_eager(peer, *local, message, local->base + message.local_offset);
    return true;
  }

  /// Any message. Throws, with the reason, for an invalid one.
  void add(const Message& message);

  /// add() in two steps. The first throws, and returns the message with the target's handle of the
  /// remote slot.
  [[nodiscard]] Message resolve_message(const Message& message);
  void add_resolved(const Message& message);
  [[nodiscard]] bool is_valid(const Message& message);

  /// From now on try_add() returns false, and peers may access slots of any kind by RMA.
  void enable_async_messages() { fast_path_pid_count_ = 0, has_async_messages_ = true; }
  /// While it is set, until the end of the superstep, the slot cannot be deregistered.
  void set_slot_in_use(Slot& slot, bool is_used) const {
    slot.last_used_superstep = is_used ? superstep_ : 0;
  }
  /// Allows further messages after those of a SideChannel.
  void start_new_segments() {
    for (const Pid pid : active_pids_) peers_[pid].send_buffer.close_segment();
  }

  /// During a capture, add() records its messages, and the other two return false.
  void begin_capture() {
    fast_path_pid_count_ = 0, is_capturing_ = true, captured_messages_.emplace();
  }
  [[nodiscard]] bool is_capturing() const { return is_capturing_; }
  /// Null if the messages did not fit in memory.
  std::optional<std::vector<Message>> end_capture() {
    fast_path_pid_count_ = has_async_messages_ ? 0 : nprocs_;
    is_capturing_ = false;
    return std::exchange(captured_messages_, std::nullopt);
  }

  /// Adds a put for all other processes as one buffer of records, while it is the only message for
  /// any. Returns false, having done nothing, if it is not, exceeds `max_size` or is from a GPU.
  bool try_add_multicast(const Message& put, std::size_t max_size);

  /// When the send buffers are complete: the multicast's records, if it is still the only message.
  [[nodiscard]] Bytes resolve_multicast();

  /// Whether add() would make this valid message eager.
  [[nodiscard]] bool is_eager(const Message& message) {
    const PeerState& peer = load_attributes(message.peer);
    return is_eager(peer, message, peer.eager_threshold) ||
           (peer.has_shared_heap && is_eager_outside_heap(peer, message));
  }

  [[nodiscard]] bool is_in_same_process(Pid pid) { return load_attributes(pid).is_in_same_process; }

  /// Whether this process has all memory of `pid` mapped, or its SharedHeap.
  [[nodiscard]] bool is_mapped(Pid pid) {
    return is_in_same_process(pid) || peers_[pid].has_shared_heap;
  }

  /// The largest eager message for memory that `pid` has not mapped.
  [[nodiscard]] std::size_t get_unmapped_eager_threshold(Pid pid) const {
    return eager_threshold_ > 0 ? eager_threshold_ : transport.get_attributes(pid).eager_threshold;
  }

  /// Drops the eager gets from these remote slots.
  void cancel_eager_gets(std::span<const lpf_memslot_t> sorted_slots);

  /// Detects whether the memory is on a GPU.
  [[nodiscard]] lpf_memslot_t register_slot(void* base, std::size_t size, SlotKind kind);
  /// Throws unless `handle` is such a slot.
  const Slot& require_non_collective(lpf_memslot_t handle);

  /// Throws if the slot is not registered, or a message holds an address in it.
  void deregister_slot(lpf_memslot_t handle);

  /// A global slot on new memory, which lasts until free_slot() or as long as the queue. Throws
  /// std::bad_alloc, having changed nothing.
  [[nodiscard]] Slot& allocate_slot(std::size_t size, Buffer::Kind kind);
  void free_slot(lpf_memslot_t handle);
  [[nodiscard]] bool is_on_user_memory(lpf_memslot_t handle) {
    return slots.find(handle) != nullptr && !allocations_.contains(handle);
  }

  /// Does nothing if they are enabled. The default runtime is gpu::get_default_runtime().
  DeviceStaging& require_devices(gpu::Runtime* runtime = nullptr);

  /// Reserves for `capacity` messages from the next superstep on. Throws std::bad_alloc, having
  /// changed nothing, unless it shrinks the queue.
  void resize(std::size_t capacity);
  [[nodiscard]] std::size_t get_capacity() const { return capacity_; }

  /// The size of a packet's first segment, unless the queue is too small to fill it.
  [[nodiscard]] std::size_t get_max_first_segment_size() const;

  [[nodiscard]] PeerState& get_peer(Pid pid) { return peers_[pid]; }
  [[nodiscard]] const std::vector<Pid>& get_active_pids() const { return active_pids_; }

  PeerState& activate_peer(Pid pid) {
    PeerState& peer = peers_[pid];
    if (!std::exchange(peer.is_active, true)) active_pids_.push_back(pid);
    return peer;
  }

  /// Registers the slot with the transport, if transfers with `peer` need that. May return null.
  MemoryHandle* get_memory_handle(Slot& slot, Pid peer);

  /// For a rendezvous message at `offset` in `slot`, to or from `peer`.
  [[nodiscard]] RendezvousRequest& create_request(Slot& slot, std::size_t offset, std::size_t size,
                                                  Pid peer, lpf_memslot_t target_slot,
                                                  std::size_t target_offset);

  /// An empty vector with capacity for every request.
  [[nodiscard]] std::vector<RendezvousRequest*>& get_sort_buffer() {
    sort_buffer_.clear();
    return sort_buffer_;
  }

  /// Drops this superstep's messages. Its exchange must have completed, since that frees the
  /// segments of the previous one.
  [[gnu::always_inline]] void end_superstep() noexcept {
    if (devices) [[unlikely]]
      clear_device_copies();
    for (const Pid pid : active_pids_) peers_[pid].clear();
    active_pids_.clear();
    multicast_records_ = {};
    send_allocator.swap_arenas();
    scratch_allocator_.get_arena().reset();
    send_allocator.first_segment_size = scratch_allocator_.first_segment_size =
        next_first_segment_size_;
    ++superstep_;
  }

  [[nodiscard]] std::uint64_t get_completed_superstep_count() const { return superstep_ - 1; }

 private:
  /// By slot. It outlives the slots' memory registrations.
  std::map<lpf_memslot_t, Buffer> allocations_;

 public:
  SlotTable slots;
  Transport& transport;
  /// The transport's; may be null.
  SharedHeap* const heap;
  /// Null until this process uses device memory.
  std::unique_ptr<DeviceStaging> devices;

 private:
  [[gnu::always_inline]] bool is_eager(const PeerState& peer, const Message& message,
                                       std::size_t threshold) const {
    return wire::fits_eager_offset(message.remote_offset) &&
           (message.size <= wire::always_eager_size ||
            (message.size <= threshold && peer.eager_byte_count + message.size <= eager_quota_));
  }

  static std::size_t get_eager_record_size(const Message& message) {
    return sizeof(wire::Word) + (message.is_get() ? 0 : message.size);
  }

  /// Appends the record, and returns the address of a put's payload.
  [[gnu::always_inline]] static std::byte* append_eager_record(PeerState& peer,
                                                               const Message& message) {
    if (message.size > wire::always_eager_size) peer.eager_byte_count += message.size;
    return wire::encode_record(peer.send_buffer.advance_cursor(get_eager_record_size(message)),
                               {message.opcode, message.remote_offset, message.size});
  }

  [[gnu::always_inline]] void write_eager(PeerState& peer, Slot& local, const Message& message,
                                          std::byte* address) const {
    if (!message.is_get())
      return copy_bytes(append_eager_record(peer, message), address, message.size);
    local.last_used_superstep = superstep_;
    std::byte* pending_get = peer.pending_gets.advance_cursor(sizeof(PendingGet));
    append_eager_record(peer, message);
    write_unaligned(pending_get, PendingGet{address, static_cast<std::uint16_t>(message.size - 1)});
  }

  [[gnu::always_inline]] PeerState& load_attributes(Pid pid) {
    if (peers_[pid].eager_threshold == 0) [[unlikely]]
      query_attributes(pid);
    return peers_[pid];
  }

  void query_attributes(Pid pid);
  void record_message(const Message& message) noexcept;
  [[nodiscard]] bool has_active_remote_peer();
  /// Moves the multicast's records to the send buffer of each peer.
  void expand_multicast();
  [[nodiscard]] bool is_eager_outside_heap(const PeerState& peer, const Message& message);
  /// The target's handle of the remote slot; 0 if the message is invalid.
  [[nodiscard]] inline lpf_memslot_t find_remote_handle(const Message& message);
  [[gnu::always_inline]] inline void add_valid(const Message& message);
  [[noreturn]] void raise_invalid_message(const Message& message);
  void reserve_record(PeerState& peer, lpf_memslot_t remote_slot, std::size_t size);
  void add_eager_on_device(PeerState& peer, Slot& local, const Message& message);
  void add_rendezvous(PeerState& peer, Slot& local, const Message& message);
  void reserve_memory(std::size_t capacity);
  void clear_device_copies() noexcept;

  const Pid nprocs_;
  /// 0 if either of the next two is set, which so cost try_add() no test of their own.
  Pid fast_path_pid_count_ = nprocs_;
  bool is_capturing_ = false;
  bool has_async_messages_ = false;
  ZeroedArray<PeerState> peers_;
  std::vector<Pid> active_pids_;
  Bytes multicast_records_;
  std::uint64_t superstep_ = 1;
  /// Bounds PeerState::eager_byte_count. Further messages use the rendezvous protocol, which keeps
  /// the queue's memory proportional to its capacity.
  std::size_t eager_quota_;
  /// Replaces the threshold of every route, unless it is 0.
  std::size_t eager_threshold_;
  std::size_t next_first_segment_size_;

 public:
  /// For what peers read.
  SegmentAllocator send_allocator;

 private:
  /// For what only this process reads, within the superstep. It uses one arena.
  SegmentAllocator scratch_allocator_;
  std::vector<RendezvousRequest*> sort_buffer_;
  std::size_t relay_size_;
  std::size_t relay_packet_count_;
  std::size_t capacity_ = 0;
  std::size_t reserved_capacity_ = 0;
  std::optional<std::vector<Message>> captured_messages_;

 public:
  RemoteSlotTable remote_slots;
};

}  // namespace lpf
