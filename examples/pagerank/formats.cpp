#include "formats.hpp"

#include <algorithm>

namespace {

/// For the formats that declare a vertex count and number the vertices from 1.
VertexId parse_declared_vertex(const GraphFile& file, std::size_t column) {
  return file.rows.parse_field(column, "a declared vertex", 1, file.header.size.vertex_count);
}

/// Adds the edge in `column` and the next one. Further columns are weights.
void add_declared_edge(GraphFile& file, std::size_t column) {
  const VertexId source = parse_declared_vertex(file, column);
  file.add_edge(source, parse_declared_vertex(file, column + 1));
  file.summary.has_weights |= file.rows.get_fields().size() > column + 2;
}

/// "SOURCE TARGET TARGET ..." or "SOURCE: TARGET TARGET ...".
void parse_adjacency_row(GraphFile& file) {
  RowReader& rows = file.rows;
  rows.split_after_label();
  const VertexId source = rows.parse_field(0, "a vertex");
  if (rows.get_fields().size() == 1) file.batch.vertices.push_back(source);
  for (std::size_t column = 1; column < rows.get_fields().size(); ++column) {
    file.add_edge(source, rows.parse_field(column, "a vertex"));
  }
}

/// "ROW COLUMN [VALUE]", for an edge from ROW to COLUMN.
void parse_matrix_market_row(GraphFile& file) { add_declared_edge(file, 0); }

/// "a SOURCE TARGET ..." or "e VERTEX VERTEX", a comment or a vertex descriptor.
void parse_dimacs_row(GraphFile& file) {
  const char* edge_tag = file.header.is_undirected ? "e" : "a";
  const std::string_view tag = file.rows.get_fields().front();
  if (tag == edge_tag) {
    add_declared_edge(file, 1);
  } else if (tag == "n") {
    file.summary.has_vertex_descriptors = true;
  } else if (!tag.starts_with('c')) {
    throw file.rows.make_error(std::string("expected a DIMACS line that starts with c, n or ") +
                               edge_tag);
  }
}

/// For the formats that need no state besides the header.
class StatelessParser : public Parser {
 public:
  StatelessParser(GraphFile& file, void (*parse)(GraphFile&)) : file_(file), parse_(parse) {}

  void parse_row() override { parse_(file_); }

 private:
  GraphFile& file_;
  void (*parse_)(GraphFile&);
};

InputError make_metis_error(const GraphFile& file, const std::string& cause) {
  return file.rows.make_error("invalid METIS file: " + cause +
                              "; for an edge list, use --format edges");
}

/// "VERTICES EDGES [FMT [NCON]]", then the neighbours of vertex i on the i-th line after that.
class MetisParser : public Parser {
 public:
  explicit MetisParser(GraphFile& file) : file_(file) {
    const RowReader& rows = file.rows;
    const std::size_t field_count = rows.get_fields().size();
    // The three digits of FMT announce vertex sizes, NCON vertex weights, and edge weights.
    fmt_ = field_count > 2 ? rows.parse_field(2, "a METIS FMT", 0, 111) : 0;
    const std::uint64_t ncon = field_count > 3 ? rows.parse_field(3, "a METIS NCON", 0, 1000) : 1;
    first_column_ = fmt_ / 100 + (fmt_ / 10 % 10 ? std::max<std::size_t>(ncon, 1) : 0);
  }

  void parse_row() override {
    if (file_.is_at_first_row) return;
    if (const std::uint64_t count = file_.header.size.vertex_count; file_.line_index > count) {
      throw make_metis_error(file_, "more lines than its " + std::to_string(count) + " vertices");
    }
    const std::size_t field_count = file_.rows.get_fields().size();
    for (std::size_t column = first_column_; column < field_count; column += fmt_ % 10 ? 2 : 1) {
      file_.add_edge(file_.line_index, parse_declared_vertex(file_, column));
    }
  }

  void check_file(const Summary& total, bool /*has_repeated_source*/) const override {
    const std::uint64_t edge_count = file_.header.size.edge_count;
    if (total.edge_count == 2 * edge_count) return;
    throw make_metis_error(file_, std::to_string(edge_count) + " edges need " +
                                      std::to_string(2 * edge_count) + " neighbours, but it has " +
                                      std::to_string(total.edge_count) + " and may be truncated");
  }

  [[nodiscard]] std::string describe_ignored_data(const Summary& /*total*/) const override {
    return fmt_ != 0 ? "the vertex and edge weights" : "";
  }

 private:
  GraphFile& file_;
  std::uint64_t fmt_;
  std::size_t first_column_;
};

}  // namespace

std::string Parser::describe_ignored_data(const Summary& total) const {
  if (total.has_weights) return "the edge weights";
  return total.has_vertex_descriptors ? "the vertex descriptors" : "";
}

std::unique_ptr<Parser> make_parser(GraphFile& file) {
  // Without data, check_edge_count() always throws.
  if (file.rows.get_fields().empty()) check_edge_count(file, {});
  switch (file.header.format) {
    case Format::adjacency_list:
      return std::make_unique<StatelessParser>(file, parse_adjacency_row);
    case Format::matrix_market:
      return std::make_unique<StatelessParser>(file, parse_matrix_market_row);
    case Format::dimacs:
      return std::make_unique<StatelessParser>(file, parse_dimacs_row);
    case Format::metis:
      return std::make_unique<MetisParser>(file);
    default:
      return make_edge_list_parser(file);
  }
}

bool parse_batch(GraphFile& file, Parser& parser) {
  file.batch.edges.reserve(batch_size);
  while (file.batch.edges.size() + file.batch.vertices.size() < batch_size) {
    if (!file.is_at_first_row && !file.rows.read_next_line()) return false;
    if (file.rows.is_comment()) continue;
    if (!file.rows.get_fields().empty()) parser.parse_row();
    file.is_at_first_row = false;
    ++file.line_index;
  }
  return true;
}

void check_edge_count(const GraphFile& file, const Summary& total) {
  const Header& header = file.header;
  // An undirected edge may be listed in both directions, and still be counted once.
  const bool lists_both_directions =
      header.is_undirected &&
      total.edge_count + total.self_loop_count == 2 * header.size.edge_count;
  // A METIS file has its own rule.
  if (header.has_size && header.format != Format::metis &&
      total.edge_count != header.size.edge_count && !lists_both_directions) {
    throw file.rows.make_error("the header declares " + std::to_string(header.size.edge_count) +
                               " edges, but the file lists " + std::to_string(total.edge_count) +
                               "; if it is not truncated, correct the header");
  }
  if (total.edge_count == 0) {
    throw file.rows.make_error("no edges: expected lines of two vertex numbers");
  }
}

void check_symmetry(const GraphFile& file, const Summary& total, std::uint64_t edge_count) {
  if (file.header.format != Format::metis || edge_count == total.edge_count) return;
  throw make_metis_error(file, "an edge is listed at only one of its two vertices");
}
