#pragma once

#include <vector>

#include "core/message_queue.hpp"
#include "support/annotations.hpp"

namespace lpf {

/// The part of a slot that a message has yet to read or write.
struct SlotRange {
  lpf_memslot_t slot = 0;
  std::size_t offset = 0;
  std::size_t size = 0;

  /// Removes at most `max_size` leading bytes, and returns these.
  SlotRange take_prefix(std::size_t max_size) {
    const SlotRange prefix{slot, offset, std::min(size, max_size)};
    offset += prefix.size;
    size -= prefix.size;
    return prefix;
  }
};

struct MessageCounts {
  std::uint64_t sent = 0;
  std::uint64_t received = 0;
};

/// The slots as asynchronous messages see them: their counters, and their memory on a host or GPU.
class AsyncSlots {
 public:
  struct Counters {
    lpf_memslot_t handle = 0;
    MessageCounts completed{};
    /// The incomplete messages that this process has started and that name the slot.
    std::size_t started_count = 0;
    /// Those of other processes that are partly applied.
    std::size_t served_count = 0;
  };

  explicit AsyncSlots(MessageQueue& message_queue) : queue(message_queue) {}

  /// Of a slot that is or was registered. The reference is valid until the next call.
  [[nodiscard, gnu::always_inline]] Counters& get_counters(lpf_memslot_t slot) {
    const std::uint32_t index = SlotTable::get_index(slot);
    if (index >= counters_.size() || counters_[index].handle != slot) [[unlikely]]
      reset_counters(slot);
    return counters_[index];
  }

  void count_sent(lpf_memslot_t slot) { ++get_counters(slot).completed.sent, ++totals.sent; }
  void count_received(lpf_memslot_t slot) {
    ++get_counters(slot).completed.received, ++totals.received;
  }
  /// At its origin.
  void count_message(const Message& message) {
    message.is_get() ? count_received(message.local_slot) : count_sent(message.local_slot);
  }

  /// Of a slot that is known to be registered.
  [[nodiscard]] Slot& get_slot(lpf_memslot_t handle) const { return *queue.slots.find(handle); }

  /// The ranges are valid and not empty.
  [[gnu::always_inline]] void read_bytes(std::byte* destination, const SlotRange& source) const {
    const Slot& slot = get_slot(source.slot);
    copy_slot_bytes(slot, destination, {slot.base + source.offset, source.size});
  }
  [[gnu::always_inline]] void write_bytes(const SlotRange& destination,
                                          const std::byte* source) const {
    const Slot& slot = get_slot(destination.slot);
    // The program may be polling its memory, and relies on the order of the messages.
    order_stores();
    copy_slot_bytes(slot, slot.base + destination.offset, {source, destination.size});
  }
  [[nodiscard]] std::uint64_t read_word(const SlotRange& source) const;
  void write_word(const SlotRange& destination, std::uint64_t word) const;
  /// For a message from a process to itself.
  void copy_range(const SlotRange& destination, const SlotRange& source) const;

  /// Orders a later access to a GPU's slot after the program's work on that device.
  void wait_for_user_work(const Slot& slot) const;

  /// Returns why a message from `origin` is invalid, or else nothing.
  [[nodiscard]] std::optional<std::string> check_message(const SlotRange& range, Pid origin,
                                                         const char* call) const {
    const Slot* slot = queue.slots.find(range.slot);
    if (slot != nullptr && slot->contains_range(range.offset, range.size)) [[likely]]
      return std::nullopt;
    return queue.slots.format_remote_error(call, origin, range.slot, range.offset, range.size);
  }

  MessageQueue& queue;
  MessageCounts totals;

 private:
  [[gnu::always_inline]] void copy_slot_bytes(const Slot& slot, std::byte* destination,
                                              Bytes source) const {
    if (slot.device != no_device) [[unlikely]]
      return copy_on_device(slot.device, destination, source);
    copy_bytes(destination, source.data(), source.size());
  }
  [[gnu::noinline]] void reset_counters(lpf_memslot_t slot);
  void copy_on_device(int device, std::byte* destination, Bytes source) const;

  /// By slot index.
  std::vector<Counters> counters_;
};

}  // namespace lpf
