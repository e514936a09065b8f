#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gpu/copy.hpp"
#include "support/types.hpp"

// What the core needs of HIP or CUDA. runtime.cpp implements it, once for both.

namespace lpf::gpu {

/// Names an allocation or an event for the other processes of the host.
using VendorHandle = std::array<char, 64>;

/// What another process of the host needs to map an allocation.
struct IpcHandle {
  VendorHandle vendor_handle;
  /// Unique in its process, whereas addresses and vendor handles are reused.
  std::uint64_t buffer_id;

  auto operator<=>(const IpcHandle&) const = default;
};

struct ExportedAddress {
  IpcHandle handle;
  /// In the allocation.
  std::size_t offset;
};

/// A copy between two devices, within one, or between a device and `no_device`.
struct DeviceCopy : Copy {
  int to_device;
  int from_device;
};

/// Copies with disjoint destinations, by what executes them.
struct CopyLists {
  /// One kernel does these two, whose addresses its device can access.
  std::vector<Copy> thread_copies{};
  std::vector<Copy> chunks{};
  std::vector<DeviceCopy> engine_copies{};

  [[nodiscard]] std::size_t get_kernel_copy_count() const {
    return thread_copies.size() + chunks.size();
  }
  /// In the form of launch_copies().
  void write_kernel_list(Copy* list) const {
    std::ranges::copy(chunks, std::ranges::copy(thread_copies, list).out);
  }
};

/// One thread's access to one device, with a stream of LPF's own.
class CopyStream {
 public:
  virtual ~CopyStream() = default;

  /// In LPF's stream, after the previous copies are complete.
  virtual void start_copies(const CopyLists& lists) = 0;

  /// These three take any stream of this device, and do not wait. The device can read
  /// `kernel_list`, which is from write_kernel_list().
  virtual void enqueue_copies(void* stream, const CopyLists& lists, const Copy* kernel_list) = 0;
  virtual void record_event(void* stream, void* event) = 0;
  /// For the latest record of `event`.
  virtual void enqueue_wait(void* stream, void* event) = 0;

  /// Of LPF's stream.
  [[nodiscard]] virtual void* get_handle() const = 0;
  [[nodiscard]] virtual bool is_idle() = 0;

  /// Does not call the runtime if no copy was started.
  virtual void wait_for_copies() = 0;

  /// Between this device and the host, in either direction.
  void run_copy(const Copy& copy) {
    start_copies({.engine_copies = {{copy, no_device, no_device}}});
    wait_for_copies();
  }

  /// False once a launch has found no kernel for this device's architecture.
  [[nodiscard]] virtual bool has_kernel() const = 0;

  /// Waits for the program's work on `user_stream`, or on the whole device if that is null.
  virtual void wait_for_user_work(void* user_stream) = 0;

  /// Makes what a NIC has written, such as the byte at `address`, visible to kernels.
  virtual void flush_remote_writes(const std::byte* address) = 0;
};

struct DeviceInfo {
  std::string name;
  std::string architecture;
  std::string bus_id;
};

class Runtime;

struct PointerAttributes {
  Runtime* runtime = nullptr;
  int device = no_device;
  /// Managed memory migrates, and a NIC would continue to use its old pages.
  bool is_managed = false;
};

/// Its calls are thread-safe, preserve the caller's current device, and throw with the reason.
class Runtime {
 public:
  /// Initialises no device that the program has not initialised.
  [[nodiscard]] virtual PointerAttributes query_pointer(const void* address) = 0;

  [[nodiscard]] virtual std::unique_ptr<CopyStream> create_stream(int device) = 0;

  /// For the program's work. Null is the default stream of the caller's current device.
  virtual void wait_for_stream(void* stream) = 0;

  /// Host memory that all devices can access.
  [[nodiscard]] virtual std::shared_ptr<std::byte> allocate_pinned(int device,
                                                                   std::size_t size) = 0;

  [[nodiscard]] virtual std::shared_ptr<std::byte> allocate_on_device(int device,
                                                                      std::size_t size) = 0;

  /// With an `exported_handle`, other processes can open the event.
  [[nodiscard]] virtual std::shared_ptr<void> create_event(int device,
                                                           VendorHandle* exported_handle) = 0;
  [[nodiscard]] virtual std::shared_ptr<void> open_event(int device,
                                                         const VendorHandle& handle) = 0;

  /// Empty if the allocation that contains `address` cannot be shared.
  [[nodiscard]] virtual std::optional<ExportedAddress> export_address(int device,
                                                                      const std::byte* address) = 0;

  /// Null if it cannot be mapped. A process may map an allocation only once at a time.
  [[nodiscard]] virtual std::shared_ptr<std::byte> map_allocation(int device,
                                                                  const IpcHandle& handle) = 0;

  /// A dma-buf for whole pages, and their offset in it; a negative descriptor if there is none.
  [[nodiscard]] virtual std::pair<int, std::uint64_t> export_pages(int device, Bytes pages) = 0;

  [[nodiscard]] virtual std::vector<DeviceInfo> list_devices() = 0;

  /// The versions of the runtime and the driver, and the file that was loaded.
  [[nodiscard]] virtual std::string format_version() = 0;

 protected:
  ~Runtime() = default;
};

}  // namespace lpf::gpu

/// The entry point of a GPU plug-in.
extern "C" lpf::gpu::Runtime* lpf_gpu_runtime();
/// Defined by a program that links a runtime of its own, which is then the only one.
extern "C" lpf::gpu::Runtime* lpf_program_gpu_runtime();
