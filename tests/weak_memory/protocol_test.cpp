#include <gtest/gtest.h>

#include "scenarios.hpp"
#include "transport/transport.hpp"

namespace lpf::test {
namespace {

using enum model::AtomicRole;
using enum TransportKind;

constexpr unsigned max_burst = Transport::max_outstanding_packets;

void expect_status(const char* expected, const model::ScenarioFactory& scenario,
                   const model::Mutations& mutations = {}) {
  const model::CheckResult result = model::check_scenario(scenario, mutations);
  EXPECT_EQ(result.status, expected) << result.history;
}

TEST(Threads, ConcurrentPacketsArrive) { expect_status("SUCCESS", make_exchanges(threads)); }
TEST(Threads, BurstsWrapTheQueue) { expect_status("SUCCESS", make_bursts(threads, max_burst)); }
TEST(Threads, UnsolicitedBurstsExceedTheQueue) {
  expect_status("SUCCESS", make_bursts(threads, 3 * max_burst, true));
}
TEST(Threads, FragmentSurvivesLineReuse) { expect_status("SUCCESS", make_echoes()); }
TEST(Threads, PacketsOrderTransfers) { expect_status("SUCCESS", make_transfers(threads)); }

TEST(Shm, ConcurrentPacketsArrive) { expect_status("SUCCESS", make_exchanges(shm)); }
TEST(Shm, BurstsWrapTheQueueAndRing) { expect_status("SUCCESS", make_bursts(shm, max_burst)); }
TEST(Shm, TransfersUseTheRing) { expect_status("SUCCESS", make_transfers(shm)); }
TEST(Shm, TransfersProgressDuringPoll) { expect_status("SUCCESS", make_transfers(shm, false)); }

TEST(Heap, ConcurrentPacketsArrive) { expect_status("SUCCESS", make_exchanges(shm_with_heaps)); }
TEST(Heap, BurstsWrapTheQueue) { expect_status("SUCCESS", make_bursts(shm_with_heaps, max_burst)); }
TEST(Heap, PacketsOrderTransfers) { expect_status("SUCCESS", make_transfers(shm_with_heaps)); }

// Without timeouts, only a sender can end a sleep.
TEST(Sleep, NoWakeupIsLost) {
  const model::Mutations mutations{.disables_timeouts = true, .has_membarrier = true};
  expect_status("SUCCESS", make_exchanges(threads), mutations);
  expect_status("SUCCESS", make_bursts(threads, max_burst), mutations);
  expect_status("SUCCESS", make_exchanges(shm), mutations);
}

TEST(Sleep, NeedsTimeoutWhereMembarrierIsDenied) {
  expect_status("DEADLOCK", make_exchanges(threads), {.disables_timeouts = true});
}

TEST(Sleep, NeedsFutexWake) {
  expect_status("DEADLOCK", make_exchanges(threads),
                {.disables_timeouts = true, .has_membarrier = true, .disables_futex_wake = true});
}

TEST(Weakened, Membarrier) {
  expect_status(
      "DEADLOCK", make_exchanges(threads),
      {.disables_timeouts = true, .has_membarrier = true, .disables_membarrier_fence = true});
}

void expect_races(const model::Mutations& mutations, TransportKind kind) {
  expect_status("DATA RACE", make_exchanges(kind), mutations);
  expect_status("DATA RACE", make_bursts(kind, max_burst), mutations);
  expect_status("DATA RACE", make_transfers(kind), mutations);
}

TEST(Weakened, MailboxRelease) { expect_races({.relaxed_stores = mailbox_control}, threads); }
TEST(Weakened, MailboxAcquire) { expect_races({.relaxed_loads = mailbox_control}, threads); }
TEST(Weakened, HeapPacketRelease) {
  expect_races({.relaxed_stores = mailbox_control}, shm_with_heaps);
}
TEST(Weakened, ProducerIndexRelease) { expect_races({.relaxed_stores = producer_index}, shm); }
TEST(Weakened, ProducerIndexAcquire) { expect_races({.relaxed_loads = producer_index}, shm); }
TEST(Weakened, ConsumerIndexRelease) { expect_races({.relaxed_stores = consumer_index}, shm); }
TEST(Weakened, ConsumerIndexAcquire) { expect_races({.relaxed_loads = consumer_index}, shm); }

// A ping-pong line holds the first.
TEST(Misuse, TooManyOutstandingPackets) {
  expect_status("DATA RACE", make_bursts(threads, max_burst + 2));
}
TEST(Misuse, WriteToOutstandingPacket) { expect_status("DATA RACE", make_write_after_send()); }

}  // namespace
}  // namespace lpf::test
