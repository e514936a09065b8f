#include "debug/validator.hpp"

#include <algorithm>

#include "support/process_state.hpp"

namespace lpf {

DebugValidator::DebugValidator(Context& context)
    : context_(context),
      queue_(context.queue),
      channel_(queue_, {'D' << 8 | 'u', wire::SideChannelId::metadata}) {
  for (Capacity& capacity : capacities_) capacity.requested.resize(queue_.transport.nprocs);
}

DebugValidator::~DebugValidator() {
  if (context_.has_failed() || (slot_count_ == 0 && outgoing_count_ == 0)) return;
  log_error(
      "process {}: warning: its section ended with {} slots registered and {} messages pending",
      queue_.transport.pid, slot_count_, outgoing_count_);
}

void DebugValidator::abort_with_reason(const SourceLocation& location,
                                       const std::string& reason) const {
  log_error("{}:{}: process {}: {}: {}", location.file, location.line, queue_.transport.pid,
            location.call, reason);
  abort_job(abort_status);
}

DebugValidator::SlotMetadata& DebugValidator::get_metadata(lpf_memslot_t handle) {
  const std::size_t index = SlotTable::get_index(handle);
  if (index >= slot_metadata_.size()) slot_metadata_.resize(index + 1);
  // Code without the debug layer may have registered it.
  if (slot_metadata_[index].handle != handle) slot_metadata_[index] = {.handle = handle};
  return slot_metadata_[index];
}

void DebugValidator::check_registration(const SourceLocation& location,
                                        bool is_non_collective) const {
  // Non-collective slots take their own capacity first.
  if (is_non_collective && non_collective_count_ < non_collective_capacity) return;
  if (slot_count_ - std::min(non_collective_count_, non_collective_capacity) <
      capacities_[slots].effective)
    return;
  report_violation(location,
                   "all {} slots are in use; call lpf_resize_memory_register, then lpf_sync",
                   capacities_[slots].effective);
}

void DebugValidator::record_registration(lpf_memslot_t handle, std::size_t size) {
  ++slot_count_;
  if (queue_.slots.find(handle)->kind == SlotKind::non_collective) ++non_collective_count_;
  get_metadata(handle).is_active = !SlotTable::is_global(handle);
  if (SlotTable::is_global(handle)) slot_updates_.push_back({Update::registered, handle, size});
}

void DebugValidator::check_deregistration(const SourceLocation& location, lpf_memslot_t handle) {
  if (queue_.slots.find(handle) == nullptr)
    report_violation(location, "slot {} is not registered", handle);
  const SlotMetadata& metadata = get_metadata(handle);
  if (metadata.last_used_superstep == superstep_)
    report_violation(location, "a message of this superstep uses slot {}; call lpf_sync first",
                     handle);
  if (slot_count_ > 0) --slot_count_;
  if (queue_.slots.find(handle)->kind == SlotKind::non_collective && non_collective_count_ > 0)
    --non_collective_count_;
  if (SlotTable::is_global(handle) && metadata.is_active)
    slot_updates_.push_back({Update::deregistered, handle, 0});
}

void DebugValidator::record_resize(Resource resource, std::size_t capacity) {
  resize_updates_.push_back({Update::resized, resource, capacity});
}

Slot& DebugValidator::check_slot(const SourceLocation& location, lpf_memslot_t handle,
                                 const char* side) {
  Slot* slot = queue_.slots.find(handle);
  if (slot == nullptr) report_violation(location, "the {} slot {} is not registered", side, handle);
  SlotMetadata& metadata = get_metadata(handle);
  if (!metadata.is_active) {
    report_violation(location,
                     "the {} slot {} is global, and needs an lpf_sync after its registration", side,
                     handle);
  }
  if (!queue_.is_capturing()) metadata.last_used_superstep = superstep_;
  return *slot;
}

std::size_t DebugValidator::check_remote_range(const SourceLocation& location,
                                               const Message& message) {
  const auto& [opcode, local_slot, local_offset, peer, handle, offset, size] = message;
  const Slot& slot = check_slot(location, handle, "remote");
  if (slot.kind == SlotKind::local)
    report_violation(location, "the remote slot {} is local, not global", handle);
  const std::vector<std::size_t>& sizes = get_metadata(handle).sizes;
  std::size_t slot_size = sizes.empty() ? SIZE_MAX : sizes[peer];
  if (slot.kind == SlotKind::non_collective) {
    const SlotDescription* area = queue_.remote_slots.find(handle, peer);
    if (area == nullptr && peer != queue_.transport.pid) {
      report_violation(location,
                       "slot {} names no area of process {}; call lpf_noc_deserialize_slot first",
                       handle, peer);
    }
    slot_size = area != nullptr ? area->size : slot.size;
  }
  if (!fits_in_size(offset, size, slot_size)) {
    report_violation(location,
                     "{} bytes at offset {} exceed slot {}, which has {} bytes on process {}", size,
                     offset, handle, slot_size, peer);
  }
  return slot_size;
}

void DebugValidator::check_message(const SourceLocation& location, const Message& message) {
  const auto& [opcode, local_slot, local_offset, peer, remote_slot, remote_offset, size] = message;
  if (peer >= queue_.transport.nprocs)
    report_violation(location, "pid {} is out of range: nprocs is {}", peer,
                     queue_.transport.nprocs);
  const Slot& local = check_slot(location, local_slot, "local");
  if (!local.contains_range(local_offset, size)) {
    report_violation(location, "the local side is {}",
                     queue_.slots.format_range_error(local_slot, local_offset, size));
  }
  const std::size_t remote_size = check_remote_range(location, message);
  if (queue_.is_capturing()) return;
  const std::size_t capacity = capacities_[messages].effective;
  if (outgoing_count_ >= capacity) {
    report_violation(
        location,
        "the queue is full with {} messages; call lpf_resize_message_queue, then lpf_sync",
        outgoing_count_);
  }
  cached_ = {local_slot, remote_slot, peer, capacity, {local.base, local.size}, remote_size};
  ++outgoing_count_;
  if (size > 0)
    return (message.is_get() ? writes_ : reads_).add_interval(local.base + local_offset, size);
  // The core drops an empty message, but it counts against the target's capacity.
  write_unaligned(channel_.append_bytes(peer, sizeof(Update)), Update{Update::empty_message, 0, 0});
}

void DebugValidator::handle_fragment(Pid origin, Bytes fragment) {
  if (channel_.try_receive_fragment(origin, fragment) || wire::decode_marker(fragment)) return;
  wire::for_each_message(origin, fragment, [&](const wire::DecodedMessage& message) {
    ++incoming_count_;
    const Slot* slot = queue_.slots.find(message.slot);
    // The core reports these.
    if (slot == nullptr || !slot->contains_range(message.offset, message.size)) return;
    (message.is_get ? reads_ : writes_).add_interval(slot->base + message.offset, message.size);
  });
}

void DebugValidator::send_updates() {
  // A slot that was registered and deregistered in this superstep is invisible to the peers.
  std::erase_if(slot_updates_, [&](const Update& update) {
    return update.kind == Update::registered && queue_.slots.find(update.key) == nullptr;
  });
  std::ranges::stable_sort(slot_updates_, {}, &Update::kind);
  if (!slot_updates_.empty() || !resize_updates_.empty()) {
    for (Pid peer = 0; peer < queue_.transport.nprocs; ++peer) {
      channel_.append_buffers(peer, {std::as_bytes(std::span(slot_updates_)),
                                     std::as_bytes(std::span(resize_updates_))});
    }
  }
  channel_.append_to_send_buffers();
}

void DebugValidator::apply_slot_updates(const SourceLocation& location, Pid peer,
                                        const std::vector<Update>& remote_updates) {
  for (const auto kind : {Update::registered, Update::deregistered}) {
    const auto local_count = std::ranges::count(slot_updates_, kind, &Update::kind);
    const auto remote_count = std::ranges::count(remote_updates, kind, &Update::kind);
    if (local_count == remote_count) continue;
    report_violation(location,
                     "this process has {} {} global slots in this superstep, but process {} has {}",
                     kind == Update::registered ? "registered" : "deregistered", local_count, peer,
                     remote_count);
  }
  for (std::size_t i = remote_updates.size(); i-- > 0;) {
    const auto& [kind, handle, size] = remote_updates[i];
    if (handle != slot_updates_[i].key) {
      report_violation(location,
                       "global slot {} of this process is slot {} on process {}; call "
                       "lpf_register_global and lpf_deregister in the same order on all processes",
                       slot_updates_[i].key, handle, peer);
    }
    if (kind != Update::registered) continue;
    SlotMetadata& metadata = get_metadata(handle);
    metadata.is_active = true;
    metadata.sizes.resize(queue_.transport.nprocs);
    metadata.sizes[peer] = size;
  }
}

void DebugValidator::apply_updates(const SourceLocation& location) {
  if (channel_.has_overflowed()) throw std::bad_alloc();
  std::vector<bool> has_sent(slot_updates_.empty() ? 0 : queue_.transport.nprocs);
  for (const SideChannel::ReceivedBlock& block : channel_.get_received_blocks()) {
    std::vector<Update> remote_updates;
    for (FragmentReader reader(channel_.get_received_bytes(block)); reader.has_next();) {
      const auto update = reader.read_value<Update>();
      if (update.kind == Update::empty_message) {
        ++incoming_count_;
      } else if (update.kind == Update::resized) {
        capacities_.at(update.key).requested[block.source] = update.size;
      } else {
        remote_updates.push_back(update);
      }
    }
    apply_slot_updates(location, block.source, remote_updates);
    if (!has_sent.empty()) has_sent[block.source] = true;
  }
  for (Pid peer = 0; peer < has_sent.size(); ++peer) {
    if (!has_sent[peer]) apply_slot_updates(location, peer, {});
  }
}

bool DebugValidator::end_capture(const SourceLocation& location, lpf_plan_t* plan) {
  IntervalList reads;
  IntervalList writes;
  const auto add_range = [&](Access access, Bytes range) {
    (access == Access::read ? reads : writes).add_interval(range.data(), range.size());
  };
  if (!context_.end_capture(plan, add_range)) return false;
  if (const void* address = find_overlap(reads, writes))
    report_violation(location, "the messages of this plan both read and write the byte at {}",
                     address);
  return context_.run_barrier();
}

bool DebugValidator::sync(const SourceLocation& location) {
  if (queue_.is_capturing())
    report_violation(location, "a plan is being captured; call lpf_plan_end_capture first");
  send_updates();
  if (!context_.sync(this) && !context_.is_synchronized()) return false;
  apply_updates(location);
  if (outgoing_count_ + incoming_count_ > capacities_[messages].effective) {
    report_violation(location,
                     "{} outgoing and {} incoming messages exceed the queue's capacity of {}",
                     outgoing_count_, incoming_count_, capacities_[messages].effective);
  }
  if (const void* address = find_overlap(reads_, writes_))
    report_violation(location, "the messages of this superstep both read and write the byte at {}",
                     address);
  if (!channel_.get_received_blocks().empty()) {
    for (Capacity& capacity : capacities_)
      capacity.effective = std::ranges::min(capacity.requested);
  }
  slot_updates_.clear();
  resize_updates_.clear();
  clear_messages();
  return context_.run_barrier();
}

void DebugValidator::clear_messages() {
  cached_ = {};
  outgoing_count_ = incoming_count_ = 0;
  reads_.clear();
  writes_.clear();
  ++superstep_;
}

}  // namespace lpf
