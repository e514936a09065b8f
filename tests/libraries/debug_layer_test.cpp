// Legal programs at the edge of the debug layer's rules. violations.c has the illegal ones.
#include <algorithm>

#include "harness.hpp"

namespace lpf::test {
namespace {

TEST(DebugLayer, NeedsNoCapacityOfItsOwn) {
  run_section([](const TestProcess& self) {
    self.sync();
    expect_code(lpf_resize_message_queue(self.ctx, SIZE_MAX), LPF_ERR_OUT_OF_MEMORY);
    self.sync();
  });
}

TEST(DebugLayer, OldCapacityHoldsUntilSyncAndDeregisteringFreesIt) {
  run_section([](const TestProcess& self) {
    self.reserve(1, 0);
    self.resize(0, 0);
    for (int i = 0; i < 3; ++i) self.deregister(self.register_global(nullptr, 0));
    self.sync();
  });
}

TEST(DebugLayer, AdjacentRangesOverlappingWritesAndEmptyMessagesAreLegal) {
  run_section([](const TestProcess& self) {
    for (const std::size_t size : message_sizes) {
      self.reserve(1, 8);
      Bytes buffer = make_random_bytes(self.pid, size);
      buffer.resize(3 * size);
      std::ranges::copy(make_random_bytes(self.pid, size), &buffer[2 * size]);
      const lpf_memslot_t slot = self.register_global(buffer);
      self.sync();
      self.transfer_to_next(Operation::put, slot, {slot, size}, size);
      self.transfer_to_next(Operation::get, {slot, 2 * size}, {slot, size}, size);
      self.transfer_to_next(Operation::put, {slot, size}, slot, 0);
      self.transfer_to_next(Operation::get, {slot, 3 * size}, slot, 0);
      self.sync();
      EXPECT_BYTES(ByteView(buffer).subspan(size, size),
                   make_random_bytes(self.get_previous_pid(), size));
      self.deregister(slot);
    }
  });
}

TEST(DebugLayer, RecordedMessagesTakeNoCapacity) {
  run_section([](const TestProcess& self) {
    self.reserve(1, 0);
    Bytes buffer = make_random_bytes(self.pid, 8);
    buffer.resize(16);
    const lpf_memslot_t slot = self.register_global(buffer);
    self.sync();
    expect_code(lpf_plan_begin_capture(self.ctx), LPF_SUCCESS);
    for (std::size_t i = 0; i < 8; ++i)
      self.transfer_to_next(Operation::put, {slot, i}, {slot, 8 + i}, 1);
    lpf_plan_t plan = self.end_capture();
    self.run_plan(plan);
    EXPECT_BYTES(ByteView(buffer).subspan(8), make_random_bytes(self.get_previous_pid(), 8));
    self.destroy_plan(plan);
    self.deregister(slot);
    self.sync();
  });
}

TEST(DebugLayer, CountingCallsFreeTheCapacity) {
  const char* engine = std::getenv("LPF_ENGINE");
  if (engine == nullptr || std::string_view(engine) != "zero") GTEST_SKIP() << "it needs zero";
  run_section([](const TestProcess& self) {
    self.reserve(1, 1);
    const Bytes buffer{static_cast<std::uint8_t>(self.pid), 0xff};
    const lpf_memslot_t slot = self.register_global(buffer);
    self.sync();
    for (std::size_t count = 1; count <= 3; ++count) {
      self.transfer_to_next(Operation::put, slot, {slot, 1}, 1);
      expect_code(lpf_counting_sync_per_slot(self.ctx, 0, slot, count, count), LPF_SUCCESS);
    }
    EXPECT_EQ(buffer[1], self.get_previous_pid());
    self.deregister(slot);
    self.sync();
  });
}

TEST(DebugLayer, EarlyReturnFailsSectionAsWithoutLayer) {
  const lpf_err_t result = TestProcess{}.try_exec(LPF_MAX_P, [](const TestProcess& self) {
    self.sync();
    if (self.pid != 0) self.expect_sync_failure();
  });
  expect_code(result, get_machine_size() > 1 ? LPF_ERR_FATAL : LPF_SUCCESS);
}

TEST(DebugLayer, RootIsContext) {
  const TestProcess root;
  root.reserve(2, 4);
  root.expect_usable();
}

}  // namespace
}  // namespace lpf::test
