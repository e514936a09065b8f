// Plans in the order of a stream.
#include "device_memory.hpp"

namespace lpf::test {
namespace {

/// A plan that sends the first half of each process's buffer to the second half of the next one's.
struct DeviceRing {
  DeviceRing(const TestProcess& self, std::size_t message_size, std::size_t message_count = 1)
      : size(message_size * message_count),
        buffer(make_random_bytes(self.pid, 2 * size)),
        slot(register_device_memory(self, buffer)) {
    self.sync();
    self.begin_capture();
    // Every other message, so that they are not merged.
    for (const std::size_t first : {0, 1}) {
      for (std::size_t index = first; index < message_count; index += 2) {
        const std::size_t offset = index * message_size;
        self.transfer_to_next(Operation::put, {slot, offset}, {slot, size + offset}, message_size);
      }
    }
    plan = self.end_capture();
  }

  void expect_delivery(const TestProcess& self) const {
    EXPECT_BYTES(ByteView(buffer.copy_to_host()).last(size),
                 ByteView(make_random_bytes(self.get_previous_pid(), 2 * size)).first(size));
  }

  void expect_delivery_and_close(const TestProcess& self) const {
    expect_delivery(self);
    self.destroy_plan(plan);
    self.deregister(slot);
    self.sync();
  }

  std::size_t size;
  DeviceMemory buffer;
  lpf_memslot_t slot;
  lpf_plan_t plan;
};

TEST(DeviceEnqueue, RunsFollowTheOrderOfEachStream) {
  run_section([](const TestProcess& self) {
    for_each_operation_and_size([&](Operation operation, std::size_t size) {
      check_enqueued_runs(self, operation, size, std::mem_fn(&Stream::copy));
    });
  });
}

TEST(DeviceEnqueue, NeighbourMayStartAndWaitInstead) {
  run_section([](const TestProcess& self) {
    const Stream stream;
    const DeviceRing ring(self, 200, 100);
    self.pid % 2 == 0
        ? self.run_plan(ring.plan)
        : expect_code(lpf_plan_enqueue(self.ctx, ring.plan, stream.handle), LPF_SUCCESS);
    stream.synchronize();
    ring.expect_delivery_and_close(self);
  });
}

TEST(DeviceEnqueue, TestReportsARunOnlyOnceItsCopiesAreComplete) {
  if (!has_direct_routes()) GTEST_SKIP() << "this set-up writes the device in lpf_plan_wait";
  run_section([](const TestProcess& self) {
    const DeviceRing ring(self, 200, 100);
    self.start_plan(ring.plan);
    for (int is_done = 0; is_done == 0;)
      ASSERT_EQ(lpf_plan_test(self.ctx, ring.plan, &is_done), LPF_SUCCESS);
    ring.expect_delivery(self);
    self.wait_for_plan(ring.plan);
    ring.expect_delivery_and_close(self);
  });
}

TEST(DeviceEnqueue, DeregistrationAfterAFailureWaitsForTheRun) {
  expect_section_failure([](const TestProcess& self) {
    const Stream stream;
    const DeviceRing ring(self, eager_size);
    expect_code(lpf_plan_enqueue(self.ctx, ring.plan, stream.handle), LPF_SUCCESS);
    expect_code(lpf_plan_enqueue(self.ctx, nullptr, stream.handle), LPF_ERR_FATAL);
    lpf_deregister(self.ctx, ring.slot);
    ring.expect_delivery(self);
    self.expect_sync_failure();
  });
}

TEST(DeviceEnqueue, GetsIntoLocalSlotsAndHostSlotsFollowTheStream) {
  run_section([](const TestProcess& self) {
    const Stream stream;
    const DeviceMemory input(make_random_bytes(self.pid, eager_size));
    const DeviceMemory source{Bytes(eager_size)};
    const DeviceMemory destination{Bytes(eager_size)};
    const lpf_memslot_t source_slot = register_device_memory(self, source);
    const lpf_memslot_t local_slot = self.register_local(destination.data(), eager_size);
    const Allocation host = self.allocate_global(eager_size);
    self.sync();
    self.begin_capture();
    for (const lpf_memslot_t slot : {local_slot, host.slot})
      self.transfer_to_next(Operation::get, source_slot, slot, eager_size);
    lpf_plan_t plan = self.end_capture();
    stream.copy(source.data(), input.data(), eager_size);
    expect_code(lpf_plan_enqueue(self.ctx, plan, stream.handle), LPF_SUCCESS);
    stream.synchronize();
    const Bytes expected = make_random_bytes(self.get_previous_pid(), eager_size);
    EXPECT_BYTES(destination.copy_to_host(), expected);
    EXPECT_BYTES(host.bytes, expected);
    self.destroy_plan(plan);
    self.sync();
  });
}

TEST(DeviceEnqueue, ProcessesMayHaveDifferentDevices) {
  int count = 0;
  EXPECT_GPU(GetDeviceCount, &count);
  if (count < 2) GTEST_SKIP() << "needs two devices";
  run_section([](const TestProcess& self) {
    EXPECT_GPU(SetDevice, static_cast<int>(self.pid % 2));
    check_enqueued_runs(self, Operation::put, eager_size, std::mem_fn(&Stream::copy));
    const Stream stream;
    const DeviceRing ring(self, 8, 100);
    expect_code(lpf_plan_enqueue(self.ctx, ring.plan, stream.handle), LPF_SUCCESS);
    stream.synchronize();
    ring.expect_delivery_and_close(self);
    EXPECT_GPU(SetDevice, 0);
  });
}

// Process 1 has two targets, and the second starts only after the first has finished.
TEST(DeviceEnqueue, TargetDoesNotWaitForAnotherTarget) {
  if (get_machine_size() < 3) GTEST_SKIP() << "it needs three processes";
  run_section([](const TestProcess& self) {
    const Stream stream;
    const DeviceMemory buffer(make_random_bytes(self.pid, eager_size));
    const lpf_memslot_t slot = register_device_memory(self, buffer);
    const lpf_memslot_t token = self.allocate_global(8).slot;
    self.sync();
    self.begin_capture();
    for (const lpf_pid_t target : {0, 2}) {
      if (self.pid == 1) self.transfer(Operation::put, target, slot, slot, eager_size);
    }
    lpf_plan_t plan = self.end_capture();
    self.begin_capture();
    if (self.pid == 0) self.transfer(Operation::put, 2, token, token, 8);
    lpf_plan_t token_plan = self.end_capture();
    if (self.pid == 2) self.run_plan(token_plan);
    expect_code(lpf_plan_enqueue(self.ctx, plan, stream.handle), LPF_SUCCESS);
    if (self.pid == 0) self.run_plan(token_plan);
    stream.synchronize();
    EXPECT_BYTES(buffer.copy_to_host(), make_random_bytes(self.pid < 3 ? 1 : self.pid, eager_size));
    self.deregister(slot);
    self.sync();
  });
}

TEST(DeviceEnqueue, FailsIfANeighbourHasLeft) {
  if (get_machine_size() == 1) GTEST_SKIP() << "it needs two processes";
  expect_section_failure([](const TestProcess& self) {
    const Stream stream;
    const DeviceRing ring(self, eager_size);
    if (self.pid == self.get_last_pid()) return;
    const lpf_err_t result = lpf_plan_enqueue(self.ctx, ring.plan, stream.handle);
    if (self.pid == 0) expect_error(result, "run 1 of plan 1 needs process");
  });
}

#ifdef LPF_GPU_VENDOR_HEADER

TEST(DeviceCalls, EnqueueWithinAHostIsOneKernelAndNoWait) {
  if (!has_direct_routes()) GTEST_SKIP() << "this set-up copies through host staging buffers";
  run_section([](const TestProcess& self) {
    const Stream stream;
    const DeviceRing ring(self, 200, 4096);
    mock_gpu::counts = {};
    expect_code(lpf_plan_enqueue(self.ctx, ring.plan, stream.handle), LPF_SUCCESS);
    const mock_gpu::CallCounts counts = mock_gpu::counts;
    EXPECT_EQ(counts.kernels, 1);
    EXPECT_EQ(counts.engine_copies + counts.pinned_byte_count, 0);
    EXPECT_EQ(counts.device_waits + counts.stream_waits, 0);
    stream.synchronize();
    ring.expect_delivery_and_close(self);
  });
}

#endif

}  // namespace
}  // namespace lpf::test
