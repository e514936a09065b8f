// A GPU plug-in: Runtime on HIP or on CUDA.

#include "gpu/runtime.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <set>

#include "gpu/vendor.hpp"
#include "support/error.hpp"

#define LPF_GPU(name, ...) check_call(GPU(name)(__VA_ARGS__), #name)

namespace lpf::gpu {
namespace {

/// For calls that may fail. Clears the error, so that the program's GetLastError does not see it.
bool try_call(GPU(Error_t) result) {
  if (result != GPU(Success)) static_cast<void>(GPU(GetLastError)());
  return result == GPU(Success);
}

void check_call(GPU(Error_t) result, const char* call) {
  if (!try_call(result))
    raise_error("GPU runtime call {} failed: {}", call, GPU(GetErrorString)(result));
}

/// Makes a device current for a scope.
class DeviceGuard : vendor::DeviceRestorer {
 public:
  explicit DeviceGuard(int device) { LPF_GPU(SetDevice, device); }
};

/// For destructors. A handle must be released on the device that created it.
template <typename Call, typename Handle>
void release_handle(int device, Call call, Handle handle) {
  const vendor::DeviceRestorer restorer;
  if (try_call(GPU(SetDevice)(device))) try_call(call(handle));
}

std::shared_ptr<void> adopt_event(int device, GPU(Event_t) event) {
  return {event,
          [device](GPU(Event_t) handle) { release_handle(device, GPU(EventDestroy), handle); }};
}

std::string get_architecture(int device) {
  vendor::Properties properties{};
  LPF_GPU(GetDeviceProperties, &properties, device);
  return vendor::get_architecture(properties);
}

class VendorStream final : public CopyStream {
 public:
  VendorStream(Runtime& runtime, int device) : runtime_(runtime), device_(device) {
    const DeviceGuard guard(device_);
    LPF_GPU(StreamCreateWithFlags, &stream_, GPU(StreamNonBlocking));
  }
  VendorStream(const VendorStream&) = delete;
  VendorStream& operator=(const VendorStream&) = delete;
  ~VendorStream() override { release_handle(device_, GPU(StreamDestroy), stream_); }

  void start_copies(const CopyLists& lists) override {
    // A running kernel reads `kernel_list_`.
    wait_for_copies();
    if (const std::size_t count = lists.get_kernel_copy_count(); count > list_capacity_) {
      kernel_list_ = runtime_.allocate_pinned(device_, 2 * count * sizeof(Copy));
      list_capacity_ = 2 * count;
    }
    auto* list = reinterpret_cast<Copy*>(kernel_list_.get());
    lists.write_kernel_list(list);
    is_busy_ = true;
    enqueue_copies(stream_, lists, list);
  }

  void enqueue_copies(void* handle, const CopyLists& lists, const Copy* kernel_list) override {
    const DeviceGuard guard(device_);
    const auto stream = static_cast<GPU(Stream_t)>(handle);
    for (const DeviceCopy& copy : lists.engine_copies) {
      if (copy.to_device == copy.from_device || copy.to_device == no_device ||
          copy.from_device == no_device) {
        start_memcpy(copy, stream);
      } else {
        start_peer_copy(copy, stream);
      }
    }
    if (lists.get_kernel_copy_count() == 0) return;
    if (has_kernel_) launch_kernel(lists, kernel_list, stream);
    if (has_kernel_) return;
    for (const Copy& copy : lists.thread_copies) start_memcpy(copy, stream);
    for (const Copy& copy : lists.chunks) start_memcpy(copy, stream);
  }

  void record_event(void* stream, void* event) override {
    const DeviceGuard guard(device_);
    LPF_GPU(EventRecord, static_cast<GPU(Event_t)>(event), static_cast<GPU(Stream_t)>(stream));
  }

  void enqueue_wait(void* stream, void* event) override {
    const DeviceGuard guard(device_);
    LPF_GPU(StreamWaitEvent, static_cast<GPU(Stream_t)>(stream), static_cast<GPU(Event_t)>(event),
            0);
  }

  [[nodiscard]] void* get_handle() const override { return stream_; }

  [[nodiscard]] bool is_idle() override {
    const DeviceGuard guard(device_);
    const GPU(Error_t) result = GPU(StreamQuery)(stream_);
    // Any other error is for the wait that follows.
    return try_call(result) || result != GPU(ErrorNotReady);
  }

  void wait_for_copies() override {
    if (!std::exchange(is_busy_, false)) return;
    const DeviceGuard guard(device_);
    LPF_GPU(StreamSynchronize, stream_);
  }

  [[nodiscard]] bool has_kernel() const override { return has_kernel_; }

  void wait_for_user_work(void* user_stream) override {
    const DeviceGuard guard(device_);
    check_call(user_stream != nullptr
                   ? GPU(StreamSynchronize)(static_cast<GPU(Stream_t)>(user_stream))
                   : GPU(DeviceSynchronize)(),
               user_stream != nullptr ? "StreamSynchronize" : "DeviceSynchronize");
  }

  void flush_remote_writes(const std::byte* address) override {
    const DeviceGuard guard(device_);
    if (vendor::flush_remote_writes()) return;
    // On PCIe a read completes only after the earlier writes.
    std::byte ignored{};
    run_copy({&ignored, address, 1});
  }

 private:
  static void start_memcpy(const Copy& copy, GPU(Stream_t) stream) {
    LPF_GPU(MemcpyAsync, copy.to, copy.from, copy.size, GPU(MemcpyDefault), stream);
  }

  /// MemcpyAsync between devices is valid only for memory from Malloc, not for that of pools.
  void start_peer_copy(const DeviceCopy& copy, GPU(Stream_t) stream) {
    // Without peer access the runtime stages the copy through the host.
    const int peer_device = copy.to_device == device_ ? copy.from_device : copy.to_device;
    if (peer_devices_.insert(peer_device).second)
      try_call(GPU(DeviceEnablePeerAccess)(peer_device, 0));
    LPF_GPU(MemcpyPeerAsync, copy.to, copy.to_device, copy.from, copy.from_device, copy.size,
            stream);
  }

  void launch_kernel(const CopyLists& lists, const Copy* kernel_list, GPU(Stream_t) stream) {
    // HIP would report the program's earlier error for this launch.
    static_cast<void>(GPU(GetLastError)());
    launch_copies(kernel_list, lists.thread_copies.size(), lists.chunks.size(), stream);
    const GPU(Error_t) result = GPU(GetLastError)();
    has_kernel_ = !vendor::is_missing_kernel(result);
    if (has_kernel_) return check_call(result, "LaunchKernel");
    static std::once_flag is_reported;
    std::call_once(is_reported, [&] {
      log_info(
          "no copy kernel was built for {}, so each small message takes a call of the GPU "
          "runtime; add that architecture to {} and build LPF again",
          get_architecture(device_), vendor::architectures_variable);
    });
  }

  Runtime& runtime_;
  int device_;
  GPU(Stream_t) stream_{};
  bool is_busy_ = false;
  bool has_kernel_ = true;
  /// The devices for which peer access was requested.
  std::set<int> peer_devices_;
  std::shared_ptr<std::byte> kernel_list_;
  std::size_t list_capacity_ = 0;
};

class VendorRuntime final : public Runtime {
 public:
  PointerAttributes query_pointer(const void* address) override {
    const vendor::Allocation allocation = vendor::query_allocation(address);
    if (allocation.has_custom_context)
      raise_error("{} is memory of a context from cuCtxCreate; use the device's primary context",
                  address);
    return {this, allocation.device, allocation.is_managed};
  }

  std::unique_ptr<CopyStream> create_stream(int device) override {
    return std::make_unique<VendorStream>(*this, device);
  }

  void wait_for_stream(void* stream) override {
    LPF_GPU(StreamSynchronize, static_cast<GPU(Stream_t)>(stream));
  }

  std::shared_ptr<std::byte> allocate_pinned(int device, std::size_t size) override {
    const DeviceGuard guard(device);
    void* memory = nullptr;
    if (!try_call(vendor::allocate_pinned(&memory, size))) throw std::bad_alloc();
    return {static_cast<std::byte*>(memory),
            [device](void* pointer) { release_handle(device, vendor::free_pinned, pointer); }};
  }

  std::shared_ptr<std::byte> allocate_on_device(int device, std::size_t size) override {
    const DeviceGuard guard(device);
    void* memory = nullptr;
    if (!try_call(GPU(Malloc)(&memory, size))) throw std::bad_alloc();
    return {static_cast<std::byte*>(memory),
            [device](void* pointer) { release_handle(device, GPU(Free), pointer); }};
  }

  std::shared_ptr<void> create_event(int device, VendorHandle* exported_handle) override {
    const DeviceGuard guard(device);
    GPU(Event_t) event{};
    LPF_GPU(EventCreateWithFlags, &event,
            GPU(EventDisableTiming) | (exported_handle != nullptr ? GPU(EventInterprocess) : 0));
    std::shared_ptr<void> owner = adopt_event(device, event);
    if (exported_handle == nullptr) return owner;
    GPU(IpcEventHandle_t) handle{};
    LPF_GPU(IpcGetEventHandle, &handle, event);
    *exported_handle = std::bit_cast<VendorHandle>(handle);
    return owner;
  }

  std::shared_ptr<void> open_event(int device, const VendorHandle& handle) override {
    const DeviceGuard guard(device);
    GPU(Event_t) event{};
    LPF_GPU(IpcOpenEventHandle, &event, std::bit_cast<GPU(IpcEventHandle_t)>(handle));
    return adopt_event(device, event);
  }

  std::optional<ExportedAddress> export_address(int device, const std::byte* address) override {
    const DeviceGuard guard(device);
    const vendor::Allocation allocation = vendor::query_allocation(address);
    GPU(IpcMemHandle_t) handle{};
    if (allocation.start == 0 ||
        !try_call(GPU(IpcGetMemHandle)(&handle, reinterpret_cast<void*>(allocation.start)))) {
      return std::nullopt;
    }
    return ExportedAddress{{std::bit_cast<VendorHandle>(handle), allocation.buffer_id},
                           reinterpret_cast<std::uintptr_t>(address) - allocation.start};
  }

  std::shared_ptr<std::byte> map_allocation(int device, const IpcHandle& handle) override {
    const DeviceGuard guard(device);
    void* start = nullptr;
    if (!try_call(GPU(IpcOpenMemHandle)(&start,
                                        std::bit_cast<GPU(IpcMemHandle_t)>(handle.vendor_handle),
                                        GPU(IpcMemLazyEnablePeerAccess)))) {
      return nullptr;
    }
    return {static_cast<std::byte*>(start),
            [device](void* pointer) { release_handle(device, GPU(IpcCloseMemHandle), pointer); }};
  }

  std::pair<int, std::uint64_t> export_pages(int device, Bytes pages) override {
    const DeviceGuard guard(device);
    std::uint64_t offset = 0;
    const int descriptor = vendor::export_pages(pages.data(), pages.size(), &offset);
    return {descriptor, offset};
  }

  std::vector<DeviceInfo> list_devices() override {
    int count = 0;
    LPF_GPU(GetDeviceCount, &count);
    std::vector<DeviceInfo> devices;
    for (int device = 0; device < count; ++device) {
      vendor::Properties properties{};
      std::array<char, 32> bus_id{};
      LPF_GPU(GetDeviceProperties, &properties, device);
      LPF_GPU(DeviceGetPCIBusId, bus_id.data(), static_cast<int>(bus_id.size()), device);
      devices.push_back({properties.name, vendor::get_architecture(properties), bus_id.data()});
    }
    return devices;
  }

  std::string format_version() override {
    int runtime = 0;
    int driver = 0;
    try_call(GPU(RuntimeGetVersion)(&runtime));
    try_call(GPU(DriverGetVersion)(&driver));
    Dl_info library{};
    const bool is_found = dladdr(dlsym(RTLD_DEFAULT, vendor::library_symbol), &library) != 0;
    return fmt::format("runtime {}, driver {}, {}", runtime, driver,
                       is_found ? library.dli_fname : "linked in");
  }
};

}  // namespace
}  // namespace lpf::gpu

lpf::gpu::Runtime* lpf_gpu_runtime() {
  static lpf::gpu::VendorRuntime runtime;
  return &runtime;
}
