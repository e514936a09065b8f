// Needs at least three processes.

#include <gtest/gtest.h>

#include <deque>
#include <random>
#include <thread>

#include "harness.hpp"
#include "support/serialize.hpp"

namespace lpf::test {
namespace {

using ByteVector = std::vector<std::byte>;

/// Both ends compute the same bytes from the same arguments.
ByteVector make_payload(Pid source, Pid destination, std::size_t index, std::size_t size) {
  std::minstd_rand engine((std::size_t{source} * 64 + destination) * 64 + index + 1);
  ByteVector bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(engine());
  return bytes;
}

ByteVector copy_to_vector(Bytes bytes) { return {bytes.begin(), bytes.end()}; }

Pid get_next_pid(const Transport& transport) { return (transport.pid + 1) % transport.nprocs; }
Pid get_previous_pid(const Transport& transport) {
  return (transport.pid + transport.nprocs - 1) % transport.nprocs;
}

/// Owns segments.
class SegmentPool {
 public:
  /// Null for no payloads.
  Segment* create_packet(const std::vector<ByteVector>& payloads) {
    Segment* first = nullptr;
    for (auto payload = payloads.rbegin(); payload != payloads.rend(); ++payload) {
      Segment& segment = storage_.emplace_back(2 + payload->size() / sizeof(Segment)).front();
      segment = {first, payload->size()};
      std::ranges::copy(*payload, segment.data());
      first = &segment;
    }
    return first;
  }

 private:
  std::deque<std::vector<Segment>> storage_;
};

struct ExpectedFragment {
  ByteVector bytes;
  PacketHeader header;
  bool is_last;
};

/// Sends packets of many shapes to every peer, and returns what each peer sends in turn.
std::vector<std::deque<ExpectedFragment>> send_to_all(Transport& transport, SegmentPool& pool,
                                                      Completion& completion) {
  const std::size_t max_size = transport.limits.max_fragment_size;
  const std::vector<std::vector<std::size_t>> shapes{
      {}, {1}, {48}, {49}, {max_size, 1, max_size, 4001}, {8, 8}, {max_size}};
  static_assert(Transport::max_outstanding_packets > 7, "one is left for the barrier");
  std::vector<std::deque<ExpectedFragment>> expected(transport.nprocs);
  for (Pid peer = 0; peer < transport.nprocs; ++peer) {
    for (std::uint8_t index = 0; peer != transport.pid && index < shapes.size(); ++index) {
      const PacketHeader header{~std::uint32_t{index}, index, std::uint8_t(UINT8_MAX - index)};
      std::vector<ByteVector> payloads;
      for (const std::size_t size : shapes[index]) {
        payloads.push_back(make_payload(transport.pid, peer, index, size));
        expected[peer].push_back({make_payload(peer, transport.pid, index, size), header, false});
      }
      if (payloads.empty()) expected[peer].push_back({{}, header, false});
      expected[peer].back().is_last = true;
      transport.send_packet(peer, header, pool.create_packet(payloads), completion);
    }
  }
  return expected;
}

void expect_next_fragment(Transport& transport, const Fragment& fragment,
                          std::deque<ExpectedFragment>& expected) {
  // Other transports' waits call it while a fragment is in use.
  transport.progress();
  EXPECT_TRUE(copy_to_vector(fragment.bytes) == expected.front().bytes);
  EXPECT_EQ(fragment.header, expected.front().header);
  EXPECT_EQ(fragment.is_last, expected.front().is_last);
  expected.pop_front();
}

TEST(Packets, ArriveWholeAndInOrderWhilePeersArePolledOneAfterAnother) {
  run_on_transports([](Transport& transport) {
    SegmentPool pool;
    Completion completion;
    auto expected = send_to_all(transport, pool, completion);
    for (Pid peer = transport.nprocs; peer-- > 0;) {
      while (!expected[peer].empty())
        expect_next_fragment(transport, receive_fragment(transport, peer), expected[peer]);
    }
    wait_for_completion(transport, completion);
    run_barrier(transport);
  });
}

TEST(Packets, ArriveWholeAndInOrderWhilePeersArePolledAlternately) {
  run_on_transports([](Transport& transport) {
    SegmentPool pool;
    Completion completion;
    auto expected = send_to_all(transport, pool, completion);
    wait_until(transport, no_peer, [&] {
      for (Pid peer = 0; peer < transport.nprocs; ++peer) {
        Fragment fragment{};
        if (!expected[peer].empty() && transport.poll(peer, fragment) == PollResult::received)
          expect_next_fragment(transport, fragment, expected[peer]);
      }
      return std::ranges::all_of(expected, [](const auto& each) { return each.empty(); });
    });
    wait_for_completion(transport, completion);
    run_barrier(transport);
  });
}

TEST(Packets, PollReturnsAtOnceIfNoneWasSent) {
  run_on_transports([](Transport& transport) {
    // Process 1 sends nothing before it has received from process 0.
    Fragment fragment{};
    Completion completion;
    if (transport.pid == 0) {
      EXPECT_EQ(transport.poll(1, fragment), PollResult::empty);
      transport.send_packet(1, {}, nullptr, completion);
      wait_for_completion(transport, completion);
    } else if (transport.pid == 1) {
      EXPECT_TRUE(receive_fragment(transport, 0).is_last);
    }
  });
}

TEST(Packets, EndTheSleepOfTheirReceiver) {
  run_on_transports([](Transport& transport) {
    Completion completion;
    if (transport.pid != 0) {
      EXPECT_EQ(receive_fragment(transport, 0).header.immediate, 7U);
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    for (Pid peer = 1; peer < transport.nprocs; ++peer)
      transport.send_packet(peer, {7, 0, 0}, nullptr, completion);
    wait_for_completion(transport, completion);
  });
}

TEST(Attributes, AreWithinTheLimitsAndSymmetric) {
  run_on_transports([](Transport& transport) {
    EXPECT_LE(transport.limits.max_eager_size, 64 * kibibyte);
    EXPECT_GE(transport.limits.max_fragment_size, 2 * transport.limits.max_eager_size);
    const PeerAttributes next = transport.get_attributes(get_next_pid(transport));
    EXPECT_TRUE(next.eager_threshold > 0 &&
                next.eager_threshold <= transport.limits.max_eager_size);
    Completion completion;
    transport.send_packet(get_next_pid(transport),
                          {static_cast<std::uint32_t>(next.locality), 0, 0}, nullptr, completion);
    const Pid previous = get_previous_pid(transport);
    EXPECT_EQ(receive_fragment(transport, previous).header.immediate,
              static_cast<std::uint32_t>(transport.get_attributes(previous).locality));
    wait_for_completion(transport, completion);
  });
}

/// A registered buffer, cut into transfers.
struct TransferBuffer {
  TransferBuffer(Transport& transport, ByteVector initial_bytes)
      : bytes(std::move(initial_bytes)),
        memory(transport.register_memory({bytes, true, nullptr})) {}

  TransferDescriptor* split(std::initializer_list<std::size_t> sizes,
                            RemoteDescriptor remote = {}) {
    std::size_t offset = 0;
    for (const std::size_t size : sizes) {
      transfers.push_back({nullptr, &bytes[offset], size, memory.get(), remote});
      if (offset > 0) transfers[transfers.size() - 2].next = &transfers.back();
      if (remote.is_rma_accessible()) remote.address += size;
      offset += size;
    }
    return &transfers.front();
  }

  ByteVector bytes;
  std::unique_ptr<MemoryHandle> memory;
  std::deque<TransferDescriptor> transfers;
};

constexpr std::size_t transfer_size = 2 * mebibyte;
constexpr std::initializer_list<std::size_t> transfer_sizes{1, 200, 70'000, transfer_size - 70'201};

/// Each process reads from or writes to the next, where that one gives out a descriptor.
void test_rma(Direction direction) {
  std::atomic<bool> has_rma = false;
  run_on_transports([&](Transport& transport) {
    const Pid next = get_next_pid(transport);
    const Pid previous = get_previous_pid(transport);
    const bool is_read = direction == Direction::inbound;
    TransferBuffer exposed(transport, make_payload(transport.pid, 0, 0, transfer_size));
    TransferBuffer local(transport, make_payload(transport.pid, 0, 1, transfer_size));
    const RemoteDescriptor descriptor = transport.get_remote_descriptor(
        previous, exposed.memory.get(), exposed.bytes, is_read ? Access::read : Access::write);
    SegmentPool pool;
    Completion completion;
    transport.send_packet(
        previous, {},
        pool.create_packet({copy_to_vector(std::as_bytes(std::span(&descriptor, 1)))}), completion);
    const std::byte* cursor = receive_fragment(transport, next).bytes.data();
    const auto remote = read_unaligned<RemoteDescriptor>(cursor);
    if (remote.is_rma_accessible()) {
      has_rma = true;
      transport.start_rma(next, direction, local.split(transfer_sizes, remote), completion);
    }
    wait_for_completion(transport, completion);
    if (is_read && remote.is_rma_accessible()) {
      EXPECT_TRUE(local.bytes == make_payload(next, 0, 0, transfer_size));
    }
    run_barrier(transport);
    if (!is_read && descriptor.is_rma_accessible()) {
      EXPECT_TRUE(exposed.bytes == make_payload(previous, 0, 1, transfer_size));
    }
  });
  if (!has_rma) GTEST_SKIP() << "the transport gives out no remote descriptor";
}

TEST(Rma, ReadsHaveArrivedOnCompletion) { test_rma(Direction::inbound); }
TEST(Rma, WritesArriveBeforeALaterPacket) { test_rma(Direction::outbound); }

TEST(TwoSided, TransfersMatchInOrderAndCompleteIndependentlyOfOtherOperations) {
  std::atomic<bool> has_two_sided = false;
  run_on_transports([&](Transport& transport) {
    // The last process sends to process 0, but only after process 1 has told it to.
    const Pid sender = transport.nprocs - 1;
    const Pid other_end = transport.pid == 0 ? sender : 0;
    const bool is_used = transport.pid != 1 &&
                         transport.get_attributes(other_end).locality != Locality::same_process;
    if (is_used) has_two_sided = true;
    const ByteVector payload = make_payload(sender, 0, 0, transfer_size);
    TransferBuffer buffer(transport, transport.pid == sender ? payload : ByteVector(transfer_size));
    Completion transfers;
    Completion packets;
    if (transport.pid == 0) {
      if (is_used)
        transport.start_two_sided(sender, Direction::inbound, buffer.split(transfer_sizes),
                                  transfers);
      transport.send_packet(1, {}, nullptr, packets);
      wait_for_completion(transport, packets);
      EXPECT_EQ(transfers.is_done(), !is_used);
      transport.send_packet(1, {}, nullptr, packets);
    } else if (transport.pid == 1) {
      for (int count = 0; count < 2; ++count) EXPECT_TRUE(receive_fragment(transport, 0).is_last);
      transport.send_packet(sender, {}, nullptr, packets);
    } else if (transport.pid == sender) {
      EXPECT_TRUE(receive_fragment(transport, 1).is_last);
      if (is_used)
        transport.start_two_sided(0, Direction::outbound, buffer.split(transfer_sizes), transfers);
    }
    wait_for_completion(transport, packets);
    wait_for_completion(transport, transfers);
    EXPECT_TRUE(!is_used || (transport.pid != 0 && transport.pid != sender) ||
                buffer.bytes == payload);
  });
  if (!has_two_sided) GTEST_SKIP() << "no process of this rank has a peer in another one";
}

}  // namespace
}  // namespace lpf::test
