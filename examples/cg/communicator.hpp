// The communication of conjugate gradients. Both patterns are the same in each iteration, so each
// is captured once, as a plan.
#pragma once

#include <lpf/lpf.hpp>
#include <numeric>

#include "block.hpp"

namespace cg {

/// For Solver. The constructor, exchange_halo() and sum() are collective.
class Communicator {
 public:
  using Error = lpf::CollectiveError;

  Communicator(const lpf::Section& self, const Block& block)
      : pid_(self.pid()),
        vector_(self.allocate<double>(block.vector_size)),
        terms_(self.allocate<double>(self.nprocs())),
        halo_plan_(capture_halo_exchange(self, block)),
        allgather_plan_(self.capture([&] {
          for (lpf_pid_t pid = 0; pid < self.nprocs(); ++pid) {
            if (pid != pid_) self.put(terms_, pid_, pid, terms_, pid_);
          }
        })) {}

  [[nodiscard]] double* get_vector() const { return vector_.data(); }

  template <typename Overlap>
  void exchange_halo(Overlap overlap) const {
    halo_plan_.run(overlap);
  }

  [[nodiscard]] double sum(double term) const {
    terms_[pid_] = term;
    allgather_plan_.run();
    return std::accumulate(terms_.begin(), terms_.end(), 0.0);
  }

 private:
  [[nodiscard]] lpf::Plan capture_halo_exchange(const lpf::Section& self,
                                                const Block& block) const {
    // Each process tells its neighbours at which offset of its vector their elements belong.
    std::vector<Index> local_offsets(self.nprocs());
    std::vector<Index> remote_offsets(self.nprocs());
    for (const Neighbour& neighbour : block.neighbours)
      local_offsets[neighbour.pid] = neighbour.received_elements.begin;
    self.alltoall(local_offsets, remote_offsets);

    return self.capture([&] {
      for (const Neighbour& neighbour : block.neighbours) {
        Index offset = remote_offsets[neighbour.pid];
        for (const Range elements : neighbour.sent_elements) {
          self.put(vector_, elements.begin, neighbour.pid, vector_, offset, elements.size());
          offset += elements.size();
        }
      }
    });
  }

  lpf_pid_t pid_;
  lpf::Allocated<double> vector_, terms_;
  lpf::Plan halo_plan_, allgather_plan_;
};

}  // namespace cg
