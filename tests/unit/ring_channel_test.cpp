#include <gtest/gtest.h>

#include <deque>

#include "core/packet_builder.hpp"
#include "seeded_random.hpp"
#include "transport/ring_channel.hpp"

namespace lpf::test {
namespace {

/// One process's rings in ordinary memory. Writes arrive as late as the interface allows.
class LocalRings final : public RingBackend {
 public:
  LocalRings(std::deque<LocalRings>& all, Pid pid, Pid nprocs, std::size_t ring_size)
      : all_(all), pid_(pid), rings_(nprocs, {ByteVector(ring_size)}), pending_writes_(nprocs) {}

  void write_ring(Pid peer, std::size_t offset, Bytes bytes) override {
    ASSERT_LE(offset + bytes.size(), rings_[0].bytes.size());
    pending_writes_[peer].emplace_back(offset, bytes);
  }
  void publish_producer_index(Pid peer, std::uint64_t index) override {
    Ring& remote = all_[peer].rings_[pid_];
    for (const auto& [offset, bytes] : std::exchange(pending_writes_[peer], {}))
      std::ranges::copy(bytes, &remote.bytes[offset]);
    remote.producer_index = index;
  }
  void publish_consumer_index(Pid peer, std::uint64_t index) override {
    all_[peer].rings_[pid_].consumer_index = index;
  }
  std::uint64_t get_producer_index(Pid peer, std::uint64_t /*last_index*/) override {
    return rings_[peer].producer_index;
  }
  std::uint64_t get_consumer_index(Pid peer, std::uint64_t /*last_index*/) override {
    return rings_[peer].consumer_index;
  }
  [[nodiscard]] const std::byte* get_receive_ring(Pid peer) const override {
    return rings_[peer].bytes.data();
  }

 private:
  struct Ring {
    ByteVector bytes;
    std::uint64_t producer_index = 0;
    std::uint64_t consumer_index = 0;
  };

  std::deque<LocalRings>& all_;
  Pid pid_;
  std::vector<Ring> rings_;
  std::vector<std::vector<std::pair<std::size_t, Bytes>>> pending_writes_;
};

struct SentFragment {
  ByteVector bytes;
  PacketHeader header;
  bool is_last;
};

/// A packet of up to three segments, whose fragments are added to `expected`.
Segment* create_random_packet(SeededRandom& random, SegmentAllocator& allocator,
                              PacketHeader header, std::deque<SentFragment>& expected) {
  PacketBuilder builder;
  for (std::size_t count = random.generate_between(0, 3); count > 0; --count) {
    const ByteVector item = random.generate_bytes(
        random.generate_between(1, allocator.max_segment_size >> random.generate_between(0, 6)));
    std::ranges::copy(item, builder.append_bytes(allocator, item.size()));
  }
  Segment* packet = builder.finalize();
  if (packet == nullptr) expected.push_back({{}, header, true});
  for (const Segment* each = packet; each != nullptr; each = each->next)
    expected.push_back(
        {{each->bytes().begin(), each->bytes().end()}, header, each->next == nullptr});
  return packet;
}

/// Three processes send to each other, and are scheduled at random.
void exchange_packets(std::size_t ring_size) {
  constexpr Pid nprocs = 3;
  constexpr std::uint32_t packet_count = 600;
  SeededRandom random;
  SegmentAllocator allocator{16, 300};
  std::deque<LocalRings> backends;
  std::deque<RingChannel> channels;
  for (Pid pid = 0; pid < nprocs; ++pid) {
    channels.emplace_back(backends.emplace_back(backends, pid, nprocs, ring_size), nprocs,
                          ring_size, allocator.max_segment_size);
  }
  std::array<std::array<std::deque<SentFragment>, nprocs>, nprocs> in_flight;
  Completion completion;
  for (std::uint32_t step = 0, sent_count = 0, received_count = 0; received_count < packet_count;
       ++step) {
    ASSERT_LT(step, 2'000'000U) << "the rings make no progress";
    const auto source = static_cast<Pid>(random.generate_between(0, nprocs - 1));
    const auto destination =
        static_cast<Pid>(source + random.generate_between(1, nprocs - 1)) % nprocs;
    auto& expected = in_flight[source][destination];
    if (sent_count < packet_count && expected.size() < 6 && random.generate_between(0, 3) == 0) {
      const PacketHeader header{++sent_count, 1, 2};
      channels[source].enqueue_packet(destination, header,
                                      create_random_packet(random, allocator, header, expected),
                                      completion);
    }
    if (random.generate_between(0, 1) == 0) channels[source].progress();
    Fragment fragment{};
    if (channels[destination].poll(source, fragment) != PollResult::received) continue;
    // The sender continues while the fragment is in use.
    channels[source].progress();
    ASSERT_FALSE(expected.empty());
    const SentFragment& sent = expected.front();
    ASSERT_TRUE(ByteVector(fragment.bytes.begin(), fragment.bytes.end()) == sent.bytes);
    ASSERT_TRUE(fragment.header == sent.header && fragment.is_last == sent.is_last);
    received_count += sent.is_last ? 1 : 0;
    expected.pop_front();
  }
  EXPECT_TRUE(completion.is_done());
}

TEST(RingChannel, DeliversPacketsWholeAndInOrderWithAnyRingSize) {
  for (const std::size_t ring_size : {4, 8, 16, 64, 256, 512, 4096}) {
    SCOPED_TRACE(ring_size);
    exchange_packets(ring_size);
  }
}

}  // namespace
}  // namespace lpf::test
