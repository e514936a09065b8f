// A mock GPU runtime for src/gpu. Its device memory is PROT_NONE for the CPU, and work is
// deferred until a synchronization needs it. API misuse aborts the process.
//
// GPU_MOCK is a list of feature flags: no_ipc, no_kernel, dmabuf and peer_memory.
#pragma once

#include <cstring>

#include "gpu/copy.hpp"

#define GPU(name) ::mock_gpu::name
#define __device__
#define __global__
#undef LPF_GPU_LAUNCH
#define LPF_GPU_LAUNCH(kernel, blocks, threads, stream, ...) \
  ::mock_gpu::launch(kernel, blocks, threads, stream, __VA_ARGS__)

struct Dim3 {
  unsigned x;
};
inline thread_local Dim3 blockIdx, blockDim, threadIdx;

namespace mock_gpu {

enum Error_t { Success, Failure, NoKernel, ErrorNotReady };
enum { StreamNonBlocking, MemcpyDefault, IpcMemLazyEnablePeerAccess };
inline constexpr unsigned EventDisableTiming = 2, EventInterprocess = 4;
using Stream_t = struct Stream*;
using Event_t = struct Event*;
struct IpcMemHandle_t {
  char bytes[64];
};
using IpcEventHandle_t = IpcMemHandle_t;
struct Properties {
  const char* name;
};

Error_t GetLastError();
const char* GetErrorString(Error_t error);
Error_t GetDevice(int* device);
Error_t SetDevice(int device);
Error_t GetDeviceCount(int* count);
Error_t GetDeviceProperties(Properties* properties, int device);
Error_t DeviceGetPCIBusId(char* text, int capacity, int device);
Error_t RuntimeGetVersion(int* version);
Error_t DriverGetVersion(int* version);
Error_t Malloc(void** memory, std::size_t size);
Error_t Free(void* memory);
Error_t StreamCreateWithFlags(Stream_t* stream, int flags);
Error_t StreamDestroy(Stream_t stream);
Error_t StreamSynchronize(Stream_t stream);
Error_t StreamQuery(Stream_t stream);
Error_t DeviceSynchronize();
Error_t EventCreateWithFlags(Event_t* event, unsigned flags);
Error_t EventDestroy(Event_t event);
Error_t EventRecord(Event_t event, Stream_t stream);
Error_t StreamWaitEvent(Stream_t stream, Event_t event, unsigned flags);
Error_t IpcGetEventHandle(IpcEventHandle_t* handle, Event_t event);
Error_t IpcOpenEventHandle(Event_t* event, IpcEventHandle_t handle);
Error_t MemcpyAsync(void* to, const void* from, std::size_t size, int kind, Stream_t stream);
Error_t MemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                        std::size_t size, Stream_t stream);
Error_t DeviceEnablePeerAccess(int peer_device, unsigned flags);
Error_t IpcGetMemHandle(IpcMemHandle_t* handle, void* start);
Error_t IpcOpenMemHandle(void** start, IpcMemHandle_t handle, int flags);
Error_t IpcCloseMemHandle(void* start);

using Kernel = void (*)(const lpf::gpu::Copy*, std::size_t, std::size_t);
void launch(Kernel kernel, unsigned blocks, unsigned threads, Stream_t stream,
            const lpf::gpu::Copy* copies, std::size_t thread_copy_count, std::size_t chunk_count);

/// Runtime calls made by the calling thread.
struct CallCounts {
  std::size_t calls, kernels, engine_copies, device_waits, stream_waits, open_mappings,
      mappings_made;
  std::size_t pinned_byte_count, peer_access_requests;
};
inline thread_local CallCounts counts;

}  // namespace mock_gpu

namespace lpf::gpu::vendor {

inline constexpr const char* library_symbol = "none";
inline constexpr const char* architectures_variable = "none";
using Properties = mock_gpu::Properties;

inline std::string get_architecture(const Properties& properties) { return properties.name; }
inline bool is_missing_kernel(mock_gpu::Error_t error) { return error == mock_gpu::NoKernel; }

Allocation query_allocation(const void* address);
mock_gpu::Error_t allocate_pinned(void** memory, std::size_t size);
mock_gpu::Error_t free_pinned(void* memory);
int export_pages(const void* start, std::size_t size, std::uint64_t* offset);
bool flush_remote_writes();

}  // namespace lpf::gpu::vendor
