#pragma once

#include "rows.hpp"

enum class Format { unknown, edge_list, adjacency_list, matrix_market, dimacs, metis };

/// In lower case.
using ColumnNames = std::vector<std::string>;

struct GraphSize {
  std::uint64_t vertex_count = 0, edge_count = 0;
};

/// What a file declares before its first edge.
struct Header {
  Format format = Format::unknown;
  bool is_undirected = false;
  /// A comment mentions symmetry, which is not a declaration.
  bool mentions_symmetry = false;
  bool has_size = false;
  GraphSize size, max_size;
  ColumnNames column_names;
  /// The fields of the last comment, unless a title or `column_names` follow it.
  ColumnNames comment_names;
};

/// Reads comments, titles, column names and sizes. `format` applies unless the file has a Matrix
/// Market or DIMACS header. Stops with `rows` at the first line of data, or at the end of the file;
/// for METIS, at the counts. Throws std::runtime_error if the format is not supported, or
/// if the size exceeds the limits for `process_count` processes.
[[nodiscard]] Header read_header(RowReader& rows, Format format, unsigned process_count);
