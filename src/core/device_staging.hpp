#pragma once

#include <map>

#include "core/slot_table.hpp"
#include "gpu/batch.hpp"
#include "gpu/ipc_cache.hpp"

namespace lpf {

/// A context's accesses to device memory, which the CPU never touches.
///
/// Eager messages travel like any others: one kernel gathers their sources into pinned memory, and
/// one scatters what has arrived. DeviceRendezvous selects the route of the other messages.
class DeviceStaging {
 public:
  explicit DeviceStaging(gpu::Runtime& runtime)
      : streams(runtime),
        ipc_cache(runtime),
        pipeline_arenas{gpu::PinnedArena(runtime), gpu::PinnedArena(runtime),
                        gpu::PinnedArena(runtime)},
        arena_(runtime) {}

  /// The bytes of the slot are in `host_buffer` after gather_sources().
  void stage_read(std::byte* host_buffer, const Slot& slot, std::size_t offset, std::size_t size);
  /// Returns the buffer that scatter_destinations() copies to the slot.
  [[nodiscard]] std::byte* stage_write(const Slot& slot, std::size_t offset, std::size_t size);

  /// These do not call the runtime if nothing is staged.
  void gather_sources();
  void scatter_destinations();

  /// Ends the superstep, and drops the copies that have not run.
  void clear();

  void mark_device_used(int device);
  /// Waits for the program's work on the marked devices, once per superstep.
  void wait_for_user_work();

  /// A NIC writes to `address` in this superstep.
  void record_remote_write(int device, const std::byte* address) {
    remote_writes_[device] = address;
  }

  [[nodiscard]] DeviceAccess& get_access(int device);

  gpu::StreamPool streams;
  gpu::IpcCache ipc_cache;
  /// For rendezvous messages whose two ends are in this address space.
  gpu::CopyBatch direct_copies;
  /// For StagingPipeline: one arena per round in flight.
  std::array<gpu::PinnedArena, 3> pipeline_arenas;
  gpu::CopyBatch pipeline_copies;
  /// The program's stream; null for the whole device.
  void* user_stream = nullptr;
  /// The device of the latest slot.
  int default_device = 0;

 private:
  class TransportAccess final : public DeviceAccess {
   public:
    TransportAccess(gpu::StreamPool& pool, int device) : streams_(pool), device_(device) {}
    void copy_bytes(std::byte* destination, Bytes source) override;
    std::pair<int, std::uint64_t> export_pages(Bytes pages) override;

   private:
    gpu::StreamPool& streams_;
    int device_;
  };

  gpu::PinnedArena arena_;
  std::map<int, TransportAccess> accesses_;
  gpu::CopyBatch reads_;
  gpu::CopyBatch writes_;
  /// From pinned memory to packets.
  std::vector<gpu::Copy> host_copies_;
  /// For each device that a NIC writes to, one such address.
  std::map<int, const std::byte*> remote_writes_;
  /// wait_for_user_work() has waited for the first `synchronized_count_` of these.
  std::vector<int> used_devices_;
  std::size_t synchronized_count_ = 0;
};

}  // namespace lpf
