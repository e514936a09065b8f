// The queues and strided messages of lpf.hpp.
#include <array>
#include <numeric>

#include "cpp_harness.hpp"

namespace lpf::test {
namespace {

template <typename Range>
auto copy_to_vector(const Range& range) {
  return std::vector(range.begin(), range.end());
}

struct alignas(64) AlignedValue {
  explicit AlignedValue(std::size_t number) : value(number) {}
  bool operator==(const AlignedValue&) const = default;
  std::size_t value;
};

/// What `origin` sends to `target`.
template <typename T>
std::vector<T> generate_values(std::size_t seed, lpf_pid_t origin, lpf_pid_t target) {
  const std::size_t hash = hash_keys({seed, sizeof(T), origin, target});
  std::vector<T> values;
  for (std::size_t i = derive_count(hash, sizeof(T) == 1 ? 17 : 11); i > 0; --i)
    values.push_back(static_cast<T>(hash + i));
  return values;
}

template <typename T>
void send_generated_values(const Section& self, Queue<T>& queue, std::size_t seed) {
  for (lpf_pid_t target = 0; target < self.nprocs(); ++target) {
    const std::vector<T> values = generate_values<T>(seed, self.pid(), target);
    const std::size_t half = values.size() / 2;
    for (std::size_t i = 0; i < half; ++i) queue.send(target, values[i]);
    queue.send_range(target, View<T>(values.data() + half, values.data() + values.size()));
  }
}

template <typename T>
void expect_generated_values(const Section& self, const Queue<T>& queue, std::size_t seed) {
  std::vector<T> expected;
  for (lpf_pid_t origin = 0; origin < self.nprocs(); ++origin) {
    const std::vector<T> values = generate_values<T>(seed, origin, self.pid());
    const View<T> view = queue.get_values_from(origin);
    EXPECT_TRUE(copy_to_vector(view) == values) << "seed " << seed << ", origin " << origin;
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(view.data()) % alignof(T), 0U);
    expected.insert(expected.end(), values.begin(), values.end());
  }
  EXPECT_EQ(queue.size(), expected.size());
  EXPECT_TRUE(copy_to_vector(queue) == expected) << "seed " << seed;
}

TEST(CppQueue, DeliversRandomTrafficInOrder) {
  run([](Section& self) {
    for (std::size_t first_seed = 0; first_seed < 24; first_seed += 8) {
      auto bytes = self.create_queue<char>();
      auto aligned = self.create_queue<AlignedValue>();
      for (std::size_t seed = first_seed; seed < first_seed + 8; ++seed) {
        send_generated_values(self, bytes, seed);
        send_generated_values(self, aligned, seed);
        self.sync();
        expect_generated_values(self, bytes, seed);
        expect_generated_values(self, aligned, seed);
      }
    }
  });
}

TEST(CppQueue, DeliversSizesAroundInitialCapacityFromOneSender) {
  run([](Section& self) {
    const lpf_pid_t last = self.nprocs() - 1;
    for (const std::size_t count : {4087, 4088, 4089, 4096, 3'000'000}) {
      auto queue = self.create_queue<char>();
      const std::string text(count, 'x');
      if (self.pid() == last) queue.send_range(0, text);
      queue.send(0, 'y');
      self.sync();
      EXPECT_TRUE(std::string(queue.begin(), queue.end()) ==
                  (self.pid() == 0 ? std::string(last, 'y') + text + 'y' : ""));
    }
  });
}

TEST(CppQueue, IsEmptyUntilSyncAndAfterSyncWithoutSends) {
  run([](Section& self) {
    auto queue = self.create_queue<int>();
    queue.send(self.pid(), 1);
    queue.send((self.pid() + 1) % self.nprocs(), 1);
    EXPECT_TRUE(queue.empty() && queue.begin() == queue.end());
    self.sync();
    EXPECT_EQ(copy_to_vector(queue), (std::vector{1, 1}));
    for (int i = 0; i < 2; ++i) {
      self.sync();
      EXPECT_TRUE(queue.empty() && queue.begin() == queue.end());
    }
  });
}

TEST(CppQueue, ForwardsWhileIteratingAfterMove) {
  run([](Section& self) {
    auto original = self.create_queue<lpf_pid_t>();
    original.send_range(self.pid(), std::vector<lpf_pid_t>(5000, self.pid()));
    auto queue = self.create_queue<lpf_pid_t>();
    queue = std::move(original);
    for (lpf_pid_t hop = 0; hop < self.nprocs(); ++hop) {
      self.sync();
      for (const lpf_pid_t& value : queue) queue.send((self.pid() + 1) % self.nprocs(), value);
    }
    self.sync();
    EXPECT_EQ(copy_to_vector(queue), std::vector<lpf_pid_t>(5000, self.pid()));
  });
}

TEST(CppQueue, GrowsInSuperstepWithPutsAndGets) {
  run([](Section& self) {
    const lpf_pid_t next = (self.pid() + 1) % self.nprocs();
    const lpf_pid_t previous = (self.pid() + self.nprocs() - 1) % self.nprocs();
    std::array<lpf_pid_t, 3> pids{self.pid()};
    const auto slot = self.share(pids);
    auto queue = self.create_queue<char>();
    self.sync();
    self.put(slot, 0, next, slot, 1);
    self.get(next, slot, 0, slot, 2);
    queue.send_range(next, std::string(100'000, 'x'));
    self.sync();
    EXPECT_EQ(pids, (std::array{self.pid(), previous, next}));
    EXPECT_EQ(queue.get_values_from(previous).size(), 100'000U);
  });
}

TEST(CppQueue, RejectsPidOutOfRange) {
  run([](Section& self) {
    auto queue = self.create_queue<int>();
    const std::string reason = "pid=" + std::to_string(self.nprocs()) + " is out of range";
    expect_exception([&] { queue.send(self.nprocs(), 1); }, "Queue::send: " + reason);
    expect_exception([&] { static_cast<void>(queue.get_values_from(self.nprocs())); }, reason);
  });
}

TEST(CppStrided, RandomLayoutsMatchElementWiseCopy) {
  run([](Section& self) {
    constexpr std::size_t size = 1000;
    const lpf_pid_t next = (self.pid() + 1) % self.nprocs();
    const lpf_pid_t previous = (self.pid() + self.nprocs() - 1) % self.nprocs();
    std::vector<std::size_t> source(size), destination(size);
    std::iota(source.begin(), source.end(), self.pid() * size + 1);
    const auto from = self.share(std::as_const(source));
    const auto to = self.share(destination);
    self.sync();
    for (std::size_t seed = 0; seed < 80; ++seed) {
      const auto draw = [&](std::size_t key, std::size_t limit) {
        return hash_keys({seed, key}) % limit;
      };
      const std::size_t block_count = derive_count(hash_keys({seed}), 6), block_size = draw(0, 4);
      const Strided at{draw(1, 9), draw(2, 5)}, to_at{draw(3, 9), block_size + draw(4, 2)};
      const bool is_put = seed % 2 == 0;
      const auto issue_messages = [&] {
        is_put ? self.put_strided(from, at, next, to, to_at, block_count, block_size)
               : self.get_strided(previous, from, at, to, to_at, block_count, block_size);
      };
      std::fill(destination.begin(), destination.end(), 0);
      seed % 8 < 2 ? self.capture(issue_messages).run() : issue_messages();
      self.sync();
      std::vector<std::size_t> expected(size);
      for (std::size_t block = 0; block < block_count; ++block) {
        std::iota(&expected[to_at.start + block * to_at.stride],
                  &expected[to_at.start + block * to_at.stride + block_size],
                  previous * size + 1 + at.start + block * at.stride);
      }
      EXPECT_EQ(destination, expected) << "seed " << seed;
    }
  });
}

TEST(CppStrided, RejectsOverlappingBlocksAndIndexOverflow) {
  run([](Section& self) {
    const auto slot = self.allocate<int>(16);
    self.sync();
    expect_exception(
        [&] {
          self.put_strided(slot, {0, 2}, 0, slot, {8, 1}, 2, 2);
        },
        "put_strided: to_at.stride=1 is less than block_size=2");
    expect_exception(
        [&] {
          self.get_strided(0, slot, {1, SIZE_MAX}, slot, {8, 1}, 2);
        },
        "get_strided: block_count=2 with start=1");
  });
}

}  // namespace
}  // namespace lpf::test
