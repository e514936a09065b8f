#include <lpf/bsmp.h>

#include <algorithm>
#include <set>

#include "harness.hpp"

namespace lpf::test {
namespace {

TEST(Bsmp, DeliversEachMessageOnceWithItsTagAndSize) {
  run_section([](const TestProcess& self) {
    const std::vector<std::size_t> lengths{0, 5, 70'001};
    const std::size_t count = lengths.size() * self.nprocs;
    self.reserve(6, 6 * count + std::size_t{2} * self.nprocs);
    const Bytes payload = make_random_bytes(self.pid, lengths.back());
    const lpf_memslot_t payload_slot = self.register_local(payload);
    const lpf_memslot_t tag_slot = self.register_local(&self.pid, sizeof self.pid);
    lpf_bsmp_t bsmp = LPF_INVALID_BSMP;
    ASSERT_EQ(lpf_bsmp_create(self.ctx, self.pid, self.nprocs, self.nprocs * std::size_t{70'006},
                              sizeof self.pid, count, &bsmp),
              LPF_SUCCESS);
    for (int round = 0; round < 2; ++round) {
      std::set<std::pair<lpf_pid_t, std::size_t>> expected_messages;
      for (lpf_pid_t to = 0; to < self.nprocs; ++to) {
        for (const std::size_t length : lengths) {
          expect_code(lpf_send(bsmp, to, tag_slot, 0, payload_slot, 0, length), LPF_SUCCESS);
          expected_messages.emplace(to, length);
        }
      }
      expect_code(lpf_send(bsmp, 0, tag_slot, 0, payload_slot, 0, 0), LPF_ERR_BSMP_FULL);
      expect_code(lpf_bsmp_sync(bsmp, LPF_SYNC_DEFAULT), LPF_SUCCESS);
      expect_code(lpf_send(bsmp, 0, tag_slot, 0, payload_slot, 0, 0), LPF_ERR_BSMP_INVAL);

      void* tag = nullptr;
      void* bytes = nullptr;
      std::size_t size = 0;
      while (lpf_move(bsmp, &tag, &bytes, &size) == LPF_SUCCESS && size != LPF_INVALID_SIZE) {
        const lpf_pid_t from = *static_cast<lpf_pid_t*>(tag);
        EXPECT_EQ(expected_messages.erase({from, size}), 1);
        EXPECT_BYTES(ByteView(static_cast<std::uint8_t*>(bytes), size),
                     ByteView(make_random_bytes(from, lengths.back())).first(size));
      }
      EXPECT_TRUE(expected_messages.empty());
      EXPECT_EQ(bytes, nullptr);
      expect_code(lpf_bsmp_sync(bsmp, LPF_SYNC_DEFAULT), LPF_SUCCESS);
    }
    expect_code(lpf_bsmp_destroy(&bsmp), LPF_SUCCESS);
    EXPECT_EQ(bsmp, LPF_INVALID_BSMP);
    self.deregister(tag_slot);
    self.deregister(payload_slot);
  });
}

TEST(Bsmp, SeveralBuffersShareOneSyncAndDropUnreadMessages) {
  run_section([](const TestProcess& self) {
    self.reserve(8, 12 + std::size_t{4} * self.nprocs);
    lpf_bsmp_t buffers[2] = {};
    for (lpf_bsmp_t& bsmp : buffers) {
      ASSERT_EQ(lpf_bsmp_create(self.ctx, self.pid, self.nprocs, 0, 0, 1, &bsmp), LPF_SUCCESS);
      expect_code(lpf_send(bsmp, self.get_next_pid(), 0, 0, 0, 0, 0), LPF_SUCCESS);
    }
    void* unused = nullptr;
    std::size_t size = 1;
    expect_code(lpf_bsmp_syncall(buffers, 2, LPF_SYNC_DEFAULT), LPF_SUCCESS);
    expect_code(lpf_move(buffers[0], &unused, &unused, &size), LPF_SUCCESS);
    EXPECT_EQ(size, 0);
    for (int i = 0; i < 2; ++i)
      expect_code(lpf_bsmp_syncall(buffers, 2, LPF_SYNC_DEFAULT), LPF_SUCCESS);
    expect_code(lpf_move(buffers[1], &unused, &unused, &size), LPF_SUCCESS);
    EXPECT_EQ(size, LPF_INVALID_SIZE);
    for (lpf_bsmp_t& bsmp : buffers) expect_code(lpf_bsmp_destroy(&bsmp), LPF_SUCCESS);
  });
}

TEST(Bsmp, MessagesFromAllSendersShareOneReceiveBuffer) {
  for (const std::size_t size : message_sizes) {
    run_section([size](const TestProcess& self) {
      self.reserve(2, 6);
      Bytes payload(size);
      const lpf_memslot_t slot = self.register_local(payload);
      lpf_bsmp_t bsmp = LPF_INVALID_BSMP;
      ASSERT_EQ(lpf_bsmp_create(self.ctx, self.pid, self.nprocs, size, 0, 1, &bsmp), LPF_SUCCESS);
      std::set<void*> addresses;
      for (lpf_pid_t shift = 0; shift < self.nprocs; ++shift) {
        const lpf_pid_t to = (self.pid + shift) % self.nprocs;
        std::ranges::copy(make_random_bytes(to + shift, size), payload.begin());
        expect_code(lpf_send(bsmp, to, slot, 0, slot, 0, size), LPF_SUCCESS);
        // A plain sync releases the payload too.
        self.sync();
        std::ranges::fill(payload, 0);
        expect_code(lpf_bsmp_sync(bsmp, LPF_SYNC_DEFAULT), LPF_SUCCESS);
        void* tag = nullptr;
        void* received = nullptr;
        std::size_t received_size = 0;
        expect_code(lpf_move(bsmp, &tag, &received, &received_size), LPF_SUCCESS);
        ASSERT_EQ(received_size, size);
        EXPECT_BYTES(ByteView(static_cast<std::uint8_t*>(received), size),
                     make_random_bytes(self.pid + shift, size));
        addresses.insert(received);
        expect_code(lpf_bsmp_sync(bsmp, LPF_SYNC_DEFAULT), LPF_SUCCESS);
      }
      EXPECT_EQ(addresses.size(), 1);
      expect_code(lpf_bsmp_destroy(&bsmp), LPF_SUCCESS);
      self.deregister(slot);
    });
  }
}

TEST(Bsmp, ReceivingMoreThanBufferHoldsFailsSection) {
  if (get_machine_size() == 1) GTEST_SKIP() << "one sender cannot exceed the limit";
  for (const std::size_t size : {eager_size, rendezvous_size}) {
    const auto send_all_to_one = [size](const TestProcess& self) {
      self.reserve(2, std::size_t{3} * (self.nprocs + 1));
      const Bytes payload(size);
      const lpf_memslot_t slot = self.register_local(payload);
      lpf_bsmp_t bsmp = LPF_INVALID_BSMP;
      ASSERT_EQ(lpf_bsmp_create(self.ctx, self.pid, self.nprocs, size, 0, 1, &bsmp), LPF_SUCCESS);
      expect_code(lpf_send(bsmp, 0, slot, 0, slot, 0, size), LPF_SUCCESS);
      const lpf_err_t result = lpf_bsmp_sync(bsmp, LPF_SYNC_DEFAULT);
      if (self.pid == 0) {
        expect_code(result, LPF_ERR_FATAL);
        EXPECT_NE(std::string(lpf_last_error()).find("BSMP buffer"), std::string::npos);
      }
      lpf_bsmp_destroy(&bsmp);
    };
    expect_code(TestProcess{}.try_exec(LPF_MAX_P, send_all_to_one), LPF_ERR_FATAL);
  }
}

TEST(Bsmp, ExcessiveBufferSizeFails) {
  lpf_bsmp_t bsmp = LPF_INVALID_BSMP;
  expect_code(lpf_bsmp_create(LPF_ROOT, 0, 1, SIZE_MAX, 8, 8, &bsmp), LPF_ERR_OUT_OF_MEMORY);
  EXPECT_EQ(bsmp, LPF_INVALID_BSMP);
}

}  // namespace
}  // namespace lpf::test
