#include "core/device_staging.hpp"

#include <algorithm>

#include "support/copy.hpp"

namespace lpf {

void DeviceStaging::mark_device_used(int device) {
  if (std::ranges::find(used_devices_, device) == used_devices_.end())
    used_devices_.push_back(device);
}

void DeviceStaging::wait_for_user_work() {
  for (; synchronized_count_ < used_devices_.size(); ++synchronized_count_)
    streams[used_devices_[synchronized_count_]].wait_for_user_work(user_stream);
}

void DeviceStaging::stage_read(std::byte* host_buffer, const Slot& slot, std::size_t offset,
                               std::size_t size) {
  mark_device_used(slot.device);
  std::byte* staged = arena_.allocate(slot.device, slot.base + offset, size);
  reads_.add_copy({staged, slot.base + offset, size}, slot.device);
  host_copies_.push_back({host_buffer, staged, size});
}

std::byte* DeviceStaging::stage_write(const Slot& slot, std::size_t offset, std::size_t size) {
  mark_device_used(slot.device);
  std::byte* staged = arena_.allocate(slot.device, slot.base + offset, size);
  writes_.add_copy({slot.base + offset, staged, size}, slot.device);
  return staged;
}

void DeviceStaging::gather_sources() {
  if (reads_.empty()) return;
  wait_for_user_work();
  reads_.run_copies(streams);
  for (const gpu::Copy& copy : host_copies_) copy_bytes(copy.to, copy.from, copy.size);
  host_copies_.clear();
}

void DeviceStaging::scatter_destinations() {
  wait_for_user_work();
  for (const auto& [device, address] : remote_writes_) streams[device].flush_remote_writes(address);
  writes_.run_copies(streams);
}

void DeviceStaging::clear() {
  reads_.clear();
  writes_.clear();
  host_copies_.clear();
  remote_writes_.clear();
  used_devices_.clear();
  synchronized_count_ = 0;
  arena_.reset();
}

DeviceAccess& DeviceStaging::get_access(int device) {
  return accesses_.try_emplace(device, streams, device).first->second;
}

void DeviceStaging::TransportAccess::copy_bytes(std::byte* destination, Bytes source) {
  streams_[device_].run_copy({destination, source.data(), source.size()});
}

std::pair<int, std::uint64_t> DeviceStaging::TransportAccess::export_pages(Bytes pages) {
  return streams_.runtime.export_pages(device_, pages);
}

}  // namespace lpf
