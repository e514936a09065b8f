// Unpreconditioned conjugate gradients on one process's rows.
#pragma once

#include <algorithm>
#include <cmath>
#include <string>

#include "block.hpp"

namespace cg {

/// Sets r -= alpha q, and returns the dot product of r with itself.
double update_residual(double alpha, const double* q, std::span<double> r);

/// Sets x += alpha p and p = r + beta p, in one pass.
void update_solution_and_direction(double alpha, double beta, const double* r, double* p,
                                   std::span<double> x);

/// All member functions that communicate are collective. `Communicator` provides:
/// - get_vector(): a local vector with a halo;
/// - exchange_halo(overlap): fills that halo, and calls overlap() meanwhile;
/// - sum(value): the sum over all processes, with the same rounding on each;
/// - Error: the exception for all processes to throw together.
template <typename Communicator>
class Solver {
 public:
  Solver(const Block& block, Communicator& communicator)
      : block_(block),
        communicator_(communicator),
        p_(communicator.get_vector()),
        q_(block.global_rows.size()),
        r_(q_.size()),
        x_(q_.size()) {}

  /// Iterates from x = 0 until |r| <= tolerance |b|, or for `max_iteration_count` iterations.
  /// Returns their number.
  std::size_t solve(std::span<const double> b, double tolerance, std::size_t max_iteration_count) {
    std::ranges::fill(x_, 0);
    std::ranges::copy(b, r_.begin());
    std::ranges::copy(b, p_);
    const double bb = rr_ = communicator_.sum(update_residual(0, b.data(), r_));
    threshold_ = tolerance * tolerance * bb;
    std::size_t iteration = 0;
    for (; iteration < max_iteration_count && !has_converged(); ++iteration) {
      const double pq = communicator_.sum(multiply());
      check_curvature(pq, iteration + 1);
      const double alpha = rr_ / pq;
      const double next_rr = communicator_.sum(update_residual(alpha, q_.data(), r_));
      update_solution_and_direction(alpha, next_rr / rr_, r_.data(), p_, x_);
      rr_ = next_rr;
    }
    return iteration;
  }

  /// |b - Ax|, from which the iteration's r drifts by rounding.
  [[nodiscard]] double compute_residual_norm(std::span<const double> b) {
    std::ranges::copy(x_, p_);
    multiply();
    return std::sqrt(communicator_.sum(update_residual(1, b.data(), q_)));
  }

  [[nodiscard]] bool has_converged() const { return rr_ <= threshold_; }
  [[nodiscard]] std::span<const double> get_solution() const { return x_; }

 private:
  /// Sets q = Ap, and returns this process's part of the dot product of p and q.
  double multiply() {
    double pq = 0;
    communicator_.exchange_halo(
        [&] { pq = block_.multiply_rows(block_.interior_rows, p_, q_.data()); });
    return pq + block_.multiply_rows(block_.boundary_rows, p_, q_.data());
  }

  static void check_curvature(double pq, std::size_t iteration) {
    if (pq > 0 && std::isfinite(pq)) return;
    throw typename Communicator::Error(
        (std::isfinite(pq)
             ? "the matrix is not positive definite: p'Ap <= 0 in iteration "
             : "the matrix is singular or badly scaled: p'Ap overflows in iteration ") +
        std::to_string(iteration));
  }

  const Block& block_;
  Communicator& communicator_;
  /// The search direction p, q = Ap, the residual r and the solution x.
  double* p_;
  std::vector<double> q_, r_, x_;
  /// The dot product of r with itself, and its value at convergence.
  double rr_ = 0, threshold_ = 0;
};

}  // namespace cg
