// The breadth-first search example against a sequential search.

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>
#include <sstream>
#include <utility>

#include "support/process.hpp"
#include "support/setup.hpp"

namespace lpf::test {
namespace {

/// The distance, the vertex count and the lowest vertex of each level, concatenated.
using Levels = std::vector<std::uint64_t>;

Levels compute_levels(const std::string& edge_list, std::uint64_t source, bool is_undirected) {
  std::map<std::uint64_t, std::vector<std::uint64_t>> targets;
  std::istringstream lines(edge_list);
  for (std::string line; std::getline(lines, line);) {
    std::uint64_t from = 0, to = 0;
    if (!(std::istringstream(line) >> from >> to)) continue;
    targets[from].push_back(to);
    if (is_undirected) targets[to].push_back(from);
  }
  Levels levels;
  std::set<std::uint64_t> visited{source}, frontier{source};
  for (std::uint64_t distance = 0; !frontier.empty(); ++distance) {
    levels.insert(levels.end(), {distance, frontier.size(), *frontier.begin()});
    for (const std::uint64_t vertex : std::exchange(frontier, {})) {
      for (const std::uint64_t target : targets[vertex]) {
        if (visited.insert(target).second) frontier.insert(target);
      }
    }
  }
  return levels;
}

CommandResult run_bfs(unsigned process_count, const Strings& arguments) {
  return run_command({make_lpfrun_command(process_count) +
                      Strings{get_build_directory() / "examples/bfs"} + arguments});
}

void expect_sequential_levels(unsigned process_count, const std::filesystem::path& file,
                              std::uint64_t source, bool is_undirected = false) {
  const CommandResult result =
      run_bfs(process_count, (is_undirected ? Strings{"--undirected"} : Strings{}) +
                                 Strings{file, std::to_string(source)});
  ASSERT_EQ(result.status, 0) << result;
  std::istringstream rows(result.out.substr(result.out.find('\n')));
  Levels levels;
  for (std::uint64_t number = 0; rows >> number;) levels.push_back(number);
  EXPECT_EQ(levels, compute_levels(read_file(file), source, is_undirected)) << result;
}

TEST(Search, MatchesSequentialSearchOnRandomGraphs) {
  const TemporaryDirectory directory;
  for (const unsigned process_count : {1, 2, 3, 5}) {
    std::mt19937_64 random(process_count);
    std::ostringstream text;
    for (std::uint64_t vertex = 0; vertex < 9; ++vertex)
      text << UINT64_MAX << ' ' << (vertex << 40) << '\n';
    for (int edge = 0; edge < 6000; ++edge)
      text << (random() % 4000 << 40) << ' ' << (random() % 4000 << 40) << '\n';
    expect_sequential_levels(process_count, directory.write("graph.txt", text.str()), UINT64_MAX,
                             process_count == 3);
  }
}

TEST(WikiVote, MatchesSequentialSearch) {
  const std::filesystem::path file = LPF_SHARED_DATA "/wiki-Vote.txt";
  if (!exists(file)) GTEST_SKIP() << "SNAP's graph is not at " << file;
  expect_sequential_levels(2, file, 30);
  expect_sequential_levels(5, file, 4037, true);
}

TEST(Input, SourceWithoutOutEdgesIsOnlyLevel) {
  const TemporaryDirectory directory;
  expect_sequential_levels(5, directory.write("graph.txt", "1 2\n"), 2);
}

TEST(Input, EachErrorIsPrintedOnce) {
  const TemporaryDirectory directory;
  const std::string valid = directory.write("valid.txt", "1 2\n");
  const std::string invalid = directory.write("invalid.txt", "1 2\n2 3\n3 4\n4 x\n");
  const std::pair<Strings, std::string> cases[] = {
      {{valid}, "usage: bfs"},
      {{valid, "-1"}, "SOURCE must be a vertex, not '-1'"},
      {{valid, "3"}, "the graph has no edge at vertex 3"},
      {{invalid, "1"}, invalid + ":4: 'x' is not a vertex"}};
  for (const auto& [arguments, message] : cases) {
    const CommandResult result = run_bfs(3, arguments);
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_TRUE(result.err.starts_with("bfs: " + message)) << result;
    EXPECT_EQ(result.err.find('\n') + 1, result.err.size()) << result;
  }
}

}  // namespace
}  // namespace lpf::test
