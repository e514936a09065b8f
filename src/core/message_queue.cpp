#include "core/message_queue.hpp"

#include <algorithm>

#include "core/device_staging.hpp"
#include "gpu/vendors.hpp"
#include "support/limits.hpp"

namespace lpf {
namespace {

/// Divided among the peers. Above this, packets no longer stay in cache between the two copies.
constexpr std::size_t total_eager_quota = 8 * mebibyte;
constexpr std::size_t min_eager_quota = 8 * kibibyte;

/// Divided among the peers. A packet of one segment is read, or sent, in one operation.
constexpr std::size_t total_first_segment_size = 256 * kibibyte;
constexpr std::size_t min_segment_size = 512;

/// A smaller shrink keeps the blocks, since replacing them costs system calls and page faults.
constexpr std::size_t shrink_factor = 4;

/// No handle, and none that a program is likely to pass by mistake.
constexpr lpf_memslot_t no_selected_slot = SIZE_MAX / 3 * 2;

static_assert(SlotTable::handle_bits + 2 == 8 * sizeof(wire::Word));

}  // namespace

MessageQueue::MessageQueue(Transport& context_transport, std::size_t relay_size,
                           std::size_t relay_packet_count, const Thresholds& thresholds)
    : transport(context_transport),
      heap(transport.get_shared_heap()),
      nprocs_(transport.nprocs),
      peers_(nprocs_),
      eager_quota_(std::max(total_eager_quota / nprocs_, min_eager_quota)),
      eager_threshold_(std::min(thresholds.eager_size, transport.limits.max_fragment_size / 2)),
      next_first_segment_size_(min_segment_size),
      send_allocator{min_segment_size, transport.limits.max_fragment_size, heap},
      scratch_allocator_{min_segment_size, transport.limits.max_fragment_size},
      relay_size_(relay_size),
      relay_packet_count_(relay_packet_count) {
  active_pids_.reserve(nprocs_);
}

MessageQueue::~MessageQueue() = default;

void MessageQueue::query_attributes(Pid pid) {
  PeerState& peer = peers_[pid];
  const PeerAttributes attributes = transport.get_attributes(pid);
  peer.is_in_same_process = pid == transport.pid || attributes.locality == Locality::same_process;
  peer.has_shared_heap = attributes.has_shared_heap;
  peer.eager_threshold = eager_threshold_ > 0 ? eager_threshold_
                         : peer.has_shared_heap || attributes.locality == Locality::same_process
                             ? mapped_eager_threshold
                             : attributes.eager_threshold;
}

bool MessageQueue::is_eager_outside_heap(const PeerState& peer, const Message& message) {
  const auto is_mappable = [&](lpf_memslot_t handle) {
    const Slot* slot = slots.find(handle);
    return slot != nullptr && (heap->contains_address(slot->base) || slot->device != no_device);
  };
  // A global slot that the peer can map here, this process can probably map there too.
  return eager_threshold_ == 0 && !is_mappable(message.remote_slot) &&
         (message.is_get() || !is_mappable(message.local_slot)) &&
         is_eager(peer, message, get_unmapped_eager_threshold(message.peer));
}

[[gnu::always_inline]] inline lpf_memslot_t MessageQueue::find_remote_handle(
    const Message& message) {
  const Slot* local = slots.find(message.local_slot);
  const Slot* remote = slots.find(message.remote_slot);
  if (message.peer >= nprocs_ || local == nullptr || remote == nullptr ||
      !local->contains_range(message.local_offset, message.size) ||
      !wire::fits_extended_size(message.size)) {
    return 0;
  }
  if (remote->kind == SlotKind::global) [[likely]]
    return message.remote_slot;
  if (remote->kind == SlotKind::local) return 0;
  if (const SlotDescription* area = remote_slots.find(message.remote_slot, message.peer))
    return fits_in_size(message.remote_offset, message.size, area->size) ? area->handle : 0;
  return message.peer == transport.pid ? message.remote_slot : 0;
}

bool MessageQueue::is_valid(const Message& message) { return find_remote_handle(message) != 0; }

Message MessageQueue::resolve_message(const Message& message) {
  Message resolved = message;
  resolved.remote_slot = find_remote_handle(message);
  if (resolved.remote_slot == 0) raise_invalid_message(message);
  return resolved;
}

void MessageQueue::raise_invalid_message(const Message& message) {
  const auto remote = fmt::format("{} process {}, {} bytes at offset {} of slot {}",
                                  message.is_get() ? "from" : "to", message.peer, message.size,
                                  message.remote_offset, message.remote_slot);
  if (message.peer >= nprocs_) raise_error("{}: the section has {} processes", remote, nprocs_);
  const Slot* slot = slots.find(message.remote_slot);
  if (slot == nullptr) raise_error("{}: that slot is not registered", remote);
  if (slot->kind == SlotKind::local)
    raise_error("{}: that slot is local, and the remote side needs a global one", remote);
  const SlotDescription* area = remote_slots.find(message.remote_slot, message.peer);
  if (slot->kind == SlotKind::non_collective && area == nullptr && message.peer != transport.pid) {
    raise_error("{}: that slot names no area of that process; call lpf_noc_deserialize_slot first",
                remote);
  }
  if (area != nullptr && !fits_in_size(message.remote_offset, message.size, area->size))
    raise_error("{}: the described area has {} bytes", remote, area->size);
  raise_error("{}: the local side is {}", remote,
              slots.format_range_error(message.local_slot, message.local_offset, message.size));
}

inline void MessageQueue::reserve_record(PeerState& peer, lpf_memslot_t remote_slot,
                                         std::size_t size) {
  const std::size_t max_size = sizeof(wire::Word) + size;
  if (!peer.send_buffer.has_capacity(max_size)) {
    peer.send_buffer.grow(send_allocator, max_size);
  } else if (peer.selected_slot == remote_slot) {
    return;
  }
  wire::encode_record(peer.send_buffer.advance_cursor(sizeof(wire::Word)),
                      {.opcode = wire::Opcode::select_slot, .argument = remote_slot});
  peer.selected_slot = remote_slot;
}

void MessageQueue::add(const Message& message) {
  if (message.size == 0 && message.peer < nprocs_) return;
  if (SlotTable::is_global(message.remote_slot) && find_remote_handle(message) != 0) [[likely]]
    return add_valid(message);
  add_resolved(resolve_message(message));
}

void MessageQueue::add_resolved(const Message& message) {
  add_valid(message);
  // try_add() compares it with the program's handles, which differ for a non-collective slot.
  if (!SlotTable::is_global(message.remote_slot)) [[unlikely]]
    peers_[message.peer].selected_slot = no_selected_slot;
}

inline void MessageQueue::add_valid(const Message& message) {
  Slot& local = *slots.find(message.local_slot);
  if (is_capturing()) [[unlikely]]
    return record_message(message);
  if (!multicast_records_.empty() && message.peer != transport.pid) [[unlikely]]
    expand_multicast();
  PeerState& peer = activate_peer(message.peer);
  if (!is_eager(message)) return add_rendezvous(peer, local, message);
  reserve_record(peer, message.remote_slot, get_eager_record_size(message));
  if (message.is_get()) peer.pending_gets.reserve(scratch_allocator_, sizeof(PendingGet));
  if (local.device != no_device) [[unlikely]]
    return add_eager_on_device(peer, local, message);
  // Spares the encoder its tests for the other formats.
  if (message.opcode > wire::Opcode::get) __builtin_unreachable();
  write_eager(peer, local, message, local.base + message.local_offset);
}

void MessageQueue::record_message(const Message& message) noexcept try {
  if (captured_messages_) captured_messages_->push_back(message);
} catch (const std::bad_alloc&) {
  captured_messages_.reset();
}

bool MessageQueue::try_add_multicast(const Message& put, std::size_t max_size) {
  constexpr std::size_t header_size = 2 * sizeof(wire::Word);
  if (put.size == 0 || put.size >= max_size || header_size > max_size - put.size ||
      !multicast_records_.empty() || has_active_remote_peer() || fast_path_pid_count_ == 0 ||
      !SlotTable::is_global(put.remote_slot) || !wire::fits_eager_offset(put.remote_offset)) {
    return false;
  }
  const Slot& source = *slots.find(resolve_message(put).local_slot);
  if (source.device != no_device) return false;
  std::byte* records = scratch_allocator_.get_arena().allocate(header_size + put.size, 1);
  std::byte* cursor = wire::encode_record(
      records, {.opcode = wire::Opcode::select_slot, .argument = put.remote_slot});
  cursor = wire::encode_record(cursor, {put.opcode, put.remote_offset, put.size});
  copy_bytes(cursor, source.base + put.local_offset, put.size);
  multicast_records_ = {records, header_size + put.size};
  return true;
}

bool MessageQueue::has_active_remote_peer() {
  return active_pids_.size() > (peers_[transport.pid].is_active ? 1U : 0U);
}

Bytes MessageQueue::resolve_multicast() {
  if (!multicast_records_.empty() && has_active_remote_peer()) expand_multicast();
  return multicast_records_;
}

void MessageQueue::expand_multicast() {
  const Bytes records = std::exchange(multicast_records_, {});
  for (Pid pid = 0; pid < nprocs_; ++pid) {
    if (pid == transport.pid) continue;
    // The send buffer is empty, or ends in a side channel's segment.
    PacketBuilder tail;
    std::ranges::copy(records, tail.append_bytes(send_allocator, records.size()));
    activate_peer(pid).send_buffer.append_packet(tail);
  }
}

void MessageQueue::add_eager_on_device(PeerState& peer, Slot& local, const Message& message) {
  if (message.is_get()) {
    return write_eager(peer, local, message,
                       devices->stage_write(local, message.local_offset, message.size));
  }
  devices->stage_read(append_eager_record(peer, message), local, message.local_offset,
                      message.size);
  local.last_used_superstep = superstep_;
}

void MessageQueue::add_rendezvous(PeerState& peer, Slot& local, const Message& message) {
  wire::Record rts{message.is_get() ? wire::Opcode::rts_get : wire::Opcode::rts_put,
                   message.remote_offset, message.size,
                   local.device == no_device ? wire::origin_on_host : wire::origin_on_device};
  reserve_record(peer, message.remote_slot, wire::extended_record_size);
  PeerRendezvous& rendezvous = peer.rendezvous;
  peer.has_rendezvous = true;
  const auto address = reinterpret_cast<std::uintptr_t>(local.base) + message.local_offset;
  const bool is_readable =
      peer.is_in_same_process ||
      (peer.has_shared_heap &&
       heap->contains_range({local.base + message.local_offset, message.size}));
  if (is_readable && !message.is_get() && local.device == no_device &&
      address > wire::origin_on_device) {
    rts.argument = address;
    rendezvous.expects_fin = true;
  } else {
    (message.is_get() ? rendezvous.origin_gets : rendezvous.origin_puts)
        .push_back(create_request(local, message.local_offset, message.size, message.peer,
                                  message.remote_slot, message.remote_offset));
    // The origin of a get trims it, and tells the target.
    rendezvous.must_send_cts |= message.is_get();
    rendezvous.expects_cts = true;
  }
  wire::encode_record(peer.send_buffer.advance_cursor(wire::extended_record_size), rts);
  local.last_used_superstep = superstep_;
}

MemoryHandle* MessageQueue::get_memory_handle(Slot& slot, Pid peer) {
  if (!slot.memory && !load_attributes(peer).is_in_same_process) {
    MemoryRange range{
        {slot.base, slot.size}, slot.kind != SlotKind::local || has_async_messages_, nullptr};
    if (slot.device == no_device) {
      slot.memory = transport.register_memory(range);
    } else if (!slot.is_managed &&
               transport.get_attributes(peer).locality == Locality::remote_host) {
      range.device = &devices->get_access(slot.device);
      slot.memory = transport.register_memory(range);
    }
  }
  return slot.memory.get();
}

RendezvousRequest& MessageQueue::create_request(Slot& slot, std::size_t offset, std::size_t size,
                                                Pid peer, lpf_memslot_t target_slot,
                                                std::size_t target_offset) {
  if (slot.device != no_device) devices->mark_device_used(slot.device);
  MemoryHandle* memory = get_memory_handle(slot, peer);
  void* storage = scratch_allocator_.get_arena().allocate(sizeof(RendezvousRequest),
                                                          alignof(RendezvousRequest));
  return *new (storage) RendezvousRequest{{nullptr, slot.base + offset, size, memory, {}},
                                          0,
                                          slot.handle,
                                          target_offset,
                                          RemoteKeyCache::get_index(target_slot),
                                          DeviceRoute::none,
                                          slot.device};
}

void MessageQueue::cancel_eager_gets(std::span<const lpf_memslot_t> sorted_slots) {
  for (const Pid pid : active_pids_) {
    PeerState& peer = peers_[pid];
    const Segment* pending_segment = std::exchange(peer.pending_gets, {}).finalize();
    Bytes pending_gets;
    lpf_memslot_t slot = 0;
    const auto filter_record = [&](const wire::Record& record) {
      if (record.opcode == wire::Opcode::select_slot) slot = record.argument;
      if (record.opcode != wire::Opcode::get) return;
      while (pending_gets.empty())
        pending_gets = std::exchange(pending_segment, pending_segment->next)->bytes();
      if (std::ranges::binary_search(sorted_slots, slot)) {
        // Records must not move, since pending device copies point into the send buffer.
        // Selecting the slot again has no effect.
        wire::encode_record(const_cast<std::byte*>(record.payload) - sizeof(wire::Word),
                            {.opcode = wire::Opcode::select_slot, .argument = slot});
      } else {
        std::memcpy(peer.pending_gets.append_bytes(scratch_allocator_, sizeof(PendingGet)),
                    pending_gets.data(), sizeof(PendingGet));
      }
      pending_gets = pending_gets.subspan(sizeof(PendingGet));
    };
    const auto checkpoint = peer.send_buffer.save_checkpoint();
    for (const Segment* each = peer.send_buffer.finalize(); each != nullptr; each = each->next)
      wire::decode_records(transport.pid, each->bytes(), filter_record);
    peer.send_buffer.roll_back(checkpoint);
  }
}

lpf_memslot_t MessageQueue::register_slot(void* base, std::size_t size, SlotKind kind) {
  const auto [runtime, device, is_managed] =
      size > 0 ? gpu::query_pointer(base) : gpu::PointerAttributes{};
  if (device == no_device) return slots.add(base, size, kind);
  require_devices(runtime);
  const lpf_memslot_t handle = slots.add(base, size, kind, device);
  slots.find(handle)->is_managed = is_managed;
  devices->default_device = device;
  return handle;
}

const Slot& MessageQueue::require_non_collective(lpf_memslot_t handle) {
  const Slot& slot = slots.require_slot(handle);
  if (slot.kind != SlotKind::non_collective)
    raise_error("slot {} is not from lpf_noc_register", handle);
  return slot;
}

void MessageQueue::deregister_slot(lpf_memslot_t handle) {
  Slot& slot = slots.require_slot(handle);
  if (slot.last_used_superstep == superstep_) {
    raise_error("slot {} is used by a message of this superstep; call lpf_sync first", handle);
  }
  if (devices) devices->ipc_cache.release_slot(handle);
  if (slot.kind == SlotKind::non_collective) {
    for (const auto& [owner, description] : remote_slots.remove_slot(handle)) {
      if (devices) devices->ipc_cache.release_slot(description.handle);
    }
  }
  slots.remove(slot);
}

Slot& MessageQueue::allocate_slot(std::size_t size, Buffer::Kind kind) {
  // Nothing may fail after the slot table has changed, or its handles would differ from the peers'.
  decltype(allocations_) pending;
  const Buffer& buffer = pending[0] = Buffer(heap, size, kind);
  auto node = pending.extract(0);
  const lpf_memslot_t handle = node.key() = slots.add(buffer.data(), size, SlotKind::global);
  allocations_.insert(std::move(node));
  return *slots.find(handle);
}

void MessageQueue::free_slot(lpf_memslot_t handle) {
  if (is_on_user_memory(handle))
    raise_error("slot {} is not from lpf_allocate_global; end it with lpf_deregister", handle);
  deregister_slot(handle);
  allocations_.erase(handle);
}

DeviceStaging& MessageQueue::require_devices(gpu::Runtime* runtime) {
  if (!devices)
    devices =
        std::make_unique<DeviceStaging>(runtime != nullptr ? *runtime : gpu::get_default_runtime());
  return *devices;
}

void MessageQueue::clear_device_copies() noexcept { devices->clear(); }

std::size_t MessageQueue::get_max_first_segment_size() const {
  return std::clamp(total_first_segment_size / nprocs_, min_segment_size,
                    transport.limits.max_fragment_size);
}

void MessageQueue::resize(std::size_t capacity) {
  try {
    if (capacity > reserved_capacity_ || capacity < reserved_capacity_ / shrink_factor)
      reserve_memory(capacity);
  } catch (const std::bad_alloc&) {
    if (capacity > reserved_capacity_) throw;
  }
  capacity_ = capacity;
}

void MessageQueue::reserve_memory(std::size_t capacity) {
  require_memory(capacity, wire::max_record_size);
  const std::size_t peer_count = std::min<std::size_t>(capacity, nprocs_);
  // Each peer's quota counts once in the send buffer and once in the get response.
  const std::size_t eager_size =
      std::min(capacity * std::max(transport.limits.max_eager_size, eager_threshold_),
               2 * peer_count * eager_quota_);
  const std::size_t record_size = capacity * wire::max_record_size + eager_size;

  const SegmentAllocator sizes{
      std::clamp(record_size, min_segment_size, get_max_first_segment_size()),
      transport.limits.max_fragment_size};
  const std::size_t send_size =
      sizes.get_max_arena_size(record_size + relay_size_, 3 * peer_count + relay_packet_count_);
  const std::size_t scratch_size =
      capacity * std::max(sizeof(RendezvousRequest), 2 * sizeof(PendingGet)) +
      sizes.get_max_arena_size(
          std::min(capacity * sizeof(PendingGet), peer_count * sizes.max_segment_size), peer_count);

  std::array send_blocks{Buffer(heap, send_size), Buffer(heap, send_size)};
  Buffer scratch_block(nullptr, scratch_size);
  // A shrink must leave the capacity for the current superstep.
  sort_buffer_.reserve(capacity);

  for (std::size_t i = 0; i < send_blocks.size(); ++i)
    send_allocator.arenas[i].set_next_block(std::move(send_blocks[i]));
  scratch_allocator_.get_arena().set_next_block(std::move(scratch_block));
  next_first_segment_size_ = sizes.first_segment_size;
  reserved_capacity_ = capacity;
}

}  // namespace lpf
