#include "ambiguity.hpp"

#include <algorithm>

namespace {

/// An edge list rarely has more columns than source, target, weight and timestamp.
constexpr std::size_t typical_max_columns = 4;

constexpr const char* format_hint = "; use --format adjacency, --format metis or --format edges";

}  // namespace

std::size_t measure_row_width(const Fields& fields) {
  const bool has_text_attribute =
      fields.size() > 2 && fields[2].find_first_not_of(".0123456789") != std::string_view::npos;
  return has_text_attribute ? 2 : fields.size();
}

AmbiguityChecker::AmbiguityChecker(GraphFile& file)
    : file_(file),
      rows_(file.rows),
      field_count_(rows_.get_fields().size()),
      row_width_(measure_row_width(rows_.get_fields())),
      first_line_number_(rows_.get_line_number()) {
  for (std::size_t column = 0; column < std::min(field_count_, first_values_.size()); ++column) {
    first_values_[column] = parse_integer(rows_.get_fields()[column]).value_or(0);
  }
}

void AmbiguityChecker::check_row() {
  const Fields& fields = rows_.get_fields();
  if (fields.size() == 1 ||
      (file_.is_at_first_row && fields[0].find(':') != std::string_view::npos)) {
    throw rows_.make_error(
        std::string("expected two vertices, unless this is an adjacency list or a METIS file") +
        format_hint);
  }
  if (fields.size() != field_count_ && measure_row_width(fields) != row_width_) {
    throw rows_.make_error(
        std::to_string(fields.size()) + " fields, but line " + std::to_string(first_line_number_) +
        " has " + std::to_string(field_count_) + ", as in an adjacency list or a METIS file" +
        format_hint + " (after deleting any line of vertex and edge counts)");
  }
  Summary& summary = file_.summary;
  if (summary.edge_count < field_count_) {
    for (const std::string_view field : fields) summary.zero_count += parse_integer(field) == 0U;
  }
  for (std::size_t column = 2; column < fields.size() && summary.has_integer_extras; ++column) {
    summary.has_integer_extras = parse_integer(fields[column]).has_value();
  }
}

void AmbiguityChecker::record_edge(VertexId source, VertexId target) {
  VertexId& max_vertex = file_.summary.max_vertex;
  if (!file_.is_at_first_row) max_vertex = std::max({max_vertex, source, target});
}

/// "VERTICES EDGES", which includes a METIS file of degree 2, or "ROWS COLUMNS ENTRIES".
bool AmbiguityChecker::has_size_line(const Summary& total) const {
  const auto [first, second, third] = first_values_;
  const std::size_t edge_count = total.edge_count - 1;
  if (edge_count == 0 || total.max_vertex > first) return false;
  // Undirected edges may be listed in both directions.
  return second == edge_count || 2 * second == edge_count ||
         (first == second && third == edge_count);
}

/// The same size lines, if the vertex count fits the later rows and the edge count is too high.
bool AmbiguityChecker::is_truncated_after_size_line(const Summary& total) const {
  const auto [vertex_count, second, third] = first_values_;
  const std::uint64_t declared_count = field_count_ == 3 && second == vertex_count ? third : second;
  const std::size_t listed_count = total.edge_count - 1;
  // The vertices are numbered from 1 or from 0.
  if (listed_count == 0 || vertex_count < 2 || vertex_count - total.max_vertex > 1) return false;
  // A simple graph has at most n (n - 1) edges, and undirected ones may be listed twice.
  return declared_count > total.max_vertex &&
         (declared_count - 1) / vertex_count < vertex_count - 1 &&
         listed_count / 2 < declared_count;
}

/// "VERTICES EDGES FMT", and a line for each vertex, which is blank or has the common degree.
bool AmbiguityChecker::has_metis_header(const Summary& total) const {
  const auto [vertex_count, edge_count, fmt] = first_values_;
  const std::size_t listed_count = total.edge_count - 1;
  return field_count_ > 2 && total.has_integer_extras && fmt <= 111 && listed_count > 0 &&
         listed_count <= vertex_count && vertex_count <= total.line_count - first_line_number_ &&
         2 * edge_count % listed_count == 0 && 2 * edge_count / listed_count <= field_count_;
}

/// Square, possibly with a column of labels, and mostly zeros; or one edge in each column.
bool AmbiguityChecker::is_dense_matrix(const Summary& total) const {
  const std::uint64_t row_count = total.edge_count;
  if (row_width_ > typical_max_columns) return row_count > 1 && row_count <= field_count_;
  const bool is_square = row_count == field_count_ || row_count + 1 == field_count_;
  return is_square && row_count > 2 && (total.zero_count >= row_count || total.max_vertex <= 1);
}

void AmbiguityChecker::check_file(const Summary& total, bool has_repeated_source) const {
  if (is_dense_matrix(total)) {
    throw rows_.make_error(
        "this may be a dense matrix, which is not supported; save one edge on each line, or use "
        "--format edges or --format adjacency");
  }
  if (has_size_line(total) || has_metis_header(total)) {
    throw rows_.make_error("line " + std::to_string(first_line_number_) +
                           " may be an edge, or the vertex and edge counts of a METIS file or an "
                           "edge list; use --format edges or --format metis, or delete the line");
  }
  if (is_truncated_after_size_line(total)) {
    throw rows_.make_error("line " + std::to_string(first_line_number_) +
                           " may be the vertex and edge counts of a truncated edge list; restore "
                           "the file and delete the line, or use --format edges if it is an edge");
  }
  if (row_width_ > 2 && total.has_integer_extras && !has_repeated_source) {
    throw rows_.make_error(
        "no two lines start with the same vertex, so the columns after the second may be weights "
        "or an adjacency list; use --format edges or --format adjacency");
  }
}
