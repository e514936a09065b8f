// Counting syncs and locks. They need the engine zero.
#include <atomic>
#include <random>
#include <thread>

#include "described_slots.hpp"

namespace lpf::test {
namespace {

using Word = std::uint64_t;
constexpr std::size_t word_size = sizeof(Word);

void wait_for_counts(const TestProcess& self, lpf_memslot_t slot, std::size_t sent_count,
                     std::size_t received_count, CallSite caller = {}) {
  expect_code(lpf_counting_sync_per_slot(self.ctx, 0, slot, sent_count, received_count),
              LPF_SUCCESS, caller);
}

using Counts = std::pair<std::size_t, std::size_t>;

/// Sent and received.
Counts get_counts(const TestProcess& self, lpf_memslot_t slot) {
  Counts counts;
  expect_code(lpf_get_sent_msg_count_per_slot(self.ctx, &counts.first, slot), LPF_SUCCESS);
  expect_code(lpf_get_rcvd_msg_count_per_slot(self.ctx, &counts.second, slot), LPF_SUCCESS);
  return counts;
}

Counts get_total_counts(const TestProcess& self) {
  Counts counts;
  expect_code(lpf_get_sent_msg_count(self.ctx, &counts.first), LPF_SUCCESS);
  expect_code(lpf_get_rcvd_msg_count(self.ctx, &counts.second), LPF_SUCCESS);
  return counts;
}

void flush_sent(const TestProcess& self, CallSite caller = {}) {
  expect_code(lpf_flush_sent(self.ctx), LPF_SUCCESS, caller);
}

/// A global slot on each process.
template <typename Element>
struct Area {
  Area(const TestProcess& self, std::vector<Element> initial)
      : values(std::move(initial)), slot(self.register_global(values)) {
    self.sync();
  }
  std::vector<Element> values;
  lpf_memslot_t slot;
};

struct Lock {
  explicit Lock(const TestProcess& process) : self(process), words(self, {0, 0}) {}
  [[nodiscard]] lpf_err_t try_lock(lpf_pid_t owner) const {
    return lpf_lock_slot(self.ctx, words.slot, word_size, owner, words.slot, 0, word_size, 0);
  }
  void unlock(lpf_pid_t owner) const {
    expect_code(
        lpf_unlock_slot(self.ctx, words.slot, word_size, owner, words.slot, 0, word_size, 0),
        LPF_SUCCESS);
  }
  TestProcess self;
  Area<Word> words;
};

TEST(Counting, CountsEachMessageOnceWhicheverCallCompletesIt) {
  constexpr std::size_t sizes[] = {0, 8, 4096, 4097, 70'001, rendezvous_size};
  const auto test = [](Operation operation, std::size_t size) {
    run_section([=](TestProcess self) {
      const Area source(self, make_random_bytes(self.pid, size));
      Area destination(self, Bytes(size));
      const Counts before = get_total_counts(self);
      const std::size_t is_put = operation == Operation::put ? 1 : 0;
      for (std::size_t round = 1; round <= 4; ++round) {
        std::ranges::fill(destination.values, 0);
        self.sync();
        self.transfer_to_next(operation, source.slot, destination.slot, size);
        if (round == 1) wait_for_counts(self, destination.slot, 0, round);
        if (round == 2) flush_sent(self);
        if (round == 3) expect_code(lpf_flush_received(self.ctx), LPF_SUCCESS);
        if (round > 1) self.sync();
        EXPECT_BYTES(destination.values, make_random_bytes(self.get_previous_pid(), size));
        self.sync();
        EXPECT_EQ(get_counts(self, source.slot), Counts(is_put * round, 0));
        EXPECT_EQ(get_counts(self, destination.slot), Counts(0, round));
      }
      EXPECT_EQ(get_total_counts(self), Counts(before.first + 4 * is_put, before.second + 4));
      self.deregister(destination.slot);
      EXPECT_EQ(get_counts(self, self.register_global(destination.values)), Counts(0, 0));
    });
  };
  for_each_operation_and_size(test, sizes);
}

TEST(Counting, SyncStartsThePutsThatAPeerWaitsFor) {
  for (const std::size_t size : message_sizes) {
    run_section([=](TestProcess self) {
      const Area source(self, make_random_bytes(self.pid, size));
      const Area destination(self, Bytes(size));
      const Area flag(self, Bytes());
      const auto send = [&] {
        self.transfer_to_next(Operation::put, source.slot, destination.slot, size);
        self.transfer_to_next(Operation::put, flag.slot, flag.slot, 0);
        self.sync();
      };
      self.pid == 0 ? send() : wait_for_counts(self, flag.slot, 0, 1);
      EXPECT_BYTES(destination.values, make_random_bytes(self.get_previous_pid(), size));
      if (self.pid != 0) send();
      EXPECT_EQ(get_counts(self, destination.slot), Counts(0, 1));
    });
  }
}

TEST(Counting, SyncWritesNothingToAProcessThatIsStillComputing) {
  run_section([](TestProcess self) {
    Area<Word> words(self, {0, 1});
    flush_sent(self);
    wait_for_counts(self, words.slot, 0, 0);
    if (self.pid == 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      EXPECT_EQ(std::atomic_ref(words.values[0]).load(), 0);
    }
    self.transfer(Operation::put, 0, {words.slot, word_size}, words.slot, word_size);
    self.sync();
    EXPECT_EQ(words.values[0], self.pid == 0 ? 1 : 0);
  });
}

TEST(Counting, ProducerFeedsConsumersThroughBoundedBuffers) {
  run_section([](TestProcess self) {
    constexpr std::size_t item_count = 100;
    constexpr std::size_t capacity = 4;
    const Area<Word> items(self, std::vector<Word>(capacity));
    const Area<Word> credits(self, std::vector<Word>(self.nprocs));
    Area<Word> outgoing(self, {0});
    for (std::size_t item = 0; item < item_count; ++item) {
      const SlotOffset position(items.slot, item % capacity * word_size);
      if (self.pid != 0) {
        wait_for_counts(self, items.slot, 0, item + 1);
        EXPECT_EQ(items.values[item % capacity], item * item);
        if ((item + 1) % capacity != 0) continue;
        self.transfer(Operation::put, 0, outgoing.slot, {credits.slot, self.pid * word_size}, 1);
        continue;
      }
      wait_for_counts(self, credits.slot, 0, item / capacity * (self.nprocs - 1));
      outgoing.values[0] = item * item;
      for (lpf_pid_t pid = 1; pid < self.nprocs; ++pid)
        self.transfer(Operation::put, pid, outgoing.slot, position, word_size);
      expect_code(lpf_sync_per_slot(self.ctx, 0, outgoing.slot), LPF_SUCCESS);
    }
    self.sync();
  });
}

// As the channels of HiCR do.
TEST(Counting, MessagesArriveInOrderWhileTheTargetOnlyReadsItsMemory) {
  for (const std::size_t size : message_sizes) {
    run_section([=](TestProcess self) {
      const Area source(self, make_random_bytes(self.pid, size));
      const Area destination(self, Bytes(size));
      Area<Word> flags(self, {0, 1});
      const auto send = [&] {
        self.transfer(Operation::put, self.get_next_pid(), source.slot, destination.slot, size);
        self.transfer(Operation::put, self.get_next_pid(), {flags.slot, word_size}, flags.slot,
                      word_size);
        wait_for_counts(self, flags.slot, 1, 0);
      };
      if (self.pid == 0) send();
      while (std::atomic_ref(flags.values[0]).load() == 0) std::this_thread::yield();
      EXPECT_BYTES(destination.values, make_random_bytes(self.get_previous_pid(), size));
      if (self.pid != 0) send();
      self.sync();
    });
  }
}

// Each process has a part of every area to itself, and mirrors its messages on a copy.
TEST(Counting, RandomMessagesApplyInTheOrderOfTheirIssue) {
  run_section([](TestProcess self) {
    constexpr std::size_t part_size = 300'000;
    std::mt19937 random(self.pid);
    const Area source(self, make_random_bytes(self.pid, 2 * part_size));
    const Area user_area(self, Bytes(self.nprocs * part_size));
    const lpf_memslot_t slots[] = {user_area.slot,
                                   self.allocate_global(self.nprocs * part_size).slot};
    std::vector mirrors(std::size_t{2} * self.nprocs, Bytes(part_size));
    struct Get {
      Bytes expected;
      Bytes actual;
    };
    for (int round = 0; round < 4; ++round) {
      std::vector<Get> gets;
      self.sync();
      for (int index = 0; index < 150; ++index) {
        const std::size_t size = random() % (std::size_t{2} << random() % 18) + 1;
        const std::size_t offset = random() % (part_size - size);
        const std::size_t area = random() % mirrors.size();
        const auto peer = static_cast<lpf_pid_t>(area / 2);
        const SlotOffset remote(slots[area % 2], self.pid * part_size + offset);
        const std::span mirror = std::span(mirrors[area]).subspan(offset, size);
        if (random() % 3 == 0) {
          gets.push_back({{mirror.begin(), mirror.end()}, Bytes(size)});
          self.transfer(Operation::get, peer, remote, self.register_local(gets.back().actual),
                        size);
        } else {
          const std::size_t source_offset = random() % part_size;
          std::copy_n(&source.values[source_offset], size, mirror.begin());
          self.transfer(Operation::put, peer, {source.slot, source_offset}, remote, size);
        }
        if (random() % 8 == 0) expect_code(lpf_flush_received(self.ctx), LPF_SUCCESS);
      }
      round % 2 == 0 ? flush_sent(self) : expect_code(lpf_flush_received(self.ctx), LPF_SUCCESS);
      if (round % 2 == 1) self.sync();
      for (const auto& [expected, actual] : gets) EXPECT_BYTES(actual, expected);
    }
  });
}

TEST(Counting, ManyMessagesExceedTheRingsAndTheQueue) {
  run_section([](TestProcess self) {
    constexpr std::size_t count = 30'000;
    const Area source(self, make_random_bytes(self.pid, count * word_size));
    const Area destination(self, Bytes(count * word_size));
    for (std::size_t offset = 0; offset < count * word_size; offset += word_size) {
      self.transfer_to_next(Operation::put, {source.slot, offset}, {destination.slot, offset},
                            word_size);
      if (offset < 200 * word_size) expect_code(lpf_flush_received(self.ctx), LPF_SUCCESS);
    }
    wait_for_counts(self, destination.slot, 0, count);
    EXPECT_BYTES(destination.values, make_random_bytes(self.get_previous_pid(), count * word_size));
    self.sync();
  });
}

TEST(Counting, LockExcludesOthersFromDataOnAnotherProcess) {
  run_section([](TestProcess self) {
    constexpr std::size_t round_count = 40;
    const Lock lock(self);
    Area<Word> counter(self, {0, 0});
    const SlotOffset copy(counter.slot, word_size);
    for (std::size_t round = 0; round < round_count; ++round) {
      expect_code(lock.try_lock(0), LPF_SUCCESS);
      self.transfer(Operation::get, self.get_last_pid(), counter.slot, copy, word_size);
      expect_code(lpf_sync_per_slot(self.ctx, 0, counter.slot), LPF_SUCCESS);
      ++counter.values[1];
      self.transfer(Operation::put, self.get_last_pid(), copy, counter.slot, word_size);
      lock.unlock(0);
    }
    self.sync();
    EXPECT_EQ(counter.values[0], self.pid == self.get_last_pid() ? round_count * self.nprocs : 0);
    EXPECT_EQ(get_counts(self, lock.words.slot), Counts(0, 0));
  });
}

// Process 0 publishes one area after another to the last process, while the others use a lock.
TEST(Counting, SlotIsDescribedUsedAndEndedWhileOthersContinue) {
  if (get_machine_size() == 1) GTEST_SKIP() << "it needs two processes";
  run_section([](TestProcess self) {
    Area<Description> mailbox(self, {{}});
    const Lock lock(self);
    std::size_t round = 0;
    for (const std::size_t size : message_sizes) {
      Bytes area = self.pid == 0 ? make_random_bytes(size, size) : Bytes(size);
      const lpf_memslot_t slot = register_noc(self, area);
      if (self.pid == 0) {
        mailbox.values[0] = serialize_slot(self, slot);
        self.transfer(Operation::put, self.get_last_pid(), mailbox.slot, mailbox.slot,
                      sizeof(Description));
        ++round;
        wait_for_counts(self, mailbox.slot, round, round);
      } else if (self.pid == self.get_last_pid()) {
        wait_for_counts(self, mailbox.slot, 0, ++round);
        expect_code(lpf_noc_deserialize_slot(self.ctx, mailbox.values[0].data(), slot),
                    LPF_SUCCESS);
        self.transfer(Operation::get, 0, slot, slot, size);
        self.transfer(Operation::put, 0, mailbox.slot, mailbox.slot, 0);
        wait_for_counts(self, slot, 0, 1);
        flush_sent(self);
        EXPECT_BYTES(area, make_random_bytes(size, size));
      } else {
        expect_code(lock.try_lock(0), LPF_SUCCESS);
        lock.unlock(0);
      }
      expect_code(lpf_noc_deregister(self.ctx, slot), LPF_SUCCESS);
    }
    self.sync();
  });
}

TEST(Counting, WorksAroundPlansAndInnerSections) {
  run_section([](TestProcess self) {
    const Area source(self, make_random_bytes(self.pid, rendezvous_size));
    const Area planned(self, Bytes(rendezvous_size));
    const Area counted(self, Bytes(rendezvous_size));
    lpf_plan_t plan = self.capture_ring(Operation::put, source.slot, planned.slot, rendezvous_size);
    for (std::size_t round = 1; round <= 3; ++round) {
      self.start_plan(plan);
      self.transfer_to_next(Operation::get, source.slot, counted.slot, rendezvous_size);
      if (self.pid % 2 == 0) wait_for_counts(self, counted.slot, 0, round);
      self.wait_for_plan(plan);
      expect_code(lpf_flush_received(self.ctx), LPF_SUCCESS);
      const auto use_inner_section = [](TestProcess inner) {
        const Area<Word> words(inner, {0, 0});
        inner.transfer_to_next(Operation::put, words.slot, {words.slot, word_size}, word_size);
        wait_for_counts(inner, words.slot, 1, 1);
      };
      expect_code(self.try_rehook(use_inner_section), LPF_SUCCESS);
      EXPECT_EQ(get_counts(self, counted.slot), Counts(0, round));
    }
    EXPECT_BYTES(planned.values, make_random_bytes(self.get_previous_pid(), rendezvous_size));
    EXPECT_BYTES(counted.values, planned.values);
  });
}

TEST(Counting, OthersContinueAfterAProcessHasLeft) {
  run_section([](TestProcess self) {
    const Area<Word> words(self, {0, 0});
    if (self.pid > 1) return;
    if (self.pid == 0) return wait_for_counts(self, words.slot, 0, self.nprocs > 1 ? 1 : 0);
    // Long enough for the search for a deadlock to start.
    std::this_thread::sleep_for(std::chrono::milliseconds(1100));
    self.transfer(Operation::put, 0, words.slot, words.slot, word_size);
    flush_sent(self);
  });
}

TEST(CountingFailure, WaitFailsWhenNoProcessCanSend) {
  expect_section_failure([](TestProcess self) {
    const Area<Word> words(self, {0});
    if (self.pid == 1) return;
    if (self.pid == 2) return self.expect_sync_failure();
    const lpf_err_t result = lpf_counting_sync_per_slot(self.ctx, 0, words.slot, 0, 3);
    expect_error(result, self.nprocs < 4 ? "sent 0 of 0 and received 0 of 3 messages" : "");
  });
}

TEST(CountingFailure, WaitFailsWhenAnyProcessFails) {
  expect_section_failure([](TestProcess self) {
    const Area<Word> words(self, {0});
    if (self.pid == self.get_last_pid())
      return expect_error(lpf_sync_per_slot(self.ctx, 0, LPF_INVALID_MEMSLOT), "is not registered");
    expect_error(lpf_counting_sync_per_slot(self.ctx, 0, words.slot, 0, 1), "has failed");
  });
}

TEST(CountingFailure, WaitFailsWhenANeighbourEndsTheSlotOfARunningPlan) {
  expect_section_failure([](TestProcess self) {
    const Area<Word> words(self, {0, 0});
    Bytes bytes(word_size);
    const lpf_memslot_t slot = self.register_global(bytes);
    self.sync();
    lpf_plan_t plan = self.capture_ring(Operation::put, words.slot, slot, word_size);
    if (self.pid != 0)
      return expect_error(lpf_counting_sync_per_slot(self.ctx, 0, words.slot, 0, 1), "has failed");
    self.start_plan(plan);
    expect_error(lpf_deregister(self.ctx, slot), "the running plan 1");
  });
}

TEST(CountingFailure, MessageFailsWhenItsTargetHasLeft) {
  if (get_machine_size() == 1) GTEST_SKIP() << "it needs two processes";
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    expect_section_failure([=](TestProcess self) {
      // They outlast the section's function, which does not deregister them.
      static Bytes bytes(rendezvous_size);
      const lpf_memslot_t slot = self.register_global(bytes);
      self.sync();
      if (self.pid != 0) return;
      // The first messages may still find it in the section.
      lpf_err_t result = LPF_SUCCESS;
      for (; result == LPF_SUCCESS; result = lpf_flush_sent(self.ctx))
        self.transfer(operation, 1, slot, slot, size);
      expect_error(result, "needs process 1, which has left the section");
    });
  });
}

TEST(CountingFailure, LockFailsWhenItsHolderHasLeft) {
  if (get_machine_size() == 1) GTEST_SKIP() << "it needs two processes";
  expect_section_failure([](TestProcess self) {
    const Lock lock(self);
    if (self.pid == 1) expect_code(lock.try_lock(0), LPF_SUCCESS);
    self.sync();
    if (self.pid == 1) return;
    expect_error(lock.try_lock(0), self.nprocs == 2 ? "has a holder that has left" : "");
  });
}

TEST(CountingFailure, BadRemoteRangeMovesNothingAndFailsBothEnds) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    expect_section_failure([=](TestProcess self) {
      const Area local(self, Bytes(size, 1));
      const Area remote(self, Bytes(size - 1, 2));
      if (self.pid == 0) {
        operation == Operation::put
            ? self.transfer(operation, self.get_last_pid(), local.slot, remote.slot, size)
            : self.transfer(operation, self.get_last_pid(), remote.slot, local.slot, size);
        expect_code(lpf_flush_sent(self.ctx), LPF_ERR_FATAL);
      }
      self.expect_sync_failure();
      EXPECT_BYTES(local.values, Bytes(size, 1));
      EXPECT_BYTES(remote.values, Bytes(size - 1, 2));
    });
  });
}

TEST(CountingFailure, SyncEndsOnAProcessThatFailedWhileItComputed) {
  expect_section_failure([](TestProcess self) {
    const Area<Word> words(self, {0, 0});
    if (self.pid == self.get_last_pid()) {
      self.transfer(Operation::put, 0, words.slot, {words.slot, 2 * word_size}, word_size);
      lpf_flush_received(self.ctx);
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      self.transfer(Operation::put, self.get_last_pid(), words.slot, words.slot, word_size);
    }
    self.expect_sync_failure();
  });
}

TEST(CountingFailure, ProcessFailsWhileAPeerReadsItsPut) {
  // The count moves the last request through all positions of its container.
  for (std::size_t count = 1; count < 10; ++count) {
    expect_section_failure([=](TestProcess self) {
      const lpf_memslot_t slot = self.allocate_global(2 * rendezvous_size).slot;
      self.sync();
      for (std::size_t index = 0; index < count && self.pid == 0; ++index) {
        flush_sent(self);
        self.transfer(Operation::put, self.get_next_pid(), slot, {slot, rendezvous_size},
                      rendezvous_size);
      }
      lpf_flush_received(self.ctx);
      if (self.pid == 0)
        expect_code(lpf_sync_per_slot(self.ctx, 0, LPF_INVALID_MEMSLOT), LPF_ERR_FATAL);
      self.expect_sync_failure();
    });
  }
}

TEST(CountingFailure, RemoteSlotOfAQueuedMessageCannotEnd) {
  expect_section_failure([](TestProcess self) {
    const Area<Word> source(self, {0});
    const Area<Word> destination(self, {0});
    self.transfer_to_next(Operation::put, source.slot, destination.slot, word_size);
    expect_error(lpf_deregister(self.ctx, destination.slot), "is used by a message");
  });
}

TEST(CountingFailure, LockOfAnotherSizeIsRefused) {
  expect_section_failure([](TestProcess self) {
    const Lock lock(self);
    const lpf_memslot_t slot = lock.words.slot;
    expect_error(lpf_lock_slot(self.ctx, slot, 8, 0, slot, 0, 4, 0), "size is 4, but a lock has 8");
  });
}

}  // namespace
}  // namespace lpf::test
