// The test traffic of start-up, on ranks whose timing the test controls.

#include "transport/rail_probe.hpp"

#include <gtest/gtest.h>

#include <barrier>
#include <future>

#include "support/raii.hpp"
#include "support/settings.hpp"

namespace lpf::test {
namespace {

using namespace std::chrono_literals;

constexpr Pid total_rank_count = 2;

struct SharedBlobs {
  std::barrier<> barrier{total_rank_count};
  std::vector<std::string> blobs = std::vector<std::string>(total_rank_count);
};

class ThreadBootstrap final : public Bootstrap {
 public:
  ThreadBootstrap(SharedBlobs& shared, Pid local_rank)
      : Bootstrap(local_rank, total_rank_count), shared_(shared) {}

  std::vector<std::string> allgather(std::string_view blob) override {
    ++collective_count;
    shared_.blobs[rank] = blob;
    shared_.barrier.arrive_and_wait();
    std::vector<std::string> blobs = shared_.blobs;
    shared_.barrier.arrive_and_wait();
    return blobs;
  }
  void send(Pid /*destination_rank*/, BootstrapTag /*tag*/, std::string /*blob*/) override {}
  std::optional<std::string> try_receive(BootstrapTag /*tag*/) override { return {}; }

  unsigned collective_count = 0;

 private:
  SharedBlobs& shared_;
};

class MockRail final : public Transport {
 public:
  MockRail(Pid local_pid, PollResult poll_result, Clock::duration send_time)
      : Transport(local_pid, total_rank_count, {}),
        poll_result_(poll_result),
        send_time_(send_time) {}

  [[nodiscard]] PeerAttributes get_attributes(Pid /*peer*/) const override { return {}; }
  [[nodiscard]] WaitPolicy get_wait_policy(Pid /*peer*/) const override { return {}; }
  void send_packet(Pid /*peer*/, PacketHeader /*header*/, Segment* /*segments*/,
                   Completion& /*completion*/) override {
    std::this_thread::sleep_for(send_time_);
  }
  PollResult poll(Pid /*peer*/, Fragment& /*fragment*/) override { return poll_result_; }

 private:
  PollResult poll_result_;
  Clock::duration send_time_;
};

TEST(RailProbe, RanksThatStartAtDifferentTimesRemoveARailInTheSameRound) {
  SharedBlobs shared;
  const auto run_rank = [&](Pid rank) {
    // A rank with more collectives then fails instead of hanging.
    const ScopeExit leave_barrier([&] { shared.barrier.arrive_and_drop(); });
    ThreadBootstrap bootstrap(shared, rank);
    const JobLayout layout(bootstrap, 1);
    const Settings settings;
    RailProbes probes;
    for (const PollResult result : {PollResult::received, PollResult::empty}) {
      Transports transports;
      transports.push_back(std::make_unique<MockRail>(rank, result, rank * 250ms));
      probes.emplace_back(probes.size(), std::move(transports));
    }
    remove_unreachable_rails({bootstrap, layout, settings}, probes, 1h);
    EXPECT_EQ(probes.size(), 1);
    EXPECT_EQ(probes.front().index, 0);
    return bootstrap.collective_count;
  };
  auto first_count = std::async(std::launch::async, run_rank, 0);
  auto second_count = std::async(std::launch::async, run_rank, 1);
  EXPECT_EQ(first_count.get(), second_count.get());
}

}  // namespace
}  // namespace lpf::test
