// Early exits, exceptions, misuse and the failure state.
#include <cstdint>
#include <stdexcept>

#include "harness.hpp"

namespace lpf::test {
namespace {

constexpr std::size_t eager_and_rendezvous_sizes[] = {eager_size, rendezvous_size};

void fail_if_called(const TestProcess& /*self*/) { ADD_FAILURE() << "the section was started"; }

void expect_failure_state(const TestProcess& self, CallSite caller = {}) {
  const auto body = [](const TestProcess& inner) { fail_if_called(inner); };
  self.expect_sync_failure(caller);
  expect_code(self.try_exec(1, body), LPF_ERR_FATAL, caller);
  expect_code(self.try_rehook(body), LPF_ERR_FATAL, caller);
  self.expect_sync_failure(caller);
}

/// Mismatched collective calls, which need at least two processes.
class Disagreement : public testing::Test {
  void SetUp() override {
    if (get_machine_size() == 1) GTEST_SKIP() << "needs two processes";
  }
};

/// Calls `test(pid)` for the first process and for the last.
template <typename Test>
void for_first_and_last_pid(const Test& test) {
  test(0U);
  if (get_machine_size() > 1) test(get_machine_size() - 1);
}

TEST_F(Disagreement, SyncsBeforeEarlyReturnSucceedAndLaterOnesFail) {
  for_first_and_last_pid([](lpf_pid_t exiting_pid) {
    for (const int syncs : {0, 1, 2, 3}) {
      expect_section_failure([=](const TestProcess& self) {
        for (int i = 0; i < syncs; ++i) self.sync();
        if (self.pid != exiting_pid) expect_failure_state(self);
      });
    }
  });
}

TEST_F(Disagreement, SyncFailsAfterAllOtherProcessesReturned) {
  for_first_and_last_pid([](lpf_pid_t syncing_pid) {
    expect_section_failure([=](const TestProcess& self) {
      if (self.pid == syncing_pid) expect_failure_state(self);
    });
  });
}

TEST_F(Disagreement, LastSuperstepBeforeEarlyReturnCompletes) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    expect_section_failure([=](const TestProcess& self) {
      const Bytes sent = make_random_bytes(self.pid, size);
      Bytes received(size);
      const lpf_memslot_t from = self.register_global(sent);
      self.transfer_to_next(operation, from, self.register_global(received), size);
      self.sync();
      if (self.pid == self.get_last_pid()) return;
      EXPECT_BYTES(received, make_random_bytes(self.get_previous_pid(), size));
      self.expect_sync_failure();
    });
  });
}

TEST_F(Disagreement, MemoryOfReturnedProcessIsNotWritten) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    Bytes received(size);
    static Bytes* root_buffer;
    root_buffer = &received;
    expect_section_failure([=](const TestProcess& self) {
      const Bytes sent = make_random_bytes(self.pid, size);
      const Bytes local(size);
      const lpf_memslot_t from = self.register_global(sent);
      const lpf_memslot_t to = self.register_global(self.pid == 0 ? *root_buffer : local);
      self.sync();
      self.transfer_to_next(operation, from, to, size);
      if (self.pid != 0) self.expect_sync_failure();
    });
    EXPECT_BYTES(received, Bytes(size));
  });
}

TEST_F(Disagreement, OneProcessRehooksWhileOthersSync) {
  for_first_and_last_pid([](lpf_pid_t rehooking_pid) {
    expect_section_failure([=](const TestProcess& self) {
      if (self.pid == rehooking_pid) {
        expect_code(self.try_rehook([](const TestProcess& inner) { inner.expect_sync_failure(); }),
                    LPF_ERR_FATAL);
      } else {
        self.expect_sync_failure();
      }
    });
  });
}

TEST_F(Disagreement, OneProcessSyncsWithMessagesWhileOthersRehook) {
  for_each_operation_and_size(
      [](Operation operation, std::size_t size) {
        expect_section_failure([=](const TestProcess& self) {
          const Bytes memory(2 * size);
          const lpf_memslot_t slot = self.register_global(memory);
          if (self.pid == self.get_last_pid()) {
            self.transfer_to_next(operation, slot, {slot, size}, size);
            self.expect_sync_failure();
          } else {
            expect_code(self.try_rehook([](const TestProcess&) {}), LPF_ERR_FATAL);
          }
        });
      },
      eager_and_rendezvous_sizes);
}

TEST_F(Disagreement, RehookFailsAfterOneProcessReturned) {
  for_first_and_last_pid([](lpf_pid_t exiting_pid) {
    expect_section_failure([=](const TestProcess& self) {
      if (self.pid != exiting_pid)
        expect_code(self.try_rehook([](const TestProcess&) {}), LPF_ERR_FATAL);
    });
  });
}

TEST_F(Disagreement, EarlyReturnFromRehookLeavesItsParentUsable) {
  for_first_and_last_pid([](lpf_pid_t exiting_pid) {
    run_section([=](const TestProcess& self) {
      const auto body = [&](const TestProcess& inner) {
        inner.sync();
        if (inner.pid != exiting_pid) expect_failure_state(inner);
      };
      expect_code(self.try_rehook(body), LPF_ERR_FATAL);
      self.expect_usable();
    });
  });
}

TEST_F(Disagreement, MismatchInsideRehookLeavesItsParentUsable) {
  run_section([](const TestProcess& self) {
    const auto body = [](const TestProcess& inner) {
      if (inner.pid == 0) expect_code(inner.try_rehook([](const TestProcess&) {}), LPF_ERR_FATAL);
    };
    expect_code(self.try_rehook(body), LPF_ERR_FATAL);
    self.expect_usable();
  });
}

TEST(Exit, PendingMessagesDoNotFailSection) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    run_section([=](const TestProcess& self) {
      const Bytes memory(2 * size);
      const lpf_memslot_t slot = self.register_global(memory);
      self.sync();
      self.transfer_to_next(operation, slot, {slot, size}, size);
    });
    expect_machine_usable();
  });
}

TEST(Exception, FailsLaterSyncsOfOthers) {
  for_first_and_last_pid([](lpf_pid_t throwing_pid) {
    expect_section_failure([=](const TestProcess& self) {
      self.sync();
      if (self.pid == throwing_pid) throw std::runtime_error("thrown by a test");
      expect_failure_state(self);
    });
  });
}

TEST(Exception, OfAnyTypeFailsSectionEvenAfterLastSync) {
  for_first_and_last_pid([](lpf_pid_t throwing_pid) {
    expect_section_failure([=](const TestProcess& self) {
      if (self.pid == throwing_pid) throw 1;
    });
  });
  expect_section_failure([](const TestProcess&) { throw std::bad_alloc(); });
}

TEST(Exception, InRehookFailsItOnAllProcessesAndNothingElse) {
  run_section([](const TestProcess& self) {
    const auto body = [](const TestProcess& inner) {
      if (inner.pid == inner.get_last_pid()) throw std::runtime_error("thrown by a test");
    };
    expect_code(self.try_rehook(body), LPF_ERR_FATAL);
    self.expect_usable();
  });
}

TEST(Exception, InNestedExecDoesNotAffectParentOrSiblings) {
  const auto parent = [](const TestProcess& self) {
    const bool fails = self.pid == 0;
    const auto child = [=](const TestProcess& inner) {
      inner.expect_usable();
      if (fails && inner.pid == inner.get_last_pid()) throw std::runtime_error("thrown by a test");
    };
    expect_code(self.try_exec(LPF_MAX_P, child), fails ? LPF_ERR_FATAL : LPF_SUCCESS);
    self.expect_usable();
  };
  expect_code(TestProcess{}.try_exec(2, parent), LPF_SUCCESS);
}

TEST(Exception, PreservesWrittenOutput) {
  int output = 0;
  const lpf_spmd_t spmd = [](lpf_t, lpf_pid_t pid, lpf_pid_t, lpf_args_t args) {
    if (pid == 0) *static_cast<int*>(args.output) = 42;
    throw std::runtime_error("thrown by a test");
  };
  expect_code(lpf_exec(LPF_ROOT, LPF_MAX_P, spmd, {nullptr, 0, &output, sizeof output, nullptr, 0}),
              LPF_ERR_FATAL);
  EXPECT_EQ(output, 42);
}

/// A valid message from the last process to process 0, for a test to corrupt. Each slot lies
/// between guard regions, and a failed section must leave all of `memory` unchanged.
struct TestMessage {
  TestMessage(const TestProcess& process, Operation message_operation, std::size_t byte_count)
      : self(process),
        operation(message_operation),
        size(byte_count),
        memory(make_random_bytes(self.pid, 5 * size)),
        local(self.register_local(&memory[size], size)),
        remote(self.register_global(&memory[3 * size], size)) {}
  ~TestMessage() {
    EXPECT_BYTES(memory, make_random_bytes(self.pid, memory.size())) << "on process " << self.pid;
  }
  TestMessage(const TestMessage&) = delete;
  TestMessage& operator=(const TestMessage&) = delete;

  [[nodiscard]] bool is_origin() const { return self.pid == self.get_last_pid(); }
  [[nodiscard]] lpf_err_t post() const {
    return operation == Operation::put ? self.try_transfer(operation, peer, local, remote, size)
                                       : self.try_transfer(operation, peer, remote, local, size);
  }

  TestProcess self;
  Operation operation;
  std::size_t size;
  Bytes memory;
  SlotOffset local;
  SlotOffset remote;
  lpf_pid_t peer = 0;
};

/// Runs `Body(TestMessage&)` for eager and rendezvous puts and gets.
template <typename Body>
void expect_failure_for_each_message(Body /*captures nothing*/) {
  for_each_operation_and_size(
      [](Operation operation, std::size_t size) {
        expect_section_failure([=](const TestProcess& self) {
          TestMessage message(self, operation, size);
          self.sync();
          Body{}(message);
        });
      },
      eager_and_rendezvous_sizes);
}

void expect_rejection_at_origin(const TestMessage& message) {
  if (message.is_origin()) expect_code(message.post(), LPF_ERR_FATAL);
  expect_failure_state(message.self);
}

/// Only the target knows its slot's size, so the others may see the error one sync later.
void expect_rejection_at_target(const TestMessage& message) {
  if (message.is_origin()) static_cast<void>(message.post());
  if (message.self.pid == 0 || (message.is_origin() && message.operation == Operation::get)) {
    message.self.expect_sync_failure();
  } else {
    lpf_sync(message.self.ctx, LPF_SYNC_DEFAULT);
  }
  expect_failure_state(message.self);
}

TEST(Misuse, TargetPidOutOfRange) {
  expect_failure_for_each_message([](TestMessage& message) {
    message.peer = message.size == eager_size ? message.self.nprocs : LPF_MAX_P;
    expect_rejection_at_origin(message);
  });
}

TEST(Misuse, StaleOriginSlotWithReusedIndex) {
  expect_failure_for_each_message([](TestMessage& message) {
    message.self.deregister(message.local.slot);
    message.self.register_local(message.memory);
    expect_rejection_at_origin(message);
  });
}

TEST(Misuse, StaleTargetSlotWithReusedIndex) {
  expect_failure_for_each_message([](TestMessage& message) {
    message.self.deregister(message.remote.slot);
    message.self.register_global(message.memory);
    expect_rejection_at_origin(message);
  });
}

TEST(Misuse, InvalidOriginSlot) {
  expect_failure_for_each_message([](TestMessage& message) {
    message.local.slot =
        message.size == eager_size ? message.local.slot + 123'456 : LPF_INVALID_MEMSLOT;
    expect_rejection_at_origin(message);
  });
}

TEST(Misuse, InvalidTargetSlot) {
  expect_failure_for_each_message([](TestMessage& message) {
    message.remote.slot =
        message.size == eager_size ? LPF_INVALID_MEMSLOT : message.remote.slot + 123'456;
    expect_rejection_at_origin(message);
  });
}

TEST(Misuse, LocalSlotAsTargetSlot) {
  expect_failure_for_each_message([](TestMessage& message) {
    message.remote.slot = message.self.register_local(message.memory.data(), message.size);
    expect_rejection_at_origin(message);
  });
}

TEST(Misuse, OriginRangeExceedsSlotByOneByte) {
  expect_failure_for_each_message([](TestMessage& message) {
    message.local.offset = 1;
    expect_rejection_at_origin(message);
  });
}

TEST(Misuse, OriginOffsetOverflows) {
  expect_failure_for_each_message([](TestMessage& message) {
    message.local.offset = SIZE_MAX - 3;
    expect_rejection_at_origin(message);
  });
}

TEST(Misuse, SizeOverflows) {
  expect_failure_for_each_message([](TestMessage& message) {
    message.local.offset = message.remote.offset = 2;
    message.size = SIZE_MAX;
    expect_rejection_at_origin(message);
  });
}

TEST(Misuse, TargetRangeExceedsSlotByOneByte) {
  expect_failure_for_each_message([](TestMessage& message) {
    message.remote.offset = 1;
    expect_rejection_at_target(message);
  });
}

TEST(Misuse, TargetOffsetOverflows) {
  expect_failure_for_each_message([](TestMessage& message) {
    message.remote.offset = SIZE_MAX - 3;
    expect_rejection_at_target(message);
  });
}

TEST(Misuse, TargetOffsetIsNotTruncatedOnWire) {
  expect_failure_for_each_message([](TestMessage& message) {
    message.remote.offset = std::size_t{1} << (message.operation == Operation::put ? 56 : 32);
    expect_rejection_at_target(message);
  });
}

TEST(Misuse, SlotTooSmallOnTargetOnly) {
  expect_failure_for_each_message([](TestMessage& message) {
    const std::size_t size = message.self.pid == 0 ? message.size - 1 : message.size;
    message.remote.slot = message.self.register_global(&message.memory[3 * message.size], size);
    expect_rejection_at_target(message);
  });
}

TEST(Misuse, InvalidTargetRangeInLastSuperstepFailsSection) {
  expect_failure_for_each_message([](TestMessage& message) {
    message.remote.offset = 1;
    if (message.is_origin()) static_cast<void>(message.post());
    lpf_sync(message.self.ctx, LPF_SYNC_DEFAULT);
  });
}

TEST(Misuse, RejectedCallFailsSectionWithoutSync) {
  expect_failure_for_each_message([](TestMessage& message) {
    message.local.offset = 1;
    if (message.is_origin()) expect_code(message.post(), LPF_ERR_FATAL);
  });
}

TEST(Misuse, MessagesOfFailedProcessAreDropped) {
  expect_failure_for_each_message([](TestMessage& message) {
    if (message.is_origin()) {
      expect_code(message.post(), LPF_SUCCESS);
      expect_code(lpf_deregister(message.self.ctx, LPF_INVALID_MEMSLOT), LPF_ERR_FATAL);
      static_cast<void>(message.post());
    }
    expect_failure_state(message.self);
  });
}

TEST(Misuse, DeregisteringTargetSlotOfPendingMessage) {
  expect_failure_for_each_message([](TestMessage& message) {
    if (message.is_origin()) expect_code(message.post(), LPF_SUCCESS);
    // Either the origin or the target may detect it.
    lpf_deregister(message.self.ctx, message.remote.slot);
    lpf_sync(message.self.ctx, LPF_SYNC_DEFAULT);
    expect_failure_state(message.self);
  });
}

TEST(Misuse, DeregisteringOriginSlotOfPendingGetOrRendezvousPut) {
  for (const auto& test_case :
       {std::pair(Operation::get, eager_size), std::pair(Operation::get, rendezvous_size),
        std::pair(Operation::put, rendezvous_size)}) {
    expect_section_failure(
        [operation = test_case.first, size = test_case.second](const TestProcess& self) {
          const TestMessage message(self, operation, size);
          if (message.is_origin()) {
            expect_code(message.post(), LPF_SUCCESS);
            expect_code(lpf_deregister(self.ctx, message.local.slot), LPF_ERR_FATAL);
          }
          expect_failure_state(self);
        });
  }
}

TEST(Misuse, DeregisteringAgainHasNoEffect) {
  run_section([](const TestProcess& self) {
    const lpf_memslot_t ended = self.register_global(nullptr, 0);
    self.deregister(ended);
    if (self.pid == self.get_last_pid()) self.deregister(ended);
    // It has the index of the ended slot.
    const Bytes bytes(2);
    const lpf_memslot_t successor = self.register_global(bytes);
    self.deregister(ended);
    self.sync();
    self.transfer_to_next(Operation::put, successor, {successor, 1}, 1);
    self.sync();
  });
}

TEST(Misuse, DeregisteringASlotThatNeverWasLive) {
  expect_section_failure([](const TestProcess& self) {
    const lpf_memslot_t later_generation = self.register_global(nullptr, 0) + (1ULL << 32);
    if (self.pid == self.get_last_pid())
      expect_code(lpf_deregister(self.ctx, later_generation), LPF_ERR_FATAL);
    expect_failure_state(self);
  });
}

TEST(Misuse, InvalidMessageAmongValidOnesCausesNoHangOrOutOfBoundsWrite) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    expect_section_failure([=](const TestProcess& self) {
      const Bytes sent = make_random_bytes(self.pid, 4 * size);
      Bytes received(4 * size);
      const std::size_t slot_size = (self.pid == 0 ? 3 : 4) * size;
      const lpf_memslot_t from =
          self.register_global(sent.data(), operation == Operation::get ? slot_size : 4 * size);
      const lpf_memslot_t to =
          self.register_global(received.data(), operation == Operation::put ? slot_size : 4 * size);
      self.transfer_to_next(operation == Operation::put ? Operation::get : Operation::put, from, to,
                            size);
      // The messages are contiguous, and the last exceeds the slot of process 0.
      for (std::size_t offset = size; offset < 4 * size; offset += size) {
        static_cast<void>(self.try_transfer(operation, 0, {from, offset}, {to, offset}, size));
      }
      lpf_sync(self.ctx, LPF_SYNC_DEFAULT);
      expect_failure_state(self);
      EXPECT_BYTES(ByteView(received).last(size), Bytes(size));
    });
  });
}

TEST(Misuse, InRehookLeavesItsParentUsable) {
  run_section([](const TestProcess& self) {
    const auto body = [&](const TestProcess& inner) {
      TestMessage message(inner, Operation::put, rendezvous_size);
      message.remote.offset = 1;
      expect_rejection_at_target(message);
    };
    expect_code(self.try_rehook(body), LPF_ERR_FATAL);
    self.expect_usable();
  });
}

TEST(Misuse, ExecWithZeroProcesses) {
  expect_code(TestProcess{}.try_exec(0, [](const TestProcess& self) { fail_if_called(self); }),
              LPF_ERR_FATAL);
  expect_machine_usable();
}

}  // namespace
}  // namespace lpf::test
