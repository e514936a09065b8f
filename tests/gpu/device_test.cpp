// Behaviour specific to device memory. With the mock, it also counts the runtime's calls.
#include <lpf/collectives.h>
#include <lpf/gpu.h>

#include "described_slots.hpp"
#include "device_memory.hpp"

namespace lpf::test {
namespace {

TEST(Device, SyncWaitsForUserStream) {
  run_section([](const TestProcess& self) {
    check_sync_waits_for_stream(
        self, [](const Stream& stream, const DeviceMemory& to, const DeviceMemory& from) {
          stream.copy(to.data(), from.data(), to.size);
        });
  });
}

TEST(Device, FourSlotsShareOneAllocation) {
  run_section([](const TestProcess& self) {
    const DeviceMemory buffer(make_random_bytes(self.pid, 4 * rendezvous_size));
    std::vector<lpf_memslot_t> slots(4);
    for (std::size_t i = 0; i < 4; ++i)
      slots[i] = self.register_global(buffer.data() + i * rendezvous_size, rendezvous_size);
    self.transfer_to_next(Operation::put, slots[0], slots[3], rendezvous_size);
    self.transfer_to_next(Operation::get, slots[1], slots[2], rendezvous_size);
    self.sync();
    const Bytes peer_bytes = make_random_bytes(self.get_previous_pid(), 4 * rendezvous_size);
    EXPECT_BYTES(ByteView(buffer.copy_to_host()).subspan(3 * rendezvous_size),
                 ByteView(peer_bytes).first(rendezvous_size));
    EXPECT_BYTES(ByteView(buffer.copy_to_host()).subspan(2 * rendezvous_size, rendezvous_size),
                 ByteView(peer_bytes).subspan(rendezvous_size, rendezvous_size));
    for (const lpf_memslot_t slot : slots) self.deregister(slot);
    self.sync();
  });
}

TEST(Device, MessagesMoveToAndFromAllocatedSlots) {
  run_section([](const TestProcess& self) {
    constexpr std::size_t sizes[] = {eager_size, 20'001, rendezvous_size};
    for_each_operation_and_size(
        [&](Operation operation, std::size_t size) {
          const DeviceMemory buffer{Bytes(size)};
          const lpf_memslot_t slot = register_device_memory(self, buffer);
          const Allocation allocation = self.allocate_global(size);
          std::ranges::copy(make_random_bytes(self.pid, size), allocation.bytes.begin());
          self.transfer_to_next(operation, allocation.slot, slot, size);
          self.sync();
          EXPECT_BYTES(buffer.copy_to_host(), make_random_bytes(self.get_previous_pid(), size));
          self.transfer_to_next(operation, slot, allocation.slot, size);
          self.sync();
          EXPECT_BYTES(allocation.bytes,
                       make_random_bytes((self.pid + 2 * self.get_last_pid()) % self.nprocs, size));
          self.deregister(slot);
          self.sync();
        },
        sizes);
  });
}

// The engine zero runs it.
TEST(CountingOnDevice, MessagesMoveBetweenDeviceAndHostSlots) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    run_section([=](const TestProcess& self) {
      const DeviceMemory source(make_random_bytes(self.pid, size));
      const DeviceMemory destination{Bytes(size)};
      const std::array slots{register_device_memory(self, source), self.allocate_global(size).slot,
                             register_device_memory(self, destination)};
      for (std::size_t step = 0; step < 2; ++step) {
        self.sync();
        self.transfer_to_next(operation, slots.at(step), slots.at(step + 1), size);
        expect_code(lpf_counting_sync_per_slot(self.ctx, 0, slots.at(step + 1), 0, 1), LPF_SUCCESS);
      }
      EXPECT_BYTES(destination.copy_to_host(),
                   make_random_bytes((self.pid + 2 * self.get_last_pid()) % self.nprocs, size));
      self.sync();
    });
  });
}

TEST(Device, ReallocationAtSameAddressTransfersNewMemory) {
  run_section([](const TestProcess& self) {
    for (lpf_pid_t round = 0; round < 3; ++round) {
      const DeviceMemory buffer(make_random_bytes(self.pid + round, 2 * rendezvous_size));
      const lpf_memslot_t slot = register_device_memory(self, buffer);
      self.transfer_to_next(Operation::get, slot, {slot, rendezvous_size}, rendezvous_size);
      self.sync();
      EXPECT_BYTES(ByteView(buffer.copy_to_host()).last(rendezvous_size),
                   ByteView(make_random_bytes(self.get_previous_pid() + round, 2 * rendezvous_size))
                       .first(rendezvous_size));
      self.deregister(slot);
      self.sync();
    }
  });
}

TEST(Device, SlotsMayBeOnDifferentDevices) {
  int count = 0;
  EXPECT_GPU(GetDeviceCount, &count);
  if (count < 2) GTEST_SKIP() << "needs two devices";
  run_section([](const TestProcess& self) {
    for_each_operation_and_size([&](Operation operation, std::size_t size) {
      EXPECT_GPU(SetDevice, 1);
      const DeviceMemory from(make_random_bytes(self.pid, size));
      EXPECT_GPU(SetDevice, 0);
      const DeviceMemory to{Bytes(size)};
      const lpf_memslot_t slots[] = {register_device_memory(self, from),
                                     register_device_memory(self, to)};
      EXPECT_EQ(lpf_gpu_device_of(self.ctx, slots[0]), 1);
      self.transfer_to_next(operation, slots[0], slots[1], size);
      self.sync();
      int current = -1;
      EXPECT_GPU(GetDevice, &current);
      EXPECT_EQ(current, 0);
      EXPECT_BYTES(to.copy_to_host(), make_random_bytes(self.get_previous_pid(), size));
      for (const lpf_memslot_t slot : slots) self.deregister(slot);
      self.sync();
    });
  });
}

TEST(Device, MessagesLargerThanStagingBufferArriveIntact) {
  run_section([](const TestProcess& self) {
    constexpr std::size_t size = 5 * rendezvous_size;
    const DeviceMemory buffer(make_random_bytes(self.pid, 4 * size));
    const Bytes host = make_random_bytes(self.pid + self.nprocs, 2 * size);
    const lpf_memslot_t slots[] = {register_device_memory(self, buffer),
                                   self.register_global(host.data(), host.size())};
    self.transfer_to_next(Operation::put, slots[0], {slots[0], 2 * size}, size);
    self.transfer_to_next(Operation::get, slots[1], {slots[0], 3 * size}, size);
    self.transfer_to_next(Operation::get, {slots[0], size}, {slots[1], size}, size);
    self.sync();
    const Bytes device_source = make_random_bytes(self.get_previous_pid(), 4 * size);
    const Bytes host_source = make_random_bytes(self.get_previous_pid() + self.nprocs, 2 * size);
    EXPECT_BYTES(ByteView(buffer.copy_to_host()).subspan(2 * size, size),
                 ByteView(device_source).first(size));
    EXPECT_BYTES(ByteView(buffer.copy_to_host()).last(size), ByteView(host_source).first(size));
    EXPECT_BYTES(ByteView(host).last(size), ByteView(device_source).subspan(size, size));
    for (const lpf_memslot_t slot : slots) self.deregister(slot);
    self.sync();
  });
}

TEST(Device, NearestDevicesAreAssignedRoundRobin) {
  int count = 0;
  int device = -1;
  EXPECT_GPU(GetDeviceCount, &count);
  expect_code(lpf_gpu_nearest_device(5, &device), LPF_SUCCESS);
  EXPECT_TRUE(device >= 0 && device < count);
#ifdef LPF_GPU_VENDOR_HEADER
  EXPECT_EQ(device, 1);
#endif
}

TEST(Device, RejectedGetWritesNothing) {
  for (const std::size_t size : {eager_size, rendezvous_size}) {
    expect_section_failure([size](const TestProcess& self) {
      const DeviceMemory buffer(make_random_bytes(1, 2 * size));
      const lpf_memslot_t slot = register_device_memory(self, buffer);
      self.transfer_to_next(Operation::get, {slot, size + 1}, slot, size);
      self.expect_sync_failure();
      EXPECT_BYTES(buffer.copy_to_host(), make_random_bytes(1, 2 * size));
    });
  }
}

TEST(Device, CollectivesCopyButRejectReductions) {
  run_section([](const TestProcess& self) {
    lpf_coll_t coll = LPF_INVALID_COLL;
    expect_code(lpf_collectives_init(self.ctx, self.pid, self.nprocs, 1, 8, rendezvous_size, &coll),
                LPF_SUCCESS);
    for (const std::size_t size : message_sizes) {
      const DeviceMemory local(make_random_bytes(self.pid, size));
      const DeviceMemory gathered{Bytes(self.nprocs * size)};
      const DeviceMemory transposed{Bytes(self.nprocs * size)};
      const lpf_memslot_t slots[] = {register_device_memory(self, local),
                                     register_device_memory(self, gathered),
                                     register_device_memory(self, transposed)};
      const auto check_and_sync = [&](lpf_err_t result) {
        expect_code(result, LPF_SUCCESS);
        self.sync();
      };
      const auto get_block = [&](const DeviceMemory& memory, lpf_pid_t k) {
        const Bytes bytes = memory.copy_to_host();
        return Bytes(&bytes[k * size], bytes.data() + (k + 1) * size);
      };
      check_and_sync(lpf_allgather(coll, slots[0], slots[1], size, false));
      check_and_sync(lpf_alltoall(coll, slots[1], slots[2], size));
      EXPECT_BYTES(get_block(transposed, self.get_next_pid()),
                   self.nprocs > 1 ? make_random_bytes(self.pid, size) : Bytes(size));
      check_and_sync(lpf_broadcast(coll, slots[0], slots[0], size, self.get_last_pid()));
      EXPECT_BYTES(local.copy_to_host(), make_random_bytes(self.get_last_pid(), size));
      check_and_sync(lpf_gather(coll, slots[0], slots[1], size, 0));
      check_and_sync(lpf_scatter(coll, slots[1], slots[2], size, 0));
      if (self.pid != 0) {
        EXPECT_BYTES(get_block(transposed, 0), make_random_bytes(self.get_last_pid(), size));
      }
      const lpf_combiner_t fail_if_called = [](std::size_t, const void*, void*) { ADD_FAILURE(); };
      expect_code(lpf_allcombine(coll, local.data(), slots[0], size, 1, fail_if_called),
                  self.nprocs > 1 ? LPF_ERR_FATAL : LPF_SUCCESS);
      for (const lpf_memslot_t slot : slots) self.deregister(slot);
      self.sync();
    }
    expect_code(lpf_collectives_destroy(coll), LPF_SUCCESS);
  });
}

#ifdef LPF_GPU_VENDOR_HEADER

using mock_gpu::counts;

TEST(DeviceCalls, NoneWithoutDeviceMessage) {
  run_section([](const TestProcess& self) {
    const DeviceMemory unused{Bytes(8)};
    register_device_memory(self, unused);
    const Bytes host(2 * rendezvous_size);
    const lpf_memslot_t slot = self.register_global(host.data(), host.size());
    counts = {};
    for_each_operation_and_size([&](Operation operation, std::size_t size) {
      self.transfer_to_next(operation, slot, {slot, rendezvous_size}, size);
      self.sync();
    });
    EXPECT_EQ(counts.calls, 0);
  });
}

TEST(DeviceCalls, ThousandsOfMessagesTakeOneGatherAndOneScatter) {
  run_section([](const TestProcess& self) {
    constexpr std::size_t count = 4096;
    const DeviceMemory buffer{Bytes(2 * count * 200)};
    const lpf_memslot_t slot = register_device_memory(self, buffer);
    for (const Operation operation : operations) {
      counts = {};
      for (std::size_t i = 0; i < count; ++i) {
        self.transfer_to_next(operation, {slot, i * 200}, {slot, (2 * count - 1 - i) * 200},
                              1 + i % 200);
      }
      self.sync();
      EXPECT_EQ(counts.kernels, 2);
      EXPECT_EQ(counts.engine_copies, 0);
      EXPECT_EQ(counts.device_waits, 1);
    }
  });
}

TEST(DeviceCalls, PinnedMemoryDoesNotGrowWithMessage) {
  run_section([](const TestProcess& self) {
    constexpr std::size_t size = std::size_t{32} << 20;
    const DeviceMemory buffer{Bytes(2 * size)};
    const lpf_memslot_t slot = register_device_memory(self, buffer);
    counts = {};
    self.transfer_to_next(Operation::put, slot, {slot, size}, size);
    self.sync();
    EXPECT_LT(counts.pinned_byte_count, size);
    self.deregister(slot);
    self.sync();
  });
}

TEST(DeviceCalls, PeerAccessIsRequestedOncePerPairOfDevices) {
  run_section([](const TestProcess& self) {
    EXPECT_GPU(SetDevice, 1);
    const DeviceMemory source{Bytes(rendezvous_size)};
    EXPECT_GPU(SetDevice, 0);
    const DeviceMemory destination{Bytes(rendezvous_size)};
    const lpf_memslot_t slots[] = {register_device_memory(self, source),
                                   register_device_memory(self, destination)};
    counts = {};
    for (int step = 0; step < 3; ++step) {
      self.transfer(Operation::put, self.pid, slots[0], slots[1], rendezvous_size);
      self.sync();
    }
    EXPECT_EQ(counts.peer_access_requests, 1);
  });
}

TEST(DeviceCalls, IntraHostRendezvousIsOneCopyAndDeregistrationClosesIpcMapping) {
  if (!has_direct_routes()) GTEST_SKIP() << "this set-up copies through host staging buffers";
  const std::string_view engine = std::getenv("LPF_TEST_ENGINE");
  run_section([is_mapped = engine != "pthread"](const TestProcess& self) {
    const DeviceMemory buffer{Bytes(2 * rendezvous_size)};
    const lpf_memslot_t slots[] = {register_device_memory(self, buffer),
                                   register_device_memory(self, buffer)};
    counts = {};
    for (const lpf_memslot_t slot : {slots[0], slots[1], slots[0]}) {
      self.transfer_to_next(Operation::put, slot, {slot, rendezvous_size}, rendezvous_size);
      self.sync();
    }
    EXPECT_EQ(counts.engine_copies, 3);
    EXPECT_EQ(counts.mappings_made, is_mapped && self.nprocs > 1 ? 1 : 0);
    self.deregister(slots[0]);
    EXPECT_EQ(counts.open_mappings, counts.mappings_made);
    self.deregister(slots[1]);
    EXPECT_EQ(counts.open_mappings, 0);
  });
}

TEST(DeviceCalls, NonCollectiveSlotIsMappedUntilItsNameEnds) {
  if (!has_direct_routes()) GTEST_SKIP() << "this set-up copies through host staging buffers";
  run_section([](const TestProcess& self) {
    const DeviceMemory buffer{Bytes(2 * rendezvous_size)};
    const lpf_memslot_t slot = register_noc(self, {buffer.data(), 2 * rendezvous_size});
    describe_to_all(self, slot, slot);
    counts = {};
    self.transfer_to_next(Operation::put, slot, {slot, rendezvous_size}, rendezvous_size);
    self.sync();
    EXPECT_EQ(counts.engine_copies, 1);
    EXPECT_EQ(counts.pinned_byte_count, 0);
    self.deregister(slot);
    EXPECT_EQ(counts.open_mappings, 0);
  });
}

TEST(DeviceCalls, HostMemoryOfAnotherProcessIsNotStaged) {
  if (!has_direct_routes()) GTEST_SKIP() << "this set-up copies through host staging buffers";
  run_section([](const TestProcess& self) {
    const DeviceMemory buffer{Bytes(rendezvous_size)};
    const lpf_memslot_t device_slot = register_device_memory(self, buffer);
    const lpf_memslot_t host_slot = self.allocate_global(rendezvous_size).slot;
    counts = {};
    self.transfer_to_next(Operation::put, device_slot, host_slot, rendezvous_size);
    self.sync();
    self.transfer_to_next(Operation::get, host_slot, device_slot, rendezvous_size);
    self.sync();
    EXPECT_EQ(counts.engine_copies, 2);
    EXPECT_EQ(counts.pinned_byte_count, 0);
  });
}

#endif

}  // namespace
}  // namespace lpf::test
