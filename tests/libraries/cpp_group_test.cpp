// The collectives of lpf.hpp, on a section and on subgroups, against sequential models.
#include <array>
#include <numeric>

#include "cpp_harness.hpp"

namespace lpf::test {
namespace {

using Words = std::vector<std::uint64_t>;

/// Composes the maps x -> ax + b modulo 2^32, with a in the upper half: associative, and not
/// commutative.
std::uint64_t compose_maps(std::uint64_t first, std::uint64_t second) {
  const std::uint64_t factor = second >> 32;
  return (first >> 32) * factor << 32 | ((first * factor + second) & UINT32_MAX);
}

/// Element `index` of process `pid`: a map with an odd factor.
std::uint64_t generate_word(std::size_t seed, lpf_pid_t pid, std::size_t index) {
  return hash_keys({seed, pid, index}) | std::uint64_t{1} << 32;
}

Words generate_words(std::size_t seed, lpf_pid_t pid, std::size_t count) {
  Words words(count);
  for (std::size_t i = 0; i < count; ++i) words[i] = generate_word(seed, pid, i);
  return words;
}

/// A group, and a seed that all its members share.
struct Case {
  /// `result` folded with the words of the ranks from `first` to before `last`.
  [[nodiscard]] Words fold_words(Words result, lpf_pid_t first, lpf_pid_t last,
                                 std::uint64_t (*fold)(std::uint64_t, std::uint64_t)) const {
    for (lpf_pid_t rank = first; rank < last; ++rank) {
      for (std::size_t i = 0; i < result.size(); ++i)
        result[i] = fold(result[i], generate_word(seed, group.get_pid(rank), i));
    }
    return result;
  }

  [[nodiscard]] Words get_words(lpf_pid_t rank, std::size_t count) const {
    return generate_words(seed, group.get_pid(rank), count);
  }

  const Section& self;
  const Group& group;
  std::size_t seed;
};

/// Calls `check` on the section, on random subgroups and on subgroups of those.
void check_on_random_groups(const Section& self, void (*check)(const Case&)) {
  for (std::size_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Group group = self;
    for (std::size_t depth = 0; depth < seed % 3; ++depth)
      group = group.split(hash_keys({seed, depth, self.pid()}) % 2);
    check({self, group, hash_keys({seed, group.get_pid(0)})});
  }
}

TEST(CppGroup, SplitKeepsOrderOfRanks) {
  run([](Section& self) {
    const Group group = self.split(self.pid() % 2);
    EXPECT_EQ(group.rank(), self.pid() / 2);
    EXPECT_EQ(group.size(), (self.nprocs() + 1 - self.pid() % 2) / 2);
    const std::vector<lpf_pid_t> pids = group.allgather(self.pid());
    ASSERT_EQ(pids.size(), group.size());
    for (lpf_pid_t rank = 0; rank < group.size(); ++rank) {
      EXPECT_EQ(pids[rank], 2 * rank + self.pid() % 2);
      EXPECT_EQ(group.get_pid(rank), pids[rank]);
    }
    const Group nested = group.split(group.rank() % 2);
    EXPECT_EQ(nested.get_pid(0), self.pid() % 4);
    EXPECT_EQ(nested.rank(), self.pid() / 4);
  });
}

TEST(CppGroup, ValuesAreFoldedInOrderOfRanks) {
  run([](Section& self) {
    check_on_random_groups(self, [](const Case& test) {
      const Group& group = test.group;
      const std::uint64_t value = test.get_words(group.rank(), 1)[0];
      const Words first = test.get_words(0, 1);
      EXPECT_EQ(group.allreduce(value, compose_maps),
                test.fold_words(first, 1, group.size(), compose_maps)[0]);
      EXPECT_EQ(group.scan(value, compose_maps),
                test.fold_words(first, 1, group.rank() + 1, compose_maps)[0]);
      EXPECT_EQ(group.exclusive_scan(value, 7, compose_maps),
                test.fold_words({7}, 0, group.rank(), compose_maps)[0]);
    });
  });
}

TEST(CppGroup, RangesAreFoldedElementWise) {
  run([](Section& self) {
    check_on_random_groups(self, [](const Case& test) {
      const Group& group = test.group;
      const std::size_t count = test.seed % 3 == 0 ? 5001 : derive_count(test.seed, 10);
      const Words own = test.get_words(group.rank(), count), first = test.get_words(0, count);
      Words words = own;
      group.scan_elements(words, compose_maps);
      EXPECT_TRUE(words == test.fold_words(first, 1, group.rank() + 1, compose_maps));
      words = own;
      group.exclusive_scan_elements(words, 7, compose_maps);
      EXPECT_TRUE(words == test.fold_words(Words(count, 7), 0, group.rank(), compose_maps));
      const auto add = [](std::uint64_t a, std::uint64_t b) { return a + b; };
      words = own;
      group.allcombine(words, add);
      EXPECT_TRUE(words == test.fold_words(first, 1, group.size(), add));
    });
  });
}

TEST(CppGroup, BroadcastCopiesFromRankOfRoot) {
  run([](Section& self) {
    check_on_random_groups(self, [](const Case& test) {
      const lpf_pid_t root = test.seed / 4 % test.group.size();
      EXPECT_EQ(test.group.broadcast(test.self.pid(), root), test.group.get_pid(root));
      Words words = test.get_words(test.group.rank(), derive_count(test.seed, 15));
      const auto slot = test.self.share(words);
      test.self.sync();
      test.group.broadcast(slot, root);
      EXPECT_TRUE(words == test.get_words(root, words.size()));
    });
  });
}

TEST(CppGroup, AlltoallTransposesBlocks) {
  run([](Section& self) {
    check_on_random_groups(self, [](const Case& test) {
      const Group& group = test.group;
      const std::size_t block_size = derive_count(test.seed, test.seed % 3 == 0 ? 15 : 5);
      Words received(block_size * group.size()), expected;
      group.alltoall(test.get_words(group.rank(), received.size()), received);
      for (std::size_t i = 0; i < received.size(); ++i) {
        expected.push_back(generate_word(test.seed, group.get_pid(i / block_size),
                                         group.rank() * block_size + i % block_size));
      }
      EXPECT_TRUE(received == expected);
    });
  });
}

TEST(CppGroup, AlltoallvResizesToUnevenBlocks) {
  run([](Section& self) {
    check_on_random_groups(self, [](const Case& test) {
      const Group& group = test.group;
      const auto generate_block = [&](lpf_pid_t from, lpf_pid_t to) {
        const std::size_t hash = hash_keys({test.seed, from, to});
        return generate_words(hash, from, test.seed % 5 == 0 ? 0 : derive_count(hash, 15));
      };
      Words sent, expected, received(3);
      std::vector<int> counts;
      std::vector<std::size_t> expected_counts;
      for (lpf_pid_t rank = 0; rank < group.size(); ++rank) {
        const Words outgoing = generate_block(group.rank(), rank);
        const Words incoming = generate_block(rank, group.rank());
        sent.insert(sent.end(), outgoing.begin(), outgoing.end());
        expected.insert(expected.end(), incoming.begin(), incoming.end());
        counts.push_back(static_cast<int>(outgoing.size()));
        expected_counts.push_back(incoming.size());
      }
      EXPECT_EQ(group.alltoallv(sent, counts, received), expected_counts);
      EXPECT_TRUE(received == expected);
    });
  });
}

TEST(CppGroup, EachCollectiveDeliversQueuesOnce) {
  run([](Section& self) {
    auto queue = self.create_queue<int>();
    const auto expect_delivery = [&](const std::function<void()>& collective) {
      queue.send((self.pid() + 1) % self.nprocs(), 1);
      collective();
      EXPECT_EQ(queue.size(), 1U);
    };
    for (const Group& group : {Group(self), self.split(self.pid() % 2)}) {
      Words words(std::size_t{5000} * group.size()), received(words.size());
      const auto slot = self.share(words);
      self.sync();
      expect_delivery([&] { group.allgather(std::array<char, 300>{}); });
      expect_delivery([&] { group.broadcast(slot, 0); });
      expect_delivery([&] { group.allcombine(words, std::plus()); });
      expect_delivery([&] { group.scan_elements(words, compose_maps); });
      expect_delivery([&] { group.alltoall(words, received); });
      expect_delivery([&] { group.alltoallv(words, std::vector(group.size(), 5000), received); });
    }
  });
}

TEST(CppGroup, ExceptionOfFoldLeavesSectionUsable) {
  run([](Section& self) {
    Words words(5000);
    const auto fail = [](std::uint64_t, std::uint64_t) -> std::uint64_t {
      throw std::range_error("in fold");
    };
    if (self.nprocs() > 1)
      expect_exception<std::range_error>([&] { self.scan_elements(words, fail); }, "in fold");
    EXPECT_EQ(self.scan(1U, std::plus()), self.pid() + 1);
  });
}

TEST(CppGroup, RejectsInvalidArguments) {
  run([](Section& self) {
    const Group alone = self.split(self.pid());
    Words two(2), three(3);
    const auto expect_rejected_counts = [&](const std::vector<int>& counts, const char* expected) {
      expect_exception([&] { alone.alltoallv(two, counts, three); }, expected);
    };
    expect_rejected_counts({1, 1}, "send_counts has 2 elements, but there are 1 members");
    expect_rejected_counts({1}, "the sum of send_counts is 1, but send has 2 elements");
    expect_rejected_counts({3}, "send_counts[0] is negative, or exceeds the 2 remaining");
    expect_rejected_counts({-1}, "send_counts[0] is negative");
    expect_exception([&] { alone.alltoall(two, three); }, "send has 2 elements and receive has 3");
    expect_exception([&] { alone.alltoall(two, two); }, "alltoall: send and receive overlap");
    expect_exception([&] { alone.broadcast(0, 1); }, "root=1 is not a member: the group has 1");
    expect_exception([&] { static_cast<void>(alone.get_pid(1)); }, "member_rank=1 is not a member");
    Words sent(self.nprocs() + 1), received(sent.size());
    if (self.nprocs() > 1) expect_exception([&] { self.alltoall(sent, received); }, "multiple");
  });
}

#ifdef LPF_DEBUG_CORE_H
TEST(CppGroup, DebugLayerRejectsRangesOfDifferentSizes) {
  run([](Section& self) {
    if (self.nprocs() == 1) return;
    Words words(std::size_t{self.nprocs()} * (self.pid() + 1)), received(words.size());
    expect_exception([&] { self.alltoall(words, received); }, "alltoall: the range has");
    expect_exception([&] { self.allcombine(words, std::plus()); }, "allcombine: the range has");
    expect_exception([&] { self.scan_elements(words, compose_maps); }, "scan_elements: the range");
  });
}
#endif

}  // namespace
}  // namespace lpf::test
