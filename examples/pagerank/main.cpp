// Ranks the vertices of a graph. The BSP program is in pagerank.cpp.

#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <stdexcept>
#include <string>

#include "distribution.hpp"
#include "pagerank.hpp"
#include "reader.hpp"

namespace {

using Clock = std::chrono::steady_clock;

constexpr const char* default_edge_count = "1000000";
constexpr std::size_t top_count = 5;

void print_usage() {
  std::printf(R"(Usage: pagerank [[--format FORMAT] [--undirected] FILE | --edges N]
Prints the five vertices of a graph that have the highest PageRank. Weights are ignored.

  FILE             an edge list (text, CSV, SNAP, KONECT), or a Matrix Market, DIMACS or METIS file
  --format FORMAT  for a file that does not declare its format: edges, adjacency or metis
  --undirected     read each edge in both directions, even if FILE does not declare that
  --edges N        a generated graph of N edges instead (default %s)

Per process, a graph has at most %s edges, and a file declares at most %s vertices.
Choose the processes with lpfrun.
)",
              default_edge_count, std::to_string(max_edges_per_process).c_str(),
              std::to_string(max_declared_vertices_per_process).c_str());
}

std::uint64_t parse_edge_count(const std::string& text, unsigned process_count) {
  const std::uint64_t max_edges = max_edges_per_process * process_count;
  const std::uint64_t edge_count = parse_integer(text).value_or(0);
  if (edge_count == 0 || edge_count > max_edges) {
    throw lpf::CollectiveError("--edges takes a number from 1 to " + std::to_string(max_edges) +
                               ", not '" + text + "'");
  }
  return edge_count;
}

struct RankedVertex {
  VertexId id;
  double rank;
};

/// Sorts `top` by rank after adding `vertex`, and drops what exceeds top_count.
void insert_vertex(std::vector<RankedVertex>& top, RankedVertex vertex) {
  // The last bits of a rank depend on the process count, so they must not break ties.
  const auto get_sort_key = [](const RankedVertex& entry) {
    return std::pair(-static_cast<float>(entry.rank), entry.id);
  };
  top.insert(std::ranges::upper_bound(top, get_sort_key(vertex), {}, get_sort_key), vertex);
  if (top.size() > top_count) top.pop_back();
}

/// Collective; only process 0 gets the result.
std::vector<RankedVertex> find_top_vertices(const lpf::Section& self, const Block& block,
                                            const std::vector<double>& ranks) {
  std::vector<RankedVertex> top;
  for (std::size_t v = 0; v < ranks.size(); ++v) insert_vertex(top, {block.ids[v], ranks[v]});
  auto candidates = self.create_queue<RankedVertex>();
  candidates.send_range(0, std::exchange(top, {}));
  self.sync();
  for (const RankedVertex& vertex : candidates) insert_vertex(top, vertex);
  return top;
}

void print_ranking(lpf::Section& self, const Block& block, Progress& progress) {
  const auto start = Clock::now();
  PageRank pagerank(self, block);
  const unsigned iteration_count = pagerank.run(progress);
  const std::chrono::duration<double> time = Clock::now() - start;

  const auto top = find_top_vertices(self, block, pagerank.get_ranks());
  const std::uint64_t edge_count = sum_counts(self, block.count_edges());
  if (self.pid() != 0) return;
  std::printf("%-20s  %s\n", "vertex", "rank");
  for (const auto& [id, rank] : top) std::printf("%-20" PRIu64 "  %#.6g\n", id, rank);
  std::printf("iterations: %u, supersteps: %u, time: %.4f s\n", iteration_count,
              pagerank.get_superstep_count(), time.count());
  std::printf("vertices: %" PRIu64 ", edges: %" PRIu64 ", processes: %u\n",
              block.graph_vertex_count, edge_count, self.nprocs());
}

void rank_generated_graph(lpf::Section& self, const std::string& edge_count) {
  Progress progress(self.pid() == 0);
  GraphPart part =
      generate_graph(parse_edge_count(edge_count, self.nprocs()), self.pid(), self.nprocs());
  print_ranking(self, distribute_graph(self, std::move(part), progress), progress);
}

void rank_file(lpf::Section& self, const std::string& path, ReadOptions options) {
  Progress progress(self.pid() == 0);
  print_ranking(self, read_graph(self, path, options, progress), progress);
}

void run_command(std::vector<std::string> arguments) {
  if (arguments.empty()) return lpf::run(rank_generated_graph, default_edge_count);
  if (arguments.size() == 2 && arguments[0] == "--edges")
    return lpf::run(rank_generated_graph, arguments[1]);
  const ReadOptions options = extract_read_options(arguments);
  if (arguments.size() != 1 || arguments[0].starts_with('-')) {
    throw std::runtime_error("expected one FILE, or --edges N; see --help");
  }
  lpf::run(rank_file, arguments[0], options);
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (argc == 2 && (arguments[0] == "--help" || arguments[0] == "-h")) {
    print_usage();
    return 0;
  }
  run_command(arguments);
} catch (const std::bad_alloc&) {
  std::fprintf(stderr, "pagerank: out of memory\n");
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "pagerank: %s\n", error.what());
  return 1;
}
