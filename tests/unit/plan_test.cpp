#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "core/copy_list.hpp"
#include "simulation.hpp"

namespace lpf::test {
namespace {

using Copies = std::vector<CopyList::Copy>;

TEST(CopyList, EqualsItsCopiesOneByOne) {
  std::mt19937 random(1);
  std::vector<std::byte> source(1 << 16);
  for (std::byte& byte : source) byte = static_cast<std::byte>(random());
  for (int round = 0; round < 500; ++round) {
    const std::size_t unit = std::array{1, 4, 8, 12, 16, 200}[random() % 6];
    const std::size_t max_factor = std::array{1, 1, 3, 20}[random() % 4];
    const std::size_t gap = unit * (random() % 2);
    const bool is_gather = random() % 2 == 0;
    Copies copies;
    std::size_t end = 0;
    for (std::size_t count = 1 + random() % 100; count > 0 && end < source.size() / 2; --count) {
      const std::size_t size = unit * (1 + random() % max_factor);
      copies.push_back({end, is_gather ? random() % (source.size() - size) : end, size});
      end += size + gap;
    }
    if (random() % 3 == 0) std::ranges::shuffle(copies, random);
    std::vector<std::byte> expected(end);
    for (const auto& [to, from, size] : copies) std::copy_n(&source[from], size, &expected[to]);
    std::vector<std::byte> actual(end);
    CopyList(copies).run_copies(actual.data(), source.data());
    ASSERT_EQ(actual, expected) << "round " << round;
  }
}

TEST(CopyList, RunsAndElementsOfOneSizeTakeOneLoop) {
  Copies run;
  Copies mixed;
  for (std::size_t i = 0; i < 1000; ++i) {
    run.push_back({8 * i, 8 * i + 64, 8});
    mixed.push_back({32 * i, i * i, 8 * (1 + i % 3)});
  }
  EXPECT_EQ(CopyList(run).get_loop_count(), 1);
  EXPECT_EQ(CopyList(mixed).get_loop_count(), 1);
  // An index list has 32 bits.
  EXPECT_EQ(CopyList({{0, 0, 8}, {8, std::size_t{1} << 32, 8}}).get_loop_count(), 2);
}

TEST(PlanCounts, SixNeighboursTakeSixPacketsAtAnySize) {
  for (const Pid extent : {3, 6}) {
    const Counts counts = simulate_grid_plan(extent);
    EXPECT_TRUE(counts.is_correct);
    EXPECT_EQ(counts.max_sent_count, 6);
  }
}

}  // namespace
}  // namespace lpf::test
