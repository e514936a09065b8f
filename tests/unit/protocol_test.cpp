// The packets of a superstep. One thread drives both processes, so no call may block.

#include <gtest/gtest.h>

#include <deque>

#include "core/superstep.hpp"
#include "engines/pthread/thread_transport.hpp"
#include "seeded_random.hpp"

namespace lpf::test {
namespace {

using enum PacketOpcode;
using Opcodes = std::vector<PacketOpcode>;

constexpr std::size_t rendezvous_size = 20'000;

/// Threads' mailboxes, with a given locality and a log of the sent packets.
class LoggingTransport final : public Transport {
 public:
  LoggingTransport(MailboxRegion& region, Pid local_pid, Locality locality)
      : Transport(local_pid, 2, thread_limits), threads_(region, local_pid), locality_(locality) {}

  [[nodiscard]] PeerAttributes get_attributes(Pid /*peer*/) const override {
    return {limits.max_eager_size, locality_};
  }
  void send_packet(Pid peer, PacketHeader header, Segment* segments,
                   Completion& completion) override {
    opcodes.push_back(static_cast<PacketOpcode>(header.opcode));
    if (opcodes.back() == cts) cts_size = segments->size;
    threads_.send_packet(peer, header, segments, completion);
  }
  PollResult poll(Pid peer, Fragment& fragment) override { return threads_.poll(peer, fragment); }
  RemoteDescriptor get_remote_descriptor(Pid /*peer*/, MemoryHandle* /*memory*/, Bytes part,
                                         Access /*access*/) override {
    return {reinterpret_cast<std::uintptr_t>(part.data()), key};
  }
  void start_rma(Pid /*peer*/, Direction direction, const TransferDescriptor* transfers,
                 Completion& /*completion*/) override {
    used_key = transfers->remote.key;
    copy_in_address_space(direction, transfers);
  }
  [[nodiscard]] WaitPolicy get_wait_policy(Pid /*peer*/) const override { return {0}; }

  Opcodes opcodes;
  std::size_t cts_size = 0;
  std::uint64_t key = 1;
  std::uint64_t used_key = 0;

 private:
  ThreadTransport threads_;
  Locality locality_;
};

struct Process {
  Process(MailboxRegion& region, Pid pid, Locality locality, SeededRandom& random)
      : transport(region, pid, locality), memory(random.generate_bytes(4 * rendezvous_size)) {}

  LoggingTransport transport;
  Endpoint endpoint{transport, 0};
  Exchange exchange{endpoint};
  MessageQueue queue{transport, 0, 0};
  Superstep superstep{endpoint, exchange, queue};
  ByteVector memory;
  lpf_memslot_t slot = queue.slots.add(memory.data(), memory.size(), SlotKind::global);
};

struct ProcessPair {
  explicit ProcessPair(Locality locality)
      : origin(region, 0, locality, random), target(region, 1, locality, random) {}

  /// One message between offset 0 at the origin and `offset` at the target.
  void run_superstep(wire::Opcode opcode, std::size_t size, std::size_t offset = 0) {
    origin.queue.add({opcode, origin.slot, 0, 1, origin.slot, offset, size});
    std::deque<Process*> running{&origin, &target};
    for (Process* process : running) {
      process->transport.opcodes.clear();
      process->superstep.start(SyncFlags::no_flag, nullptr);
    }
    for (int step = 0; !running.empty(); ++step, running.pop_front()) {
      ASSERT_LT(step, 20) << "the superstep does not complete";
      if (!running.front()->superstep.test()) running.push_back(running.front());
    }
    for (Process* process : {&origin, &target}) process->queue.end_superstep();
    if (offset + size > target.memory.size()) return;
    EXPECT_EQ(std::memcmp(origin.memory.data(), &target.memory[offset], size), 0);
  }

  void expect_packets(const Opcodes& from_origin, const Opcodes& from_target) const {
    EXPECT_EQ(origin.transport.opcodes, from_origin);
    EXPECT_EQ(target.transport.opcodes, from_target);
  }

  SeededRandom random;
  MailboxRegion region{2};
  Process origin;
  Process target;
};

TEST(Protocol, EagerMessagesNeedNoHandshake) {
  ProcessPair pair(Locality::remote_host);
  pair.run_superstep(wire::Opcode::put, 100);
  pair.expect_packets({exchange}, {exchange});
  pair.run_superstep(wire::Opcode::get, 100, 500);
  pair.expect_packets({exchange}, {exchange, get_response});
}

TEST(Protocol, ARendezvousPutNeedsACtsOnlyBetweenAddressSpaces) {
  ProcessPair threads(Locality::same_process);
  threads.run_superstep(wire::Opcode::put, rendezvous_size);
  threads.expect_packets({exchange}, {exchange, fin});
  ProcessPair hosts(Locality::remote_host);
  hosts.run_superstep(wire::Opcode::put, rendezvous_size);
  hosts.expect_packets({exchange, fin}, {exchange, cts});
}

TEST(Protocol, ARemoteKeyIsSentOnlyWhenItHasChanged) {
  ProcessPair pair(Locality::remote_host);
  const auto expect_key = [&](std::size_t offset, std::uint64_t key, bool is_sent) {
    pair.target.transport.key = key;
    pair.run_superstep(wire::Opcode::put, rendezvous_size, offset);
    EXPECT_EQ(pair.origin.transport.used_key, key);
    EXPECT_EQ(pair.target.transport.cts_size,
              sizeof(wire::CtsEntry) + (is_sent ? sizeof(RemoteDescriptor) : 0));
  };
  expect_key(0, 7, true);
  expect_key(rendezvous_size, 7, false);
  expect_key(2 * rendezvous_size, 8, true);
}

TEST(Protocol, AnInvalidRtsGetsANak) {
  for (const Locality locality : {Locality::same_process, Locality::remote_host}) {
    ProcessPair pair(locality);
    pair.run_superstep(wire::Opcode::put, rendezvous_size, 4 * rendezvous_size);
    pair.expect_packets({exchange}, {exchange, nak});
    EXPECT_TRUE(pair.origin.superstep.get_errors().has_received_nak);
    EXPECT_TRUE(pair.target.superstep.get_errors().is_rejecting);
  }
}

TEST(Protocol, ARejectingProcessCompletesItsPutAfterACtsOfSeveralFragments) {
  ProcessPair pair(Locality::remote_host);
  const lpf_memslot_t slot = pair.target.slot;
  for (int count = 0; count < 200; ++count) {
    pair.target.queue.add(
        {wire::Opcode::get, slot, rendezvous_size, 0, slot, 4 * rendezvous_size, rendezvous_size});
  }
  pair.run_superstep(wire::Opcode::put, rendezvous_size);
  pair.expect_packets({exchange, nak, fin}, {exchange, cts});
}

TEST(Multicast, StaysFirstInOneSegmentWhenAnotherMessageFollows) {
  ProcessPair pair(Locality::remote_host);
  MessageQueue& queue = pair.origin.queue;
  const lpf_memslot_t slot = pair.origin.slot;
  ASSERT_TRUE(queue.try_add_multicast({wire::Opcode::put, slot, 0, 0, slot, 16, 8}, 256));
  EXPECT_FALSE(queue.resolve_multicast().empty());
  queue.add({wire::Opcode::put, slot, 0, 1, slot, 0, 8});
  EXPECT_TRUE(queue.resolve_multicast().empty());
  EXPECT_FALSE(queue.try_add_multicast({wire::Opcode::put, slot, 0, 0, slot, 16, 8}, 256));
  const Segment* buffer = queue.get_peer(1).send_buffer.finalize();
  EXPECT_EQ(buffer->next, nullptr);
  std::vector<std::size_t> offsets;
  wire::for_each_message(0, buffer->bytes(), [&](const wire::DecodedMessage& message) {
    offsets.push_back(message.offset);
  });
  EXPECT_EQ(offsets, (std::vector<std::size_t>{16, 0}));
}

}  // namespace
}  // namespace lpf::test
