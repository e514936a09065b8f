// A graph as it is read or generated: batches of edges, in any order and on any process.
#pragma once

#include <cstdint>
#include <vector>

/// Building a graph takes about 20 bytes per edge and up to 100 per vertex.
inline constexpr std::uint64_t max_edges_per_process = 200'000'000;

/// A file can declare any number of isolated vertices in a few bytes.
inline constexpr std::uint64_t max_declared_vertices_per_process = 100'000'000;

/// In edges. Bounds the buffers of a superstep; 1 MiB stays in the cache.
inline constexpr std::size_t batch_size = 1 << 16;

/// The number of a vertex in the input.
using VertexId = std::uint64_t;

struct Edge {
  VertexId source, target;
};

struct Batch {
  std::vector<Edge> edges;
  std::vector<VertexId> vertices;  ///< Those that may have no edge.
};

/// One process's part of the input. A repeated edge counts each time.
struct GraphPart {
  std::vector<Batch> batches;
  bool is_undirected = false;
  std::uint64_t declared_vertex_count = 0;
};

/// Part `pid` of a random graph in which a few vertices attract most edges. The graph depends only
/// on `edge_count`.
[[nodiscard]] GraphPart generate_graph(std::uint64_t edge_count, unsigned pid,
                                       unsigned process_count);
