// The system that the CG benchmarks solve. A run is a fixed number of iterations from x = 0.
#pragma once

#include <algorithm>
#include <cstdio>

#include "cg/solver.hpp"

namespace bench {

/// The Poisson problem with 2^exponent unknowns, on a grid that is as cubic as possible.
[[nodiscard]] inline cg::Matrix generate_cg_matrix(unsigned exponent, unsigned pid,
                                                   unsigned nprocs) {
  return cg::generate_poisson(
      {1U << exponent / 3, 1U << (exponent + 1) / 3, 1U << (exponent + 2) / 3}, pid, nprocs);
}

/// The smallest system converges soon after 40 iterations; large ones get fewer, to save time.
[[nodiscard]] inline unsigned get_cg_iteration_count(unsigned exponent) {
  return std::clamp((1U << 24) >> exponent, 5U, 40U);
}

/// The norm of b - Ax, which shows whether the programs did the same work.
inline void print_residual(unsigned pid, unsigned exponent, double residual_norm) {
  if (pid == 0) std::printf("residual %u %.9g\n", exponent, residual_norm);
}

/// Collective. `time_runs(run, iteration_count)` prints the times.
template <typename Communicator, typename TimeRuns>
void time_cg(const cg::Block& block, Communicator& communicator, unsigned pid, unsigned exponent,
             TimeRuns time_runs) {
  const std::vector<double> b = cg::generate_right_hand_side(block.global_rows);
  const unsigned iteration_count = get_cg_iteration_count(exponent);
  cg::Solver solver(block, communicator);
  time_runs([&] { solver.solve(b, 0, iteration_count); }, iteration_count);
  print_residual(pid, exponent, solver.compute_residual_norm(b));
}

}  // namespace bench
