// One process's rows, and the halo that their product with a vector needs.
#pragma once

#include <span>

#include "matrix.hpp"

namespace cg {

struct Neighbour {
  unsigned pid;
  /// The local elements that it needs, in the order of its halo.
  std::vector<Range> sent_elements;
  /// The elements of the local halo that it owns.
  Range received_elements;
};

/// A local vector has the process's own elements first, and then the halo: the elements of other
/// processes that its rows refer to, in global order.
struct Block {
  /// No communication is needed: by symmetry, a neighbour needs the rows that refer to it.
  Block(Matrix owned_rows, unsigned pid, unsigned nprocs);

  /// Sets q = Ap in `row_ranges`, and returns the dot product of p and q over these rows.
  double multiply_rows(std::span<const Range> row_ranges, const double* p, double* q) const;

  /// The columns are indices of a local vector.
  Matrix matrix;
  Range global_rows;
  /// Including the halo.
  Index vector_size = 0;
  /// Only boundary rows refer to the halo.
  std::vector<Range> interior_rows, boundary_rows;
  std::vector<Neighbour> neighbours;
};

}  // namespace cg
