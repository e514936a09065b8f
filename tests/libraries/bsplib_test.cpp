#include <algorithm>
#include <random>

#include "bsplib_harness.hpp"

namespace lpf::test {
namespace {

std::size_t draw_size(std::mt19937& random, std::size_t max_size) {
  const std::size_t scales[] = {9, 40, 3000, 100'000};
  return random() % std::min(scales[random() % 4], max_size + 1);
}

/// Random puts and gets within one buffer. Every process draws the requests of all, and applies
/// them to a model of every buffer. Puts never overlap each other, nor do gets' destinations.
void run_random_transfers(const TestProcess& self, bsplib_t bsp) {
  constexpr std::size_t block_size = 100'000;
  const std::size_t block_count = std::size_t{2} * self.nprocs;
  std::vector<Bytes> model;
  for (lpf_pid_t pid = 0; pid < self.nprocs; ++pid)
    model.push_back(make_random_bytes(pid, block_count * block_size));
  Bytes buffer = model[self.pid];
  EXPECT_OK(bsplib_push_reg(bsp, buffer.data(), buffer.size()));
  EXPECT_OK(bsplib_sync(bsp));

  std::mt19937 random(7);
  for (int superstep = 0; superstep < 12; ++superstep) {
    const std::vector<Bytes> before = model;
    for (const Operation operation : {Operation::get, Operation::put}) {
      for (std::size_t i = 0;
           i < block_count * self.nprocs && superstep % 3 != static_cast<int>(operation); ++i) {
        const lpf_pid_t to = i / block_count;
        const lpf_pid_t from = random() % self.nprocs;
        const std::size_t size = draw_size(random, block_size);
        const std::size_t destination =
            i % block_count * block_size + random() % (block_size - size + 1);
        const std::size_t source = random() % (buffer.size() - size);
        std::copy_n(&before[from][source], size, &model[to][destination]);
        if (operation == Operation::get && to == self.pid) {
          EXPECT_OK(bsplib_get(bsp, from, buffer.data(), source, &buffer[destination], size));
        } else if (operation == Operation::put && from == self.pid) {
          Bytes temporary(&buffer[source], &buffer[source + size]);
          EXPECT_OK(bsplib_put(bsp, to, temporary.data(), buffer.data(), destination, size));
          std::ranges::fill(temporary, 0);
        }
      }
    }
    EXPECT_BYTES(buffer, before[self.pid]);
    EXPECT_OK(bsplib_sync(bsp));
    EXPECT_BYTES(buffer, model[self.pid]);
  }
}

TEST(Bsplib, GetsReadFirstAndPutsWriteLast) { run_in_both_modes<run_random_transfers>(); }

void run_unbuffered_transfers(const TestProcess& self, bsplib_t bsp) {
  for (const std::size_t size : message_sizes) {
    Bytes buffer = make_random_bytes(self.pid, size);
    buffer.resize(4 * size);
    const Bytes sent = make_random_bytes(self.pid, size);
    Bytes get_destination(size);
    EXPECT_OK(bsplib_push_reg(bsp, buffer.data(), buffer.size()));
    EXPECT_OK(bsplib_sync(bsp));
    EXPECT_OK(bsplib_hpput(bsp, self.get_next_pid(), sent.data(), buffer.data(), size, size));
    EXPECT_OK(bsplib_hpput(bsp, self.get_next_pid(), buffer.data(), buffer.data(), 2 * size, size));
    EXPECT_OK(
        bsplib_hpget(bsp, self.get_previous_pid(), buffer.data(), 0, &buffer[3 * size], size));
    EXPECT_OK(
        bsplib_hpget(bsp, self.get_previous_pid(), buffer.data(), 0, get_destination.data(), size));
    EXPECT_OK(bsplib_pop_reg(bsp, buffer.data()));
    EXPECT_OK(bsplib_sync(bsp));
    EXPECT_BYTES(get_destination, make_random_bytes(self.get_previous_pid(), size));
    for (const std::size_t block : {1, 2, 3})
      EXPECT_BYTES(ByteView(buffer).subspan(block * size, size), get_destination);
  }
}

TEST(Bsplib, UnbufferedTransfersAcceptUnregisteredLocalMemory) {
  run_in_both_modes<run_unbuffered_transfers>();
}

void run_many_small_transfers(const TestProcess& self, bsplib_t bsp) {
  constexpr std::size_t count = 150'000;
  const Bytes sent = make_random_bytes(self.pid, 8 * count);
  Bytes put_destination(sent.size());
  Bytes get_destination(sent.size());
  EXPECT_OK(bsplib_push_reg(bsp, sent.data(), sent.size()));
  EXPECT_OK(bsplib_push_reg(bsp, put_destination.data(), put_destination.size()));
  EXPECT_OK(bsplib_sync(bsp));
  for (std::size_t offset = 0; offset < sent.size(); offset += 8) {
    bsplib_put(bsp, self.get_next_pid(), &sent[offset], put_destination.data(), offset, 8);
    bsplib_get(bsp, self.get_previous_pid(), sent.data(), offset, &get_destination[offset], 8);
  }
  EXPECT_OK(bsplib_sync(bsp));
  EXPECT_BYTES(put_destination, make_random_bytes(self.get_previous_pid(), sent.size()));
  EXPECT_BYTES(get_destination, put_destination);
}

TEST(Bsplib, NeedsNoCapacity) { run_in_both_modes<run_many_small_transfers>(); }

void send_and_receive_messages(const TestProcess& self, bsplib_t bsp) {
  const std::vector<std::size_t> lengths{0, 1, 8, 33, 3000, 1'300'001};
  EXPECT_EQ(bsplib_set_tagsize(bsp, 1), 0);
  EXPECT_EQ(bsplib_set_tagsize(bsp, sizeof self.pid), 0);
  EXPECT_OK(bsplib_sync(bsp));
  EXPECT_EQ(bsplib_set_tagsize(bsp, 0), sizeof self.pid);
  for (const std::size_t length : lengths) {
    const Bytes payload = make_random_bytes(self.pid + length, length);
    EXPECT_OK(bsplib_send(bsp, self.get_next_pid(), &self.pid, payload.data(), length));
    EXPECT_OK(bsplib_hpsend(bsp, 0, &self.pid, nullptr, 0));
  }
  EXPECT_OK(bsplib_sync(bsp));

  std::size_t count = 0;
  std::size_t bytes = 0;
  EXPECT_OK(bsplib_qsize(bsp, &count, &bytes));
  EXPECT_EQ(count, lengths.size() * (self.pid == 0 ? self.nprocs + 1 : 1));
  EXPECT_EQ(bytes, 1'303'043);
  for (std::size_t size = 0; count > 0; --count, bytes -= size) {
    lpf_pid_t from = LPF_MAX_P;
    EXPECT_OK(bsplib_get_tag(bsp, &size, &from));
    Bytes payload(size);
    if (count % 2 == 0) {
      EXPECT_OK(bsplib_move(bsp, payload.data(), size));
    } else {
      const void* tag = nullptr;
      const void* payload_address = nullptr;
      EXPECT_EQ(bsplib_hpmove(bsp, &tag, &payload_address), size);
      EXPECT_EQ(*static_cast<const lpf_pid_t*>(tag), from);
      std::copy_n(static_cast<const std::uint8_t*>(payload_address), size, payload.begin());
    }
    EXPECT_BYTES(payload, make_random_bytes(from + size, size));
    std::size_t remaining_size = 0;
    EXPECT_OK(bsplib_qsize(bsp, nullptr, &remaining_size));
    EXPECT_EQ(remaining_size, bytes - size);
  }
  EXPECT_EQ(bsplib_hpmove(bsp, nullptr, nullptr), SIZE_MAX);
  EXPECT_EQ(bsplib_move(bsp, nullptr, 1), BSPLIB_ERR_EMPTY_MESSAGE_QUEUE);

  // A move may truncate a message, and the next sync drops unread messages.
  for (int i = 0; i < 2; ++i) EXPECT_OK(bsplib_send(bsp, self.pid, nullptr, "abc", 3));
  EXPECT_OK(bsplib_sync(bsp));
  char text[] = "xyz";
  EXPECT_EQ(bsplib_move(bsp, nullptr, 1), BSPLIB_ERR_NULL_POINTER);
  EXPECT_OK(bsplib_move(bsp, text, 2));
  EXPECT_STREQ(text, "abz");
  EXPECT_OK(bsplib_sync(bsp));
  EXPECT_OK(bsplib_get_tag(bsp, &bytes, nullptr));
  EXPECT_EQ(bytes, SIZE_MAX);
}

TEST(Bsplib, MessagesKeepTagSizeOfTheirSuperstep) {
  run_in_both_modes<send_and_receive_messages>();
}

void forward_messages(const TestProcess& self, bsplib_t bsp) {
  for (const std::size_t size : message_sizes) {
    Bytes buffer(size);
    const auto send_random_bytes = [&](std::size_t seed, std::size_t length) {
      EXPECT_OK(bsplib_send(bsp, self.get_next_pid(), nullptr,
                            make_random_bytes(seed, length).data(), length));
    };
    EXPECT_OK(bsplib_push_reg(bsp, buffer.data(), size));
    send_random_bytes(0, size);
    EXPECT_OK(bsplib_sync(bsp));
    // The last message makes the receive buffer grow while the one before is being forwarded.
    for (const std::size_t round : {0, 1, 2}) {
      const void* payload = nullptr;
      EXPECT_EQ(bsplib_hpmove(bsp, nullptr, &payload), size);
      EXPECT_OK(bsplib_hpput(bsp, self.get_next_pid(), payload, buffer.data(), 0, size));
      send_random_bytes(round + 1, round == 2 ? 3 * size : size);
      EXPECT_OK(bsplib_sync(bsp));
      EXPECT_BYTES(buffer, make_random_bytes(round, size));
    }
    EXPECT_OK(bsplib_pop_reg(bsp, buffer.data()));
    EXPECT_OK(bsplib_sync(bsp));
  }
}

TEST(Bsplib, HpmovePayloadStaysValidDuringSync) { run_in_both_modes<forward_messages>(); }

TEST(Bsplib, CallsAreCheckedInStatedOrder) {
  run_section([](const TestProcess& self) {
    bsplib_t bsp = create_bsplib(self);
    char buffer[8] = {};
    char other = 0;
    EXPECT_EQ(bsplib_push_reg(bsp, nullptr, 1), BSPLIB_ERR_NULL_POINTER);
    EXPECT_OK(bsplib_push_reg(bsp, nullptr, 0));
    EXPECT_OK(bsplib_push_reg(bsp, buffer, self.pid == 0 ? 4 : 8));
    EXPECT_EQ(bsplib_put(bsp, 0, &other, buffer, 0, 1), BSPLIB_ERR_MEMORY_NOT_REGISTERED);
    EXPECT_EQ(bsplib_pop_reg(bsp, buffer), BSPLIB_ERR_MEMORY_NOT_REGISTERED);
    EXPECT_OK(bsplib_sync(bsp));
    EXPECT_OK(bsplib_put(bsp, 99, nullptr, nullptr, 99, 0));
    EXPECT_EQ(bsplib_put(bsp, 99, &other, nullptr, 0, 1), BSPLIB_ERR_NULL_POINTER);
    EXPECT_EQ(bsplib_get(bsp, 99, &other, 0, buffer, 1), BSPLIB_ERR_MEMORY_NOT_REGISTERED);
    EXPECT_EQ(bsplib_hpget(bsp, 99, buffer, 99, &other, 1), BSPLIB_ERR_PID_OUT_OF_RANGE);
    EXPECT_EQ(bsplib_hpput(bsp, 0, &other, buffer, 4, 1), BSPLIB_ERR_MEMORY_ACCESS_OUT_OF_RANGE);
    EXPECT_EQ(bsplib_put(bsp, 0, &other, buffer, SIZE_MAX, 2),
              BSPLIB_ERR_MEMORY_ACCESS_OUT_OF_RANGE);
    EXPECT_EQ(bsplib_send(bsp, 99, nullptr, nullptr, 1), BSPLIB_ERR_NULL_POINTER);
    EXPECT_EQ(bsplib_send(bsp, 99, nullptr, nullptr, 0), BSPLIB_ERR_PID_OUT_OF_RANGE);
    EXPECT_OK(bsplib_pop_reg(bsp, nullptr));
    EXPECT_EQ(bsplib_pop_reg(bsp, nullptr), BSPLIB_ERR_MEMORY_NOT_REGISTERED);
    const double first = bsplib_time(bsp);
    EXPECT_GT(first, 0);
    EXPECT_GT(bsplib_time(bsp), first);
    EXPECT_OK(bsplib_destroy(bsp));
  });
}

TEST(Bsplib, NewestRegistrationAppliesUntilSyncAfterPop) {
  run_section([](const TestProcess& self) {
    bsplib_t bsp = create_bsplib(self);
    std::vector<char> buffer(1000);
    for (std::size_t size = 1; size <= buffer.size(); ++size)
      EXPECT_OK(bsplib_push_reg(bsp, buffer.data(), size));
    EXPECT_OK(bsplib_sync(bsp));
    for (int i = 0; i < 500; ++i) EXPECT_OK(bsplib_pop_reg(bsp, buffer.data()));
    EXPECT_OK(bsplib_put(bsp, self.get_next_pid(), "x", buffer.data(), 999, 1));
    EXPECT_OK(bsplib_sync(bsp));
    EXPECT_EQ(buffer.back(), 'x');
    EXPECT_EQ(bsplib_put(bsp, 0, "x", buffer.data(), 500, 1),
              BSPLIB_ERR_MEMORY_ACCESS_OUT_OF_RANGE);
    EXPECT_OK(bsplib_put(bsp, 0, "x", buffer.data(), 499, 1));
    EXPECT_OK(bsplib_destroy(bsp));
  });
}

TEST(Bsplib, MismatchIsReportedOnEveryProcess) {
  if (get_machine_size() == 1) GTEST_SKIP() << "needs two processes";
  run_section([](const TestProcess& self) {
    bsplib_t bsp = create_bsplib(self);
    const bool is_mismatched = self.pid == self.get_last_pid();
    char buffers[2] = {};
    for (char& buffer : buffers) EXPECT_OK(bsplib_push_reg(bsp, &buffer, 1));
    EXPECT_OK(bsplib_sync(bsp));
    for (const auto expected :
         {BSPLIB_ERR_PUSHREG_MISMATCH, BSPLIB_ERR_POPREG_MISMATCH, BSPLIB_ERR_TAGSIZE_MISMATCH}) {
      if (is_mismatched && expected <= BSPLIB_ERR_PUSHREG_MISMATCH)
        bsplib_push_reg(bsp, buffers, 1);
      if (is_mismatched && expected <= BSPLIB_ERR_POPREG_MISMATCH) bsplib_pop_reg(bsp, buffers);
      if (is_mismatched) bsplib_set_tagsize(bsp, 4);
      EXPECT_EQ(bsplib_sync(bsp), expected);
    }
    EXPECT_OK(bsplib_pop_reg(bsp, &buffers[is_mismatched ? 1 : 0]));
    EXPECT_EQ(bsplib_sync(bsp), BSPLIB_ERR_POPREG_MISMATCH);
    EXPECT_OK(bsplib_destroy(bsp));
  });
}

TEST(Bsplib, FastModeAcceptsReorderedPopsAndRejectsDifferentOnes) {
  if (get_machine_size() == 1) GTEST_SKIP() << "needs two processes";
  run_section([](const TestProcess& self) {
    bsplib_t bsp = create_bsplib(self, false);
    std::vector<std::size_t> buffers(3);
    const auto push_all = [&] {
      for (std::size_t& buffer : buffers) EXPECT_OK(bsplib_push_reg(bsp, &buffer, sizeof buffer));
      EXPECT_OK(bsplib_sync(bsp));
    };
    push_all();
    for (std::size_t i = 0; i < buffers.size(); ++i)
      EXPECT_OK(bsplib_pop_reg(bsp, &buffers[(i + self.pid) % buffers.size()]));
    EXPECT_OK(bsplib_sync(bsp));
    push_all();
    for (std::size_t i = 0; i < buffers.size(); ++i)
      EXPECT_OK(bsplib_put(bsp, self.get_next_pid(), &i, &buffers[i], 0, sizeof i));
    EXPECT_OK(bsplib_sync(bsp));
    EXPECT_EQ(buffers, (std::vector<std::size_t>{0, 1, 2}));

    EXPECT_OK(bsplib_pop_reg(bsp, &buffers[self.pid % 2]));
    EXPECT_EQ(bsplib_sync(bsp), BSPLIB_ERR_POPREG_MISMATCH);
    EXPECT_OK(bsplib_destroy(bsp));
  });
}

TEST(Bsplib, DestroyDropsItsOwnRequestsAndKeepsThoseOfCore) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    run_section([operation, size](const TestProcess& self) {
      // Enough small messages for several segments.
      const std::size_t count = size == eager_size ? 20'000 : 3;
      self.reserve(2, 2 * count);
      Bytes source = make_random_bytes(self.pid, count * size);
      Bytes destination(source.size());
      Bytes dropped(source.size());
      const lpf_memslot_t from = self.register_global(source);
      const lpf_memslot_t to = self.register_global(destination);
      bsplib_t bsp = create_bsplib(self);
      EXPECT_OK(bsplib_push_reg(bsp, source.data(), source.size()));
      EXPECT_OK(bsplib_push_reg(bsp, dropped.data(), dropped.size()));
      EXPECT_OK(bsplib_sync(bsp));
      for (std::size_t offset = size; offset < source.size(); offset += size) {
        for (const lpf_pid_t peer : {self.get_previous_pid(), self.get_next_pid()}) {
          EXPECT_OK(bsplib_get(bsp, peer, source.data(), offset, &dropped[offset], size));
          EXPECT_OK(bsplib_put(bsp, peer, &source[offset], dropped.data(), offset, size));
        }
        self.transfer_to_next(operation, {from, offset}, {to, offset}, size);
      }
      EXPECT_OK(bsplib_destroy(bsp));
      self.transfer_to_next(operation, from, to, size);
      self.sync();
      EXPECT_BYTES(destination, make_random_bytes(self.get_previous_pid(), source.size()));
      EXPECT_BYTES(dropped, Bytes(source.size()));
      self.deregister(to);
      self.deregister(from);
    });
  });
}

TEST(Bsplib, DestroyAgainstSyncIsFatalButSectionSucceeds) {
  if (get_machine_size() == 1) GTEST_SKIP() << "needs two processes";
  run_section([](const TestProcess& self) {
    bsplib_t bsp = create_bsplib(self);
    Bytes buffer(rendezvous_size);
    Bytes get_destination(rendezvous_size);
    EXPECT_OK(bsplib_push_reg(bsp, buffer.data(), rendezvous_size));
    EXPECT_OK(bsplib_sync(bsp));
    for (const std::size_t size : message_sizes) {
      EXPECT_OK(
          bsplib_get(bsp, self.get_next_pid(), buffer.data(), 0, get_destination.data(), size));
      EXPECT_OK(bsplib_send(bsp, self.get_next_pid(), nullptr, buffer.data(), size));
    }
    for (int i = 0; i < 2 && self.pid != 0; ++i) EXPECT_EQ(bsplib_sync(bsp), BSPLIB_ERR_FATAL);
    EXPECT_EQ(bsplib_destroy(bsp), BSPLIB_ERR_FATAL);
    self.expect_usable();
  });
}

TEST(Bsplib, FastModeWritesNothingOutOfBounds) {
  for (const std::size_t size : {eager_size, rendezvous_size}) {
    expect_section_failure([size](const TestProcess& self) {
      bsplib_t bsp = create_bsplib(self, false);
      Bytes buffer(2 * size);
      const Bytes ones(size, 1);
      EXPECT_OK(bsplib_push_reg(bsp, buffer.data(), size));
      EXPECT_OK(bsplib_sync(bsp));
      EXPECT_OK(bsplib_put(bsp, self.get_next_pid(), ones.data(), buffer.data(), 1, size));
      EXPECT_EQ(bsplib_sync(bsp), BSPLIB_ERR_FATAL);
      EXPECT_BYTES(buffer, Bytes(2 * size));
      EXPECT_EQ(bsplib_destroy(bsp), BSPLIB_ERR_FATAL);
    });
  }
}

}  // namespace
}  // namespace lpf::test
