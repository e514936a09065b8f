#include "libraries/bsplib/registrations.hpp"

#include <algorithm>

#include "support/loaded_objects.hpp"

namespace lpf::bsplib {

const Registration* Registrations::find_uncached(const void* base_address) {
  const auto found = stacks_.find(base_address);
  if (found == stacks_.end()) return nullptr;
  cached_address_ = base_address;
  return cached_registration_ = &found->second.back();
}

SlotOffset Registrations::find_containing_slot(Bytes bytes) const {
  const auto next = stacks_.upper_bound(bytes.data());
  if (next == stacks_.begin()) return {LPF_INVALID_MEMSLOT, 0};
  const auto& [base_address, stack] = *std::prev(next);
  const Registration& area = stack.back();
  const std::size_t offset = bytes.data() - static_cast<const std::byte*>(base_address);
  // The memory of a popped area may have been freed and reallocated.
  if (area.is_popped || offset > area.size || bytes.size() > area.size - offset)
    return {LPF_INVALID_MEMSLOT, 0};
  return {area.slot, offset};
}

bool Registrations::pop(const void* base_address) {
  const auto found = stacks_.find(base_address);
  if (found == stacks_.end()) return false;
  auto& stack = found->second;
  const auto first_popped =
      std::ranges::partition_point(stack, [](const Registration& each) { return !each.is_popped; });
  if (first_popped == stack.begin()) return false;
  popped_slots_.resize(pops_.size() + 1);
  pops_.push_back(base_address);
  popped_slots_.back() = std::prev(first_popped)->slot;
  std::prev(first_popped)->is_popped = true;
  return true;
}

void Registrations::append_changes() {
  const ChangeHeader header{pushes_.size(), pops_.size(), next_tag_size_};
  popped_slots_.resize(header.pop_count);
  // Fast mode allows any order of pops, but the order of deregistration determines the handles of
  // later slots, which must be the same on all processes.
  if (!is_safe_) std::ranges::sort(popped_slots_);
  for (Pid peer = 0; peer < queue_.transport.nprocs; ++peer) {
    channel.append_buffers(peer,
                           {std::as_bytes(std::span(&header, 1)), std::as_bytes(std::span(pushes_)),
                            std::as_bytes(std::span(popped_slots_))});
  }
}

bsplib_err_t Registrations::find_mismatch() const {
  std::vector<ChangeHeader> headers;
  for (const SideChannel::ReceivedBlock& block : channel.get_received_blocks()) {
    const std::byte* cursor = channel.get_received_bytes(block).data();
    headers.push_back(read_unaligned<ChangeHeader>(cursor));
  }
  if (headers.size() < queue_.transport.nprocs) headers.push_back({0, 0, tag_size_});
  const auto differ_in = [&](std::size_t ChangeHeader::*field) {
    return std::ranges::count(headers, headers.front().*field, field) != std::ssize(headers);
  };
  if (differ_in(&ChangeHeader::push_count)) return BSPLIB_ERR_PUSHREG_MISMATCH;
  if (differ_in(&ChangeHeader::pop_count)) return BSPLIB_ERR_POPREG_MISMATCH;
  if (differ_in(&ChangeHeader::tag_size)) return BSPLIB_ERR_TAGSIZE_MISMATCH;

  const Bytes local_pops = std::as_bytes(std::span(popped_slots_).first(pops_.size()));
  for (const SideChannel::ReceivedBlock& block : channel.get_received_blocks()) {
    if (!std::ranges::equal(channel.get_received_bytes(block).last(local_pops.size()), local_pops))
      return BSPLIB_ERR_POPREG_MISMATCH;
  }
  return BSPLIB_SUCCESS;
}

Registrations::Push Registrations::read_push(const SideChannel::ReceivedBlock& block,
                                             std::size_t index) const {
  const std::byte* cursor =
      channel.get_received_bytes(block).data() + sizeof(ChangeHeader) + index * sizeof(Push);
  return read_unaligned<Push>(cursor);
}

void Registrations::check_shared_statics() const {
  std::vector<SideChannel::ReceivedBlock> thread_blocks;
  for (const SideChannel::ReceivedBlock& block : channel.get_received_blocks()) {
    if (block.source != queue_.transport.pid && queue_.is_in_same_process(block.source))
      thread_blocks.push_back(block);
  }
  if (thread_blocks.empty()) return;
  for (const auto [base_address, size] : pushes_) {
    if (!is_writable_static(base_address)) continue;
    const auto start = reinterpret_cast<std::uintptr_t>(base_address);
    for (const SideChannel::ReceivedBlock& block : thread_blocks) {
      for (std::size_t i = 0; i < pushes_.size(); ++i) {
        const Push other = read_push(block, i);
        const auto other_start = reinterpret_cast<std::uintptr_t>(other.base_address);
        if (std::max(start, other_start) >= std::min(start + size, other_start + other.size))
          continue;
        raise_error(
            "bsp_push_reg({}, {}) registered a global or static variable that process {} shares "
            "and has registered too, because both are threads of one address space; give each "
            "process its own with bsprun -engine hybrid and no -N, or declare the variable "
            "thread_local",
            base_address, size, block.source);
      }
    }
  }
}

void Registrations::apply_changes() {
  for (std::size_t i = 0; i < pops_.size(); ++i) {
    queue_.deregister_slot(popped_slots_[i]);
    const auto found = stacks_.find(pops_[i]);
    found->second.pop_back();
    if (found->second.empty()) stacks_.erase(found);
  }
  for (std::size_t i = 0; i < pushes_.size(); ++i) {
    const auto [base_address, size] = pushes_[i];
    std::vector<std::size_t> sizes(is_safe_ ? queue_.transport.nprocs : 0);
    if (is_safe_) {
      for (const SideChannel::ReceivedBlock& block : channel.get_received_blocks())
        sizes[block.source] = read_push(block, i).size;
    }
    const lpf_memslot_t slot =
        queue_.slots.add(const_cast<void*>(base_address), size, SlotKind::global);
    stacks_[base_address].push_back({slot, size, false, std::move(sizes)});
  }
  tag_size_ = next_tag_size_;
}

bsplib_err_t Registrations::commit_received_changes() {
  cached_address_ = nullptr;
  const bsplib_err_t mismatch = find_mismatch();
  if (mismatch == BSPLIB_SUCCESS) {
    if (rejects_shared_statics) check_shared_statics();
    apply_changes();
  } else {
    for (auto& [base_address, stack] : stacks_) {
      for (Registration& area : stack) area.is_popped = false;
    }
    next_tag_size_ = tag_size_;
  }
  pushes_.clear();
  pops_.clear();
  return mismatch;
}

std::vector<lpf_memslot_t> Registrations::remove_slots() {
  // In handle order, so that all processes get the same free list, whatever their addresses.
  std::vector<lpf_memslot_t> slots;
  for (const auto& [base_address, stack] : stacks_) {
    for (const Registration& area : stack) slots.push_back(area.slot);
  }
  std::ranges::sort(slots);
  for (const lpf_memslot_t handle : slots) queue_.slots.remove(*queue_.slots.find(handle));
  stacks_.clear();
  cached_address_ = nullptr;
  return slots;
}

}  // namespace lpf::bsplib
