// Non-collective slots, on every engine, and counting syncs on those that lack them.
#include "described_slots.hpp"

namespace lpf::test {
namespace {

TEST(NonCollectiveSlot, CarriesPutsAndGetsWithoutAnActivatingSync) {
  for_each_operation_and_size([](Operation operation, std::size_t size) {
    run_section([=](TestProcess self) {
      Bytes source = make_random_bytes(self.pid, size);
      Bytes destination(size);
      // The handles differ between the processes.
      for (lpf_pid_t count = 0; count < self.pid; ++count) register_noc(self, {});
      const lpf_memslot_t source_slot = register_noc(self, source);
      const lpf_memslot_t destination_slot = register_noc(self, destination);
      const lpf_memslot_t remote = register_noc(self, {});
      if (operation == Operation::put) {
        describe_to_all(self, destination_slot, remote);
        expect_code(lpf_noc_put(self.ctx, source_slot, 0, self.get_next_pid(), remote, 0, size, 0),
                    LPF_SUCCESS);
      } else {
        describe_to_all(self, source_slot, remote);
        expect_code(
            lpf_noc_get(self.ctx, self.get_previous_pid(), remote, 0, destination_slot, 0, size, 0),
            LPF_SUCCESS);
      }
      self.sync();
      EXPECT_BYTES(destination, make_random_bytes(self.get_previous_pid(), size));
    });
  });
}

TEST(NonCollectiveSlot, KeepsItsOwnAreaAndIsNotConfusedWithAPeersHandle) {
  run_section([](TestProcess self) {
    Bytes first(16, 1);
    Bytes second(16, 2);
    const lpf_memslot_t first_slot = register_noc(self, first);
    const lpf_memslot_t second_slot = register_noc(self, second);
    // Each handle names the peer's other area.
    describe_to_all(self, first_slot, second_slot);
    describe_to_all(self, second_slot, first_slot);
    self.transfer(Operation::put, self.get_next_pid(), first_slot, {first_slot, 8}, 8);
    self.transfer(Operation::put, self.get_next_pid(), second_slot, {second_slot, 8}, 8);
    self.sync();
    EXPECT_EQ(first[8], 2);
    EXPECT_EQ(second[8], 1);
  });
}

TEST(NonCollectiveSlot, ServesAPlan) {
  run_section([](TestProcess self) {
    Bytes source(rendezvous_size);
    Bytes destination(rendezvous_size);
    const lpf_memslot_t source_slot = register_noc(self, source);
    describe_to_all(self, register_noc(self, destination), source_slot);
    lpf_plan_t plan = self.capture_ring(Operation::put, source_slot, source_slot, source.size());
    std::ranges::copy(make_random_bytes(self.pid, source.size()), source.begin());
    self.run_plan(plan);
    EXPECT_BYTES(destination, make_random_bytes(self.get_previous_pid(), source.size()));
  });
}

TEST(NonCollectiveSlot, MessageToAnEndedAreaMovesNothing) {
  expect_section_failure([](TestProcess self) {
    Bytes area(8, 1);
    Bytes successor(8, 2);
    const lpf_memslot_t remote = register_noc(self, area);
    const lpf_memslot_t ended = register_noc(self, area);
    describe_to_all(self, ended, remote);
    expect_code(lpf_noc_deregister(self.ctx, ended), LPF_SUCCESS);
    // It takes the index of the ended one.
    register_noc(self, successor);
    self.transfer(Operation::put, self.get_next_pid(), remote, remote, 8);
    self.expect_sync_failure();
    EXPECT_BYTES(successor, Bytes(8, 2));
  });
}

TEST(NonCollectiveSlot, MisuseNamesItsCause) {
  for (const int misuse : {0, 1, 2, 3, 4, 5}) {
    if (misuse == 0 && get_machine_size() == 1) continue;
    expect_section_failure([=](TestProcess self) {
      Bytes area(8);
      Description description{};
      const lpf_memslot_t slot = register_noc(self, area);
      const auto try_put = [&](std::size_t offset) {
        return self.try_transfer(Operation::put, self.get_next_pid(), slot, {slot, offset}, 8);
      };
      if (misuse == 0) expect_error(try_put(0), "call lpf_noc_deserialize_slot first");
      if (misuse == 1) {
        describe_to_all(self, slot, slot);
        expect_error(try_put(1), "the described area has 8 bytes");
      } else if (misuse == 2) {
        expect_error(lpf_noc_deserialize_slot(self.ctx, description.data(), slot),
                     "does not hold a description");
      } else if (misuse == 3) {
        description = serialize_slot(self, slot);
        expect_error(
            lpf_noc_deserialize_slot(self.ctx, description.data(), self.register_local(area)),
            "is not from lpf_noc_register");
      } else if (misuse == 5) {
        describe_to_all(self, slot, slot);
        expect_code(try_put(0), LPF_SUCCESS);
        expect_error(self.try_transfer(Operation::put, self.get_next_pid(), slot, 0, 8),
                     "that slot is not registered");
      } else if (misuse == 4) {
        expect_error(lpf_noc_deregister(self.ctx, self.register_global(area)),
                     "is not from lpf_noc_register");
      }
    });
  }
}

TEST(CountingSync, NamesTheEngineThatItNeeds) {
  const char* engine = std::getenv("LPF_ENGINE");
  if (engine != nullptr && std::string_view(engine) == "zero") GTEST_SKIP() << "it has that engine";
  expect_section_failure(
      [](TestProcess self) { expect_error(lpf_flush_received(self.ctx), "lpfrun -engine zero"); });
}

TEST(NonCollectiveSlot, CapacityBeyondMemoryChangesNothing) {
  run_section([](TestProcess self) {
    expect_code(lpf_noc_resize_memory_register(self.ctx, SIZE_MAX / 2), LPF_ERR_OUT_OF_MEMORY);
    expect_code(lpf_noc_resize_memory_register(self.ctx, 2), LPF_SUCCESS);
    self.deregister(register_noc(self, {}));
    self.expect_usable();
  });
}

}  // namespace
}  // namespace lpf::test
