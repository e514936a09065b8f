#include "block.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <string>
#include <utility>

namespace {

/// Keeps the indices of a block's vertices within 32 bits.
constexpr std::uint64_t max_block_edges = 2'000'000'000;

/// In edges; enough to cover the latency of main memory.
constexpr std::size_t prefetch_distance = 16;

/// In vertices, whose sums fit the L1 cache.
constexpr std::uint32_t tile_size = 4096;

/// The union has each edge as often as the direction in which it is more frequent.
std::deque<LocalEdge> merge_directions(std::deque<LocalEdge> forward,
                                       std::deque<LocalEdge> reversed) {
  if (reversed.empty()) return forward;
  std::ranges::sort(forward);
  std::ranges::sort(reversed);
  std::deque<LocalEdge> edges;
  std::ranges::set_union(forward, reversed, std::back_inserter(edges));
  return edges;
}

/// A counting sort by the tile of the target.
std::vector<LocalEdge> sort_by_tile(const std::deque<LocalEdge>& edges, std::size_t vertex_count) {
  std::vector<std::size_t> offsets(vertex_count / tile_size + 1);
  for (const LocalEdge edge : edges) ++offsets[edge.target / tile_size];
  std::exclusive_scan(offsets.begin(), offsets.end(), offsets.begin(), std::size_t{0});
  std::vector<LocalEdge> sorted(edges.size());
  for (const LocalEdge edge : edges) sorted[offsets[edge.target / tile_size]++] = edge;
  return sorted;
}

}  // namespace

std::uint64_t Block::count_edges() const {
  std::uint64_t edge_count = 0;
  for (const Peer& peer : peers) edge_count += peer.edges.size();
  return edge_count;
}

BlockBuilder::BlockBuilder(const Partition& partition, unsigned pid, unsigned process_count)
    : partition_(partition),
      pid_(pid),
      tables_(process_count),
      edges_(process_count),
      reversed_edges_(process_count) {
  block_.peers.resize(process_count);
}

void BlockBuilder::add_edges(std::span<const Edge> edges, bool are_reversed) {
  edge_count_ += edges.size();
  if (edge_count_ > max_block_edges) {
    throw std::runtime_error("more than " + std::to_string(max_block_edges) +
                             " edges lead to the vertices of process " + std::to_string(pid_));
  }
  std::vector<Edges>& destinations = are_reversed ? reversed_edges_ : edges_;
  for (std::size_t index = 0; index < edges.size(); ++index) {
    const Edge& later = edges[std::min(index + prefetch_distance, edges.size() - 1)];
    tables_[partition_.get_owner(later.source)].prefetch_vertex(later.source);
    tables_[pid_].prefetch_vertex(later.target);

    const auto [source, target] = edges[index];
    const unsigned owner = partition_.get_owner(source);
    destinations[owner].push_back(
        {tables_[owner].add_vertex(source), tables_[pid_].add_vertex(target)});
  }
}

void BlockBuilder::add_vertex(VertexId id) {
  if (partition_.get_owner(id) == pid_) tables_[pid_].add_vertex(id);
}

std::vector<std::vector<GhostRequest>> BlockBuilder::list_ghosts() {
  std::vector<std::vector<GhostRequest>> requests(tables_.size());
  for (unsigned owner = 0; owner < tables_.size(); ++owner) {
    Peer& peer = block_.peers[owner];
    peer.edges =
        sort_by_tile(merge_directions(std::move(edges_[owner]), std::move(reversed_edges_[owner])),
                     get_ids().size());
    const std::vector<VertexId>& ids = tables_[owner].get_ids();
    std::vector<std::uint64_t> edge_counts(ids.size());
    for (const LocalEdge edge : peer.edges) ++edge_counts[edge.source];
    if (owner == pid_) {
      block_.out_degrees = std::move(edge_counts);
      continue;
    }
    peer.ghost_count = ids.size();
    requests[owner].resize(ids.size());
    for (std::size_t ghost = 0; ghost < ids.size(); ++ghost) {
      requests[owner][ghost] = {ids[ghost], edge_counts[ghost]};
    }
    tables_[owner] = {};
  }
  return requests;
}

void BlockBuilder::export_vertices(unsigned pid, std::span<const GhostRequest> requests) {
  for (const auto& [id, edge_count] : requests) {
    const std::uint32_t vertex = tables_[pid_].add_vertex(id);
    block_.peers[pid].exported_vertices.push_back(vertex);
    block_.out_degrees.resize(get_ids().size());
    block_.out_degrees[vertex] += edge_count;
  }
}

Block BlockBuilder::build_block(std::uint64_t graph_vertex_count) && {
  block_.graph_vertex_count = graph_vertex_count;
  block_.ids = get_ids();
  block_.out_degrees.resize(block_.ids.size());
  return std::move(block_);
}
