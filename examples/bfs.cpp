// Breadth-first search on message queues, with the graph reader of the PageRank example. It prints
// how many vertices lie at each distance from a source, and the lowest of them.
//
// Each vertex and its out-edges belong to one process. A level of the search is one superstep.

#include <cinttypes>
#include <cstdio>
#include <lpf/lpf.hpp>
#include <unordered_map>

#include "pagerank/reader.hpp"

namespace {

constexpr const char* usage = "usage: bfs [--format FORMAT] [--undirected] FILE SOURCE";

/// The targets of the out-edges, for each vertex that this process owns.
using Graph = std::unordered_map<VertexId, std::vector<VertexId>>;

/// The vertices at one distance from the source.
struct Level {
  std::uint64_t vertex_count = 0;
  VertexId lowest_vertex = UINT64_MAX;
};

Level merge_levels(Level a, Level b) {
  return {a.vertex_count + b.vertex_count, std::min(a.lowest_vertex, b.lowest_vertex)};
}

/// A multiplicative hash, so that regularly spaced ids spread over the processes too.
lpf_pid_t get_owner(const lpf::Section& self, VertexId vertex) {
  return (vertex * 0x9e3779b97f4a7c15 >> 32) * self.nprocs() >> 32;
}

Graph distribute_edges(const lpf::Section& self, const GraphPart& part) {
  auto edges = self.create_queue<Edge>();
  auto targets = self.create_queue<VertexId>();
  for (const Batch& batch : part.batches) {
    for (const auto [source, target] : batch.edges) {
      edges.send(get_owner(self, source), {source, target});
      part.is_undirected ? edges.send(get_owner(self, target), {target, source})
                         : targets.send(get_owner(self, target), target);
    }
  }
  self.sync();
  Graph graph;
  for (const auto [source, target] : edges) graph[source].push_back(target);
  for (const VertexId target : targets) graph.try_emplace(target);
  return graph;
}

/// Removes each vertex from `unvisited` as it is reached.
std::vector<Level> find_levels(const lpf::Section& self, Graph unvisited, VertexId source) {
  auto candidates = self.create_queue<VertexId>();
  if (self.pid() == 0) candidates.send(get_owner(self, source), source);
  self.sync();
  for (std::vector<Level> levels;;) {
    Level level;
    for (const VertexId vertex : candidates) {
      const auto entry = unvisited.extract(vertex);
      if (!entry) continue;
      level = merge_levels(level, {1, vertex});
      for (const VertexId target : entry.mapped()) candidates.send(get_owner(self, target), target);
    }
    // Like every collective, this ends the superstep, and so delivers the next candidates.
    level = self.allreduce(level, merge_levels);
    if (level.vertex_count == 0) return levels;
    levels.push_back(level);
  }
}

std::vector<Level> search_file(lpf::Section& self, const std::string& path, ReadOptions options,
                               VertexId source) {
  Progress progress(self.pid() == 0);
  Graph graph = distribute_edges(self, read_edges(self, path, options, progress));
  return find_levels(self, std::move(graph), source);
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<std::string> arguments(argv + 1, argv + argc);
  const ReadOptions options = extract_read_options(arguments);
  if (arguments.size() != 2) throw std::runtime_error(usage);
  const auto source = parse_integer(arguments[1]);
  if (!source) throw std::runtime_error("SOURCE must be a vertex, not '" + arguments[1] + "'");

  const std::vector<Level> levels = lpf::run(search_file, arguments[0], options, *source);
  if (levels.empty()) throw std::runtime_error("the graph has no edge at vertex " + arguments[1]);
  std::printf("distance  vertices  lowest\n");
  for (std::size_t distance = 0; distance < levels.size(); ++distance) {
    std::printf("%8zu  %8" PRIu64 "  %" PRIu64 "\n", distance, levels[distance].vertex_count,
                levels[distance].lowest_vertex);
  }
} catch (const std::bad_alloc&) {
  std::fprintf(stderr, "bfs: out of memory\n");
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bfs: %s\n", error.what());
  return 1;
}
