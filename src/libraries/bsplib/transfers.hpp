#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "libraries/bsplib/deferred_puts.hpp"
#include "libraries/bsplib/registrations.hpp"

namespace lpf::bsplib {

/// A validated put or get.
struct Request {
  wire::Opcode opcode;
  Pid peer;
  lpf_memslot_t remote_slot;
  std::size_t remote_offset;
  std::byte* local;
  std::size_t size;

  [[nodiscard]] Message to_message(SlotOffset local_end) const {
    return {opcode, local_end.slot, local_end.offset, peer, remote_slot, remote_offset, size};
  }
};

/// BSPlib's puts and gets, in BSPlib's order, in one or two supersteps of the core: the phases.
///
/// Gets are messages of the core, which reads all sources before it writes an eager get. Rendezvous
/// gets arrive in a buffer. Puts travel in a side channel, and are applied after the first phase in
/// the order of their calls. A put above the eager size is *deferred*: its payload stays in the
/// buffer, and in the second phase the target fetches the parts that no later put overwrites. The
/// origin instead pushes, from its cache, the puts that it knows to be final. Unbuffered rendezvous
/// transfers are unordered.
class Transfers {
 public:
  Transfers(MessageQueue& queue, std::size_t max_unbuffered_count);

  /// The fast path, which calls no function. Returns false, having done nothing, if it needs add().
  [[gnu::always_inline]] bool try_add(const Request& request) {
    if (request.opcode == wire::Opcode::get) {
      return !may_overlap_buffered_get(request) &&
             queue_.try_add(make_eager_get(request), max_tiny_size);
    }
    const std::size_t size = sizeof(wire::Word) + request.size;
    if (request.size > max_tiny_size || last_sent_slots_[request.peer] != request.remote_slot ||
        !wire::fits_eager_offset(request.remote_offset) ||
        !channel.has_capacity(request.peer, size)) {
      return false;
    }
    encode_eager_put(channel.advance_cursor(request.peer, size), request);
    return true;
  }

  void add(const Request& request, bool is_buffered, const Registrations& registrations);

  /// Whether this process is the origin of a deferred put.
  [[nodiscard]] bool has_deferred_puts() const { return !final_puts_.empty(); }

  void start_first_phase() {
    if (!buffered_gets_.empty() || !unbuffered_.empty() || has_deferred_puts())
      enqueue_first_phase();
  }

  /// Writes the buffered gets, then the eager puts. Throws for a put that exceeds its area.
  void finish_first_phase();

  void start_second_phase();

  /// Collective, after some process has dropped records: each next put selects its slot again.
  void reset_selected_slots() { std::ranges::fill(last_sent_slots_, LPF_INVALID_MEMSLOT); }

  /// After the last phase.
  void clear() noexcept;

  void remove_slots() noexcept;

  SideChannel channel;

 private:
  struct PendingRequest : Request {
    SlotOffset local_end;
    /// Of a deferred put, in the side channel.
    std::byte* record_address = nullptr;
  };

  /// An eager get registers no memory, so one local slot over the whole address space serves all.
  [[nodiscard, gnu::always_inline]] Message make_eager_get(const Request& get) const {
    return get.to_message({address_space_slot_, reinterpret_cast<std::uintptr_t>(get.local) - 1});
  }

  /// Buffered gets are written last, so a later get to the same bytes must be buffered too.
  [[nodiscard, gnu::always_inline]] bool may_overlap_buffered_get(const Request& get) const {
    const auto start = reinterpret_cast<std::uintptr_t>(get.local);
    return start < buffered_gets_end_ && start + get.size > buffered_gets_start_;
  }

  [[gnu::always_inline]] static void encode_eager_put(std::byte* buffer, const Request& put) {
    copy_bytes(wire::encode_record(buffer, {wire::Opcode::put, put.remote_offset, put.size}),
               put.local, put.size);
  }

  /// Selects the put's slot, and returns the address for a record of `record_size` bytes.
  [[nodiscard]] std::byte* append_put_record(const Request& put, std::size_t record_size);
  [[nodiscard]] SlotOffset allocate_buffer(const Request& request);
  [[nodiscard]] bool must_buffer_eager_get(const Request& get) const;
  void add_deferred_put(const Request& put);
  void add_buffered_get(const Request& get);
  void enqueue_first_phase();
  void apply_puts(Pid origin, Bytes records);
  void apply_slow_put(Pid origin, wire::Record put);
  void remove_slot(lpf_memslot_t handle) noexcept;

  MessageQueue& queue_;
  lpf_memslot_t address_space_slot_;
  /// By peer, the slot of the last select_slot record. Both ends keep it across supersteps.
  std::vector<lpf_memslot_t> last_sent_slots_;
  std::vector<lpf_memslot_t> last_received_slots_;
  std::size_t max_unbuffered_count_;
  ByteBuffer buffer_;
  /// Global, so that peers can fetch from it. It keeps its handle when the buffer moves.
  lpf_memslot_t buffer_slot_;
  std::vector<PendingRequest> buffered_gets_;
  /// The smallest address range that contains the destinations of buffered_gets_.
  std::uintptr_t buffered_gets_start_ = UINTPTR_MAX;
  std::uintptr_t buffered_gets_end_ = 0;
  /// By target, the latest deferred puts that ascend in one slot. No other put has followed them
  /// while the target's entry in last_sent_slots_ is invalid.
  std::map<Pid, std::vector<PendingRequest>> final_puts_;
  /// The destinations of the final puts of other processes.
  std::vector<Bytes> pushed_ranges_;
  DeferredPuts deferred_puts_;
  std::vector<PendingRequest> unbuffered_;
  std::vector<lpf_memslot_t> temporary_slots_;
};

}  // namespace lpf::bsplib
