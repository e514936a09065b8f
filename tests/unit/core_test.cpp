#include <gtest/gtest.h>

#include <map>
#include <set>

#include "core/rendezvous.hpp"
#include "seeded_random.hpp"

namespace lpf::test {
namespace {

void append_bytes(ByteVector& all, Bytes more) { all.insert(all.end(), more.begin(), more.end()); }

// Conflicts

TEST(Conflicts, EachByteIsLeftToOneOfTheWritesThatStartLowest) {
  SeededRandom random;
  std::array<std::byte, 64> memory{};
  for (int round = 0; round < 2000; ++round) {
    std::vector<RendezvousRequest> messages(random.generate_between(0, 8));
    std::vector<RendezvousRequest*> writes;
    for (RendezvousRequest& message : messages) {
      const std::size_t start = random.generate_between(0, memory.size() - 1);
      message.local = &memory[start];
      message.size = random.generate_between(1, memory.size() - start);
      message.trim_offset = random.generate_between(0, 99);
      writes.push_back(&message);
    }
    trim_overlaps(writes);
    for (std::byte& byte : memory) {
      std::set<std::byte*> starts;
      std::vector<std::byte*> writers;
      for (const RendezvousRequest& message : messages) {
        ASSERT_LE(message.trim_offset, message.size);
        if (&byte < message.local || &byte >= message.local + message.size) continue;
        starts.insert(message.local);
        if (&byte >= message.local + message.trim_offset) writers.push_back(message.local);
      }
      ASSERT_EQ(writers.size(), starts.empty() ? 0U : 1U);
      ASSERT_TRUE(starts.empty() || writers[0] == *starts.begin());
    }
  }
}

// SlotTable

TEST(SlotTable, AStaleHandleStaysInvalidWhenItsEntryIsReused) {
  SlotTable slots;
  std::set<lpf_memslot_t> stale_handles{0, 1, SIZE_MAX};
  for (int round = 0; round < 100; ++round) {
    const bool global = round % 3 == 0;
    const lpf_memslot_t handle =
        slots.add(&slots, round, global ? SlotKind::global : SlotKind::local);
    EXPECT_EQ(SlotTable::is_global(handle), global);
    EXPECT_EQ(handle >> SlotTable::handle_bits, 0U);
    ASSERT_EQ(slots.find(handle)->size, static_cast<std::size_t>(round));
    for (const lpf_memslot_t old : stale_handles) ASSERT_EQ(slots.find(old), nullptr);
    slots.remove(*slots.find(handle));
    stale_handles.insert(handle);
  }
}

TEST(SlotTable, GlobalHandlesDependOnNeitherLocalSlotsNorCapacity) {
  SeededRandom random;
  SlotTable global_only;
  SlotTable mixed;
  std::vector<lpf_memslot_t> globals;
  std::vector<lpf_memslot_t> locals;
  const auto remove_random = [&](std::vector<lpf_memslot_t>& handles) {
    std::swap(handles[random.generate_between(0, handles.size() - 1)], handles.back());
    const lpf_memslot_t handle = handles.back();
    handles.pop_back();
    return handle;
  };
  for (int step = 0; step < 5000; ++step) {
    const std::size_t action = random.generate_between(0, 4);
    if (action == 0) {
      globals.push_back(global_only.add(nullptr, 0, SlotKind::global));
      ASSERT_EQ(mixed.add(nullptr, 0, SlotKind::global), globals.back());
    } else if (action == 1 && !globals.empty()) {
      const lpf_memslot_t handle = remove_random(globals);
      for (SlotTable* slots : {&global_only, &mixed}) slots->remove(*slots->find(handle));
    } else if (action == 2) {
      locals.push_back(mixed.add(nullptr, 0, SlotKind::local));
    } else if (action == 3 && !locals.empty()) {
      mixed.remove(*mixed.find(remove_random(locals)));
    } else {
      mixed.reserve(SlotKind::global, random.generate_between(0, 500));
    }
  }
}

TEST(SlotTable, ReservedEntriesDoNotMoveAndAnImpossibleReservationChangesNothing) {
  for (const bool global : {true, false}) {
    SlotTable slots;
    slots.reserve(SlotKind::global, 1000);
    const lpf_memslot_t handle = slots.add(nullptr, 1, global ? SlotKind::global : SlotKind::local);
    const Slot* first = slots.find(handle);
    EXPECT_THROW(slots.reserve(SlotKind::global, SIZE_MAX), std::bad_alloc);
    for (int i = 1; i < 1000; ++i)
      static_cast<void>(slots.add(nullptr, 1, global ? SlotKind::global : SlotKind::local));
    EXPECT_EQ(slots.find(handle), first);
  }
}

TEST(SlotTable, RangesAreCheckedWithoutOverflowAndErrorsAreFormatted) {
  SlotTable slots;
  const lpf_memslot_t handle = slots.add(nullptr, 10, SlotKind::global);
  Slot& slot = *slots.find(handle);
  EXPECT_TRUE(slot.contains_range(0, 10) && slot.contains_range(9, 1) &&
              slot.contains_range(10, 0));
  EXPECT_FALSE(slot.contains_range(1, 10) || slot.contains_range(11, 0) ||
               slot.contains_range(SIZE_MAX, 2) || slot.contains_range(2, SIZE_MAX));
  const std::string range = "5 bytes at offset 8 of slot " + std::to_string(handle);
  EXPECT_EQ(slots.format_range_error(handle, 8, 5), range + ", which has 10 bytes");
  slots.remove(slot);
  EXPECT_EQ(slots.format_range_error(handle, 8, 5), range + ", which is not registered");
}

// Arena

TEST(Arena, GivesAlignedDisjointMemoryAndTheSameAgainAfterAReset) {
  Arena arena;
  const auto allocate_many = [&] {
    SeededRandom random;
    std::map<std::byte*, std::size_t> parts;
    for (int i = 0; i < 500; ++i) {
      const std::size_t size = random.generate_between(1, i % 50 == 0 ? 100'000 : 500);
      const std::size_t alignment = std::size_t{1} << random.generate_between(0, 7);
      std::byte* part = arena.allocate(size, alignment);
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(part) % alignment, 0U);
      std::fill_n(part, size, std::byte{1});
      EXPECT_TRUE(parts.emplace(part, size).second);
    }
    arena.reset();
    return parts;
  };
  const auto parts = allocate_many();
  const auto overlap = [](auto& low, auto& high) { return low.first + low.second > high.first; };
  EXPECT_EQ(std::adjacent_find(parts.begin(), parts.end(), overlap), parts.end());
  EXPECT_EQ(allocate_many(), parts);
}

TEST(Arena, ChangesItsBlockOnlyAtAReset) {
  Arena arena;
  Buffer block(nullptr, 100);
  const std::byte* start = block.data();
  arena.set_next_block(std::move(block));
  EXPECT_NE(arena.allocate(1, 1), start);
  arena.reset();
  EXPECT_EQ(arena.allocate(100, 1), start);
}

TEST(PacketBuilder, KeepsItsItemsAndStaysWithinTheArenaBound) {
  SeededRandom random;
  for (int round = 0; round < 300; ++round) {
    const std::size_t first = std::size_t{512} << random.generate_between(0, 3);
    SegmentAllocator allocator{first, first << random.generate_between(0, 4)};
    Arena& arena = allocator.get_arena();
    std::vector<PacketBuilder> packets(random.generate_between(1, 9));
    std::vector<ByteVector> expected(packets.size());
    std::size_t remaining_size =
        random.generate_between(1, std::size_t{100} << random.generate_between(0, 10));

    Buffer block(nullptr, allocator.get_max_arena_size(remaining_size, packets.size()));
    const std::byte* start = block.data();
    const std::byte* end = start + block.size();
    arena.set_next_block(std::move(block));
    arena.reset();

    for (const std::size_t largest = allocator.max_segment_size >> random.generate_between(0, 6);
         remaining_size > 0;) {
      const ByteVector item =
          random.generate_bytes(random.generate_between(1, std::min(remaining_size, largest)));
      const std::size_t index = random.generate_between(0, packets.size() - 1);
      std::byte* address = packets[index].append_bytes(allocator, item.size());
      ASSERT_TRUE(address >= start && address + item.size() <= end) << "round " << round;
      std::copy(item.begin(), item.end(), address);
      append_bytes(expected[index], item);
      remaining_size -= item.size();
    }
    for (std::size_t index = 0; index < packets.size(); ++index) {
      ByteVector packet;
      for (const Segment* part = packets[index].finalize(); part != nullptr; part = part->next) {
        ASSERT_LE(part->size, allocator.max_segment_size);
        append_bytes(packet, part->bytes());
      }
      ASSERT_TRUE(packet == expected[index]) << "round " << round;
    }
  }
}

// Wire format

TEST(WireFormat, RecordsDecodeAsTheyWereEncoded) {
  using wire::Opcode;
  const std::vector<wire::Record> records{
      {Opcode::select_slot, 0, 0, (wire::Word{1} << 62) - 1},
      {Opcode::put, (std::size_t{1} << 46) - 1, 65536},
      {Opcode::get, 5, 8},
      {Opcode::rts_put, SIZE_MAX, (std::size_t{1} << 56) - 1, 77},
      {Opcode::get, 0, 1},
      {Opcode::rts_get, 1, 2, wire::origin_on_device},
      {Opcode::put, 3, 8}};
  ByteVector buffer(70'000);
  std::byte* end = buffer.data();
  for (const wire::Record& record : records)
    end = wire::encode_record(end, record) + (record.opcode == Opcode::put ? record.size : 0);
  std::size_t index = 0;
  wire::decode_records(0, {buffer.data(), end}, [&](const wire::Record& record) {
    const wire::Record& expected = records.at(index++);
    EXPECT_EQ(std::tie(record.opcode, record.offset, record.size, record.argument),
              std::tie(expected.opcode, expected.offset, expected.size, expected.argument));
  });
  EXPECT_EQ(index, records.size());
}

TEST(WireFormat, ATruncatedRecordIsAnError) {
  for (const wire::Record record : {wire::Record{wire::Opcode::put, 0, 8},
                                    {wire::Opcode::put, 0, 9},
                                    {wire::Opcode::get, 0, 8},
                                    {wire::Opcode::rts_get, 0, 8}}) {
    ByteVector buffer(32);
    const std::size_t size = wire::encode_record(buffer.data(), record) - buffer.data() +
                             (record.opcode == wire::Opcode::put ? record.size : 0);
    for (std::size_t truncated_size = 1; truncated_size < size; ++truncated_size) {
      EXPECT_THROW(wire::decode_records(0, {buffer.data(), truncated_size}, [](const auto&) {}),
                   std::runtime_error);
    }
  }
}

TEST(WireFormat, OnlyAMarkerNamesASideChannel) {
  ByteVector buffer(wire::extended_record_size);
  write_unaligned(buffer.data(),
                  wire::SideChannelId{65535, wire::SideChannelId::payload}.encode_marker());
  const auto id = wire::decode_marker(buffer);
  EXPECT_TRUE(id && id->number == 65535 && id->content == wire::SideChannelId::payload);
  wire::encode_record(buffer.data(), {.opcode = wire::Opcode::select_slot, .argument = 63});
  EXPECT_FALSE(wire::decode_marker(buffer));
}

}  // namespace
}  // namespace lpf::test
