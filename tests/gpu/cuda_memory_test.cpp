// Slots in memory from each of CUDA's allocators.
#include <lpf/gpu.h>

#include <memory>

#include "delayed_fill.hpp"
#include "device_memory.hpp"

namespace lpf::test {
namespace {

enum class Allocator { malloc, malloc_async, malloc_managed, malloc_host, mem_map };
constexpr Allocator allocators[] = {Allocator::malloc, Allocator::malloc_async,
                                    Allocator::malloc_managed, Allocator::malloc_host,
                                    Allocator::mem_map};

/// Two granules of cuMemCreate.
constexpr std::size_t buffer_size = std::size_t{4} << 20;

using Buffer = std::shared_ptr<std::uint8_t>;

/// One address range over two physical allocations, as PyTorch's expandable segments have.
Buffer map_physical_memory() {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  EXPECT_GPU(GetDevice, &properties.location.id);
  CUdeviceptr start = 0;
  EXPECT_EQ(cuMemAddressReserve(&start, buffer_size, 0, 0, 0), CUDA_SUCCESS);
  for (const std::size_t offset : {std::size_t{0}, buffer_size / 2}) {
    CUmemGenericAllocationHandle handle = 0;
    EXPECT_EQ(cuMemCreate(&handle, buffer_size / 2, &properties, 0), CUDA_SUCCESS);
    EXPECT_EQ(cuMemMap(start + offset, buffer_size / 2, 0, handle, 0), CUDA_SUCCESS);
    EXPECT_EQ(cuMemRelease(handle), CUDA_SUCCESS);
  }
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  EXPECT_EQ(cuMemSetAccess(start, buffer_size, &access, 1), CUDA_SUCCESS);
  return {reinterpret_cast<std::uint8_t*>(start), [start](std::uint8_t* /*address*/) {
            EXPECT_EQ(cuMemUnmap(start, buffer_size), CUDA_SUCCESS);
            EXPECT_EQ(cuMemAddressFree(start, buffer_size), CUDA_SUCCESS);
          }};
}

Buffer allocate_buffer(Allocator allocator, const Stream& stream) {
  std::uint8_t* start = nullptr;
  switch (allocator) {
    case Allocator::malloc:
      EXPECT_GPU(Malloc, &start, buffer_size);
      break;
    case Allocator::malloc_async:
      EXPECT_GPU(MallocAsync, &start, buffer_size, stream.handle);
      break;
    case Allocator::malloc_managed:
      EXPECT_GPU(MallocManaged, &start, buffer_size);
      break;
    case Allocator::malloc_host:
      EXPECT_GPU(MallocHost, &start, buffer_size);
      return {start, [](std::uint8_t* address) { EXPECT_GPU(FreeHost, address); }};
    case Allocator::mem_map:
      return map_physical_memory();
  }
  return {start, [](std::uint8_t* address) { EXPECT_GPU(Free, address); }};
}

/// The slots start inside their allocations, at odd addresses, and span the middle.
void check_transfers(const TestProcess& self, Allocator from, Allocator to) {
  constexpr std::size_t source_offset = buffer_size / 2 - 4099;
  constexpr std::size_t destination_offset = buffer_size / 2 - 513;
  const Stream stream;
  const Buffer source = allocate_buffer(from, stream);
  const Buffer destination = allocate_buffer(to, stream);
  const lpf_memslot_t slots[] = {
      self.register_global(source.get() + source_offset, rendezvous_size),
      self.register_global(destination.get() + destination_offset, rendezvous_size)};
  EXPECT_EQ(lpf_gpu_device_of(self.ctx, slots[0]) < 0, from == Allocator::malloc_host);
  lpf_pid_t seed = 0;
  const auto check_route = [&](Operation operation, std::size_t size, bool is_planned) {
    seed += self.nprocs;
    stream.copy(source.get() + source_offset, make_random_bytes(seed + self.pid, size).data(),
                size);
    stream.synchronize();
    if (is_planned) {
      lpf_plan_t plan = self.capture_ring(operation, slots[0], slots[1], size);
      expect_code(lpf_plan_enqueue(self.ctx, plan, stream.handle), LPF_SUCCESS);
      self.destroy_plan(plan);
    } else {
      self.transfer_to_next(operation, slots[0], slots[1], size);
      self.sync();
    }
    Bytes received(size);
    stream.copy(received.data(), destination.get() + destination_offset, size);
    stream.synchronize();
    EXPECT_BYTES(received, make_random_bytes(seed + self.get_previous_pid(), size));
  };
  for_each_operation_and_size([&](Operation operation, std::size_t size) {
    for (const bool is_planned : {false, true}) check_route(operation, size, is_planned);
  });
  for (const lpf_memslot_t slot : slots) self.deregister(slot);
  self.sync();
  EXPECT_GPU(GetLastError);
}

TEST(DeviceAllocators, TransfersWorkBetweenAllPairs) {
  run_section([](const TestProcess& self) {
    for (const Allocator from : allocators) {
      for (const Allocator to : allocators) {
        SCOPED_TRACE(testing::Message() << "from allocator " << static_cast<int>(from) << " to "
                                        << static_cast<int>(to));
        check_transfers(self, from, to);
      }
    }
  });
}

TEST(DeviceKernels, SyncWaitsForKernelOnNonBlockingStream) {
  run_section([](const TestProcess& self) {
    check_sync_waits_for_stream(
        self, [](const Stream& stream, const DeviceMemory& to, const DeviceMemory& from) {
          launch_delayed_fill(to.data(), from.data(), to.size, stream.handle);
        });
  });
}

TEST(DeviceKernels, EnqueuedRunsWaitForTheKernelsOfANeighbour) {
  run_section([](const TestProcess& self) {
    for (const lpf_pid_t slow_pid : {0U, 1U}) {
      check_enqueued_runs(
          self, Operation::put, eager_size,
          [&](const Stream& stream, std::uint8_t* to, const std::uint8_t* from, std::size_t size) {
            self.pid == slow_pid ? launch_delayed_fill(to, from, size, stream.handle)
                                 : stream.copy(to, from, size);
          });
    }
  });
}

}  // namespace
}  // namespace lpf::test
