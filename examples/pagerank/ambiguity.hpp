#pragma once

#include <array>

#include "formats.hpp"

/// The number of fields that could be vertices: all of them, unless the third is not a number.
[[nodiscard]] std::size_t measure_row_width(const Fields& fields);

/// METIS files, adjacency lists and dense matrices have no signature, and can parse as edge lists.
/// This observes a file while it is read as an edge list, and throws std::runtime_error if it has
/// the structure of one of them.
class AmbiguityChecker {
 public:
  /// `file` is at its first row.
  explicit AmbiguityChecker(GraphFile& file);

  /// Call for each row: the first before parsing it, the second after.
  void check_row();
  void record_edge(VertexId source, VertexId target);

  /// Call at the end of the file.
  void check_file(const Summary& total, bool has_repeated_source) const;

 private:
  [[nodiscard]] bool has_size_line(const Summary& total) const;
  [[nodiscard]] bool is_truncated_after_size_line(const Summary& total) const;
  [[nodiscard]] bool has_metis_header(const Summary& total) const;
  [[nodiscard]] bool is_dense_matrix(const Summary& total) const;

  GraphFile& file_;
  const RowReader& rows_;
  // Of the first row.
  std::size_t field_count_, row_width_;
  std::uint64_t first_line_number_;
  std::array<std::uint64_t, 3> first_values_{};
};
