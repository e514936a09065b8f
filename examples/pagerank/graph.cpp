#include "graph.hpp"

#include <random>

GraphPart generate_graph(std::uint64_t edge_count, unsigned pid, unsigned process_count) {
  const std::uint64_t vertex_count = edge_count / 10 + 2;
  const std::uint64_t first = edge_count * pid / process_count;
  const std::uint64_t last = edge_count * (pid + 1) / process_count;
  std::mt19937_64 random;
  random.discard(2 * first);
  GraphPart part;
  for (std::uint64_t index = 0; index < last - first; ++index) {
    if (index % batch_size == 0) part.batches.emplace_back();
    const VertexId source = random() % vertex_count;
    const std::uint64_t draw = random() % vertex_count;
    part.batches.back().edges.push_back({source, draw * draw / vertex_count * draw / vertex_count});
  }
  return part;
}
