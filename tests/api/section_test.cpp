// The headers' constants, exec, rehook, hook, LPF_ROOT and probe.
#include <lpf/abort.h>
#include <lpf/pthread.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cmath>
#include <cstdint>
#include <functional>
#include <thread>

#include "harness.hpp"
#include "library.h"

extern "C" lpf_err_t exec_from_c99(lpf_spmd_t spmd, void* output, size_t size);
extern "C" lpf_err_t exec_from_cxx11(lpf_spmd_t spmd, void* output, size_t size);

namespace lpf::test {
namespace {

template <typename Expected, typename... Types>
constexpr bool all_are = (std::is_same_v<Expected, Types> && ...);
static_assert(all_are<void*, lpf_t, lpf_init_t>);
static_assert(all_are<int, lpf_err_t, lpf_sync_attr_t, lpf_msg_attr_t>);
static_assert(all_are<unsigned, lpf_pid_t> && all_are<std::size_t, lpf_memslot_t>);
static_assert(all_are<void (*)(), lpf_func_t>);
static_assert(all_are<void (*)(void*, unsigned, unsigned, lpf_args), lpf_spmd_t>);
static_assert(all_are<double (*)(unsigned, std::size_t, int), decltype(lpf_machine::g),
                      decltype(lpf_machine::l)>);

bool are_constants_valid() {
  const lpf_args_t& args = LPF_NO_ARGS;
  const lpf_machine_t& machine = LPF_INVALID_MACHINE;
  return LPF_SUCCESS == 0 && LPF_ERR_OUT_OF_MEMORY == 1 && LPF_ERR_FATAL == 2 &&
         LPF_SYNC_DEFAULT == 0 && LPF_MSG_DEFAULT == 0 && LPF_MAX_P == UINT_MAX &&
         LPF_INVALID_MEMSLOT == SIZE_MAX && LPF_NONE == nullptr && LPF_INIT_NONE == nullptr &&
         LPF_ROOT != nullptr && LPF_HAS_ABORT == 2 && args.input == nullptr &&
         args.input_size == 0 && args.output == nullptr && args.output_size == 0 &&
         args.f_symbols == nullptr && args.f_size == 0 && machine.p == 0 && machine.free_p == 0 &&
         machine.g == nullptr && machine.l == nullptr;
}

// The loader runs this array before the constructors of any library.
bool were_constants_valid_at_preinit = false;
void check_constants_at_preinit() { were_constants_valid_at_preinit = are_constants_valid(); }
[[gnu::used, gnu::section(".preinit_array")]] void (*preinit_entry)() = check_constants_at_preinit;

TEST(Header, ConstantsHaveTheirValuesBeforeAnyConstructor) {
  EXPECT_TRUE(are_constants_valid());
  EXPECT_TRUE(were_constants_valid_at_preinit);
}

unsigned get_pid_sum(lpf_pid_t count) { return count * (count - 1) / 2; }

TEST(Header, CompilesAsC99AndCxx11) {
  for (const auto exec : {exec_from_c99, exec_from_cxx11}) {
    unsigned sum = 0;
    expect_code(exec(library_sum_pids, &sum, sizeof sum), LPF_SUCCESS);
    EXPECT_EQ(sum, get_pid_sum(get_machine_size()));
  }
}

TEST(Exec, MachineSizeEqualsJobSize) {
  const char* processes = std::getenv("LPF_TEST_PROCESSES");
  if (processes == nullptr) GTEST_SKIP() << "LPF_TEST_PROCESSES does not give the job's size";
  EXPECT_EQ(std::to_string(get_machine_size()), processes);
}

TEST(Exec, StartsMinOfPAndFreePAndPartitionsFreeProcesses) {
  const lpf_pid_t process_count = get_machine_size();
  for (const lpf_pid_t requested :
       {1U, 2U, 3U, process_count / 2 + 1, process_count, process_count + 1, LPF_MAX_P}) {
    const auto body = [=](const TestProcess& self) {
      EXPECT_NE(self.ctx, LPF_NONE);
      EXPECT_EQ(self.nprocs, std::min(requested, process_count));
      EXPECT_EQ(self.probe().p, process_count);
      EXPECT_EQ(self.probe().free_p, (process_count + self.nprocs - 1 - self.pid) / self.nprocs);
      self.expect_usable();
    };
    expect_code(TestProcess{}.try_exec(requested, body), LPF_SUCCESS);
  }
}

TEST(Exec, CallerBecomesProcessZeroAndOnlyItGetsInputAndOutput) {
  struct Arguments {
    std::thread::id caller = std::this_thread::get_id();
    const Arguments* address = this;
    int value = 1;
  } arguments;
  const lpf_spmd_t spmd = [](lpf_t, lpf_pid_t pid, lpf_pid_t, lpf_args_t args) {
    EXPECT_EQ(args.input_size, pid == 0 ? sizeof(Arguments) : 0);
    EXPECT_EQ(args.output_size, pid == 0 ? sizeof(Arguments) - 1 : 0);
    auto* output = static_cast<Arguments*>(args.output);
    EXPECT_EQ(args.input, output);
    ASSERT_EQ(output == nullptr, pid != 0);
    if (pid != 0) return;
    EXPECT_EQ(output->address, output);
    EXPECT_TRUE(output->caller == std::this_thread::get_id());
    output->value += 10;
  };
  const lpf_args_t args{&arguments, sizeof arguments, &arguments, sizeof arguments - 1, nullptr, 0};
  expect_code(lpf_exec(LPF_ROOT, LPF_MAX_P, spmd, args), LPF_SUCCESS);
  EXPECT_EQ(arguments.value, 11);
}

void split_recursively(const TestProcess& self) {
  const lpf_machine_t before = self.probe();
  self.expect_usable();
  if (before.free_p > 1) {
    const auto child = [=, p = before.p, free_p = before.free_p](const TestProcess& inner) {
      EXPECT_EQ(inner.nprocs, 2U);
      EXPECT_EQ(inner.probe().p, p);
      EXPECT_EQ(inner.probe().free_p, (free_p + 1 - inner.pid) / 2);
      split_recursively(inner);
    };
    expect_code(self.try_exec(2, child), LPF_SUCCESS);
  }
  EXPECT_EQ(self.probe().free_p, before.free_p);
  self.expect_usable();
}

TEST(Exec, NestsToAnyDepth) { split_recursively(TestProcess{}); }

TEST(Exec, SiblingsNestIndependentlyAndKeepTheirPendingMessages) {
  const auto parent = [](const TestProcess& self) {
    const Bytes sent = make_random_bytes(self.pid, rendezvous_size);
    Bytes received(rendezvous_size);
    const lpf_memslot_t from = self.register_global(sent);
    const lpf_memslot_t to = self.register_global(received);
    self.transfer_to_next(Operation::put, from, to, eager_size);
    self.transfer_to_next(Operation::get, {from, eager_size}, {to, eager_size},
                          rendezvous_size - eager_size);
    // Process 0 starts no nested section, and waits in its sync.
    const auto child = [free_p = self.probe().free_p](const TestProcess& inner) {
      EXPECT_EQ(inner.nprocs, free_p);
      inner.expect_usable();
    };
    for (lpf_pid_t i = 0; i < 2 * self.pid; ++i) {
      expect_code(self.try_exec(LPF_MAX_P, child), LPF_SUCCESS);
    }
    self.sync();
    EXPECT_BYTES(received, make_random_bytes(self.get_previous_pid(), rendezvous_size));
  };
  for (const lpf_pid_t count : {2, 3})
    expect_code(TestProcess{}.try_exec(count, parent), LPF_SUCCESS);
}

TEST(Exec, RunsRepeatedlyWithVaryingProcessCounts) {
  for (lpf_pid_t round = 0; round < 30; ++round) {
    const auto body = [](const TestProcess& self) { self.expect_usable(); };
    expect_code(TestProcess{}.try_exec(1 + round % get_machine_size(), body), LPF_SUCCESS);
  }
}

template <int Number>
int get_constant() {
  return Number;
}

std::array<lpf_func_t, 6> get_functions() {
  return {reinterpret_cast<lpf_func_t>(&get_constant<7>),
          reinterpret_cast<lpf_func_t>(&get_pid_sum),
          reinterpret_cast<lpf_func_t>(&get_machine_size),
          reinterpret_cast<lpf_func_t>(&library_sum_pids),
          reinterpret_cast<lpf_func_t>(library_get_static_function()),
          reinterpret_cast<lpf_func_t>(&lpf_sync)};
}

void compare_functions(lpf_t ctx, lpf_pid_t /*pid*/, lpf_pid_t /*nprocs*/, lpf_args_t args) {
  const auto local = get_functions();
  ASSERT_EQ(args.f_size, local.size());
  ASSERT_TRUE(std::equal(local.begin(), local.end(), args.f_symbols));
  EXPECT_EQ(reinterpret_cast<int (*)()>(args.f_symbols[0])(), 7);
  if (TestProcess{ctx}.probe().free_p > 1) {
    expect_code(lpf_exec(ctx, 2, compare_functions, args), LPF_SUCCESS);
  }
}

TEST(Exec, TranslatesFunctionPointersForEveryProcess) {
  const auto symbols = get_functions();
  const lpf_args_t args{nullptr, 0, nullptr, 0, symbols.data(), symbols.size()};
  expect_code(lpf_exec(LPF_ROOT, LPF_MAX_P, compare_functions, args), LPF_SUCCESS);
  expect_code(lpf_exec(LPF_ROOT, 2, compare_functions, args), LPF_SUCCESS);
}

TEST(Exec, AcceptsThousandsOfFunctionPointers) {
  const std::vector symbols(5000, get_functions()[0]);
  const lpf_spmd_t spmd = [](lpf_t, lpf_pid_t, lpf_pid_t, lpf_args_t args) {
    EXPECT_EQ(std::count(args.f_symbols, args.f_symbols + args.f_size, get_functions()[0]), 5000);
  };
  const lpf_args_t args{nullptr, 0, nullptr, 0, symbols.data(), symbols.size()};
  expect_code(lpf_exec(LPF_ROOT, LPF_MAX_P, spmd, args), LPF_SUCCESS);
}

TEST(Exec, IgnoresFSymbolsWhenFSizeIsZero) {
  const lpf_spmd_t spmd = [](lpf_t, lpf_pid_t, lpf_pid_t, lpf_args_t args) {
    EXPECT_EQ(args.f_size, 0U);
  };
  const lpf_args_t args{nullptr, 0, nullptr, 0, reinterpret_cast<const lpf_func_t*>(8), 0};
  expect_code(lpf_exec(LPF_ROOT, LPF_MAX_P, spmd, args), LPF_SUCCESS);
}

TEST(Exec, RunsStaticFunctionOfSharedLibrary) {
  unsigned sum = 0;
  expect_code(exec_from_c99(library_get_static_function(), &sum, sizeof sum), LPF_SUCCESS);
  EXPECT_EQ(sum, get_pid_sum(get_machine_size()));
}

/// Passes per-process arguments to `start`, and expects the section to receive them unchanged.
void expect_local_arguments(lpf_pid_t pid, lpf_pid_t nprocs,
                            const std::function<lpf_err_t(lpf_spmd_t, lpf_args_t)>& start) {
  struct Observed {
    TestProcess self{LPF_NONE, 0, 0};
    lpf_args_t args = LPF_NO_ARGS;
  } observed;
  const lpf_spmd_t record = [](lpf_t ctx, lpf_pid_t inner_pid, lpf_pid_t process_count,
                               lpf_args_t args) {
    *static_cast<Observed*>(args.output) = {{ctx, inner_pid, process_count}, args};
    TestProcess{ctx, inner_pid, process_count}.expect_usable();
  };
  const auto symbols = get_functions();
  const lpf_args_t args{
      &pid, pid, &observed, sizeof observed, symbols.data(), 1 + pid % symbols.size()};
  expect_code(start(record, args), LPF_SUCCESS);
  EXPECT_NE(observed.self.ctx, LPF_NONE);
  EXPECT_EQ(observed.self.pid, pid);
  EXPECT_EQ(observed.self.nprocs, nprocs);
  EXPECT_EQ(std::memcmp(&observed.args, &args, sizeof args), 0);
}

TEST(Rehook, PreservesPidsAndPerProcessArguments) {
  run_section([](const TestProcess& self) {
    expect_local_arguments(self.pid, self.nprocs, [&](lpf_spmd_t spmd, lpf_args_t args) {
      return lpf_rehook(self.ctx, spmd, args);
    });
  });
}

TEST(Rehook, LeavesOuterSlotsAndMessagesUntouched) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    run_section([=](const TestProcess& self) {
      const Bytes sent = make_random_bytes(self.pid, size);
      Bytes received(size);
      self.reserve(2, 2);
      const lpf_memslot_t from = self.register_global(sent);
      self.transfer_to_next(operation, from, self.register_global(received), size);
      const auto body = [](const TestProcess& inner) {
        inner.reserve(100, 1000);
        inner.expect_usable();
        inner.reserve(0, 0);
      };
      expect_code(self.try_rehook(body), LPF_SUCCESS);
      if (operation == Operation::put) {
        EXPECT_BYTES(received, Bytes(size));
      }
      self.sync();
      EXPECT_BYTES(received, make_random_bytes(self.get_previous_pid(), size));
    });
  });
}

TEST(Rehook, StartsWithoutSlots) {
  run_section([](const TestProcess& self) {
    const lpf_memslot_t outer = self.register_global(nullptr, 0);
    const auto body = [&](const TestProcess& inner) {
      expect_code(lpf_deregister(inner.ctx, outer), LPF_ERR_FATAL);
    };
    expect_code(self.try_rehook(body), LPF_ERR_FATAL);
    self.deregister(outer);
  });
}

TEST(Rehook, DropsPendingMessagesOnReturn) {
  run_section([](const TestProcess& self) {
    Bytes memory = make_random_bytes(self.pid, 2 * eager_size);
    const auto body = [&](const TestProcess& inner) {
      const lpf_memslot_t slot = inner.register_global(memory);
      inner.transfer_to_next(Operation::put, slot, {slot, eager_size}, eager_size);
    };
    expect_code(self.try_rehook(body), LPF_SUCCESS);
    const Bytes after_rehook = memory;
    self.register_global(memory);
    self.sync();
    EXPECT_BYTES(memory, after_rehook);
  });
}

void rehook_recursively(const TestProcess& self, int depth) {
  const auto deeper = [&](const TestProcess& inner) { rehook_recursively(inner, depth - 1); };
  const auto leaf = [](const TestProcess& inner) { inner.expect_usable(); };
  expect_code(depth > 0 ? self.try_rehook(deeper) : self.try_exec(LPF_MAX_P, leaf), LPF_SUCCESS);
  self.expect_usable();
}

TEST(Rehook, NestsAndAllowsExec) {
  run_section([](const TestProcess& self) { rehook_recursively(self, 10); });
  expect_code(
      TestProcess{}.try_exec(2, [](const TestProcess& self) { rehook_recursively(self, 2); }),
      LPF_SUCCESS);
}

void run_on_threads(lpf_pid_t count, const std::function<void(lpf_pid_t)>& body) {
  std::vector<std::jthread> threads;
  for (lpf_pid_t pid = 0; pid < count; ++pid) threads.emplace_back(body, pid);
}

void run_on_thread_group(lpf_pid_t count, const std::function<void(lpf_pid_t, lpf_init_t)>& body) {
  run_on_threads(count, [&](lpf_pid_t pid) {
    lpf_init_t init = LPF_INIT_NONE;
    expect_code(lpf_pthread_initialize(pid, count, &init), LPF_SUCCESS);
    ASSERT_NE(init, LPF_INIT_NONE);
    body(pid, init);
    expect_code(lpf_pthread_finalize(init), LPF_SUCCESS);
  });
}

template <typename Body>
lpf_err_t try_hook(lpf_init_t init, const Body& body) {
  return lpf_hook(init, TestProcess::invoke_input<Body>,
                  {&body, sizeof body, nullptr, 0, nullptr, 0});
}

TEST(Hook, MapsThreadsToPidsIndependentlyOfJobSize) {
  for (const lpf_pid_t count : {1U, 2U, get_machine_size() + 2}) {
    run_on_thread_group(count, [&](lpf_pid_t pid, lpf_init_t init) {
      for (int round = 0; round < 5; ++round) {
        expect_local_arguments(pid, count, [&](lpf_spmd_t spmd, lpf_args_t args) {
          return lpf_hook(init, spmd, args);
        });
      }
    });
  }
}

TEST(Hook, HasFreePOfOne) {
  run_on_thread_group(3, [](lpf_pid_t, lpf_init_t init) {
    const auto body = [](const TestProcess& self) {
      EXPECT_EQ(self.probe().free_p, 1U);
      const auto expect_one_process = [](const TestProcess& inner) { EXPECT_EQ(inner.nprocs, 1U); };
      expect_code(self.try_exec(LPF_MAX_P, expect_one_process), LPF_SUCCESS);
      rehook_recursively(self, 2);
    };
    expect_code(try_hook(init, body), LPF_SUCCESS);
  });
}

TEST(Hook, FailsOnEveryThreadAfterEarlyReturnAndThenWorksAgain) {
  run_on_thread_group(3, [](lpf_pid_t, lpf_init_t init) {
    const auto return_early = [](const TestProcess& self) {
      if (self.pid != 1) self.expect_sync_failure();
    };
    expect_code(try_hook(init, return_early), LPF_ERR_FATAL);
    expect_code(try_hook(init, [](const TestProcess& self) { self.expect_usable(); }), LPF_SUCCESS);
  });
}

TEST(Hook, InconsistentArgumentsFailOnAllThreads) {
  const auto expect_rejection = [](lpf_pid_t pid, lpf_pid_t nprocs) {
    lpf_init_t init = LPF_INIT_NONE;
    expect_code(lpf_pthread_initialize(pid, nprocs, &init), LPF_ERR_FATAL);
  };
  expect_rejection(0, 0);
  expect_rejection(2, 2);
  run_on_threads(2, [&](lpf_pid_t pid) { expect_rejection(pid, 2 + pid); });
  run_on_threads(2, [&](lpf_pid_t) { expect_rejection(1, 2); });
  run_on_thread_group(2, [](lpf_pid_t, lpf_init_t init) {
    expect_code(try_hook(init, [](const TestProcess& self) { self.expect_usable(); }), LPF_SUCCESS);
  });
}

TEST(Root, IsCompleteContextOfOneProcess) {
  const TestProcess root;
  expect_code(lpf_resize_message_queue(root.ctx, SIZE_MAX), LPF_ERR_OUT_OF_MEMORY);
  root.reserve(4, 4);
  for_each_operation_and_size([&](Operation operation, std::size_t size) {
    const Bytes sent = make_random_bytes(0, size);
    Bytes received(size);
    const lpf_memslot_t from =
        operation == Operation::put ? root.register_local(sent) : root.register_global(sent);
    const lpf_memslot_t to = operation == Operation::put ? root.register_global(received)
                                                         : root.register_local(received);
    root.transfer(operation, 0, from, to, size);
    expect_machine_usable();
    root.sync();
    EXPECT_BYTES(received, sent);
    root.deregister(from);
    root.deregister(to);
  });
  expect_local_arguments(
      0, 1, [](lpf_spmd_t spmd, lpf_args_t args) { return lpf_rehook(LPF_ROOT, spmd, args); });
  EXPECT_EQ(root.probe().free_p, root.probe().p);
}

/// Runs a section on LPF_ROOT, and returns its process count.
lpf_pid_t exec_on_root() {
  lpf_pid_t nprocs = 0;
  const lpf_spmd_t spmd = [](lpf_t ctx, lpf_pid_t inner_pid, lpf_pid_t process_count,
                             lpf_args_t args) {
    TestProcess{ctx, inner_pid, process_count}.expect_usable();
    if (inner_pid == 0) *static_cast<lpf_pid_t*>(args.output) = process_count;
  };
  expect_code(lpf_exec(LPF_ROOT, LPF_MAX_P, spmd, {nullptr, 0, &nprocs, sizeof nprocs, nullptr, 0}),
              LPF_SUCCESS);
  return nprocs;
}

TEST(Root, ExecInsideSectionLeavesItsMessagesIntact) {
  for (const lpf_pid_t count : {2U, LPF_MAX_P}) {
    const auto body = [](const TestProcess& self) {
      const Bytes sent = make_random_bytes(self.pid, eager_size);
      Bytes received(eager_size);
      const lpf_memslot_t from = self.register_global(sent);
      self.transfer_to_next(Operation::put, from, self.register_global(received), eager_size);
      if (self.pid == 0 || self.pid == self.get_last_pid()) {
        const lpf_pid_t free_p = TestProcess{}.probe().free_p;
        EXPECT_GE(free_p, self.probe().free_p);
        EXPECT_EQ(exec_on_root(), free_p);
      }
      self.sync();
      EXPECT_BYTES(received, make_random_bytes(self.get_previous_pid(), eager_size));
    };
    expect_code(TestProcess{}.try_exec(count, body), LPF_SUCCESS);
  }
}

TEST(Root, ExecWorksOnAnotherThreadAlsoDuringSection) {
  run_on_threads(1, [](lpf_pid_t) { EXPECT_EQ(exec_on_root(), get_machine_size()); });
  run_section([](const TestProcess& self) {
    if (self.pid == 0) run_on_threads(1, [](lpf_pid_t) { EXPECT_GE(exec_on_root(), 1U); });
    self.expect_usable();
  });
}

void expect_last_error(const std::string& substring) {
  const std::string reason = lpf_last_error();
  EXPECT_NE(reason.find(substring), std::string::npos) << reason;
}

TEST(LastError, ReportsRemoteFailureAndIsNotStale) {
  const auto body = [](const TestProcess& self) {
    if (self.pid == self.get_last_pid()) throw std::runtime_error("thrown by a test");
    self.expect_sync_failure();
    expect_last_error("thrown by a test");
    expect_code(lpf_sync(LPF_NONE, LPF_SYNC_DEFAULT), LPF_ERR_FATAL);
    expect_last_error("LPF_NONE");
    expect_code(self.try_exec(1, [](const TestProcess&) {}), LPF_ERR_FATAL);
    expect_last_error("thrown by a test");
  };
  expect_code(TestProcess{}.try_exec(LPF_MAX_P, body), LPF_ERR_FATAL);
  expect_last_error("thrown by a test");
}

TEST(LastError, ReportsFailedInitializationOnEveryThread) {
  run_on_threads(2, [](lpf_pid_t) {
    lpf_init_t init = LPF_INIT_NONE;
    expect_code(lpf_pthread_initialize(1, 2, &init), LPF_ERR_FATAL);
    expect_last_error("two threads give pid 1");
  });
}

std::vector<double> sample_costs(const lpf_machine_t& machine) {
  std::vector<double> costs;
  for (const lpf_pid_t p : {1U, 2U, machine.p, machine.p + 1, LPF_MAX_P}) {
    for (const std::size_t size :
         {std::size_t{0}, std::size_t{1}, eager_size, rendezvous_size, SIZE_MAX}) {
      costs.push_back(machine.g(p, size, LPF_SYNC_DEFAULT));
      costs.push_back(machine.l(p, size, LPF_SYNC_DEFAULT));
    }
  }
  return costs;
}

void expect_valid_identical_costs(const TestProcess& self) {
  const std::vector<double> local = sample_costs(self.probe());
  for (const double cost : local) EXPECT_TRUE(std::isfinite(cost) && cost > 0) << cost;
  std::vector<double> first = local;
  self.broadcast(first.data(), first.size() * sizeof(double));
  EXPECT_EQ(local, first);
}

TEST(Probe, CostsAreFinitePositiveAndSameOnEveryProcess) {
  expect_valid_identical_costs(TestProcess{});
  run_section([](const TestProcess& self) { expect_valid_identical_costs(self); });
  run_on_thread_group(3, [](lpf_pid_t, lpf_init_t init) {
    expect_code(try_hook(init, [](const TestProcess& self) { expect_valid_identical_costs(self); }),
                LPF_SUCCESS);
  });
}

TEST(Probe, IsLocalAndGivesSameCostsInEverySection) {
  const double root_latency = TestProcess{}.probe().l(2, eager_size, LPF_SYNC_DEFAULT);
  run_section([=](const TestProcess& self) {
    if (self.pid == self.get_last_pid()) {
      EXPECT_EQ(self.probe().l(2, eager_size, LPF_SYNC_DEFAULT), root_latency);
    }
    self.expect_usable();
  });
}

void rehook_recursively(const TestProcess& self, unsigned depth) {
  if (depth == 0) return self.expect_usable();
  expect_code(
      self.try_rehook([=](const TestProcess& inner) { rehook_recursively(inner, depth - 1); }),
      LPF_SUCCESS);
}

TEST(Heavy, RehookNestsDeeperThanTheContextIdsReach) {
  run_section([](const TestProcess& self) { rehook_recursively(self, 300); });
}

}  // namespace
}  // namespace lpf::test
