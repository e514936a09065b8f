#include "core/slot_table.hpp"

#include <fmt/core.h>

#include <new>
#include <numeric>

#include "support/error.hpp"
#include "support/limits.hpp"

namespace lpf {
namespace {

constexpr lpf_memslot_t one_generation = lpf_memslot_t{1} << 32;
constexpr lpf_memslot_t generation_mask =
    (lpf_memslot_t{1} << SlotTable::handle_bits) - one_generation;
constexpr std::size_t max_slot_count = INT32_MAX - 1;

}  // namespace

lpf_memslot_t SlotTable::add(void* base, std::size_t size, SlotKind kind, int device) {
  const std::size_t half = kind == SlotKind::global ? 0 : 1;
  std::uint32_t index = first_free_[half];
  if (index != no_index) {
    first_free_[half] = get_index(entries_[index].handle);
  } else {
    index = first_unused_[half];
    if (index / 2 >= max_slot_count) throw std::bad_alloc();
    while (entry_count_ <= index) {
      entries_.emplace_back().handle = no_index;
      ++entry_count_;
    }
    first_unused_[half] += 2;
  }
  Slot& slot = entries_[index];
  slot.handle = ((slot.handle + one_generation) & generation_mask) | index;
  slot.base = static_cast<std::byte*>(base);
  slot.size = size;
  slot.host_size = device == no_device ? size : 0;
  slot.device = device;
  slot.kind = kind;
  slot.last_used_superstep = 0;
  slot.inbox_end = nullptr;
  return slot.handle;
}

void SlotTable::remove(Slot& slot) {
  const std::uint32_t index = get_index(slot.handle);
  slot.memory.reset();
  slot.handle = (slot.handle & generation_mask) | first_free_[index % 2];
  first_free_[index % 2] = index;
}

bool SlotTable::has_ended(lpf_memslot_t handle) {
  const std::uint32_t index = get_index(handle);
  return index < entry_count_ && find(handle) == nullptr && handle >= one_generation &&
         handle - index <= (entries_[index].handle & generation_mask);
}

void SlotTable::rebind(lpf_memslot_t handle, std::byte* base, std::size_t size) {
  Slot& slot = *find(handle);
  if (slot.base == base && slot.size == size) return;
  slot.memory.reset();
  slot.base = base;
  slot.size = slot.host_size = size;
}

void SlotTable::reserve(SlotKind kind, std::size_t count) {
  if (count > max_slot_count) throw std::bad_alloc();
  std::array counts = reserved_counts_;
  counts.at(static_cast<std::size_t>(kind)) = count;
  const std::size_t total_count = std::reduce(counts.begin(), counts.end());
  require_memory(total_count, sizeof(Slot));
  entries_.reserve(2 * total_count);
  reserved_counts_ = counts;
}

std::string SlotTable::format_range_error(lpf_memslot_t handle, std::size_t offset,
                                          std::size_t size) {
  const Slot* slot = find(handle);
  if (slot != nullptr && slot->inbox_end != nullptr) {
    return "a BSMP buffer that is full; buffer_size and max_messages also limit what a process "
           "receives";
  }
  return fmt::format(
      "{} bytes at offset {} of slot {}, which {}", size, offset, handle,
      slot == nullptr ? "is not registered" : fmt::format("has {} bytes", slot->size));
}

std::string SlotTable::format_remote_error(const char* call, Pid origin, lpf_memslot_t handle,
                                           std::size_t offset, std::size_t size) {
  return fmt::format("an {} from process {} refers to {}", call, origin,
                     format_range_error(handle, offset, size));
}

Slot& SlotTable::require_slot(lpf_memslot_t handle) {
  Slot* slot = find(handle);
  if (slot == nullptr) raise_error("slot {} is not registered", handle);
  return *slot;
}

}  // namespace lpf
