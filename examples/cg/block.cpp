#include "block.hpp"

#include <algorithm>
#include <iterator>

namespace cg {
namespace {

/// The indices must not decrease from call to call.
void add_index(std::vector<Range>& ranges, Index index) {
  if (ranges.empty() || ranges.back().end < index) ranges.push_back({index, index});
  ranges.back().end = index + 1;
}

std::vector<Index> list_halo_columns(const Matrix& matrix, Range owned) {
  std::vector<Index> halo;
  std::ranges::copy_if(matrix.columns, std::back_inserter(halo),
                       [&](Index column) { return !owned.contains(column); });
  std::ranges::sort(halo);
  halo.erase(std::unique(halo.begin(), halo.end()), halo.end());
  return halo;
}

}  // namespace

Block::Block(Matrix owned_rows, unsigned pid, unsigned nprocs)
    : matrix(std::move(owned_rows)), global_rows(get_owned_rows(matrix.order, pid, nprocs)) {
  const std::vector<Index> halo = list_halo_columns(matrix, global_rows);
  const auto find_halo_index = [&](Index column) {
    return global_rows.size() +
           static_cast<Index>(std::ranges::lower_bound(halo, column) - halo.begin());
  };
  vector_size = find_halo_index(matrix.order);

  for (unsigned owner = 0; owner < nprocs; ++owner) {
    const Range columns = get_owned_rows(matrix.order, owner, nprocs);
    const Range elements{find_halo_index(columns.begin), find_halo_index(columns.end)};
    if (elements.size() > 0) neighbours.push_back({owner, {}, elements});
  }

  for (Index row = 0; row < global_rows.size(); ++row) {
    bool is_interior = true;
    for (Index k = matrix.row_offsets[row]; k < matrix.row_offsets[row + 1]; ++k) {
      Index& column = matrix.columns[k];
      if (global_rows.contains(column)) {
        column -= global_rows.begin;
        continue;
      }
      is_interior = false;
      column = find_halo_index(column);
      const auto owner = std::ranges::partition_point(neighbours, [&](const Neighbour& neighbour) {
        return neighbour.received_elements.end <= column;
      });
      add_index(owner->sent_elements, row);
    }
    add_index(is_interior ? interior_rows : boundary_rows, row);
  }
}

double Block::multiply_rows(std::span<const Range> row_ranges, const double* p, double* q) const {
  const Index* columns = matrix.columns.data();
  const double* values = matrix.values.data();
  double dot_product = 0;
  for (const Range rows : row_ranges) {
    std::size_t k = matrix.row_offsets[rows.begin];
    for (std::size_t row = rows.begin; row < rows.end; ++row) {
      const std::size_t end = matrix.row_offsets[row + 1];
      double sum = 0;
      for (; k < end; ++k) sum += values[k] * p[columns[k]];
      q[row] = sum;
      dot_product += p[row] * sum;
    }
  }
  return dot_product;
}

}  // namespace cg
