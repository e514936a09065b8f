#pragma once

#include <lpf/core.h>

#include <map>

#include "gpu/runtime.hpp"

namespace lpf::gpu {

/// A context's IPC handles of its own slots, and its mappings of other processes' allocations.
/// Both last as long as the global slot. A process maps each allocation once, for all its contexts.
class IpcCache {
 public:
  explicit IpcCache(Runtime& runtime) : runtime_(runtime) {}
  IpcCache(const IpcCache&) = delete;
  IpcCache& operator=(const IpcCache&) = delete;
  ~IpcCache() { release_all_slots(); }

  /// Empty if the slot at `base` cannot be shared.
  [[nodiscard]] const std::optional<ExportedAddress>& export_slot(lpf_memslot_t slot, int device,
                                                                  const std::byte* base);

  /// The start of the allocation, or null if it cannot be mapped, and the device of the mapping.
  [[nodiscard]] std::pair<std::byte*, int> map_allocation(lpf_memslot_t slot,
                                                          const IpcHandle& handle, int device);

  void release_slot(lpf_memslot_t slot);
  void release_all_slots();

 private:
  struct Mapping {
    std::shared_ptr<std::byte> start;
    int device;
    std::size_t reference_count;
  };
  struct ProcessTable;
  static ProcessTable& get_process_table();

  Runtime& runtime_;
  std::map<lpf_memslot_t, std::optional<ExportedAddress>> exports_;
  std::map<lpf_memslot_t, std::map<IpcHandle, const Mapping*>> mappings_;
};

}  // namespace lpf::gpu
