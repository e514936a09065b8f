// The local computation of PageRank, with damping 0.85. Vertices without out-edges spread their
// rank over all vertices.
#pragma once

#include "block.hpp"
#include "extent.hpp"

/// Where the message to and from each process is, by pid. A message has the sender's terms of two
/// global sums, and then its contributions (rank / out-degree) to the receiver's ghosts.
struct MessageLayout {
  explicit MessageLayout(const Block& block);

  std::vector<Extent> outgoing, incoming;
  std::size_t send_size = 0, receive_size = 0;
};

class PowerIteration {
 public:
  /// The buffers have the sizes in `layout`. All arguments must outlive the object.
  PowerIteration(const Block& block, unsigned pid, const MessageLayout& layout,
                 std::span<double> send_buffer, std::span<double> receive_buffer);

  /// Iterates from uniform ranks until convergence, and returns the iteration count.
  /// `exchange(overlap)` must move the messages between all different processes, and call
  /// `overlap()` meanwhile.
  template <typename Exchange>
  unsigned run(Exchange exchange) {
    reset_ranks();
    for (unsigned iteration_count = 0; iteration_count < max_iterations; ++iteration_count) {
      pack_messages();
      exchange([this] { add_local_contributions(); });
      if (sum_terms(residual_index) < tolerance) return iteration_count;
      add_ghost_contributions();
      update_ranks();
    }
    return max_iterations;
  }

  /// Of the block's vertices. The ranks of all blocks sum to 1.
  [[nodiscard]] const std::vector<double>& get_ranks() const { return ranks_; }

 private:
  friend MessageLayout;

  /// Convergence threshold on the L1 norm of the change of the ranks.
  static constexpr double tolerance = 1e-12;
  /// The error shrinks by the damping factor or better per iteration, so only rounding error
  /// remains after this many.
  static constexpr unsigned max_iterations = 200;
  // The start of a message.
  static constexpr std::size_t dangling_rank_index = 0, residual_index = 1, term_count = 2;

  void reset_ranks();
  void pack_messages();
  void add_local_contributions();
  void add_ghost_contributions();
  void update_ranks();
  [[nodiscard]] double sum_terms(std::size_t index) const;

  const Block& block_;
  unsigned pid_;
  const MessageLayout& layout_;
  std::span<double> send_buffer_, receive_buffer_;
  // By vertex.
  std::vector<double> ranks_, contributions_, sums_;
  double residual_ = 0;
};
