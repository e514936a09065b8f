// Puts, gets and sync.
#include <chrono>
#include <cstdint>
#include <thread>

#include "harness.hpp"

namespace lpf::test {
namespace {

/// Lets the other processes run ahead into their sync.
void inject_delay() { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

TEST(Superstep, SizesAroundPowersOfTwoWriteExactlyTheirRange) {
  run_section([](const TestProcess& self) {
    const Bytes sent = make_random_bytes(self.pid, rendezvous_size);
    const Bytes incoming = make_random_bytes(self.get_previous_pid(), rendezvous_size);
    const lpf_memslot_t from = self.register_global(sent);
    for (std::size_t power = 1; power < rendezvous_size; power *= 2) {
      // Six messages at odd offsets, with a byte between them that must stay zero.
      Bytes received(6 * (power + 3));
      Bytes expected(received.size());
      const lpf_memslot_t to = self.register_global(received);
      std::size_t offset = 1;
      for (const Operation operation : operations) {
        for (const std::size_t size : {power - 1, power, power + 1}) {
          self.transfer_to_next(operation, {from, offset % 61}, {to, offset}, size);
          std::memcpy(&expected[offset], &incoming[offset % 61], size);
          offset += size + 1;
        }
      }
      self.sync();
      EXPECT_BYTES(received, expected) << "around " << power;
      self.deregister(to);
    }
  });
}

TEST(Superstep, PacketsAtFragmentBoundariesArriveIntact) {
  run_section([](const TestProcess& self) {
    const Bytes sent = make_random_bytes(self.pid, 20'000);
    const Bytes incoming = make_random_bytes(self.get_previous_pid(), sent.size());
    Bytes received(sent.size());
    const lpf_memslot_t from = self.register_global(sent);
    const lpf_memslot_t to = self.register_global(received);
    for (const std::size_t boundary : {4000, 8000, 20'000}) {
      // Two message records, a slot record and a fragment header add 32 bytes.
      for (std::size_t size = boundary - 34; size <= boundary - 30; ++size) {
        std::ranges::fill(received, 0);
        self.transfer_to_next(Operation::put, from, to, size / 2);
        self.transfer_to_next(Operation::put, {from, size / 2}, {to, size / 2}, size - size / 2);
        self.sync();
        EXPECT_BYTES(ByteView(received).first(size), ByteView(incoming).first(size)) << size;
      }
    }
  });
}

TEST(Superstep, AllToAllWithSelfMessages) {
  for_each_operation_and_size([](Operation operation, std::size_t volume) {
    run_section([=](const TestProcess& self) {
      const std::size_t size = std::max(eager_size, volume / self.nprocs);
      const Bytes sent = make_random_bytes(self.pid, size + self.nprocs);
      Bytes received(size * self.nprocs);
      self.reserve(2, 2 * std::size_t{self.nprocs});
      const lpf_memslot_t from =
          operation == Operation::put ? self.register_local(sent) : self.register_global(sent);
      const lpf_memslot_t to = operation == Operation::put ? self.register_global(received)
                                                           : self.register_local(received);
      self.sync();
      for (lpf_pid_t peer = 0; peer < self.nprocs; ++peer) {
        const auto [source, destination] =
            operation == Operation::put ? std::pair(self.pid, peer) : std::pair(peer, self.pid);
        self.transfer(operation, peer, {from, destination}, {to, source * size}, size);
      }
      self.sync();
      for (lpf_pid_t peer = 0; peer < self.nprocs; ++peer) {
        const Bytes peer_bytes = make_random_bytes(peer, sent.size());
        EXPECT_BYTES(ByteView(&received[peer * size], size), ByteView(&peer_bytes[self.pid], size));
      }
    });
  });
}

TEST(Superstep, DisjointRangesOfOneSlotAreSourceAndDestination) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    run_section([=](const TestProcess& self) {
      Bytes memory = make_random_bytes(self.pid, 2 * size);
      const lpf_memslot_t slot = self.register_global(memory);
      self.transfer_to_next(operation, slot, {slot, size}, size);
      self.sync();
      EXPECT_BYTES(ByteView(memory).first(size), make_random_bytes(self.pid, size));
      EXPECT_BYTES(ByteView(memory).last(size), make_random_bytes(self.get_previous_pid(), size));
    });
  });
}

TEST(Superstep, ZeroSizeIsNoOpAtAnyOffset) {
  run_section([](const TestProcess& self) {
    Bytes memory = make_random_bytes(self.pid, eager_size);
    const lpf_memslot_t slot = self.register_global(memory);
    for (const Operation operation : operations) {
      for (const std::size_t offset : {std::size_t{0}, eager_size, eager_size + 1, SIZE_MAX}) {
        self.transfer_to_next(operation, {slot, offset}, slot, 0);
        self.transfer_to_next(operation, slot, {slot, offset}, 0);
      }
    }
    self.sync();
    EXPECT_BYTES(memory, make_random_bytes(self.pid, eager_size));
  });
}

TEST(Superstep, AttributesAreIgnored) {
  run_section([](const TestProcess& self) {
    lpf_pid_t pids[3] = {self.pid, LPF_MAX_P, LPF_MAX_P};
    constexpr std::size_t size = sizeof self.pid;
    const lpf_memslot_t slot = self.register_global(pids, sizeof pids);
    expect_code(lpf_put(self.ctx, slot, 0, self.get_next_pid(), slot, size, size, -7), LPF_SUCCESS);
    expect_code(lpf_get(self.ctx, self.get_next_pid(), slot, 0, slot, 2 * size, size, 99),
                LPF_SUCCESS);
    expect_code(lpf_sync(self.ctx, static_cast<int>(self.pid) + 1), LPF_SUCCESS);
    EXPECT_EQ(pids[1], self.get_previous_pid());
    EXPECT_EQ(pids[2], self.get_next_pid());
  });
}

TEST(Superstep, TargetMemoryIsNotAccessedBeforeTargetSyncs) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    run_section([=](const TestProcess& self) {
      Bytes sent = operation == Operation::put ? make_random_bytes(self.pid, size) : Bytes(size);
      Bytes received(size);
      const lpf_memslot_t from = self.register_global(sent);
      const lpf_memslot_t to = self.register_global(received);
      self.sync();
      self.transfer_to_next(operation, from, to, size);
      if (self.pid % 2 == 1) inject_delay();
      if (operation == Operation::put) {
        EXPECT_BYTES(received, Bytes(size));
      } else {
        std::memcpy(sent.data(), make_random_bytes(self.pid, size).data(), size);
      }
      self.sync();
      EXPECT_BYTES(received, make_random_bytes(self.get_previous_pid(), size));
    });
  });
}

TEST(Superstep, BuffersAreReusableWhenSyncReturns) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    run_section([=](const TestProcess& self) {
      Bytes sent(size);
      Bytes received(size);
      const lpf_memslot_t from = self.register_global(sent);
      const lpf_memslot_t to = self.register_global(received);
      const std::uint8_t rounds = size < rendezvous_size ? 30 : 6;
      for (std::uint8_t round = 1; round < rounds; ++round) {
        // An incomplete transfer would not have reached the last byte.
        sent.back() = round;
        std::memset(sent.data(), round, size);
        self.transfer_to_next(operation, from, to, size);
        self.sync();
        sent.back() = 0;
        EXPECT_EQ(received.back(), round);
        EXPECT_BYTES(received, Bytes(size, round));
      }
    });
  });
}

TEST(Superstep, MessageIsDeliveredOnce) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    run_section([=](const TestProcess& self) {
      const Bytes sent = make_random_bytes(self.pid, size);
      Bytes received(size);
      const lpf_memslot_t from = self.register_global(sent);
      self.transfer_to_next(operation, from, self.register_global(received), size);
      self.sync();
      received.assign(size, 0);
      for (int round = 0; round < 4; ++round) self.sync();
      EXPECT_BYTES(received, Bytes(size));
    });
  });
}

TEST(Superstep, TokenIsForwardedOverManySuperstepsWithVaryingPeers) {
  run_section([](const TestProcess& self) {
    std::uint64_t tokens[2] = {self.pid, 0};
    const lpf_memslot_t slot = self.register_global(tokens, sizeof tokens);
    lpf_pid_t expected_token = self.pid;
    for (lpf_pid_t step = 0; step < 300; ++step) {
      const Operation operation = operations[step / 3 % 2];
      const lpf_pid_t distance = step % self.nprocs;
      const lpf_pid_t peer =
          (self.pid + (operation == Operation::put ? distance : self.nprocs - distance)) %
          self.nprocs;
      self.transfer(operation, peer, {slot, step % 2 * eager_size},
                    {slot, (step + 1) % 2 * eager_size}, eager_size);
      self.sync();
      expected_token = (expected_token + self.nprocs - distance) % self.nprocs;
      ASSERT_EQ(tokens[(step + 1) % 2], expected_token) << "in step " << step;
    }
  });
}

/// Transfers `count` words, one per message and in descending order, so that none are merged.
void transfer_words(const TestProcess& self, Operation operation, std::size_t count) {
  const Bytes sent = make_random_bytes(self.pid, count * eager_size);
  Bytes received(sent.size());
  self.reserve(2, 2 * count);
  const lpf_memslot_t from = self.register_global(sent);
  const lpf_memslot_t to = self.register_global(received);
  for (std::size_t i = count; i-- > 0;)
    self.transfer_to_next(operation, {from, i * eager_size}, {to, i * eager_size}, eager_size);
  self.sync();
  EXPECT_BYTES(received, make_random_bytes(self.get_previous_pid(), sent.size()));
}

TEST(Superstep, QueueOfHundredThousandMessages) {
  for (const Operation operation : operations)
    run_section([=](const TestProcess& self) { transfer_words(self, operation, 100'000); });
}

TEST(Heavy, QueueOfTwoMillionMessages) {
  for (const Operation operation : operations)
    run_section([=](const TestProcess& self) { transfer_words(self, operation, 2'000'000); });
}

enum class OverlapKind { identical, nested, staggered };

/// Every process puts to process 0, which also gets from every process, all into one buffer.
void write_overlapping_ranges(const TestProcess& self, OverlapKind kind, std::size_t size) {
  const std::size_t count = 2 * std::size_t{self.nprocs};
  const std::size_t step = std::max<std::size_t>(1, size / 3 / count);
  const auto get_offset = [&](std::size_t i) {
    return kind == OverlapKind::identical ? 0 : i * step;
  };
  const auto get_size = [&](std::size_t i) {
    return kind == OverlapKind::nested ? size + 2 * (count - i) * step : size;
  };
  const Bytes sent = make_random_bytes(self.pid, get_size(0) + 1);
  const Bytes before = make_random_bytes(self.nprocs, size + 2 * count * step);
  Bytes memory = before;
  const lpf_memslot_t from = self.register_global(sent);

  // Each message has a slot of its own, so the overlap shows only in the addresses.
  for (std::size_t i = 0; i < count; ++i) {
    const lpf_memslot_t to = self.register_global(&memory[get_offset(i)], get_size(i));
    const auto source = static_cast<lpf_pid_t>(i / 2);
    if (i % 2 == 0 && self.pid == source) self.transfer(Operation::put, 0, from, to, get_size(i));
    if (i % 2 == 1 && self.pid == 0)
      self.transfer(Operation::get, source, {from, 1}, to, get_size(i));
  }
  self.sync();

  std::vector<Bytes> sources(self.nprocs);
  std::vector<Write> writes;
  for (std::size_t i = 0; self.pid == 0 && i < count; ++i) {
    if (i % 2 == 0) sources[i / 2] = make_random_bytes(i / 2, sent.size());
    writes.push_back({get_offset(i), ByteView(sources[i / 2]).subspan(i % 2, get_size(i))});
  }
  EXPECT_EQ(find_order_violation(before, writes, memory), "") << "size " << size;
}

void check_overlap(OverlapKind kind) {
  for (const std::size_t size : message_sizes) {
    run_section([=](const TestProcess& self) { write_overlapping_ranges(self, kind, size); });
  }
}

TEST(Overlap, IdenticalRanges) { check_overlap(OverlapKind::identical); }
TEST(Overlap, NestedRanges) { check_overlap(OverlapKind::nested); }
TEST(Overlap, StaggeredRanges) { check_overlap(OverlapKind::staggered); }

TEST(Overlap, CheckerAcceptsOnlySerialOrders) {
  const Bytes before(5, 0);
  const Bytes ones(3, 1);
  const Bytes twos(3, 2);
  const Write writes[] = {{0, ones}, {1, twos}};
  const auto accepts = [&](const Bytes& after) {
    return find_order_violation(before, writes, after).empty();
  };
  EXPECT_TRUE(accepts({1, 2, 2, 2, 0}));
  EXPECT_TRUE(accepts({1, 1, 1, 2, 0}));
  EXPECT_FALSE(accepts({1, 1, 2, 2, 0})) << "interleaved";
  EXPECT_FALSE(accepts({1, 1, 1, 0, 0})) << "one write is lost";
  EXPECT_FALSE(accepts({1, 2, 2, 2, 2})) << "a byte outside both writes";
}

}  // namespace
}  // namespace lpf::test
