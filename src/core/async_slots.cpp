#include "core/async_slots.hpp"

#include "core/device_staging.hpp"

namespace lpf {

void AsyncSlots::reset_counters(lpf_memslot_t slot) {
  const std::size_t index = SlotTable::get_index(slot);
  if (index >= counters_.size()) counters_.resize(std::max(index + 1, 2 * counters_.size()));
  counters_[index] = {slot};
}

std::uint64_t AsyncSlots::read_word(const SlotRange& source) const {
  std::uint64_t word = 0;
  const Slot& slot = get_slot(source.slot);
  const std::byte* address = slot.base + source.offset;
  if (slot.device == no_device) return read_unaligned<std::uint64_t>(address);
  copy_on_device(slot.device, reinterpret_cast<std::byte*>(&word), {address, sizeof word});
  return word;
}

void AsyncSlots::write_word(const SlotRange& destination, std::uint64_t word) const {
  const Slot& slot = get_slot(destination.slot);
  std::byte* address = slot.base + destination.offset;
  order_stores();
  if (slot.device == no_device) {
    write_unaligned(address, word);
  } else {
    copy_on_device(slot.device, address, std::as_bytes(std::span(&word, 1)));
  }
}

void AsyncSlots::copy_range(const SlotRange& destination, const SlotRange& source) const {
  const Slot& source_slot = get_slot(source.slot);
  const Slot& destination_slot = get_slot(destination.slot);
  std::byte* address = destination_slot.base + destination.offset;
  const Bytes bytes(source_slot.base + source.offset, source.size);
  if (source_slot.device == no_device && destination_slot.device == no_device) {
    std::memmove(address, bytes.data(), bytes.size());
    return;
  }
  wait_for_user_work(source_slot);
  wait_for_user_work(destination_slot);
  copy_on_device(std::max(source_slot.device, destination_slot.device), address, bytes);
}

void AsyncSlots::wait_for_user_work(const Slot& slot) const {
  if (slot.device != no_device)
    queue.devices->streams[slot.device].wait_for_user_work(queue.devices->user_stream);
}

void AsyncSlots::copy_on_device(int device, std::byte* destination, Bytes source) const {
  queue.devices->get_access(device).copy_bytes(destination, source);
}

}  // namespace lpf
