#pragma once

#include <atomic>
#include <memory>
#include <span>

#include "engines/ibverbs/buffer_config.hpp"
#include "engines/ibverbs/ports.hpp"
#include "transport/registration_cache.hpp"

// An open device, and the memory that is registered with it.

namespace lpf::verbs {

/// Shared by the transports of a rank.
struct Device {
  /// It is one of `rail_count` that share the memlock limit. `first_tag` is the first thread index
  /// in the bootstrap tags of its connect messages.
  Device(PortSelection port_selection, std::size_t rail_count, Pid first_tag, bool verbose);

  const PortSelection selection;
  /// Whether a later packet may arrive through another device.
  const bool must_flush_writes;
  const Pid tag_offset;
  const bool is_verbose;
  Context context;
  ProtectionDomain domain;
  /// The part of the memlock limit that is reserved for rings and bounce buffers, so that a late
  /// connection does not fail.
  std::size_t buffer_budget;
  /// What slots may still register.
  std::atomic<std::size_t> slot_budget;
};

/// Registered pages that peers may access.
struct RegisteredBuffer {
  /// Throws with the memlock limit and `config.total_size`.
  RegisteredBuffer(const Device& device, std::size_t size, const BufferConfig& config);

  MappedMemory pages;
  Handle<ibv_mr, ibv_dereg_mr> region;
};

/// For RMA whose local end cannot be registered.
struct BounceBufferPool {
  BounceBufferPool(const Device& device, const BufferConfig& config);

  std::size_t buffer_size;
  RegisteredBuffer memory;
  std::vector<std::byte*> free_buffers;
};

/// Keeps the protection domain alive, and returns the region's bytes to the budget.
struct SlotRegionDeleter {
  void operator()(ibv_mr* region) const {
    ibv_dereg_mr(region);
    device->slot_budget += locked_size;
  }

  std::shared_ptr<Device> device;
  std::size_t locked_size = 0;
};

using SlotRegion = std::unique_ptr<ibv_mr, SlotRegionDeleter>;

class SlotRegistrationCache final : public RegistrationCache<SlotRegion> {
 public:
  SlotRegistrationCache(std::shared_ptr<Device> device, const MemoryRange& slot_range)
      : RegistrationCache(slot_range), device_(std::move(device)) {}

  /// Null if `part` has to be copied. `memory` is null or of this class. Only the remote key of a
  /// global slot is usable.
  [[nodiscard]] static const ibv_mr* find_region(MemoryHandle* memory, Bytes part, Access access);

 private:
  [[nodiscard]] bool has_budget(std::size_t size) const override {
    return device_->slot_budget >= get_locked_size(size);
  }
  SlotRegion register_range(std::span<std::byte> bytes, Access access) override;

  [[nodiscard]] std::size_t get_locked_size(std::size_t size) const;
  [[nodiscard]] ibv_mr* register_gpu_range(std::span<std::byte> bytes, int access_flags) const;

  std::shared_ptr<Device> device_;
  /// Set by the writable attempt that precedes each read-only one.
  bool may_retry_read_only_ = false;
};

}  // namespace lpf::verbs
