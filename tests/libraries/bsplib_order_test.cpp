// Overlapping transfers of every size, against a sequential model.
#include <algorithm>
#include <random>

#include "bsplib_harness.hpp"

namespace lpf::test {
namespace {

constexpr std::size_t block_size = 200'000;
/// A second registration starts here, so that two registrations alias.
constexpr std::size_t alias_offset = 1000;

struct Transfer {
  Operation operation;
  lpf_pid_t source_pid;
  lpf_pid_t destination_pid;
  std::size_t source_offset;
  std::size_t destination_offset;
  std::size_t size;
  std::size_t registration_offset;
};

/// Process k's data goes to block k of any buffer, since only the order per source is specified.
Transfer draw_transfer(std::mt19937& random, lpf_pid_t nprocs) {
  const std::size_t size_limits[] = {8, 8, 40, 3000, 70'000, block_size};
  const std::size_t limit = size_limits[random() % std::size(size_limits)];
  Transfer transfer{};
  transfer.operation = operations[random() % 2];
  transfer.source_pid = random() % nprocs;
  transfer.destination_pid = random() % nprocs;
  transfer.size = limit == 8 ? 8 : 1 + random() % limit;
  transfer.source_offset = alias_offset + random() % (nprocs * block_size - transfer.size + 1);
  transfer.destination_offset =
      alias_offset + transfer.source_pid * block_size + random() % (block_size - transfer.size + 1);
  transfer.registration_offset = random() % 2 * alias_offset;
  return transfer;
}

void issue_transfer(const TestProcess& self, bsplib_t bsp, Bytes& buffer,
                    const Transfer& transfer) {
  const auto [operation, from, to, source, destination, size, start] = transfer;
  if (operation == Operation::put && from == self.pid) {
    EXPECT_OK(bsplib_put(bsp, to, &buffer[source], &buffer[start], destination - start, size));
  } else if (operation == Operation::get && to == self.pid) {
    EXPECT_OK(bsplib_get(bsp, from, &buffer[start], source - start, &buffer[destination], size));
  }
}

void run_overlapping_transfers(const TestProcess& self, bsplib_t bsp) {
  std::vector<Bytes> initial;
  for (lpf_pid_t pid = 0; pid < self.nprocs; ++pid) {
    initial.push_back(make_random_bytes(pid, alias_offset + self.nprocs * block_size));
  }
  Bytes buffer = initial[self.pid];
  EXPECT_OK(bsplib_push_reg(bsp, buffer.data(), buffer.size()));
  EXPECT_OK(bsplib_push_reg(bsp, &buffer[alias_offset], buffer.size() - alias_offset));
  EXPECT_OK(bsplib_sync(bsp));

  std::mt19937 random(11);
  for (std::size_t superstep = 0; superstep < 16; ++superstep) {
    std::ranges::copy(initial[self.pid], buffer.begin());
    std::vector<Transfer> transfers((1 + superstep) * self.nprocs * self.nprocs);
    std::ranges::generate(transfers, [&] { return draw_transfer(random, self.nprocs); });
    for (Transfer& transfer : transfers) {
      // Puts would overwrite most of what the gets write.
      if (superstep % 3 == 0) transfer.operation = Operation::get;
      issue_transfer(self, bsp, buffer, transfer);
    }
    EXPECT_OK(bsplib_sync(bsp));

    Bytes expected = initial[self.pid];
    for (const Operation operation : {Operation::get, Operation::put}) {
      for (const Transfer& transfer : transfers) {
        if (transfer.operation != operation || transfer.destination_pid != self.pid) continue;
        std::copy_n(&initial[transfer.source_pid][transfer.source_offset], transfer.size,
                    &expected[transfer.destination_offset]);
      }
    }
    EXPECT_BYTES(buffer, expected) << "superstep " << superstep;
  }
}

TEST(Bsplib, TransfersBetweenTwoProcessesTakeEffectInCallOrder) {
  run_in_both_modes<run_overlapping_transfers>();
}

/// The sender pushes the ascending puts, unless another put follows them.
void run_ascending_puts(const TestProcess& self, bsplib_t bsp) {
  Bytes buffer(3 * block_size);
  EXPECT_OK(bsplib_push_reg(bsp, buffer.data(), buffer.size()));
  EXPECT_OK(bsplib_sync(bsp));
  for (const std::size_t last_size : {std::size_t{0}, eager_size, block_size}) {
    const std::pair<std::size_t, std::size_t> ranges[] = {{0, buffer.size()},
                                                          {1, block_size},
                                                          {block_size + 9, block_size},
                                                          {block_size / 2, last_size}};
    Bytes expected(buffer.size());
    for (lpf_pid_t seed = 0; const auto& [offset, size] : ranges) {
      EXPECT_OK(bsplib_put(bsp, self.get_next_pid(), make_random_bytes(++seed, size).data(),
                           buffer.data(), offset, size));
      std::ranges::copy(make_random_bytes(seed, size), &expected[offset]);
    }
    EXPECT_OK(bsplib_sync(bsp));
    EXPECT_BYTES(buffer, expected) << "last_size " << last_size;
  }
}

TEST(Bsplib, AscendingLargePutsKeepTheirOrderAmongOthers) {
  run_in_both_modes<run_ascending_puts>();
}

void run_competing_puts(const TestProcess& self, bsplib_t bsp) {
  const auto get_size = [](lpf_pid_t pid) {
    return message_sizes[(pid + 2) % std::size(message_sizes)];
  };
  const Bytes before(rendezvous_size + self.nprocs);
  Bytes buffer = before;
  EXPECT_OK(bsplib_push_reg(bsp, buffer.data(), buffer.size()));
  EXPECT_OK(bsplib_sync(bsp));
  std::vector<Bytes> payloads(self.nprocs);
  std::vector<Write> writes;
  for (lpf_pid_t pid = 0; pid < self.nprocs; ++pid) {
    payloads[pid] = make_random_bytes(pid, get_size(pid));
    writes.push_back({pid, payloads[pid]});
    const Bytes payload = make_random_bytes(self.pid, get_size(self.pid));
    EXPECT_OK(bsplib_put(bsp, pid, payload.data(), buffer.data(), self.pid, payload.size()));
  }
  EXPECT_OK(bsplib_sync(bsp));
  EXPECT_EQ(find_order_violation(before, writes, buffer), "");
}

TEST(Bsplib, OverlappingPutsOfDifferentOriginsAreSerialized) {
  run_in_both_modes<run_competing_puts>();
}

}  // namespace
}  // namespace lpf::test
