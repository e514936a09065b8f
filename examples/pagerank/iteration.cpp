#include "iteration.hpp"

#include <algorithm>
#include <cmath>

namespace {

constexpr double damping = 0.85;

/// No branch depends on the graph, so many cache misses are in flight at once.
void add_contributions(std::span<const LocalEdge> edges, const double* contributions,
                       double* sums) {
  for (const auto [source, target] : edges) sums[target] += contributions[source];
}

}  // namespace

MessageLayout::MessageLayout(const Block& block) {
  for (const Peer& peer : block.peers) {
    outgoing.push_back({send_size, PowerIteration::term_count + peer.exported_vertices.size()});
    incoming.push_back({receive_size, PowerIteration::term_count + peer.ghost_count});
    send_size += outgoing.back().size;
    receive_size += incoming.back().size;
  }
}

PowerIteration::PowerIteration(const Block& block, unsigned pid, const MessageLayout& layout,
                               std::span<double> send_buffer, std::span<double> receive_buffer)
    : block_(block),
      pid_(pid),
      layout_(layout),
      send_buffer_(send_buffer),
      receive_buffer_(receive_buffer),
      ranks_(block.ids.size()),
      contributions_(block.ids.size()),
      sums_(block.ids.size()) {}

void PowerIteration::reset_ranks() {
  std::ranges::fill(ranks_, 1 / static_cast<double>(block_.graph_vertex_count));
  residual_ = 1;
}

void PowerIteration::pack_messages() {
  double dangling_rank = 0;
  for (std::size_t v = 0; v < ranks_.size(); ++v) {
    if (block_.out_degrees[v] == 0) {
      dangling_rank += ranks_[v];
    } else {
      contributions_[v] = ranks_[v] / static_cast<double>(block_.out_degrees[v]);
    }
  }
  for (unsigned pid = 0; pid < block_.peers.size(); ++pid) {
    double* message = pid == pid_ ? &receive_buffer_[layout_.incoming[pid].offset]
                                  : &send_buffer_[layout_.outgoing[pid].offset];
    message[dangling_rank_index] = dangling_rank;
    message[residual_index] = residual_;
    std::ranges::transform(block_.peers[pid].exported_vertices, message + term_count,
                           [&](std::uint32_t vertex) { return contributions_[vertex]; });
  }
}

void PowerIteration::add_local_contributions() {
  std::ranges::fill(sums_, 0);
  add_contributions(block_.peers[pid_].edges, contributions_.data(), sums_.data());
}

void PowerIteration::add_ghost_contributions() {
  for (unsigned pid = 0; pid < block_.peers.size(); ++pid) {
    if (pid == pid_) continue;
    const double* message = &receive_buffer_[layout_.incoming[pid].offset];
    add_contributions(block_.peers[pid].edges, message + term_count, sums_.data());
  }
}

void PowerIteration::update_ranks() {
  const double base = (1 - damping + damping * sum_terms(dangling_rank_index)) /
                      static_cast<double>(block_.graph_vertex_count);
  double residual = 0;
  for (std::size_t v = 0; v < ranks_.size(); ++v) {
    const double rank = base + damping * sums_[v];
    residual += std::abs(rank - ranks_[v]);
    ranks_[v] = rank;
  }
  residual_ = residual;
}

/// All processes add the same values in the same order, so they stop in the same iteration.
double PowerIteration::sum_terms(std::size_t index) const {
  double sum = 0;
  for (const Extent& message : layout_.incoming) sum += receive_buffer_[message.offset + index];
  return sum;
}
