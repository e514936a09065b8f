#include "distribution.hpp"

#include <algorithm>

namespace {

Partition partition_graph(lpf::Section& self, const GraphPart& part) {
  std::vector<std::uint64_t> work = Partition::measure_work(part, self.nprocs());
  self.allcombine(work, std::plus());
  return {work, self.nprocs()};
}

/// Sends each element to the owner of its vertex, which `get_vertex` selects.
template <typename T, typename GetVertex>
void send_to_owners(lpf::Queue<T>& queue, const Partition& partition,
                    const std::vector<T>& elements, GetVertex get_vertex) {
  for (const T& element : elements)
    queue.send(partition.get_owner(std::invoke(get_vertex, element)), element);
}

/// One superstep per batch.
void distribute_batches(lpf::Section& self, const Partition& partition, GraphPart& part,
                        BlockBuilder& builder, Progress& progress) {
  const std::size_t round_count = self.allreduce(part.batches.size(), std::ranges::max);
  part.batches.resize(round_count);
  auto vertices = self.create_queue<VertexId>();
  auto edges = self.create_queue<Edge>();
  auto reversed_edges = self.create_queue<Edge>();
  for (std::size_t round = 0; round < round_count; ++round) {
    progress.report(
        [&] { return "distributed " + std::to_string(100 * round / round_count) + "%"; });
    Batch batch = std::move(part.batches[round]);
    send_to_owners(vertices, partition, batch.vertices, std::identity());
    send_to_owners(edges, partition, batch.edges, &Edge::target);
    if (part.is_undirected) {
      for (Edge& edge : batch.edges) std::swap(edge.source, edge.target);
      send_to_owners(reversed_edges, partition, batch.edges, &Edge::target);
    }
    self.sync();
    for (const VertexId id : vertices) builder.add_vertex(id);
    for (lpf_pid_t pid = 0; pid < self.nprocs(); ++pid) {
      builder.add_edges(edges.get_values_from(pid));
      builder.add_edges(reversed_edges.get_values_from(pid), true);
    }
  }
}

void exchange_ghosts(const lpf::Section& self, BlockBuilder& builder) {
  auto requests = self.create_queue<GhostRequest>();
  auto ghosts = builder.list_ghosts();
  for (lpf_pid_t pid = 0; pid < self.nprocs(); ++pid)
    requests.send_range(pid, std::exchange(ghosts[pid], {}));
  self.sync();
  for (lpf_pid_t pid = 0; pid < self.nprocs(); ++pid)
    builder.export_vertices(pid, requests.get_values_from(pid));
}

/// Adds the ids from 1 to the lowest bound that gives the graph `vertex_count` vertices.
void add_isolated_vertices(lpf::Section& self, std::uint64_t vertex_count, BlockBuilder& builder) {
  const auto count_vertices = [&](VertexId bound) {
    const auto is_outside = [&](VertexId id) { return id == 0 || id > bound; };
    return bound + sum_counts(self, std::ranges::count_if(builder.get_ids(), is_outside));
  };
  if (count_vertices(0) >= vertex_count) return;
  VertexId low = 0, high = vertex_count;
  while (high - low > 1) {
    const VertexId middle = (low + high) / 2;
    (count_vertices(middle) < vertex_count ? low : high) = middle;
  }
  for (VertexId id = 1; id <= high; ++id) builder.add_vertex(id);
}

}  // namespace

Block distribute_graph(lpf::Section& self, GraphPart part, Progress& progress) {
  const Partition partition = partition_graph(self, part);
  BlockBuilder builder(partition, self.pid(), self.nprocs());
  distribute_batches(self, partition, part, builder, progress);
  exchange_ghosts(self, builder);
  add_isolated_vertices(self, part.declared_vertex_count, builder);
  const std::uint64_t vertex_count = sum_counts(self, builder.get_ids().size());
  return std::move(builder).build_block(vertex_count);
}

bool detect_repeated_source(lpf::Section& self, const GraphPart& part) {
  // Equal work in every bucket, because the in-degrees say nothing about the sources.
  const Partition partition(std::vector<std::uint64_t>(self.nprocs(), 2), self.nprocs());
  const std::size_t round_count = self.allreduce(part.batches.size(), std::ranges::max);
  auto edges = self.create_queue<Edge>();
  VertexTable sources;
  std::size_t edge_count = 0;
  for (std::size_t round = 0; round < round_count; ++round) {
    if (round < part.batches.size())
      send_to_owners(edges, partition, part.batches[round].edges, &Edge::source);
    self.sync();
    edge_count += edges.size();
    for (const Edge& edge : edges) sources.add_vertex(edge.source);
    if (sum_counts(self, edge_count - sources.get_ids().size()) > 0) return true;
  }
  return false;
}
