#include "harness.hpp"

#include <lpf/memory.h>

namespace lpf::test {
namespace {

void* translate_address(const void* buffer, std::size_t size) {
  return memory_backend != nullptr ? memory_backend->translate_address(buffer, size)
                                   : const_cast<void*>(buffer);
}

}  // namespace

void expect_code(lpf_err_t actual, lpf_err_t expected, CallSite caller) {
  if (actual != expected) {
    ADD_FAILURE_AT(caller.file, caller.line)
        << "LPF returned " << actual << ", expected " << expected;
  }
}

void expect_error(lpf_err_t result, std::string_view text, CallSite caller) {
  expect_code(result, LPF_ERR_FATAL, caller);
  EXPECT_NE(std::string_view(lpf_last_error()).find(text), std::string_view::npos)
      << lpf_last_error();
}

void TestProcess::resize(std::size_t slots, std::size_t messages, CallSite caller) const {
  expect_code(lpf_resize_memory_register(ctx, slots), LPF_SUCCESS, caller);
  expect_code(lpf_resize_message_queue(ctx, messages), LPF_SUCCESS, caller);
}

void TestProcess::reserve(std::size_t slots, std::size_t messages, CallSite caller) const {
  resize(slots, messages, caller);
  sync(caller);
}

lpf_memslot_t TestProcess::register_global(const void* buffer, std::size_t size,
                                           CallSite caller) const {
  lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
  expect_code(lpf_register_global(ctx, translate_address(buffer, size), size, &slot), LPF_SUCCESS,
              caller);
  return slot;
}

lpf_memslot_t TestProcess::register_local(const void* buffer, std::size_t size,
                                          CallSite caller) const {
  lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
  expect_code(lpf_register_local(ctx, translate_address(buffer, size), size, &slot), LPF_SUCCESS,
              caller);
  return slot;
}

Allocation TestProcess::allocate_global(std::size_t size, CallSite caller) const {
  void* pointer = nullptr;
  lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
  expect_code(lpf_allocate_global(ctx, size, &pointer, &slot), LPF_SUCCESS, caller);
  return {slot, {static_cast<std::uint8_t*>(pointer), size}};
}

void TestProcess::deregister(lpf_memslot_t slot, CallSite caller) const {
  expect_code(lpf_deregister(ctx, slot), LPF_SUCCESS, caller);
}

lpf_err_t TestProcess::try_transfer(Operation operation, lpf_pid_t peer, SlotOffset from,
                                    SlotOffset to, std::size_t size) const {
  if (operation == Operation::put) {
    return lpf_put(ctx, from.slot, from.offset, peer, to.slot, to.offset, size, LPF_MSG_DEFAULT);
  }
  return lpf_get(ctx, peer, from.slot, from.offset, to.slot, to.offset, size, LPF_MSG_DEFAULT);
}

void TestProcess::transfer(Operation operation, lpf_pid_t peer, SlotOffset from, SlotOffset to,
                           std::size_t size, CallSite caller) const {
  expect_code(try_transfer(operation, peer, from, to, size), LPF_SUCCESS, caller);
}

void TestProcess::transfer_to_next(Operation operation, SlotOffset from, SlotOffset to,
                                   std::size_t size, CallSite caller) const {
  transfer(operation, operation == Operation::put ? get_next_pid() : get_previous_pid(), from, to,
           size, caller);
}

void TestProcess::sync(CallSite caller) const {
  if (memory_backend != nullptr) memory_backend->before_sync();
  expect_code(lpf_sync(ctx, LPF_SYNC_DEFAULT), LPF_SUCCESS, caller);
  if (memory_backend != nullptr) memory_backend->after_sync();
}

void TestProcess::begin_capture(CallSite caller) const {
  expect_code(lpf_plan_begin_capture(ctx), LPF_SUCCESS, caller);
}

lpf_plan_t TestProcess::end_capture(CallSite caller) const {
  lpf_plan_t plan = nullptr;
  expect_code(lpf_plan_end_capture(ctx, &plan), LPF_SUCCESS, caller);
  return plan;
}

void TestProcess::start_plan(lpf_plan_t plan, CallSite caller) const {
  expect_code(lpf_plan_start(ctx, plan), LPF_SUCCESS, caller);
}

void TestProcess::wait_for_plan(lpf_plan_t plan, CallSite caller) const {
  expect_code(lpf_plan_wait(ctx, plan), LPF_SUCCESS, caller);
}

void TestProcess::run_plan(lpf_plan_t plan, CallSite caller) const {
  if (memory_backend != nullptr) memory_backend->before_sync();
  start_plan(plan, caller);
  wait_for_plan(plan, caller);
  if (memory_backend != nullptr) memory_backend->after_sync();
}

void TestProcess::destroy_plan(lpf_plan_t plan, CallSite caller) const {
  expect_code(lpf_plan_destroy(ctx, plan), LPF_SUCCESS, caller);
}

lpf_plan_t TestProcess::capture_ring(Operation operation, SlotOffset from, SlotOffset to,
                                     std::size_t size, CallSite caller) const {
  begin_capture(caller);
  transfer_to_next(operation, from, to, size, caller);
  return end_capture(caller);
}

void TestProcess::expect_sync_failure(CallSite caller) const {
  expect_code(lpf_sync(ctx, LPF_SYNC_DEFAULT), LPF_ERR_FATAL, caller);
}

lpf_machine_t TestProcess::probe(CallSite caller) const {
  lpf_machine_t machine = LPF_INVALID_MACHINE;
  expect_code(lpf_probe(ctx, &machine), LPF_SUCCESS, caller);
  return machine;
}

void TestProcess::broadcast(void* bytes, std::size_t size) const {
  const auto get_from_root = [&](const TestProcess& self) {
    self.reserve(1, self.nprocs);
    const lpf_memslot_t slot = self.register_global(bytes, size);
    self.sync();
    if (self.pid != 0) self.transfer(Operation::get, 0, slot, slot, size);
    self.sync();
    self.deregister(slot);
  };
  expect_code(try_rehook(get_from_root), LPF_SUCCESS);
}

void TestProcess::expect_usable(CallSite caller) const {
  constexpr std::size_t half_size = 100;
  const Bytes sent = make_random_bytes(pid, 2 * half_size);
  Bytes received(sent.size());
  const lpf_memslot_t from = register_global(sent, caller);
  const lpf_memslot_t to = register_global(received, caller);
  sync(caller);
  transfer_to_next(Operation::put, from, to, half_size, caller);
  transfer_to_next(Operation::get, {from, half_size}, {to, half_size}, half_size, caller);
  sync(caller);
  deregister(from, caller);
  deregister(to, caller);
  if (received != make_random_bytes(get_previous_pid(), sent.size())) {
    ADD_FAILURE_AT(caller.file, caller.line) << "process " << pid << " received wrong bytes";
  }
}

lpf_pid_t get_machine_size() { return TestProcess{}.probe().p; }

void expect_machine_usable(CallSite caller) {
  run_section([](const TestProcess& self) { self.expect_usable(); }, caller);
}

namespace {

/// A process that does not run main has no current test, so GoogleTest prints its failures and
/// records them as "ad hoc". This fetches the counts after each test.
class RemoteFailureListener : public testing::EmptyTestEventListener {
  static void gather_failure_counts(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
    const TestProcess self{ctx, pid, nprocs};
    const int count = testing::UnitTest::GetInstance()->ad_hoc_test_result().total_part_count();
    self.reserve(2, nprocs + 1);
    const lpf_memslot_t all_counts = self.register_global(args.output, args.output_size);
    const lpf_memslot_t local_count = self.register_local(&count, sizeof count);
    self.sync();
    self.transfer(Operation::put, 0, local_count, {all_counts, pid * sizeof count}, sizeof count);
    self.sync();
    self.deregister(local_count);
    self.deregister(all_counts);
  }

  void OnTestEnd(const testing::TestInfo& /*test*/) override {
    // A count that does not arrive stays at -1, and fails the test too.
    std::vector<int> counts(get_machine_size(), -1);
    known_counts_.resize(counts.size());
    const lpf_args_t args{nullptr, 0, counts.data(), counts.size() * sizeof(int), nullptr, 0};
    expect_code(lpf_exec(LPF_ROOT, LPF_MAX_P, gather_failure_counts, args), LPF_SUCCESS);
    for (std::size_t pid = 0; pid < counts.size(); ++pid) {
      if (counts[pid] != known_counts_[pid]) ADD_FAILURE() << "process " << pid << " had a failure";
      known_counts_[pid] = std::max(counts[pid], 0);
    }
  }

  std::vector<int> known_counts_;
};

[[gnu::constructor]] void add_remote_failure_listener() {
  testing::UnitTest::GetInstance()->listeners().Append(new RemoteFailureListener);
}

// tests/functional runs this, and requires it to fail.
TEST(Harness, DISABLED_FailsOnLastProcessOnly) {
  run_section([](const TestProcess& self) { EXPECT_NE(self.pid, self.get_last_pid()); });
}

}  // namespace
}  // namespace lpf::test
