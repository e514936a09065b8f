#include "gpu/ipc_cache.hpp"

#include <mutex>

#include "support/annotations.hpp"

namespace lpf::gpu {

struct IpcCache::ProcessTable {
  std::mutex mutex;
  /// A failed mapping is kept too, so it is not retried while its slot lasts.
  std::map<IpcHandle, Mapping> mappings;
};

IpcCache::ProcessTable& IpcCache::get_process_table() {
  static const NeverDestroyed table(new ProcessTable);
  return table.get();
}

const std::optional<ExportedAddress>& IpcCache::export_slot(lpf_memslot_t slot, int device,
                                                            const std::byte* base) {
  auto found = exports_.find(slot);
  if (found == exports_.end())
    found = exports_.emplace(slot, runtime_.export_address(device, base)).first;
  return found->second;
}

std::pair<std::byte*, int> IpcCache::map_allocation(lpf_memslot_t slot, const IpcHandle& handle,
                                                    int device) {
  auto& slot_mappings = mappings_[slot];
  auto found = slot_mappings.find(handle);
  if (found == slot_mappings.end()) {
    ProcessTable& table = get_process_table();
    const std::lock_guard lock(table.mutex);
    Mapping& mapping = table.mappings[handle];
    if (mapping.reference_count == 0)
      mapping = {runtime_.map_allocation(device, handle), device, 0};
    found = slot_mappings.emplace(handle, &mapping).first;
    ++mapping.reference_count;
  }
  return {found->second->start.get(), found->second->device};
}

void IpcCache::release_slot(lpf_memslot_t slot) {
  exports_.erase(slot);
  const auto slot_mappings = mappings_.extract(slot);
  if (!slot_mappings) return;
  ProcessTable& table = get_process_table();
  const std::lock_guard lock(table.mutex);
  for (const auto& [handle, mapping] : slot_mappings.mapped()) {
    if (--table.mappings.at(handle).reference_count == 0) table.mappings.erase(handle);
  }
}

void IpcCache::release_all_slots() {
  exports_.clear();
  while (!mappings_.empty()) release_slot(mappings_.begin()->first);
}

}  // namespace lpf::gpu
