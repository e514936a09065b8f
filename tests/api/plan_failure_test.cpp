// Misuse of plans, and neighbours that take no part in a run.
#include <optional>

#include "harness.hpp"

namespace lpf::test {
namespace {

struct Ring {
  Ring(const TestProcess& self, Operation operation, std::size_t size)
      : source(size, 1), destination(size), source_slot(self.register_global(source)) {
    const lpf_memslot_t destination_slot = self.register_global(destination);
    self.sync();
    plan = self.capture_ring(operation, source_slot, destination_slot, size);
  }

  Bytes source;
  Bytes destination;
  lpf_memslot_t source_slot;
  lpf_plan_t plan;
};

/// The last process calls `refuse(self, ring)` instead of its second run. Process 0 then fails with
/// `text`, and each process may release its memory as soon as its own call has returned.
template <typename Refuse>
void expect_refusal(Refuse refuse, std::array<char, 32> text) {
  if (get_machine_size() == 1) GTEST_SKIP() << "it needs two processes";
  for (const std::size_t size : {eager_size, rendezvous_size}) {
    expect_section_failure([=](TestProcess self) {
      const Ring ring(self, Operation::put, size);
      self.run_plan(ring.plan);
      if (self.pid == self.get_last_pid()) return refuse(self, ring);
      self.start_plan(ring.plan);
      const lpf_err_t result = lpf_plan_wait(self.ctx, ring.plan);
      if (self.pid != 0) return;
      // Among more, the other neighbour may fail first, or fail the last process's sync.
      expect_error(result, self.nprocs == 2 ? text.data() : "run 2 of plan 1 needs process");
      expect_code(lpf_plan_start(self.ctx, ring.plan), LPF_ERR_FATAL);
    });
  }
}

TEST(PlanFailure, NeighbourLeaves) {
  expect_refusal([](const TestProcess&, const Ring&) {}, {"1, which has left the section"});
}

TEST(PlanFailure, NeighbourSyncsInstead) {
  expect_refusal(
      [](const TestProcess& self, const Ring& ring) {
        self.transfer(Operation::put, 0, ring.source_slot, {ring.source_slot, 1}, 1);
        self.expect_sync_failure();
      },
      {"in a collective call"});
}

TEST(PlanFailure, NeighbourRehooksInstead) {
  const auto rehook = [](const TestProcess& self, const Ring&) {
    expect_code(self.try_rehook([](TestProcess) {}), LPF_ERR_FATAL);
  };
  expect_refusal(rehook, {"in a collective call"});
}

TEST(PlanFailure, NeighbourDestroysThePlan) {
  const auto destroy = [](const TestProcess& self, const Ring& ring) {
    self.destroy_plan(ring.plan);
    self.expect_sync_failure();
  };
  expect_refusal(destroy, {"has destroyed the plan"});
}

TEST(PlanFailure, NeighbourHasEndedASlot) {
  const auto end_slot = [](const TestProcess& self, const Ring& ring) {
    self.deregister(ring.source_slot);
    expect_error(lpf_plan_start(self.ctx, ring.plan), "of plan 1 has ended");
  };
  expect_refusal(end_slot, {"1, which has failed"});
}

TEST(PlanFailure, FailedProcessWaitsWhileItsNeighbourWaitsForAnotherPlan) {
  if (get_machine_size() == 1) GTEST_SKIP() << "it needs two processes";
  expect_section_failure([](TestProcess self) {
    const Ring first(self, Operation::put, rendezvous_size);
    const Ring second(self, Operation::put, eager_size);
    if (self.pid == 0) {
      self.start_plan(first.plan);
      expect_code(lpf_plan_start(self.ctx, nullptr), LPF_ERR_FATAL);
      return expect_code(lpf_plan_wait(self.ctx, first.plan), LPF_ERR_FATAL);
    }
    self.start_plan(second.plan);
    const lpf_err_t result = lpf_plan_wait(self.ctx, second.plan);
    if (self.pid == 1) expect_error(result, "which has failed");
  });
}

TEST(PlanFailure, DeregistrationEndsTheRunsOfItsSlot) {
  for (const bool has_failed_before : {false, true}) {
    for_each_operation_and_size([=](Operation operation, std::size_t size) {
      expect_section_failure([=](TestProcess self) {
        Bytes source(size, 1);
        Bytes destination(size);
        const lpf_memslot_t source_slot = self.register_global(source);
        const lpf_memslot_t destination_slot = self.register_global(destination);
        self.sync();
        lpf_plan_t plan = self.capture_ring(operation, source_slot, destination_slot, size);
        self.start_plan(plan);
        if (has_failed_before) expect_code(lpf_plan_start(self.ctx, nullptr), LPF_ERR_FATAL);
        lpf_deregister(self.ctx, destination_slot);
        std::ranges::fill(destination, 2);
        expect_code(lpf_plan_wait(self.ctx, plan), LPF_ERR_FATAL);
        EXPECT_BYTES(destination, Bytes(size, 2));
      });
    });
  }
}

TEST(PlanFailure, FailedSyncEndsTheRunningPlans) {
  if (get_machine_size() == 1) GTEST_SKIP() << "it needs two processes";
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    expect_section_failure([=](TestProcess self) {
      const Ring ring(self, operation, size);
      self.start_plan(ring.plan);
      if (self.pid == 1)
        expect_code(self.try_transfer(operation, self.nprocs, 0, 0, 1), LPF_ERR_FATAL);
      self.expect_sync_failure();
    });
  });
}

TEST(PlanFailure, LeavingDuringARunFailsTheSection) {
  expect_section_failure([](TestProcess self) {
    // It outlives the function, since a run may write its destinations until the section has ended.
    static thread_local std::optional<Ring> ring;
    ring.emplace(self, Operation::put, eager_size);
    self.start_plan(ring->plan);
    if (self.pid != 0) self.wait_for_plan(ring->plan);
  });
}

TEST(PlanFailure, RemoteRangeFailsTheCaptureEverywhere) {
  for (const Operation operation : operations) {
    expect_section_failure([=](TestProcess self) {
      Bytes source(16);
      Bytes destination(16);
      const lpf_memslot_t from = self.register_global(source);
      const lpf_memslot_t to = self.register_global(destination);
      self.sync();
      const bool is_put = operation == Operation::put;
      self.begin_capture();
      if (self.pid == 0) {
        self.transfer(operation, self.get_last_pid(), {from, is_put ? 0U : 9U},
                      {to, is_put ? 9U : 0U}, 8);
        // It overwrites all of the invalid get.
        self.transfer(operation, 0, from, to, 16);
      }
      lpf_plan_t plan = nullptr;
      expect_error(lpf_plan_end_capture(self.ctx, &plan), "8 bytes at offset 9 of slot");
      EXPECT_BYTES(destination, Bytes(16));
    });
  }
}

TEST(PlanFailure, CaptureAgainstASync) {
  if (get_machine_size() == 1) GTEST_SKIP() << "it needs two processes";
  expect_section_failure([](TestProcess self) {
    if (self.pid == 0) return expect_error(lpf_sync(self.ctx, 0), "called lpf_plan_end_capture");
    self.begin_capture();
    lpf_plan_t plan = nullptr;
    expect_code(lpf_plan_end_capture(self.ctx, &plan), LPF_ERR_FATAL);
  });
}

TEST(PlanFailure, MisuseNamesItsCause) {
  for (int index = 0; index < 10; ++index) {
    expect_section_failure([=](TestProcess self) {
      const Ring ring(self, Operation::put, eager_size);
      lpf_t ctx = self.ctx;
      lpf_plan_t plan = ring.plan;
      if (index < 4) self.start_plan(plan);
      if (index >= 4 && index < 7) self.begin_capture();
      if (index == 0) expect_error(lpf_plan_start(ctx, plan), "plan 1 is running");
      if (index == 1) expect_error(lpf_plan_destroy(ctx, plan), "plan 1 is running");
      if (index == 2) expect_error(lpf_deregister(ctx, ring.source_slot), "the running plan 1");
      if (index == 3) expect_error(self.try_rehook([](TestProcess) {}), "plan 1 is running");
      if (index == 4) expect_error(lpf_sync(ctx, 0), "being captured");
      if (index == 5) expect_error(lpf_plan_begin_capture(ctx), "has begun already");
      if (index == 6) expect_error(lpf_plan_start(ctx, plan), "cannot be recorded");
      if (index == 7) expect_error(lpf_plan_end_capture(ctx, &plan), "no capture has begun");
      if (index == 8) self.destroy_plan(plan), expect_error(lpf_plan_start(ctx, plan), "destroyed");
      if (index == 9) expect_error(lpf_plan_wait(ctx, nullptr), "is no plan of this context");
      if (index < 4) expect_code(lpf_plan_wait(ctx, plan), LPF_ERR_FATAL);
    });
  }
}

TEST(PlanFailure, HandleOfAnOuterContextIsRefused) {
  run_section([](TestProcess self) {
    const Ring outer(self, Operation::put, eager_size);
    const auto run_inner = [&](TestProcess inner) {
      const Ring ring(inner, Operation::put, eager_size);
      expect_error(lpf_plan_start(inner.ctx, outer.plan), "is no plan of this context");
    };
    expect_code(self.try_rehook(run_inner), LPF_ERR_FATAL);
    self.run_plan(outer.plan);
  });
}

}  // namespace
}  // namespace lpf::test
