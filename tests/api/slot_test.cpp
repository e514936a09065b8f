// Capacities and registration.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <set>

#include "harness.hpp"

namespace lpf::test {
namespace {

/// Anonymous pages.
class MappedMemory {
 public:
  explicit MappedMemory(std::size_t size) : size_(size), start_(map_pages(nullptr, 0)) {}
  ~MappedMemory() { munmap(start_, size_); }
  MappedMemory(const MappedMemory&) = delete;
  MappedMemory& operator=(const MappedMemory&) = delete;

  [[nodiscard]] std::uint8_t* data() const { return start_; }
  [[nodiscard]] ByteView get_bytes() const { return {start_, size_}; }
  void replace_pages() const { map_pages(start_, MAP_FIXED); }

 private:
  std::uint8_t* map_pages(void* address, int flags) const {
    void* start =
        mmap(address, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    return static_cast<std::uint8_t*>(start);
  }

  std::size_t size_;
  std::uint8_t* start_;
};

std::size_t round_up_to_pages(std::size_t size) {
  const auto page_size = static_cast<std::size_t>(getpagesize());
  return (size + page_size - 1) / page_size * page_size;
}

TEST(Capacity, ExcessiveSizesFailWithoutSideEffects) {
  run_section([](const TestProcess& self) {
    const Bytes sent = make_random_bytes(self.pid, eager_size);
    Bytes received(eager_size);
    self.reserve(2, 2);
    self.transfer_to_next(Operation::put, self.register_local(sent), self.register_global(received),
                          eager_size);
    for (const std::size_t size : {SIZE_MAX / 10, SIZE_MAX / 8 + 2, SIZE_MAX - 3, SIZE_MAX}) {
      expect_code(lpf_resize_memory_register(self.ctx, size), LPF_ERR_OUT_OF_MEMORY);
      expect_code(lpf_resize_message_queue(self.ctx, size), LPF_ERR_OUT_OF_MEMORY);
    }
    self.sync();
    EXPECT_BYTES(received, make_random_bytes(self.get_previous_pid(), eager_size));
  });
}

TEST(Multicast, ArrivesAloneAndBesideOtherMessages) {
  run_section([](const TestProcess& self) {
    self.reserve(2, std::size_t{6} * self.nprocs);
    for (const std::size_t size : {1, 240, 241, 20'000}) {
      for (const unsigned case_index : {0, 1, 2, 3}) {
        const std::size_t call_count = 1 + case_index % 2;
        const bool has_put = case_index >= 2;
        const Bytes sent = make_random_bytes(self.pid, size);
        const Bytes received((call_count * self.nprocs + 1) * size);
        const lpf_memslot_t from = self.register_local(sent);
        const lpf_memslot_t to = self.register_global(received);
        Bytes expected = has_put ? make_random_bytes(self.get_previous_pid(), size) : Bytes(size);
        for (std::size_t call = 0; call < call_count; ++call) {
          const std::size_t offset = (1 + call * self.nprocs + self.pid) * size;
          expect_code(lpf_multicast(self.ctx, from, 0, self.nprocs, to, offset, size), LPF_SUCCESS);
          for (lpf_pid_t pid = 0; pid < self.nprocs; ++pid) {
            const Bytes block = pid == self.pid ? Bytes(size) : make_random_bytes(pid, size);
            expected.insert(expected.end(), block.begin(), block.end());
          }
        }
        if (has_put) self.transfer_to_next(Operation::put, from, to, size);
        self.sync();
        EXPECT_BYTES(received, expected);
        self.deregister(from);
        self.deregister(to);
      }
    }
  });
}

TEST(Capacity, ResizingKeepsPendingMessages) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    run_section([=](const TestProcess& self) {
      const Bytes sent = make_random_bytes(self.pid, size);
      Bytes received(size);
      self.reserve(2, 2);
      const lpf_memslot_t from = self.register_global(sent);
      const lpf_memslot_t to = self.register_global(received);
      for (const std::size_t capacity : {100'000, 0, 7, 0}) {
        received.assign(size, 0);
        self.transfer_to_next(operation, from, to, size);
        self.resize(capacity / 2, capacity / 2);
        self.reserve(capacity, capacity);
        EXPECT_BYTES(received, make_random_bytes(self.get_previous_pid(), size));
      }
    });
  });
}

TEST(Capacity, ResizingIsLocal) {
  run_section([](const TestProcess& self) {
    if (self.pid == self.get_last_pid()) self.resize(1000, 1000);
    self.expect_usable();
    self.resize(2 + self.pid, 4 + 100 * self.pid);
    self.expect_usable();
  });
}

TEST(Capacity, HighestSlotStaysValidAfterShrink) {
  run_section([](const TestProcess& self) {
    const Bytes sent = make_random_bytes(self.pid, eager_size);
    Bytes received(eager_size);
    self.reserve(1000, 2);
    std::vector<lpf_memslot_t> unused_slots;
    for (int i = 0; i < 499; ++i) {
      unused_slots.insert(unused_slots.end(),
                          {self.register_global(sent), self.register_local(sent)});
    }
    const lpf_memslot_t from = self.register_local(sent);
    const lpf_memslot_t to = self.register_global(received);
    self.sync();
    for (const lpf_memslot_t slot : unused_slots) self.deregister(slot);
    self.reserve(2, 2);
    self.transfer_to_next(Operation::put, from, to, eager_size);
    self.sync();
    EXPECT_BYTES(received, make_random_bytes(self.get_previous_pid(), eager_size));
  });
}

TEST(Capacity, MayBeExceeded) {
  run_section([](const TestProcess& self) {
    constexpr std::size_t count = 300;
    const Bytes sent = make_random_bytes(self.pid, count * eager_size);
    Bytes received(sent.size());
    self.reserve(1, 1);
    for (std::size_t i = 0; i < count; ++i) {
      const lpf_memslot_t from = self.register_global(&sent[i * eager_size], eager_size);
      self.transfer_to_next(operations[i % 2], from,
                            self.register_global(&received[i * eager_size], eager_size),
                            eager_size);
    }
    self.sync();
    EXPECT_BYTES(received, make_random_bytes(self.get_previous_pid(), sent.size()));
  });
}

TEST(Capacity, SlotIsReplacedWithinSuperstepAtFullCapacity) {
  run_section([](const TestProcess& self) {
    const Bytes sent = make_random_bytes(self.pid, eager_size);
    self.reserve(2, 2);
    const lpf_memslot_t from = self.register_local(sent);
    lpf_memslot_t to = self.register_global(nullptr, 0);
    for (int round = 0; round < 20; ++round) {
      Bytes received(eager_size);
      self.deregister(to);
      to = self.register_global(received);
      self.transfer_to_next(Operation::put, from, to, eager_size);
      self.sync();
      EXPECT_BYTES(received, make_random_bytes(self.get_previous_pid(), eager_size));
    }
  });
}

TEST(Registration, GlobalSlotWorksInSuperstepThatRegisteredIt) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    run_section([=](const TestProcess& self) {
      const Bytes sent = make_random_bytes(self.pid, size);
      Bytes received(size);
      const lpf_memslot_t from = self.register_global(sent);
      self.transfer_to_next(operation, from, self.register_global(received), size);
      self.sync();
      EXPECT_BYTES(received, make_random_bytes(self.get_previous_pid(), size));
    });
  });
}

TEST(Registration, LocalSlotsDoNotAffectGlobalHandles) {
  run_section([](const TestProcess& self) {
    constexpr std::size_t count = 12;
    const Bytes sent = make_random_bytes(self.pid, count);
    Bytes received(count);
    std::vector<lpf_memslot_t> locals;
    std::vector<lpf_memslot_t> globals;
    for (std::size_t i = 0; i < count; ++i) {
      for (std::size_t n = 0; n < (self.pid + i) % 4; ++n)
        locals.push_back(self.register_local(sent));
      if ((self.pid + i) % 3 == 0 && !locals.empty()) {
        self.deregister(locals.front());
        locals.erase(locals.begin());
      }
      globals.push_back(self.register_global(&received[i], 1));
    }
    self.sync();
    for (std::size_t i = 0; i < count; ++i) {
      self.transfer_to_next(Operation::put, {self.register_local(sent), i}, globals[i], 1);
    }
    self.sync();
    EXPECT_BYTES(received, make_random_bytes(self.get_previous_pid(), count));
  });
}

TEST(Registration, ReusedHandlesMatchAfterDeregistrationInAnyOrder) {
  run_section([](const TestProcess& self) {
    constexpr std::size_t count = 17;
    const Bytes sent = make_random_bytes(self.pid, count);
    Bytes received(count);
    std::vector<lpf_memslot_t> slots(count);
    for (lpf_memslot_t& slot : slots) slot = self.register_global(nullptr, 0);
    for (const std::size_t stride : {1, 16, 5}) {
      for (std::size_t i = 0; i < count; ++i) self.deregister(slots[i * stride % count]);
      for (std::size_t i = 0; i < count; ++i) slots[i] = self.register_global(&received[i], 1);
    }
    EXPECT_EQ(std::set(slots.begin(), slots.end()).size(), count);
    const lpf_memslot_t from = self.register_local(sent);
    for (std::size_t i = 0; i < count; ++i)
      self.transfer_to_next(Operation::put, {from, i}, slots[i], 1);
    self.sync();
    EXPECT_BYTES(received, make_random_bytes(self.get_previous_pid(), count));
  });
}

TEST(Registration, SlotSizesDifferPerProcessAndMayBeZero) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    run_section([=](const TestProcess& self) {
      // Only process 0 has memory behind the slot; the others give NULL or any pointer.
      const Bytes content = make_random_bytes(1, size);
      Bytes target_bytes = operation == Operation::get ? content : Bytes(size);
      Bytes origin_bytes = operation == Operation::put ? content : Bytes(size);
      const void* invalid_address = self.pid % 2 == 0 ? nullptr : reinterpret_cast<void*>(1);
      const lpf_memslot_t remote = self.pid == 0 ? self.register_global(target_bytes)
                                                 : self.register_global(invalid_address, 0);
      const lpf_memslot_t local = self.register_local(origin_bytes);
      self.deregister(self.register_local(nullptr, 0));
      self.sync();
      if (self.pid == self.get_last_pid()) {
        self.transfer(operation, 0, operation == Operation::put ? local : remote,
                      operation == Operation::put ? remote : local, size);
      }
      self.sync();
      if (self.pid == 0) {
        EXPECT_BYTES(target_bytes, content);
      }
      if (self.pid == self.get_last_pid()) {
        EXPECT_BYTES(origin_bytes, content);
      }
    });
  });
}

TEST(Registration, SourceMayBeReadOnly) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    run_section([=](const TestProcess& self) {
      const MappedMemory sent(size);
      std::memcpy(sent.data(), make_random_bytes(self.pid, size).data(), size);
      ASSERT_EQ(mprotect(sent.data(), size, PROT_READ), 0);
      Bytes received(size);
      const lpf_memslot_t from = self.register_global(sent.data(), size);
      self.transfer_to_next(operation, from, self.register_global(received), size);
      self.sync();
      EXPECT_BYTES(received, make_random_bytes(self.get_previous_pid(), size));
    });
  });
}

TEST(Registration, SlotMayExtendPastMappedMemory) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    run_section([=](const TestProcess& self) {
      // The transferred range ends at a PROT_NONE page.
      const std::size_t accessible_size = round_up_to_pages(size);
      const std::size_t start = accessible_size - size;
      const MappedMemory sent(accessible_size + 1);
      const MappedMemory received(accessible_size + 1);
      ASSERT_EQ(mprotect(sent.data() + accessible_size, 1, PROT_NONE), 0);
      ASSERT_EQ(mprotect(received.data() + accessible_size, 1, PROT_NONE), 0);
      std::memcpy(sent.data() + start, make_random_bytes(self.pid, size).data(), size);
      constexpr std::size_t oversized_slot_size = std::size_t{1} << 40;
      const lpf_memslot_t from = self.register_global(sent.data(), oversized_slot_size);
      const lpf_memslot_t to = self.register_global(received.data(), oversized_slot_size);
      self.sync();
      self.transfer_to_next(operation, {from, start}, {to, start}, size);
      self.sync();
      EXPECT_BYTES(received.get_bytes().subspan(start, size),
                   make_random_bytes(self.get_previous_pid(), size));
    });
  });
}

TEST(Registration, RemappingAtSameAddressTransfersNewPages) {
  for (const Operation operation : operations) {
    run_section([=](const TestProcess& self) {
      const MappedMemory sent(rendezvous_size);
      const MappedMemory received(rendezvous_size);
      for (unsigned round = 0; round < 3; ++round) {
        std::memcpy(sent.data(), make_random_bytes(self.pid + round, rendezvous_size).data(),
                    rendezvous_size);
        const lpf_memslot_t from = self.register_global(sent.data(), rendezvous_size);
        const lpf_memslot_t to = self.register_global(received.data(), rendezvous_size);
        self.transfer_to_next(operation, from, to, rendezvous_size);
        self.sync();
        EXPECT_BYTES(received.get_bytes(),
                     make_random_bytes(self.get_previous_pid() + round, rendezvous_size));
        self.deregister(from);
        self.deregister(to);
        sent.replace_pages();
        received.replace_pages();
      }
    });
  }
}

TEST(Registration, TwentyThousandSlotsNestedEqualOrEmpty) {
  run_section([](const TestProcess& self) {
    constexpr std::size_t count = 20'000;
    const Bytes sent = make_random_bytes(self.pid, count);
    Bytes memory(2 * count);
    Bytes expected(memory.size());
    const Bytes incoming = make_random_bytes(self.get_previous_pid(), count);
    self.reserve(count + 1, 2 * count);
    const lpf_memslot_t from = self.register_global(sent);
    std::vector<lpf_memslot_t> slots;
    for (std::size_t i = 0; i < count; ++i) {
      const bool empty = i % 3 == 2;
      const std::size_t margin = i % 3 == 0 ? i : 0;
      slots.push_back(
          self.register_global(&memory[margin], empty ? 0 : memory.size() - 2 * margin));
      self.transfer_to_next(operations[i % 2], {from, i}, {slots[i], i - margin}, empty ? 0 : 1);
      if (!empty) expected[i] = incoming[i];
    }
    self.sync();
    EXPECT_BYTES(memory, expected);
    for (const lpf_memslot_t slot : slots) self.deregister(slot);
    self.expect_usable();
  });
}

// The buffers are separated by a page, so that an engine cannot merge them to stay under a limit.
void transfer_between_separate_slots(const TestProcess& self, std::size_t count, std::size_t size) {
  const std::size_t stride = round_up_to_pages(size) + round_up_to_pages(1);
  const Bytes sent = make_random_bytes(self.pid, size + count);
  const Bytes incoming = make_random_bytes(self.get_previous_pid(), sent.size());
  const MappedMemory memory(2 * count * stride);
  const auto source = [&](std::size_t i) { return memory.data() + 2 * i * stride; };
  self.reserve(2 * count, 2 * count);
  std::vector<lpf_memslot_t> from(count);
  std::vector<lpf_memslot_t> to(count);
  for (std::size_t i = 0; i < count; ++i) {
    from[i] = self.register_global(source(i), size);
    to[i] = self.register_global(source(i) + stride, size);
  }
  for (const Operation operation : operations) {
    const std::size_t shift = operation == Operation::put ? 0 : 1;
    for (std::size_t i = 0; i < count; ++i) {
      std::memcpy(source(i), &sent[i + shift], size);
      self.transfer_to_next(operation, from[i], to[i], size);
    }
    self.sync();
    for (std::size_t i = 0; i < count; ++i) {
      EXPECT_BYTES(ByteView(source(i) + stride, size), ByteView(&incoming[i + shift], size));
    }
  }
}

TEST(Registration, ActiveSlotsExceedMpiWindowAttachLimit) {
  run_section([](const TestProcess& self) { transfer_between_separate_slots(self, 70, 70'001); });
}

TEST(Heavy, ThousandSlotsWithRendezvousMessages) {
  run_section(
      [](const TestProcess& self) { transfer_between_separate_slots(self, 1000, 270'001); });
}

}  // namespace
}  // namespace lpf::test
