#pragma once

#include "core/message_queue.hpp"
#include "gpu/ipc_cache.hpp"

namespace lpf {

/// What another process needs to access a slot directly with its GPU.
struct SlotOffer {
  lpf_memslot_t slot;
  /// In the same process, the slot's address. Else its offset in the allocation of `ipc_handle`.
  std::uintptr_t address;
  int device;
  /// Whether the receiver can try to access the slot.
  std::uint32_t is_exported;
  gpu::IpcHandle ipc_handle;
};

/// Another process's slot in this address space; `base` is null if it is not accessible.
struct MappedSlot {
  std::byte* base;
  int device;
};

[[nodiscard]] Locality get_locality(MessageQueue& queue, Pid peer);

/// For a receiver that has named the slot in a message, and unmaps it when that name ends.
[[nodiscard]] SlotOffer describe_slot(MessageQueue& queue, const Slot& slot, Locality locality);

/// For a receiver that may have no handle for the slot.
[[nodiscard]] SlotOffer describe_unnamed_slot(MessageQueue& queue, const Slot& slot,
                                              Locality locality);

/// For an offer that is exported. An IPC mapping is made on `local_device`, and stays in `cache`.
[[nodiscard]] MappedSlot map_slot(gpu::IpcCache& cache, const SlotOffer& offer, Locality locality,
                                  int local_device);

}  // namespace lpf
