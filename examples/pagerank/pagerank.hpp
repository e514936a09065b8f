#pragma once

#include <lpf/lpf.hpp>

#include "iteration.hpp"
#include "progress.hpp"

/// PageRank on the blocks of all processes. Construction, destruction and run() are collective.
class PageRank {
 public:
  /// `block` must outlive the object.
  PageRank(const lpf::Section& self, const Block& block);

  /// Computes the ranks, and returns the iteration count.
  unsigned run(Progress& progress);

  /// Of the block's vertices.
  [[nodiscard]] const std::vector<double>& get_ranks() const { return iteration_.get_ranks(); }
  /// The runs of the plan so far.
  [[nodiscard]] unsigned get_superstep_count() const { return superstep_count_; }

 private:
  [[nodiscard]] lpf::Plan capture_exchange(const lpf::Section& self) const;

  MessageLayout layout_;
  lpf::Allocated<double> send_buffer_, receive_buffer_;
  lpf::Plan plan_;
  PowerIteration iteration_;
  unsigned superstep_count_ = 0;
};
