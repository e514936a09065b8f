#pragma once

// All that differs between HIP and CUDA. GPU(Malloc) is hipMalloc or cudaMalloc.

#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <string>

#define LPF_GPU_LAUNCH(kernel, blocks, threads, stream, ...) \
  kernel<<<blocks, threads, 0, stream>>>(__VA_ARGS__)

namespace lpf::gpu::vendor {

struct Allocation {
  int device = -1;  ///< -1 for host memory.
  std::uintptr_t start = 0;
  std::uint64_t buffer_id = 0;
  bool is_managed = false;
  /// Not the primary context. LPF can neither synchronize such a context nor access its memory.
  bool has_custom_context = false;
};

}  // namespace lpf::gpu::vendor

#if defined(LPF_GPU_HIP)

#include <hip/hip_runtime.h>
#define GPU(name) hip##name

namespace lpf::gpu::vendor {

inline constexpr const char* library_symbol = "hipMalloc";
inline constexpr const char* architectures_variable = "CMAKE_HIP_ARCHITECTURES";
using Properties = hipDeviceProp_t;

/// Without features such as ":xnack-".
inline std::string get_architecture(const Properties& properties) {
  const std::string name = properties.gcnArchName;
  return name.substr(0, name.find(':'));
}

inline bool is_missing_kernel(hipError_t error) {
  return error == hipErrorNoBinaryForGpu || error == hipErrorInvalidDeviceFunction ||
         error == hipErrorSharedObjectInitFailed;
}

inline Allocation query_allocation(const void* address) {
  void* pointer = const_cast<void*>(address);
  hipPointerAttribute_t attributes{};
  if (hipPointerGetAttributes(&attributes, pointer) != hipSuccess) {
    static_cast<void>(hipGetLastError());  // Clears the error.
    return {};
  }
#if HIP_VERSION_MAJOR >= 6
  const hipMemoryType type = attributes.type;
#else
  const hipMemoryType type = attributes.memoryType;
#endif
  if (type != hipMemoryTypeDevice && attributes.isManaged == 0) return {};
  void* start = nullptr;
  std::size_t size = 0;
  std::uint64_t buffer_id = 0;
  if (hipMemGetAddressRange(&start, &size, pointer) != hipSuccess ||
      hipPointerGetAttribute(&buffer_id, HIP_POINTER_ATTRIBUTE_BUFFER_ID, pointer) != hipSuccess) {
    static_cast<void>(hipGetLastError());
    start = nullptr;
  }
  return {attributes.device, reinterpret_cast<std::uintptr_t>(start), buffer_id,
          attributes.isManaged != 0};
}

inline hipError_t allocate_pinned(void** memory, std::size_t size) {
  return hipHostMalloc(memory, size, hipHostMallocPortable | hipHostMallocMapped);
}
inline hipError_t free_pinned(void* memory) { return hipHostFree(memory); }

inline int export_pages(const void* start, std::size_t size, std::uint64_t* offset) {
  // From ROCm 5.6, in a library that HIP has loaded.
  static const auto call =
      reinterpret_cast<int (*)(const void*, std::size_t, int*, std::uint64_t*)>(
          dlsym(RTLD_DEFAULT, "hsa_amd_portable_export_dmabuf"));
  int descriptor = -1;
  return call != nullptr && call(start, size, &descriptor, offset) == 0 ? descriptor : -1;
}

/// HIP has no such call.
inline bool flush_remote_writes() { return false; }

}  // namespace lpf::gpu::vendor

#elif defined(LPF_GPU_CUDA)

#include <cuda.h>
#include <cuda_runtime.h>
#define GPU(name) cuda##name

namespace lpf::gpu::vendor {

inline constexpr const char* library_symbol = "cuInit";
inline constexpr const char* architectures_variable = "CMAKE_CUDA_ARCHITECTURES";
using Properties = cudaDeviceProp;

inline std::string get_architecture(const Properties& properties) {
  return "sm_" + std::to_string(10 * properties.major + properties.minor);
}

inline bool is_missing_kernel(cudaError_t error) {
  return error == cudaErrorNoKernelImageForDevice || error == cudaErrorInvalidDeviceFunction ||
         error == cudaErrorUnsupportedPtxVersion;
}

inline bool is_primary_context(CUcontext context) {
  CUdevice device = 0;
  bool is_primary = false;
  for (int ordinal = 0; !is_primary && cuDeviceGet(&device, ordinal) == CUDA_SUCCESS; ++ordinal) {
    unsigned flags = 0;
    int active = 0;
    CUcontext primary = nullptr;
    cuDevicePrimaryCtxGetState(device, &flags, &active);
    if (active == 0 || cuDevicePrimaryCtxRetain(&primary, device) != CUDA_SUCCESS) continue;
    is_primary = primary == context;
    cuDevicePrimaryCtxRelease(device);
  }
  return is_primary;
}

/// Uses the driver API, since the runtime API would initialise a device.
inline Allocation query_allocation(const void* address) {
  CUpointer_attribute queries[] = {
      CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
      CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_BUFFER_ID,
      CU_POINTER_ATTRIBUTE_IS_MANAGED,       CU_POINTER_ATTRIBUTE_CONTEXT};
  unsigned type = 0;
  unsigned managed = 0;
  CUcontext context = nullptr;  // Memory from a pool has none.
  Allocation allocation;
  void* results[] = {
      &type, &allocation.device, &allocation.start, &allocation.buffer_id, &managed, &context};
  const CUresult result =
      cuPointerGetAttributes(6, queries, results, reinterpret_cast<CUdeviceptr>(address));
  if (result != CUDA_SUCCESS || type != CU_MEMORYTYPE_DEVICE) return {};
  allocation.is_managed = managed != 0;
  allocation.has_custom_context = context != nullptr && !is_primary_context(context);
  return allocation;
}

inline cudaError_t allocate_pinned(void** memory, std::size_t size) {
  return cudaHostAlloc(memory, size, cudaHostAllocPortable | cudaHostAllocMapped);
}
inline cudaError_t free_pinned(void* memory) { return cudaFreeHost(memory); }

inline int export_pages(const void* start, std::size_t size, std::uint64_t* offset) {
  int descriptor = -1;
  *offset = 0;
  const CUresult result =
      cuMemGetHandleForAddressRange(&descriptor, reinterpret_cast<CUdeviceptr>(start), size,
                                    CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
  return result == CUDA_SUCCESS ? descriptor : -1;
}

inline bool flush_remote_writes() {
  return cuFlushGPUDirectRDMAWrites(CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TARGET_CURRENT_CTX,
                                    CU_FLUSH_GPU_DIRECT_RDMA_WRITES_TO_OWNER) == CUDA_SUCCESS;
}

}  // namespace lpf::gpu::vendor

#else
#include LPF_GPU_VENDOR_HEADER
#endif

namespace lpf::gpu::vendor {

/// Restores the thread's current device.
class DeviceRestorer {
 public:
  DeviceRestorer(const DeviceRestorer&) = delete;
  DeviceRestorer& operator=(const DeviceRestorer&) = delete;
#if defined(LPF_GPU_CUDA)
  // Saves the context, which may be null: cudaSetDevice would initialise device 0.
  DeviceRestorer() { cuCtxGetCurrent(&previous_); }
  ~DeviceRestorer() { cuCtxSetCurrent(previous_); }

 private:
  CUcontext previous_ = nullptr;
#else
  DeviceRestorer() { static_cast<void>(GPU(GetDevice)(&previous_)); }
  ~DeviceRestorer() { static_cast<void>(GPU(SetDevice)(previous_)); }

 private:
  int previous_ = 0;
#endif
};

}  // namespace lpf::gpu::vendor
