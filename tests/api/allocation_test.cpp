// Slots in memory that LPF provides.
#include <lpf/memory.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "harness.hpp"

namespace lpf::test {
namespace {

constexpr std::size_t mebibyte = 1 << 20;

void free_slot(const TestProcess& self, const Allocation& allocation) {
  expect_code(lpf_free_global(self.ctx, allocation.slot), LPF_SUCCESS);
}

std::size_t get_resident_size() {
  std::size_t page_count = 0;
  std::ifstream("/proc/self/statm") >> page_count >> page_count;
  return page_count * static_cast<std::size_t>(getpagesize());
}

TEST(Allocation, IsPageAlignedAndZeroedAlsoWhenReused) {
  run_section([](const TestProcess& self) {
    for (const std::size_t size : {1, 4096, 5000, 70'000, 3 << 20}) {
      // These leave used pages for the allocation to take over.
      self.reserve(2, size / 500);
      expect_code(self.try_rehook([](const TestProcess& inner) { inner.expect_usable(); }),
                  LPF_SUCCESS);
      for (int round = 0; round < 2; ++round) {
        const Allocation allocation = self.allocate_global(size + self.pid);
        EXPECT_EQ(reinterpret_cast<std::uintptr_t>(allocation.bytes.data()) % getpagesize(), 0U);
        EXPECT_BYTES(allocation.bytes, Bytes(size + self.pid));
        std::ranges::fill(allocation.bytes, 0xff);
        // The kernel does not remove locked pages.
        if (size == 5000) mlock(allocation.bytes.data(), size);
        free_slot(self, allocation);
      }
    }
  });
}

TEST(Allocation, MessagesMoveBetweenAnyKindsOfSlot) {
  constexpr std::size_t sizes[] = {eager_size, 8193, 70'001, rendezvous_size};
  for_each_operation_and_size(
      [](Operation operation, std::size_t size) {
        run_section([=](const TestProcess& self) {
          self.reserve(4, 2);
          Bytes ordinary(2 * size);
          const Allocation allocation = self.allocate_global(2 * size);
          const std::pair<lpf_memslot_t, std::span<std::uint8_t>> slots[] = {
              {self.register_global(ordinary), ordinary},
              {allocation.slot, allocation.bytes},
              {self.register_global(allocation.bytes.data(), 2 * size), allocation.bytes}};
          self.sync();
          unsigned seed = 0;
          for (const auto& [from, source] : slots) {
            for (const auto& [to, destination] : slots) {
              seed += self.nprocs;
              std::ranges::copy(make_random_bytes(seed + self.pid, size), source.begin());
              self.transfer_to_next(operation, from, {to, size}, size);
              self.sync();
              EXPECT_BYTES(destination.subspan(size),
                           make_random_bytes(seed + self.get_previous_pid(), size));
            }
          }
        });
      },
      sizes);
}

TEST(Allocation, MessagesReachTheNewMemoryAfterAFree) {
  run_section([](const TestProcess& self) {
    self.reserve(2, 2);
    for (const std::size_t size : {100'000, 20 << 20, 100'000, 9000}) {
      const Allocation source = self.allocate_global(size);
      const Allocation destination = self.allocate_global(size);
      std::ranges::fill(source.bytes, self.pid + 1);
      self.sync();
      self.transfer_to_next(Operation::get, source.slot, destination.slot, size);
      self.sync();
      EXPECT_EQ(std::ranges::count(destination.bytes, self.get_previous_pid() + 1), size);
      free_slot(self, source);
      free_slot(self, destination);
    }
  });
}

TEST(Allocation, OutOfMemoryHasNoEffectAndSizeZeroRestoresTheOrder) {
  run_section([](const TestProcess& self) {
    self.reserve(1, self.nprocs);
    for (const std::size_t size : {std::size_t{1} << 45, SIZE_MAX / 2, SIZE_MAX - 5, SIZE_MAX}) {
      if (self.pid == 0) break;
      void* pointer = &pointer;
      lpf_memslot_t slot = 77;
      expect_code(lpf_allocate_global(self.ctx, size, &pointer, &slot), LPF_ERR_OUT_OF_MEMORY);
      EXPECT_TRUE(pointer == &pointer && slot == 77);
    }
    const Allocation allocation = self.allocate_global(self.pid == 0 ? self.nprocs : 0);
    EXPECT_EQ(allocation.bytes.data() == nullptr, self.pid != 0);
    const Bytes one{1};
    self.transfer(Operation::put, 0, self.register_local(one), {allocation.slot, self.pid}, 1);
    self.sync();
    if (self.pid == 0) {
      EXPECT_BYTES(allocation.bytes, Bytes(self.nprocs, 1));
    }
    free_slot(self, allocation);
  });
}

TEST(Allocation, MemoryOutlastsDeregistration) {
  run_section([](const TestProcess& self) {
    const Allocation allocation = self.allocate_global(mebibyte);
    allocation.bytes.back() = 7;
    self.deregister(allocation.slot);
    free_slot(self, self.allocate_global(mebibyte));
    EXPECT_EQ(allocation.bytes.back(), 7);
  });
}

TEST(Allocation, FreeAndTheEndOfASectionReleaseTheMemory) {
  constexpr std::size_t size = 64 * mebibyte;
  const auto allocate_and_check = [](bool is_freed) {
    return TestProcess{}.try_exec(2, [=](const TestProcess& self) {
      const Allocation allocation = self.allocate_global(self.pid == 0 ? size : 0);
      // An emulator may ignore the advice that populates the pages.
      std::ranges::fill(allocation.bytes, 1);
      const std::size_t resident_size = get_resident_size();
      if (is_freed) free_slot(self, allocation);
      if (is_freed && self.pid == 0) {
        EXPECT_LT(get_resident_size(), resident_size - size / 2);
      }
    });
  };
  expect_code(allocate_and_check(true), LPF_SUCCESS);
  const std::size_t resident_size = get_resident_size();
  for (int round = 0; round < 3; ++round) expect_code(allocate_and_check(false), LPF_SUCCESS);
  EXPECT_LT(get_resident_size(), resident_size + size);
}

TEST(Allocation, MisuseFailsTheSection) {
  expect_section_failure([](const TestProcess& self) {
    const Bytes bytes(8);
    expect_code(lpf_free_global(self.ctx, self.register_global(bytes)), LPF_ERR_FATAL);
    EXPECT_NE(std::strstr(lpf_last_error(), "is not from lpf_allocate_global"), nullptr);
  });
  expect_section_failure([](const TestProcess& self) {
    const Allocation allocation = self.allocate_global(8);
    free_slot(self, allocation);
    expect_code(lpf_free_global(self.ctx, allocation.slot), LPF_ERR_FATAL);
  });
  expect_section_failure([](const TestProcess& self) {
    lpf_memslot_t slot = 0;
    expect_code(lpf_allocate_global(self.ctx, 8, nullptr, &slot), LPF_ERR_FATAL);
  });
  expect_section_failure([](const TestProcess& self) {
    const Allocation allocation = self.allocate_global(2 * rendezvous_size);
    self.transfer_to_next(Operation::put, allocation.slot, {allocation.slot, rendezvous_size},
                          rendezvous_size);
    expect_code(lpf_free_global(self.ctx, allocation.slot), LPF_ERR_FATAL);
  });
}

}  // namespace
}  // namespace lpf::test
