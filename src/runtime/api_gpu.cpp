// The C functions of lpf/gpu.h.

#include <lpf/gpu.h>

#include "core/device_staging.hpp"
#include "gpu/vendors.hpp"
#include "runtime/section.hpp"
#include "support/affinity.hpp"
#include "support/api_guard.hpp"
#include "support/topology.hpp"

using namespace lpf;

lpf_err_t lpf_gpu_set_stream(lpf_t ctx, void* stream) {
  return call_section(__func__, ctx, [&](Section& section) {
    MessageQueue& queue = section.queue;
    if (queue.devices || stream != nullptr) queue.require_devices().user_stream = stream;
  });
}

lpf_err_t lpf_plan_enqueue(lpf_t ctx, lpf_plan_t plan, void* stream) {
  const void* call_site = __builtin_return_address(0);
  return call_section(__func__, ctx, [&](Section& section) {
    return section.enqueue_plan(plan, stream, call_site);
  });
}

lpf_err_t lpf_gpu_nearest_device(lpf_pid_t pid, int* device) {
  return translate_exceptions(__func__, [&] {
    int& result = require_non_null(device, "device");
    std::vector<std::string> bus_ids;
    for (const gpu::DeviceInfo& each : gpu::get_default_runtime().list_devices())
      bus_ids.push_back(each.bus_id);
    const std::vector<std::size_t> nearest = find_nearest_devices(bus_ids, get_affinity());
    result = static_cast<int>(nearest[pid % nearest.size()]);
  });
}

int lpf_gpu_device_of(lpf_t ctx, lpf_memslot_t slot) {
  const Slot* found = nullptr;
  translate_exceptions(__func__, [&] { found = get_section(ctx).queue.slots.find(slot); });
  return found != nullptr ? found->device : no_device;
}
