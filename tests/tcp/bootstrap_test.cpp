// TcpBootstrap and its transport decorator, with all ranks in this process.
#include <array>
#include <thread>

#include "socket.hpp"
#include "support/error.hpp"
#include "tcp/tcp_bootstrap_api.hpp"

namespace lpf::test {
namespace {

using namespace std::chrono_literals;

constexpr BootstrapTag command_tag{BootstrapTag::launch_command, 0};
constexpr BootstrapTag setup_tag{BootstrapTag::connection_setup, 0};

/// Never receives anything.
class MockTransport final : public Transport {
 public:
  MockTransport() : Transport(0, 3, {}) {}

  [[nodiscard]] PeerAttributes get_attributes(Pid /*peer*/) const override { return {}; }
  [[nodiscard]] WaitPolicy get_wait_policy(Pid /*peer*/) const override { return {}; }
  void send_packet(Pid /*peer*/, PacketHeader /*header*/, Segment* /*segments*/,
                   Completion& /*completion*/) override {
    raise_error("injected error");
  }
  PollResult poll(Pid /*peer*/, Fragment& /*fragment*/) override { return PollResult::empty; }
  void abort() override { ++abort_count; }

  int abort_count = 0;
};

class TcpBootstrap : public testing::Test {
 protected:
  TcpBootstrap() {
    Settings settings;
    settings.join_key = "sixteen or more characters";
    const std::string port = LoopbackSocket().listen_on_free_port();
    std::vector<std::jthread> threads;
    for (Pid pid = 0; pid < ranks.size(); ++pid) {
      threads.emplace_back([&, pid] {
        const tcp::BootstrapConfig config{"127.0.0.1", port, 20s, pid, 3};
        ranks[pid].reset(lpf_create_tcp_bootstrap(&config, &settings));
      });
    }
  }

  std::string wait_for_message(Pid rank, BootstrapTag tag) {
    for (const auto deadline = Clock::now() + 20s; Clock::now() < deadline; usleep(100)) {
      for (const auto& bootstrap : ranks) bootstrap->progress();
      if (auto blob = ranks[rank]->try_receive(tag)) return *blob;
    }
    return "timeout";
  }

  /// Returns the message of the PeerFailureError.
  static std::string poll_until_failure(Transport& transport) try {
    Fragment fragment{};
    for (const auto deadline = Clock::now() + 20s; Clock::now() < deadline;)
      transport.poll(1, fragment);
    return "timeout";
  } catch (const PeerFailureError& error) {
    return error.what();
  }

  std::array<std::unique_ptr<Bootstrap>, 3> ranks;
};

TEST_F(TcpBootstrap, RelaysMessagesInOrderAndByTag) {
  for (const Pid source : {1, 2}) {
    ranks[source]->send(2, command_tag, "first");
    ranks[source]->send(2, setup_tag, "");
    ranks[source]->send(2, command_tag, "second");
    EXPECT_EQ(wait_for_message(2, setup_tag), "");
    EXPECT_EQ(wait_for_message(2, command_tag), "first");
    EXPECT_EQ(wait_for_message(2, command_tag), "second");
    EXPECT_FALSE(ranks[2]->try_receive(command_tag));
  }
}

TEST_F(TcpBootstrap, AClientThatDoesNotReadDelaysNoOther) {
  const std::string large_blob(16 * mebibyte, 'x');
  ranks[0]->send(1, command_tag, large_blob);
  ranks[0]->send(2, command_tag, "small");
  EXPECT_EQ(wait_for_message(2, command_tag), "small");
  EXPECT_TRUE(wait_for_message(1, command_tag) == large_blob);
}

TEST_F(TcpBootstrap, ADisconnectAbortsAMonitoredTransportOnce) {
  std::unique_ptr<Transport> transport = std::make_unique<MockTransport>();
  const auto& mock = static_cast<MockTransport&>(*transport);
  lpf_monitor_transport(*ranks[0], transport);
  ranks[2].reset();
  EXPECT_EQ(poll_until_failure(*transport), "process 2 has died or left the group");
  EXPECT_THROW(transport->progress(), PeerFailureError);
  EXPECT_THROW(ranks[1]->barrier(), PeerFailureError);
  transport->abort();
  EXPECT_EQ(mock.abort_count, 1);
}

TEST_F(TcpBootstrap, ATransportErrorFailsItsProcessOnAllRanks) {
  std::unique_ptr<Transport> failing = std::make_unique<MockTransport>();
  std::unique_ptr<Transport> waiting = std::make_unique<MockTransport>();
  lpf_monitor_transport(*ranks[1], failing);
  lpf_monitor_transport(*ranks[2], waiting);
  Completion completion;
  EXPECT_THROW(failing->send_packet(0, {}, nullptr, completion), PeerFailureError);
  EXPECT_EQ(poll_until_failure(*failing), "injected error");
  EXPECT_EQ(poll_until_failure(*waiting), "process 1 has died or left the group");
}

}  // namespace
}  // namespace lpf::test
