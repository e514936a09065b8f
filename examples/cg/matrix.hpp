// Sparse matrices, and their distribution by rows.
#pragma once

#include <cstdint>
#include <vector>

namespace cg {

using Index = std::uint32_t;

/// The indices from `begin` up to, but not including, `end`.
struct Range {
  Index begin, end;

  [[nodiscard]] Index size() const { return end - begin; }
  [[nodiscard]] bool contains(Index index) const { return begin <= index && index < end; }
};

/// Consecutive rows of a symmetric matrix, in compressed sparse row format.
struct Matrix {
  Index order = 0;  ///< Of the whole matrix.
  std::vector<Index> row_offsets{0};
  std::vector<Index> columns;
  std::vector<double> values;
};

struct Grid {
  Index nx, ny, nz;

  [[nodiscard]] Index count_points() const { return nx * ny * nz; }
};

/// The rows that process `pid` owns. It owns the same elements of each vector.
[[nodiscard]] inline Range get_owned_rows(std::uint64_t order, unsigned pid, unsigned nprocs) {
  return {static_cast<Index>(order * pid / nprocs), static_cast<Index>(order * (pid + 1) / nprocs)};
}

/// Process `pid`'s rows of the 7-point Laplacian with Dirichlet boundaries.
[[nodiscard]] Matrix generate_poisson(Grid grid, unsigned pid, unsigned nprocs);

/// b_i = 1 + sin(i), for i from 1. A constant vector is often orthogonal to the eigenvectors that
/// show a matrix to be indefinite.
[[nodiscard]] std::vector<double> generate_right_hand_side(Range rows);

}  // namespace cg
