// Each test reserves exactly the queue that the header states, which the debug build enforces.
#include <lpf/collectives.h>

#include <algorithm>
#include <numeric>

#include "harness.hpp"

namespace lpf::test {
namespace {

constexpr std::size_t block_sizes[] = {1, 11, 197, 20'000, 1 << 19};
constexpr std::size_t max_byte_count = 1 << 19;

/// A collectives group, and slots that are deregistered with it.
class TestGroup {
 public:
  TestGroup(const TestProcess& self, std::size_t queue_capacity, lpf_pid_t first = 0,
            lpf_pid_t stride = 1)
      : self_(self) {
    self.reserve(20, queue_capacity);
    expect_code(lpf_collectives_init_strided(self.ctx, self.pid, self.nprocs, first, self.nprocs,
                                             stride, 1, 24, max_byte_count, &coll),
                LPF_SUCCESS);
  }
  TestGroup(const TestGroup&) = delete;
  TestGroup& operator=(const TestGroup&) = delete;
  ~TestGroup() {
    for (const lpf_memslot_t slot : slots_) self_.deregister(slot);
    expect_code(lpf_collectives_destroy(coll), LPF_SUCCESS);
  }

  template <typename T>
  lpf_memslot_t register_global(const std::vector<T>& buffer) {
    slots_.push_back(self_.register_global(buffer));
    self_.sync();
    return slots_.back();
  }
  lpf_memslot_t register_local(const Bytes& buffer) {
    return slots_.emplace_back(self_.register_local(buffer));
  }

  void check_and_sync(lpf_err_t result, CallSite caller = {}) const {
    expect_code(result, LPF_SUCCESS, caller);
    self_.sync(caller);
  }

  lpf_coll_t coll = LPF_INVALID_COLL;

 private:
  const TestProcess& self_;
  std::vector<lpf_memslot_t> slots_;
};

/// `count` blocks, of which block k is make_random_bytes(seed(k)), or zeros if that is 0.
template <typename Seed>
Bytes make_blocks(std::size_t count, std::size_t size, Seed seed) {
  Bytes gathered;
  for (std::size_t k = 0; k < count; ++k) {
    const Bytes block = seed(k) == 0 ? Bytes(size) : make_random_bytes(seed(k), size);
    gathered.insert(gathered.end(), block.begin(), block.end());
  }
  return gathered;
}

template <void (*Body)(const TestProcess&, std::size_t size)>
void for_each_size() {
  run_section([](const TestProcess& self) {
    for (const std::size_t size : block_sizes) Body(self, size);
  });
}

void check_broadcast(const TestProcess& self, std::size_t size) {
  const lpf_pid_t root = self.nprocs / 2;
  const std::size_t queue_capacity = self.nprocs < 4 ? self.nprocs + 1 : 2 * self.nprocs - 3;
  for (const std::size_t calls : {1, 3}) {
    TestGroup group(self, calls * queue_capacity);
    std::vector<Bytes> sources(calls, Bytes(self.pid == root ? size : 0));
    std::vector<Bytes> copies(calls, Bytes(size));
    std::vector<lpf_memslot_t> slots(calls);
    for (std::size_t i = 0; i < calls; ++i) slots[i] = group.register_global(sources[i]);
    for (std::size_t i = 0; i < calls; ++i) {
      std::ranges::copy(make_random_bytes(i, sources[i].size()), sources[i].begin());
      expect_code(lpf_broadcast(group.coll, slots[i], group.register_local(copies[i]), size, root),
                  LPF_SUCCESS);
    }
    self.sync();
    for (std::size_t i = 0; i < calls; ++i) {
      EXPECT_BYTES(copies[i], self.pid == root ? Bytes(size) : make_random_bytes(i, size));
    }
  }
}

void check_capture(const TestProcess& self, std::size_t size) {
  TestGroup group(self, 0);
  const Bytes own = make_random_bytes(self.pid + 1, size);
  Bytes copy(size);
  Bytes gathered(size * self.nprocs);
  const lpf_memslot_t own_slot = group.register_global(own);
  const lpf_memslot_t copy_slot = group.register_global(copy);
  const lpf_memslot_t gathered_slot = group.register_global(gathered);
  self.begin_capture();
  expect_code(lpf_broadcast(group.coll, own_slot, copy_slot, size, 0), LPF_SUCCESS);
  expect_code(lpf_allgather(group.coll, own_slot, gathered_slot, size, false), LPF_SUCCESS);
  lpf_plan_t plan = self.end_capture();
  self.run_plan(plan);
  self.destroy_plan(plan);
  EXPECT_BYTES(copy, self.pid == 0 ? Bytes(size) : make_random_bytes(1, size));
  EXPECT_BYTES(gathered, make_blocks(self.nprocs, size, [](std::size_t k) { return k + 1; }));
}

TEST(Collectives, ThoseThatOnlyMoveDataCanBeCaptured) { for_each_size<check_capture>(); }

TEST(Collectives, BroadcastsInOneSuperstepFillLocalSlots) { for_each_size<check_broadcast>(); }

void check_gather_and_scatter(const TestProcess& self, std::size_t size) {
  const lpf_pid_t root = self.nprocs / 2;
  const bool is_root = self.pid == root;
  TestGroup group(self, self.nprocs - 1);
  const Bytes local = make_random_bytes(self.pid + 1, size);
  const Bytes gathered(is_root ? self.nprocs * size : 0);
  const Bytes scattered(size);
  const lpf_memslot_t slot = group.register_global(gathered);
  group.check_and_sync(lpf_gather(
      group.coll, is_root ? LPF_INVALID_MEMSLOT : group.register_local(local), slot, size, root));
  if (is_root) {
    EXPECT_BYTES(gathered, make_blocks(self.nprocs, size,
                                       [&](std::size_t k) { return k == root ? 0 : k + 1; }));
  }
  group.check_and_sync(lpf_scatter(group.coll, slot, group.register_local(scattered), size, root));
  EXPECT_BYTES(scattered, is_root ? Bytes(size) : local);
}

TEST(Collectives, GatherAndScatterSkipRootBlock) { for_each_size<check_gather_and_scatter>(); }

void check_allgather(const TestProcess& self, std::size_t size) {
  for (const bool exclude : {false, true}) {
    TestGroup group(self, std::size_t{2} * self.nprocs);
    const Bytes local = make_random_bytes(self.pid + 1, size);
    const Bytes gathered(self.nprocs * size);
    group.check_and_sync(lpf_allgather(group.coll, group.register_local(local),
                                       group.register_global(gathered), size, exclude));
    EXPECT_BYTES(gathered, make_blocks(self.nprocs, size, [&](std::size_t k) {
                   return exclude && k == self.pid ? 0 : k + 1;
                 }));
  }
}

TEST(Collectives, Allgather) { for_each_size<check_allgather>(); }

TEST(Collectives, AllgathervPacksBlocksOfAnySize) {
  run_section([](const TestProcess& self) {
    std::vector<std::size_t> lengths;
    Bytes expected;
    for (lpf_pid_t k = 0; k < self.nprocs; ++k) {
      const Bytes block = make_random_bytes(k, lengths.emplace_back(k % 3 * 40'001));
      expected.insert(expected.end(), block.begin(), block.end());
    }
    TestGroup group(self, std::size_t{2} * self.nprocs);
    const Bytes local = make_random_bytes(self.pid, lengths[self.pid]);
    const Bytes gathered(expected.size());
    group.check_and_sync(lpf_allgatherv(group.coll, group.register_local(local),
                                        group.register_global(gathered), lengths.data(), false));
    EXPECT_BYTES(gathered, expected);
  });
}

void check_alltoall(const TestProcess& self, std::size_t size) {
  TestGroup group(self, 2 * std::size_t{self.nprocs - 1});
  const auto seed = [](std::size_t from, std::size_t to) {
    return from == to ? 0 : from * 1000 + to + 1;
  };
  const Bytes sent =
      make_blocks(self.nprocs, size, [&](std::size_t k) { return seed(self.pid, k); });
  const Bytes received(sent.size());
  group.check_and_sync(
      lpf_alltoall(group.coll, group.register_local(sent), group.register_global(received), size));
  EXPECT_BYTES(received,
               make_blocks(self.nprocs, size, [&](std::size_t k) { return seed(k, self.pid); }));
}

TEST(Collectives, Alltoall) { for_each_size<check_alltoall>(); }

/// Neither commutative nor associative, so the result depends on the order.
std::uint64_t hash_combine(std::uint64_t accumulator, std::uint64_t value) {
  return accumulator * 31 + value;
}

void reduce_with_hash(std::size_t n, const void* array, void* value) {
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(array) % alignof(std::max_align_t), 0);
  auto& accumulator = *static_cast<std::uint64_t*>(value);
  const auto* values = static_cast<const std::uint64_t*>(array);
  accumulator = std::accumulate(values, values + n, accumulator, hash_combine);
}

TEST(Collectives, ReductionsApplyInPidOrder) {
  run_section([](const TestProcess& self) {
    std::uint64_t expected = 0;
    for (lpf_pid_t k = 0; k < self.nprocs; ++k) expected = hash_combine(expected, k + 5);
    std::vector<std::uint64_t> element{self.pid + 5};
    {
      TestGroup group(self, self.nprocs - 1);
      group.check_and_sync(lpf_reduce(group.coll, element.data(), group.register_global(element), 8,
                                      reduce_with_hash, self.get_last_pid()));
      EXPECT_EQ(element[0], self.pid == self.get_last_pid() ? expected : self.pid + 5);
    }
    element[0] = self.pid + 5;
    TestGroup group(self, 2 * std::size_t{self.nprocs - 1});
    group.check_and_sync(lpf_allreduce(group.coll, element.data(), group.register_global(element),
                                       8, reduce_with_hash));
    EXPECT_EQ(element[0], expected);
  });
}

template <std::uint64_t (*Reduce)(std::uint64_t, std::uint64_t), std::size_t word_count = 1>
void combine_by(std::size_t n, const void* combine, void* accumulator) {
  auto* result = static_cast<std::uint64_t*>(accumulator);
  std::transform(result, result + n * word_count, static_cast<const std::uint64_t*>(combine),
                 result, Reduce);
}

std::uint64_t add(std::uint64_t left, std::uint64_t right) { return left + right; }

std::vector<std::uint64_t> make_sequence(std::uint64_t first, std::size_t count) {
  std::vector<std::uint64_t> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

std::vector<std::uint64_t> compute_expected_sums(lpf_pid_t member_count, std::size_t count) {
  std::vector<std::uint64_t> sums = make_sequence(0, count);
  for (std::uint64_t& sum : sums) sum = sum * member_count + member_count * (member_count - 1) / 2;
  return sums;
}

void check_combine(const TestProcess& self, std::size_t size) {
  const std::size_t element_count = (size + 7) / 8;
  TestGroup group(self, std::size_t{2} * self.nprocs);
  auto array = make_sequence(self.pid, element_count);
  const lpf_memslot_t slot = group.register_global(array);
  group.check_and_sync(lpf_combine(group.coll, array.data(), slot, element_count, 8,
                                   combine_by<add>, self.nprocs / 2));
  EXPECT_TRUE(self.pid != self.nprocs / 2 ||
              array == compute_expected_sums(self.nprocs, element_count));

  std::iota(array.begin(), array.end(), self.pid);
  group.check_and_sync(
      lpf_allcombine(group.coll, array.data(), slot, element_count, 8, combine_by<add>));
  EXPECT_TRUE(array == compute_expected_sums(self.nprocs, element_count));

  // Below 32 KiB g and l choose the algorithm, which must not change the order.
  std::iota(array.begin(), array.end(), self.pid);
  group.check_and_sync(
      lpf_allcombine(group.coll, array.data(), slot, element_count, 8, combine_by<hash_combine>));
  std::uint64_t last = 0;
  for (lpf_pid_t k = 0; k < self.nprocs; ++k) last = hash_combine(last, k + element_count - 1);
  EXPECT_TRUE(size >= 32 << 10 || array.back() == last);
  auto first = array;
  self.broadcast(first.data(), element_count * 8);
  EXPECT_TRUE(array == first);
}

TEST(Collectives, CombineResultsAreBitwiseIdentical) { for_each_size<check_combine>(); }

TEST(Collectives, SingleElementMayBeWholeArray) {
  run_section([](const TestProcess& self) {
    constexpr std::size_t word_count = max_byte_count / 8;
    TestGroup group(self, std::size_t{2} * self.nprocs);
    auto array = make_sequence(self.pid, word_count);
    group.check_and_sync(lpf_allcombine(group.coll, array.data(), group.register_global(array), 1,
                                        max_byte_count, combine_by<add, word_count>));
    EXPECT_TRUE(array == compute_expected_sums(self.nprocs, word_count));
  });
}

TEST(Collectives, StridedGroupDoesNotAffectNonMembers) {
  run_section([](const TestProcess& self) {
    const lpf_pid_t first = self.nprocs > 1 ? 1 : 0;
    const lpf_pid_t member_count = (self.nprocs - first + 1) / 2;
    const bool is_member = self.pid % 2 == first;
    TestGroup group(self, std::size_t{2} * member_count + 1, first, 2);
    EXPECT_EQ(group.coll.P, member_count);
    EXPECT_EQ(group.coll.s, is_member ? self.pid / 2 : LPF_MAX_P);

    constexpr std::size_t element_count = max_byte_count / 8;
    auto array = make_sequence(self.pid / 2, element_count);
    const lpf_memslot_t slot = group.register_global(array);
    group.check_and_sync(
        lpf_allcombine(group.coll, array.data(), slot, element_count, 8, combine_by<add>));
    EXPECT_TRUE(array == (is_member ? compute_expected_sums(member_count, element_count)
                                    : make_sequence(self.pid / 2, element_count)));

    const lpf_pid_t root = first + 2 * (member_count - 1);
    std::iota(array.begin(), array.end(), self.pid);
    group.check_and_sync(lpf_broadcast(group.coll, slot, slot, max_byte_count, root));
    EXPECT_TRUE(array == make_sequence(is_member ? root : self.pid, element_count));
  });
}

TEST(Collectives, ExcessiveSizesAndInvalidCallsFailWithoutSideEffects) {
  run_section([](const TestProcess& self) {
    lpf_coll_t coll = LPF_INVALID_COLL;
    // Only one process calls it, so a sync inside it would be a mismatch.
    for (const std::size_t size : {SIZE_MAX, SIZE_MAX / 2 + 1}) {
      if (self.pid != 0) continue;
      expect_code(lpf_collectives_init(self.ctx, 0, self.nprocs, 1, size, 0, &coll),
                  LPF_ERR_OUT_OF_MEMORY);
    }
    expect_code(lpf_broadcast(coll, 0, 0, 0, 0), LPF_ERR_FATAL);
    expect_code(lpf_collectives_init(self.ctx, self.pid, self.nprocs, 0, 0, 0, &coll), LPF_SUCCESS);
    EXPECT_EQ(lpf_collectives_get_context(coll), self.ctx);
    expect_code(lpf_broadcast(coll, 0, 0, 0, 0), LPF_SUCCESS);
    expect_code(lpf_gather(coll, 0, 0, 8, self.nprocs), LPF_ERR_FATAL);
    std::uint64_t element = 0;
    expect_code(lpf_allreduce(coll, &element, 0, 8, reduce_with_hash),
                self.nprocs > 1 ? LPF_ERR_FATAL : LPF_SUCCESS);
    expect_code(lpf_collectives_destroy(coll), LPF_SUCCESS);
  });
}

}  // namespace
}  // namespace lpf::test
