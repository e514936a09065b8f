// One process's vertices and their in-edges. Nothing here communicates.
#pragma once

#include <deque>
#include <span>

#include "partition.hpp"
#include "vertex_table.hpp"

/// An edge between indices. `target` is a vertex of the block.
struct LocalEdge {
  std::uint32_t source, target;

  auto operator<=>(const LocalEdge&) const = default;
};

/// A block's relation to one process. A *ghost* is a source that another process owns.
struct Peer {
  /// From the peer's vertices. The sources index its ghosts, or the block's own vertices.
  std::vector<LocalEdge> edges;
  std::size_t ghost_count = 0;
  /// The block's vertices that are ghosts of the peer, in the peer's order.
  std::vector<std::uint32_t> exported_vertices;
};

struct Block {
  [[nodiscard]] std::uint64_t count_edges() const;

  std::uint64_t graph_vertex_count = 0;
  std::vector<VertexId> ids;
  std::vector<std::uint64_t> out_degrees;
  std::vector<Peer> peers;  ///< By pid, including the block's own.
};

/// Tells the owner of `id` that a block has `edge_count` edges from it.
struct GhostRequest {
  VertexId id;
  std::uint64_t edge_count;
};

/// Call the functions in the order of their declarations.
class BlockBuilder {
 public:
  BlockBuilder(const Partition& partition, unsigned pid, unsigned process_count);

  /// The process owns the targets. `are_reversed` marks the mirror images of undirected edges.
  void add_edges(std::span<const Edge> edges, bool are_reversed = false);
  /// Does nothing if another process owns `id`.
  void add_vertex(VertexId id);

  /// Ends the edges. Returns the requests for each process, by pid.
  [[nodiscard]] std::vector<std::vector<GhostRequest>> list_ghosts();
  void export_vertices(unsigned pid, std::span<const GhostRequest> requests);

  /// Of the process's own vertices. add_vertex() may still add to them.
  [[nodiscard]] const std::vector<VertexId>& get_ids() const { return tables_[pid_].get_ids(); }

  [[nodiscard]] Block build_block(std::uint64_t graph_vertex_count) &&;

 private:
  using Edges = std::deque<LocalEdge>;  // Unlike a vector, it never needs twice its size to grow.

  const Partition& partition_;
  unsigned pid_;
  // By the owner of the source.
  std::vector<VertexTable> tables_;
  std::vector<Edges> edges_, reversed_edges_;
  std::uint64_t edge_count_ = 0;
  Block block_;
};
