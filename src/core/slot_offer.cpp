#include "core/slot_offer.hpp"

#include "core/device_staging.hpp"

namespace lpf {

Locality get_locality(MessageQueue& queue, Pid peer) {
  return queue.is_in_same_process(peer) ? Locality::same_process
                                        : queue.transport.get_attributes(peer).locality;
}

SlotOffer describe_slot(MessageQueue& queue, const Slot& slot, Locality locality) {
  if (locality == Locality::same_process)
    return {slot.handle, reinterpret_cast<std::uintptr_t>(slot.base), slot.device, 1, {}};
  if (locality == Locality::same_host && slot.device != no_device) {
    if (const auto& exported =
            queue.devices->ipc_cache.export_slot(slot.handle, slot.device, slot.base))
      return {slot.handle, exported->offset, slot.device, 1, exported->handle};
  }
  return {slot.handle, 0, slot.device, 0, {}};
}

SlotOffer describe_unnamed_slot(MessageQueue& queue, const Slot& slot, Locality locality) {
  // Another process does not see the end of a slot that is not global, and would keep it mapped.
  if (locality != Locality::same_process && !SlotTable::is_global(slot.handle)) return {};
  return describe_slot(queue, slot, locality);
}

MappedSlot map_slot(gpu::IpcCache& cache, const SlotOffer& offer, Locality locality,
                    int local_device) {
  if (locality == Locality::same_process)
    return {reinterpret_cast<std::byte*>(offer.address), offer.device};
  // Processes may number their devices differently.
  const auto [start, device] = cache.map_allocation(offer.slot, offer.ipc_handle, local_device);
  return {start != nullptr ? start + offer.address : nullptr, device};
}

}  // namespace lpf
