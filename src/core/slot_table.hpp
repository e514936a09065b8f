#pragma once

#include <lpf/core.h>

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "transport/transport.hpp"

namespace lpf {

[[nodiscard]] inline bool fits_in_size(std::size_t offset, std::size_t length, std::size_t size) {
  return length <= size && offset <= size - length;
}

enum class SlotKind : std::uint8_t { global, local, non_collective };

struct alignas(cache_line) Slot {
  /// In a free entry, the index is that of the next free one, so no handle matches.
  lpf_memslot_t handle = 0;
  std::byte* base = nullptr;
  std::size_t size = 0;
  /// The fast paths serve this many leading bytes: none on a device, and those before an inbox.
  std::size_t host_size = 0;
  int device = no_device;
  /// Managed device memory migrates, so a NIC cannot register it.
  bool is_managed = false;
  SlotKind kind = SlotKind::global;
  /// The last superstep in which a queued message held an address in it.
  std::uint64_t last_used_superstep = 0;
  /// Null until the slot carries a rendezvous message.
  std::unique_ptr<MemoryHandle> memory;
  /// See lpf_make_inbox; null if the slot has no inbox.
  std::size_t* inbox_end = nullptr;

  [[nodiscard]] bool contains_range(std::size_t offset, std::size_t length) const {
    return fits_in_size(offset, length, size);
  }
  [[nodiscard]] bool contains_host_range(std::size_t offset, std::size_t length) const {
    return fits_in_size(offset, length, host_size);
  }

  [[nodiscard]] bool is_in_inbox(std::size_t offset) const {
    return inbox_end != nullptr && offset >= host_size;
  }

  /// Whether a put at `offset` goes to the inbox, and fits.
  [[nodiscard]] bool has_inbox_capacity(std::size_t offset, std::size_t length) const {
    return is_in_inbox(offset) && device == no_device && contains_range(*inbox_end, length);
  }

  /// The offset at which an arriving put is written: `offset`, unless that is in the inbox.
  [[nodiscard]] std::size_t assign_put_offset(std::size_t offset, std::size_t length) const {
    if (!is_in_inbox(offset)) return offset;
    constexpr std::size_t alignment = alignof(std::max_align_t);
    return std::exchange(*inbox_end, (*inbox_end + length + alignment - 1) & ~(alignment - 1));
  }
};

/// A context's slots. A handle is a generation above a 32-bit index. Global slots have the even
/// indices and the others the odd, each half with its own free list, so the handles of global slots
/// are the same on all processes whatever happens to the others.
class SlotTable {
 public:
  /// The top bits of a handle are clear, for the wire format.
  static constexpr unsigned handle_bits = 62;

  [[nodiscard]] static constexpr bool is_global(lpf_memslot_t handle) { return handle % 2 == 0; }
  [[nodiscard]] static std::uint32_t get_index(lpf_memslot_t handle) {
    return static_cast<std::uint32_t>(handle);
  }

  /// Null unless the slot is registered. The pointer is valid until the next add() or reserve().
  [[nodiscard]] Slot* find(lpf_memslot_t handle) {
    const std::uint32_t index = get_index(handle);
    if (index >= entry_count_) return nullptr;
    Slot& slot = entries_[index];
    return slot.handle == handle ? &slot : nullptr;
  }

  /// Throws unless the slot is registered.
  Slot& require_slot(lpf_memslot_t handle);

  [[nodiscard]] lpf_memslot_t add(void* base, std::size_t size, SlotKind kind,
                                  int device = no_device);
  void remove(Slot& slot);
  /// Whether `handle` was registered, and is no longer.
  [[nodiscard]] bool has_ended(lpf_memslot_t handle);

  /// Points a registered host slot at other memory. It keeps its handle.
  void rebind(lpf_memslot_t handle, std::byte* base, std::size_t size);

  /// Afterwards `count` slots need no allocation, beside those reserved for another `kind`. Throws
  /// std::bad_alloc and changes nothing.
  void reserve(SlotKind kind, std::size_t count);

  /// Why the slot does not contain the given range, for an error message.
  [[nodiscard]] std::string format_range_error(lpf_memslot_t handle, std::size_t offset,
                                               std::size_t size);
  /// The same for a `call` of another process.
  [[nodiscard]] std::string format_remote_error(const char* call, Pid origin, lpf_memslot_t handle,
                                                std::size_t offset, std::size_t size);

 private:
  static constexpr std::uint32_t no_index = UINT32_MAX;

  std::vector<Slot> entries_;
  /// entries_.size(), which would cost a division in every put.
  std::uint32_t entry_count_ = 0;
  std::array<std::uint32_t, 2> first_free_{no_index, no_index};
  /// Per half, the first index that was never used.
  std::array<std::uint32_t, 2> first_unused_{0, 1};
  /// By SlotKind.
  std::array<std::size_t, 3> reserved_counts_{};
};

}  // namespace lpf
