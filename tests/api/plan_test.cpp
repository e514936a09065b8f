// Valid uses of plans. The property tests cover overlapping writes and slots.
#include <algorithm>
#include <numeric>
#include <random>
#include <thread>

#include "random_program.hpp"

namespace lpf::test {
namespace {

using namespace std::chrono_literals;

/// A source and a destination, which get new contents in each round.
struct Buffers {
  Buffers(const TestProcess& process, std::size_t size)
      : self(process),
        source(size),
        destination(size),
        source_slot(self.register_global(source)),
        destination_slot(self.register_global(destination)) {}

  [[nodiscard]] Bytes make_contents(lpf_pid_t pid, std::uint64_t round) const {
    return make_random_bytes(round << 16 | pid, source.size());
  }
  void fill_source(std::uint64_t round) {
    std::ranges::copy(make_contents(self.pid, round), source.begin());
  }
  [[nodiscard]] lpf_plan_t capture_ring(Operation operation) const {
    return self.capture_ring(operation, source_slot, destination_slot, source.size());
  }
  void expect_ring_result(std::uint64_t round) const {
    EXPECT_BYTES(destination, make_contents(self.get_previous_pid(), round));
  }

  TestProcess self;
  Bytes source;
  Bytes destination;
  lpf_memslot_t source_slot;
  lpf_memslot_t destination_slot;
};

TEST(Plan, RunsRepeatedlyWithoutABarrier) {
  run_section([](TestProcess self) {
    for_each_operation_and_size([&](Operation operation, std::size_t size) {
      Buffers buffers(self, size);
      buffers.fill_source(0);
      self.sync();
      lpf_plan_t plan = buffers.capture_ring(operation);
      EXPECT_BYTES(buffers.destination, Bytes(size));
      for (unsigned round = 1; round < 5; ++round) {
        buffers.fill_source(round);
        self.run_plan(plan);
        buffers.expect_ring_result(round);
      }
      self.destroy_plan(plan);
      self.deregister(buffers.source_slot);
      self.deregister(buffers.destination_slot);
    });
  });
}

TEST(Plan, WritesNothingBeforeItsStart) {
  run_section([](TestProcess self) {
    for_each_operation_and_size([&](Operation operation, std::size_t size) {
      Buffers buffers(self, size);
      self.sync();
      lpf_plan_t plan = buffers.capture_ring(operation);
      const bool is_early = self.pid % 2 == 1;
      if (is_early) buffers.fill_source(1), self.start_plan(plan);
      self.sync();
      self.sync();
      if (!is_early) {
        EXPECT_BYTES(buffers.destination, Bytes(size));
        buffers.fill_source(1);
        self.start_plan(plan);
      }
      self.wait_for_plan(plan);
      buffers.expect_ring_result(1);
      self.destroy_plan(plan);
    });
  });
}

TEST(Plan, AdvancesWhileItsProcessWaitsInASync) {
  run_section([](TestProcess self) {
    for_each_operation_and_size([&](Operation operation, std::size_t size) {
      Buffers buffers(self, size);
      buffers.fill_source(1);
      self.sync();
      lpf_plan_t plan = buffers.capture_ring(operation);
      self.start_plan(plan);
      if (self.pid % 2 == 0) self.wait_for_plan(plan);
      self.sync();
      self.wait_for_plan(plan);
      buffers.expect_ring_result(1);
    });
  });
}

TEST(Plan, TestCompletesARunAndToleratesANeighbourInASync) {
  run_section([](TestProcess self) {
    Buffers buffers(self, rendezvous_size);
    buffers.fill_source(1);
    self.sync();
    lpf_plan_t plan = buffers.capture_ring(Operation::put);
    int is_done = 0;
    if (self.pid == 0 && self.nprocs > 1) {
      self.start_plan(plan);
      for (int i = 0; i < 40; ++i, std::this_thread::sleep_for(1ms)) {
        expect_code(lpf_plan_test(self.ctx, plan, &is_done), LPF_SUCCESS);
        EXPECT_EQ(is_done, 0);
      }
    }
    self.sync();
    if (self.pid != 0 || self.nprocs == 1) self.start_plan(plan);
    while (lpf_plan_test(self.ctx, plan, &is_done) == LPF_SUCCESS && is_done == 0)
      std::this_thread::yield();
    self.wait_for_plan(plan);
    buffers.expect_ring_result(1);
  });
}

TEST(Plan, InvolvesOnlyItsNeighbours) {
  run_section([](TestProcess self) {
    Buffers buffers(self, 100);
    buffers.fill_source(1);
    self.sync();
    const lpf_pid_t peer = 1 % self.nprocs;
    self.begin_capture();
    if (self.pid == 0)
      self.transfer(Operation::get, peer, buffers.source_slot, buffers.destination_slot, 100);
    lpf_plan_t plan = self.end_capture();
    for (unsigned round = 0; round < (self.pid < 2 ? 100 : self.pid % 2); ++round)
      self.run_plan(plan);
    EXPECT_BYTES(buffers.destination, self.pid == 0 ? buffers.make_contents(peer, 1) : Bytes(100));
    self.sync();
  });
}

TEST(Plan, ResolvesOverlapsLikeASuperstep) {
  run_section([](TestProcess self) {
    Buffers buffers(self, 200);
    buffers.fill_source(1);
    self.sync();
    const auto issue_puts = [&] {
      std::minstd_rand random(self.pid + 1);
      for (int i = 0; i < 30; ++i) {
        const std::size_t size = 1 + random() % 50;
        const auto peer = static_cast<lpf_pid_t>(random() % self.nprocs);
        const std::size_t offset = random() % 150;
        self.transfer(Operation::put, peer, {buffers.source_slot, random() % 150},
                      {buffers.destination_slot, offset}, size);
      }
    };
    issue_puts();
    self.sync();
    const Bytes expected = buffers.destination;
    std::ranges::fill(buffers.destination, 0);
    self.begin_capture();
    issue_puts();
    self.run_plan(self.end_capture());
    EXPECT_BYTES(buffers.destination, expected);
  });
}

TEST(Plan, SurvivesInnerSectionsThatHaveTheirOwn) {
  run_section([](TestProcess self) {
    Buffers buffers(self, 70'001);
    self.sync();
    lpf_plan_t plan = buffers.capture_ring(Operation::put);
    for (unsigned round = 1; round < 4; ++round) {
      self.destroy_plan(buffers.capture_ring(Operation::get));
      const auto run_inner = [&](TestProcess inner) {
        Buffers inner_buffers(inner, 70'001);
        inner_buffers.fill_source(round + 100);
        inner.sync();
        inner.run_plan(inner_buffers.capture_ring(Operation::get));
        inner_buffers.expect_ring_result(round + 100);
      };
      expect_code(self.try_rehook(run_inner), LPF_SUCCESS);
      buffers.fill_source(round);
      self.run_plan(plan);
      buffers.expect_ring_result(round);
    }
  });
}

TEST(Plan, RunsOnTheRootContext) {
  const TestProcess self;
  Buffers buffers(self, 100);
  buffers.fill_source(1);
  self.sync();
  lpf_plan_t plan = buffers.capture_ring(Operation::put);
  self.run_plan(plan);
  buffers.expect_ring_result(1);
  self.destroy_plan(plan);
  self.deregister(buffers.source_slot);
  self.deregister(buffers.destination_slot);
}

/// All processes draw the same program: in each round some plans run, around a superstep with
/// messages of its own. Each process draws alone in which order it starts them and waits for them.
void run_concurrent_plans(const TestProcess& self, unsigned seed, std::size_t plan_count,
                          unsigned max_size_exponent) {
  std::mt19937 common(seed);
  std::mt19937 own(seed + 1000 * (self.pid + 1));
  struct Shift {
    Buffers buffers;
    lpf_pid_t distance;
    Operation operation;
    std::size_t part_count;
    lpf_plan_t plan = nullptr;
  };
  const auto get_source_pid = [&](const Shift& shift) {
    return (self.pid + self.nprocs - shift.distance) % self.nprocs;
  };
  // The parts arrive in reverse order, so they cannot merge.
  const auto issue_messages = [&](const Shift& shift) {
    const lpf_pid_t peer = shift.operation == Operation::put
                               ? (self.pid + shift.distance) % self.nprocs
                               : get_source_pid(shift);
    const std::size_t size = shift.buffers.source.size() / shift.part_count;
    for (std::size_t i = 0; i < shift.part_count; ++i) {
      self.transfer(shift.operation, peer, {shift.buffers.source_slot, i * size},
                    {shift.buffers.destination_slot, (shift.part_count - 1 - i) * size}, size);
    }
  };
  const auto expect_result = [&](const Shift& shift, std::uint64_t round) {
    Bytes expected = shift.buffers.make_contents(get_source_pid(shift), round);
    const auto size = static_cast<std::ptrdiff_t>(expected.size() / shift.part_count);
    std::ranges::reverse(expected);
    for (auto part = expected.begin(); part != expected.end(); part += size)
      std::reverse(part, part + size);
    EXPECT_BYTES(shift.buffers.destination, expected);
  };
  std::vector<Shift> shifts;
  // The last is that of the supersteps.
  for (std::size_t i = 0; i <= plan_count; ++i) {
    const std::size_t part_count = 1 + common() % 3;
    const std::size_t size = (std::size_t{1} << common() % (max_size_exponent + 1)) + i % 2;
    shifts.push_back({Buffers(self, part_count * size),
                      static_cast<lpf_pid_t>(common() % self.nprocs), operations[common() % 2],
                      part_count});
  }
  self.sync();
  for (std::uint64_t round = 1; round <= 12; ++round) {
    std::vector<Shift*> running;
    for (Shift& shift : std::span(shifts).first(plan_count)) {
      if (shift.plan == nullptr || common() % 16 == 0) {
        if (shift.plan != nullptr) self.destroy_plan(shift.plan);
        self.begin_capture();
        issue_messages(shift);
        shift.plan = self.end_capture();
      }
      if (common() % 4 != 0) running.push_back(&shift);
    }
    const bool has_sync = common() % 2 == 0;
    std::ranges::shuffle(running, own);
    for (Shift* shift : running) {
      inject_delay();
      shift->buffers.fill_source(round);
      self.start_plan(shift->plan);
    }
    std::ranges::shuffle(running, own);
    const std::size_t sync_index = own() % (running.size() + 1);
    for (std::size_t i = 0; i <= running.size(); ++i) {
      if (own() % 64 == 0) std::this_thread::sleep_for(1us * (own() % 3000));
      if (has_sync && i == sync_index) {
        shifts.back().buffers.fill_source(round);
        issue_messages(shifts.back());
        self.sync();
        expect_result(shifts.back(), round);
      }
      if (i == running.size()) break;
      self.wait_for_plan(running[i]->plan);
      expect_result(*running[i], round);
      std::ranges::fill(running[i]->buffers.source, 0);
    }
  }
}

TEST(RandomPrograms, WithConcurrentPlans) {
  for_each_seed(5, [](unsigned seed) {
    SCOPED_TRACE(seed);
    run_section([=](TestProcess self) { run_concurrent_plans(self, seed, 4, 18); });
  });
}

TEST(RandomPrograms, WithMorePlansThanAMailboxHasEntries) {
  run_section(
      [](TestProcess self) { run_concurrent_plans(self, 7, std::size_t{12} * self.nprocs, 13); });
}

}  // namespace
}  // namespace lpf::test
