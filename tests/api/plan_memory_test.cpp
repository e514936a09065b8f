// The allocations of plans, as seen by a replacement of operator new.
#include <cstdlib>
#include <new>
#include <thread>

#include "harness.hpp"

namespace {

thread_local std::size_t allocation_count = 0;
/// The allocation with this number fails.
thread_local std::size_t failing_number = 0;

}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  void* memory = ++allocation_count == failing_number ? nullptr : std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return ++allocation_count == failing_number ? nullptr : std::malloc(size);
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

namespace lpf::test {
namespace {

/// To the next process: a long message, short ones, and one that overlaps these.
struct Pattern {
  static constexpr std::size_t size = 200'000;

  explicit Pattern(const TestProcess& process)
      : self(process),
        source(make_random_bytes(self.pid, size)),
        destination(size),
        from(self.register_global(source)),
        to(self.register_global(destination)) {
    self.sync();
  }

  [[nodiscard]] lpf_err_t try_capture(lpf_plan_t& plan) const {
    lpf_plan_begin_capture(self.ctx);
    self.transfer_to_next(Operation::put, {from, 1000}, {to, 1000}, size - 1000);
    for (std::size_t offset = 0; offset < 500; offset += 16)
      self.transfer_to_next(Operation::get, {from, offset}, {to, offset}, 8);
    self.transfer_to_next(Operation::put, from, to, 999);
    return lpf_plan_end_capture(self.ctx, &plan);
  }

  void expect_result() {
    Bytes expected = make_random_bytes(self.get_previous_pid(), size);
    expected[999] = 0;
    EXPECT_BYTES(destination, expected);
    std::ranges::fill(destination, 0);
  }

  TestProcess self;
  Bytes source;
  Bytes destination;
  lpf_memslot_t from;
  lpf_memslot_t to;
};

TEST(PlanMemory, CaptureFailsAlikeEverywhereAtEachAllocation) {
  run_section([](TestProcess self) {
    Pattern pattern(self);
    lpf_plan_t plan = nullptr;
    // The transports reach their steady state.
    for (int i = 0; i < 3; ++i) {
      expect_code(pattern.try_capture(plan), LPF_SUCCESS);
      self.destroy_plan(plan);
    }
    expect_code(pattern.try_capture(plan), LPF_SUCCESS);
    std::size_t failure_count = 0;
    std::size_t distance = 0;
    for (bool has_injected = true; has_injected;) {
      self.sync();
      // Process 1 stalls in the first exchange, with the packet of process 2 pending.
      if (self.pid == 0 && distance++ < 60)
        std::this_thread::sleep_for(std::chrono::milliseconds(15));
      if (self.pid == 1) failing_number = allocation_count + ++distance;
      const lpf_err_t result = pattern.try_capture(plan);
      has_injected = allocation_count >= std::exchange(failing_number, 0);
      // All ask process 1, whose result must be theirs.
      std::array<int, 2> outcome{result, has_injected ? 1 : 0};
      const lpf_memslot_t slot = self.register_global(outcome.data(), sizeof outcome);
      self.sync();
      if (self.pid != 1) self.transfer(Operation::get, 1, slot, slot, sizeof outcome);
      self.sync();
      self.deregister(slot);
      ASSERT_EQ(result, outcome[0]);
      has_injected = outcome[1] != 0;
      if (result == LPF_ERR_OUT_OF_MEMORY) {
        ++failure_count;
        continue;
      }
      ASSERT_EQ(result, LPF_SUCCESS);
      self.run_plan(plan);
      pattern.expect_result();
      self.destroy_plan(plan);
    }
    EXPECT_GT(failure_count, 20U);
  });
}

TEST(PlanMemory, RunsAllocateNothing) {
  run_section([](TestProcess self) {
    Pattern pattern(self);
    lpf_plan_t plan = nullptr;
    expect_code(pattern.try_capture(plan), LPF_SUCCESS);
    const std::size_t count_before = allocation_count;
    constexpr std::size_t run_count = 300;
    for (std::size_t i = 0; i < run_count; ++i) self.run_plan(plan);
    // A network's queues grow to their working size, and are then reused.
    const bool has_network = std::string_view(std::getenv("LPF_TEST_ENGINE")) != "pthread";
    EXPECT_LE(allocation_count - count_before, has_network ? run_count / 10 : 0);
    pattern.expect_result();
    self.sync();
  });
}

}  // namespace
}  // namespace lpf::test
