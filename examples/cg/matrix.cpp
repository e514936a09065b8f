#include "matrix.hpp"

#include <cmath>

namespace cg {

Matrix generate_poisson(Grid grid, unsigned pid, unsigned nprocs) {
  Matrix matrix;
  matrix.order = grid.count_points();
  const Range rows = get_owned_rows(matrix.order, pid, nprocs);
  matrix.columns.reserve(std::size_t{7} * rows.size());
  matrix.values.reserve(std::size_t{7} * rows.size());
  const auto add_entry = [&](Index column, double value) {
    matrix.columns.push_back(column);
    matrix.values.push_back(value);
  };
  const Index plane_size = grid.nx * grid.ny;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Index x = row % grid.nx;
    const Index y = row / grid.nx % grid.ny;
    const Index z = row / plane_size;
    if (z > 0) add_entry(row - plane_size, -1);
    if (y > 0) add_entry(row - grid.nx, -1);
    if (x > 0) add_entry(row - 1, -1);
    add_entry(row, 6);
    if (x + 1 < grid.nx) add_entry(row + 1, -1);
    if (y + 1 < grid.ny) add_entry(row + grid.nx, -1);
    if (z + 1 < grid.nz) add_entry(row + plane_size, -1);
    matrix.row_offsets.push_back(static_cast<Index>(matrix.columns.size()));
  }
  return matrix;
}

std::vector<double> generate_right_hand_side(Range rows) {
  std::vector<double> b(rows.size());
  for (Index i = 0; i < rows.size(); ++i) b[i] = 1 + std::sin(rows.begin + i + 1);
  return b;
}

}  // namespace cg
