#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "gpu/runtime.hpp"
#include "mock_memory.hpp"

lpf::gpu::Runtime* lpf_program_gpu_runtime() { return lpf_gpu_runtime(); }

namespace mock_gpu {

struct Stream {
  int device;
  std::deque<std::function<void()>> pending_work{};
  std::size_t completed_count = 0;
};

/// The work of a stream up to its latest record. Another process could not run that, so the record
/// of an interprocess event runs it at once.
struct Event {
  int device;
  bool is_interprocess;
  std::shared_ptr<Stream> stream{};
  std::size_t work_count = 0;
};

namespace {

void require(bool condition, const char* rule) {
  if (condition) return;
  std::fprintf(stderr, "GPU mock: requirement violated: %s\n", rule);
  std::abort();
}

struct IpcHandleData {
  pid_t process;
  int file;
  std::size_t size;
};

std::recursive_mutex mutex;
auto& allocations = *new std::map<const std::byte*, Memory>;
auto& pinned = *new std::map<const std::byte*, std::size_t>;
std::uint64_t allocation_count = 0;
thread_local int current_device = 0;
thread_local Error_t last_error = Success;
thread_local std::map<Stream*, std::shared_ptr<Stream>> streams;

std::byte* map_file(int file, std::size_t size, int protection) {
  void* start = mmap(nullptr, size, protection, MAP_SHARED, file, 0);
  require(start != MAP_FAILED, "mmap succeeds");
  return static_cast<std::byte*>(start);
}

void* add_allocation(int file, std::size_t size, bool is_ipc_mapping) {
  const std::lock_guard lock(mutex);
  std::byte* start = map_file(file, size, PROT_NONE);
  allocations[start] = {start,
                        size,
                        map_file(file, size, PROT_READ | PROT_WRITE),
                        file,
                        current_device,
                        ++allocation_count,
                        is_ipc_mapping,
                        {},
                        {}};
  return start;
}

void remove_allocation(void* start, bool is_ipc_mapping) {
  const std::lock_guard lock(mutex);
  const auto node = allocations.extract(static_cast<std::byte*>(start));
  require(node && node.mapped().is_ipc_mapping == is_ipc_mapping,
          "Free matches Malloc, IpcCloseMemHandle matches IpcOpenMemHandle");
  munmap(start, node.mapped().size);
  munmap(node.mapped().contents, node.mapped().size);
  close(node.mapped().file);
}

/// Returns the CPU-accessible alias. A kernel may not access pageable memory or another device's.
std::byte* translate_address(const std::byte* address, std::size_t size,
                             std::optional<int> kernel_device = std::nullopt) {
  if (const Memory* memory = find_allocation(address)) {
    require(address + size <= memory->start + memory->size, "a copy stays in its allocation");
    require(!kernel_device || memory->device == kernel_device, "a kernel stays on its device");
    return memory->contents + (address - memory->start);
  }
  const std::lock_guard lock(mutex);
  auto block = pinned.upper_bound(address);
  const bool is_pinned =
      block != pinned.begin() && (--block, address + size <= block->first + block->second);
  require(!kernel_device || is_pinned, "a kernel's host memory is pinned");
  return const_cast<std::byte*>(address);
}

void drain_stream(Stream& stream, std::size_t work_count = SIZE_MAX) {
  const std::lock_guard lock(mutex);
  while (stream.completed_count < work_count && !stream.pending_work.empty()) {
    stream.pending_work.front()();
    stream.pending_work.pop_front();
    ++stream.completed_count;
  }
}

void enqueue_work(Stream_t stream, std::function<void()> work) {
  const std::lock_guard lock(mutex);
  stream->pending_work.push_back(std::move(work));
}

void run_kernel(Kernel kernel, unsigned blocks, unsigned threads, int device,
                const lpf::gpu::Copy* copies, std::size_t thread_copy_count,
                std::size_t chunk_count) {
  const std::size_t count = thread_copy_count + chunk_count;
  copies = reinterpret_cast<const lpf::gpu::Copy*>(translate_address(
      reinterpret_cast<const std::byte*>(copies), count * sizeof *copies, device));
  std::vector<lpf::gpu::Copy> list(copies, copies + count);
  std::map<std::byte*, std::byte*> written;
  for (auto& [to, from, size] : list) {
    to = translate_address(to, size, device);
    from = translate_address(from, size, device);
    const auto next = written.lower_bound(to + size);
    require(next == written.begin() || std::prev(next)->second <= to,
            "a kernel's writes are disjoint");
    written.emplace_hint(next, to, to + size);
  }
  blockDim.x = threads;
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x)
      kernel(list.data(), thread_copy_count, chunk_count);
  }
}

void copy_all_to_nic() {
  const std::lock_guard lock(mutex);
  for (auto& [start, memory] : allocations) memory.copy_to_nic();
}

Error_t count_call(bool succeeds = true) {
  ++counts.calls;
  return succeeds ? Success : Failure;
}

Error_t enqueue_copy(void* to, const void* from, std::size_t size, Stream_t stream) {
  ++counts.engine_copies;
  enqueue_work(stream, [=] {
    std::memmove(translate_address(static_cast<std::byte*>(to), size),
                 translate_address(static_cast<const std::byte*>(from), size), size);
  });
  return count_call();
}

}  // namespace

bool has_feature(const char* feature) {
  const char* features = std::getenv("GPU_MOCK");
  return features != nullptr && std::strstr(features, feature) != nullptr;
}

Memory* find_allocation(const void* address) {
  const std::lock_guard lock(mutex);
  auto found = allocations.upper_bound(static_cast<const std::byte*>(address));
  if (found == allocations.begin()) return nullptr;
  Memory& memory = (--found)->second;
  return address < memory.start + memory.size ? &memory : nullptr;
}

Error_t GetLastError() { return std::exchange(last_error, Success); }
const char* GetErrorString(Error_t /*error*/) { return "mock runtime error"; }
Error_t GetDevice(int* device) { return *device = current_device, count_call(); }
Error_t SetDevice(int device) {
  return current_device = device, count_call(device == 0 || device == 1);
}
Error_t GetDeviceCount(int* count) { return *count = 2, count_call(); }
Error_t GetDeviceProperties(Properties* properties, int /*device*/) {
  return *properties = {"mock"}, count_call();
}
Error_t RuntimeGetVersion(int* version) { return *version = 1, count_call(); }
Error_t DriverGetVersion(int* version) { return RuntimeGetVersion(version); }

Error_t DeviceGetPCIBusId(char* text, int capacity, int device) {
  return count_call(std::snprintf(text, capacity, "ffff:ff:0%d.0", device) > 0);
}

Error_t Malloc(void** memory, std::size_t size) {
  const int file = memfd_create("GPU mock", MFD_CLOEXEC);
  const std::size_t pages = (size + getpagesize() - 1) / getpagesize() * getpagesize();
  require(ftruncate(file, static_cast<off_t>(pages)) == 0, "ftruncate succeeds");
  *memory = add_allocation(file, pages, false);
  return count_call();
}

Error_t Free(void* memory) { return remove_allocation(memory, false), count_call(); }

Error_t StreamCreateWithFlags(Stream_t* stream, int /*flags*/) {
  auto created = std::make_shared<Stream>(Stream{current_device});
  *stream = created.get();
  streams[*stream] = std::move(created);
  return count_call();
}

Error_t StreamDestroy(Stream_t stream) {
  const std::lock_guard lock(mutex);
  require(stream->pending_work.empty() && streams.erase(stream) == 1,
          "a destroyed stream exists and has no pending work");
  return count_call();
}

Error_t StreamSynchronize(Stream_t stream) {
  ++counts.stream_waits;
  return drain_stream(*stream), count_call();
}

// A real device would make progress between two queries.
Error_t StreamQuery(Stream_t stream) {
  const std::lock_guard lock(mutex);
  drain_stream(*stream, stream->completed_count + 1);
  return stream->pending_work.empty() ? count_call() : ErrorNotReady;
}

Error_t EventCreateWithFlags(Event_t* event, unsigned flags) {
  *event = new Event{current_device, (flags & EventInterprocess) != 0};
  return count_call(flags != EventInterprocess);
}

Error_t EventDestroy(Event_t event) {
  delete event;
  return count_call();
}

Error_t EventRecord(Event_t event, Stream_t stream) {
  if (event->device != stream->device) return count_call(false);
  const std::lock_guard lock(mutex);
  event->stream = streams.at(stream);
  event->work_count = stream->completed_count + stream->pending_work.size();
  if (event->is_interprocess) drain_stream(*stream);
  return count_call();
}

Error_t StreamWaitEvent(Stream_t stream, Event_t event, unsigned /*flags*/) {
  const std::lock_guard lock(mutex);
  if (event->stream && event->stream.get() != stream)
    enqueue_work(stream, [record = *event] { drain_stream(*record.stream, record.work_count); });
  return count_call();
}

Error_t IpcGetEventHandle(IpcEventHandle_t* handle, Event_t event) {
  const IpcHandleData local{getpid(), -1, 0};
  std::memcpy(handle->bytes, &local, sizeof local);
  return count_call(event->is_interprocess);
}

Error_t IpcOpenEventHandle(Event_t* event, IpcEventHandle_t handle) {
  IpcHandleData remote{};
  std::memcpy(&remote, handle.bytes, sizeof remote);
  require(remote.process != 0 && remote.process != getpid(),
          "an opened event is another process's");
  return EventCreateWithFlags(event, EventInterprocess | EventDisableTiming);
}

Error_t DeviceSynchronize() {
  ++counts.device_waits;
  for (const auto& [handle, stream] : streams) drain_stream(*stream);
  copy_all_to_nic();
  return count_call();
}

Error_t MemcpyAsync(void* to, const void* from, std::size_t size, int /*kind*/, Stream_t stream) {
  const Memory* destination = find_allocation(to);
  const Memory* source = find_allocation(from);
  require(destination == nullptr || source == nullptr || destination->device == source->device,
          "a copy between devices uses MemcpyPeerAsync");
  return enqueue_copy(to, from, size, stream);
}

Error_t MemcpyPeerAsync(void* to, int to_device, const void* from, int from_device,
                        std::size_t size, Stream_t stream) {
  require(find_allocation(to)->device == to_device && find_allocation(from)->device == from_device,
          "a peer copy names the devices of its addresses");
  return enqueue_copy(to, from, size, stream);
}

Error_t DeviceEnablePeerAccess(int peer_device, unsigned flags) {
  require(peer_device != current_device && flags == 0, "peer access is to another device");
  ++counts.peer_access_requests;
  return count_call();
}

Error_t IpcGetMemHandle(IpcMemHandle_t* handle, void* start) {
  const Memory* memory = find_allocation(start);
  require(memory != nullptr && memory->start == start,
          "a handle is for the start of an allocation");
  const IpcHandleData local{getpid(), memory->file, memory->size};
  std::memcpy(handle->bytes, &local, sizeof local);
  return count_call();
}

Error_t IpcOpenMemHandle(void** start, IpcMemHandle_t handle, int /*flags*/) {
  IpcHandleData remote{};
  std::memcpy(&remote, handle.bytes, sizeof remote);
  require(remote.process != getpid(), "a process does not map its own memory");
  const auto path =
      "/proc/" + std::to_string(remote.process) + "/fd/" + std::to_string(remote.file);
  const int file = has_feature("no_ipc") ? -1 : open(path.c_str(), O_RDWR | O_CLOEXEC);
  if (file < 0) return count_call(false);
  *start = add_allocation(file, remote.size, true);
  ++counts.open_mappings;
  ++counts.mappings_made;
  return count_call();
}

Error_t IpcCloseMemHandle(void* start) {
  --counts.open_mappings;
  return remove_allocation(start, true), count_call();
}

void launch(Kernel kernel, unsigned blocks, unsigned threads, Stream_t stream,
            const lpf::gpu::Copy* copies, std::size_t thread_copy_count, std::size_t chunk_count) {
  if (has_feature("no_kernel") || stream->device != current_device) {
    last_error = has_feature("no_kernel") ? NoKernel : Failure;
    return;
  }
  ++counts.kernels;
  enqueue_work(stream, [=, device = current_device] {
    run_kernel(kernel, blocks, threads, device, copies, thread_copy_count, chunk_count);
  });
}

}  // namespace mock_gpu

namespace lpf::gpu::vendor {

using namespace mock_gpu;

Allocation query_allocation(const void* address) {
  const Memory* memory = find_allocation(address);
  if (memory == nullptr) return {};
  return {memory->device, reinterpret_cast<std::uintptr_t>(memory->start), memory->identity};
}

Error_t allocate_pinned(void** memory, std::size_t size) {
  const std::lock_guard lock(mutex);
  *memory = std::malloc(size);
  counts.pinned_byte_count += size;
  pinned[static_cast<std::byte*>(*memory)] = size;
  return count_call();
}

Error_t free_pinned(void* memory) {
  const std::lock_guard lock(mutex);
  pinned.erase(static_cast<std::byte*>(memory));
  std::free(memory);
  return count_call();
}

int export_pages(const void* start, std::size_t size, std::uint64_t* offset) {
  const Memory* memory = find_allocation(start);
  *offset = static_cast<const std::byte*>(start) - memory->start;
  require((*offset | size) % getpagesize() == 0, "a dma-buf is whole pages");
  return has_feature("dmabuf") ? dup(memory->file) : -1;
}

bool flush_remote_writes() {
  const std::lock_guard lock(mutex);
  for (auto& [start, memory] : allocations) memory.flush_from_nic();
  return true;
}

}  // namespace lpf::gpu::vendor
