// The ofi engine's ordering and flow control, with messages delivered by hand.
#include "engines/ofi/message_streams.hpp"

#include <gtest/gtest.h>

#include "support/serialize.hpp"

namespace lpf::ofi {
namespace {

constexpr std::uint64_t job_token = 42;

class DataPath : public testing::Test {
 protected:
  static std::string make_message(MessageStreams& source, Pid peer, const std::string& payload) {
    return to_bytes(source.make_header(peer, payload.size())) + payload;
  }

  static bool deliver_message(MessageStreams& destination, const std::string& message) {
    return destination.accept_message(std::as_bytes(std::span(message)));
  }

  std::string consume_all() {
    std::string text;
    for (Bytes bytes; !(bytes = receiver.peek_bytes(0)).empty();) {
      text.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
      receiver.consume_bytes(0, bytes.size());
    }
    receiver.release_consumed();
    return text;
  }

  std::size_t released_count = 0;
  MessageStreams sender{0, 2, job_token, {}};
  MessageStreams receiver{1, 2, job_token, [this](const std::byte*) { ++released_count; }};
};

TEST_F(DataPath, TakesMessagesInAnyOrderButOnlyFromTheJob) {
  MessageStreams other_job(0, 2, job_token + 1, {});
  EXPECT_FALSE(deliver_message(receiver, make_message(other_job, 1, "wrong")));
  EXPECT_FALSE(deliver_message(receiver, "short"));
  const std::array messages{make_message(sender, 1, "ri"), make_message(sender, 1, "gh"),
                            make_message(sender, 1, "t")};
  deliver_message(receiver, messages[1]);
  deliver_message(receiver, messages[2]);
  EXPECT_EQ(consume_all(), "");
  deliver_message(receiver, messages[0]);
  EXPECT_EQ(consume_all(), "right");
}

TEST_F(DataPath, CopiesMessagesOnceTooManyBuffersAreRetained) {
  std::list<std::string> buffers;
  for (std::size_t i = 0; i < MessageStreams::max_retained_count; ++i)
    EXPECT_TRUE(deliver_message(receiver, buffers.emplace_back(make_message(sender, 1, "a"))));
  EXPECT_FALSE(deliver_message(receiver, make_message(sender, 1, "b")));
  EXPECT_EQ(consume_all(), std::string(buffers.size(), 'a') + "b");
  EXPECT_EQ(released_count, buffers.size());
}

TEST_F(DataPath, CreditsLimitTheSenderAcrossAWrapOfThePositions) {
  std::vector messages(MessageStreams::window_size / max_payload_size,
                       std::string(max_message_size, 'x'));
  std::string stale_credits = make_message(receiver, 0, "");
  for (std::uint64_t sent = 0; sent < 5ULL << 30; sent += MessageStreams::window_size) {
    for (std::string& message : messages) {
      ASSERT_TRUE(sender.has_credits(1));
      write_unaligned(reinterpret_cast<std::byte*>(message.data()),
                      sender.make_header(1, max_payload_size));
      ASSERT_TRUE(deliver_message(receiver, message));
    }
    ASSERT_FALSE(sender.has_credits(1));
    ASSERT_EQ(receiver.find_peer_awaiting_credits(), no_peer);
    while (!receiver.peek_bytes(0).empty()) receiver.consume_bytes(0, max_payload_size);
    receiver.release_consumed();
    ASSERT_EQ(receiver.find_peer_awaiting_credits(), 0U);
    const std::string credits = make_message(receiver, 0, "");
    deliver_message(sender, credits);
    deliver_message(sender, std::exchange(stale_credits, credits));
  }
}

}  // namespace
}  // namespace lpf::ofi
