#include "header.hpp"

#include <algorithm>
#include <cinttypes>

#include "graph.hpp"

namespace {

/// More rows of words than this are unreadable data, not a title and column names.
constexpr unsigned max_title_rows = 5;

constexpr const char* bipartite_hint =
    "; add the size of the first vertex set to the second column, and pass the result as a plain "
    "edge list with --undirected";

struct Signature {
  const char *prefix, *substring, *format_name;
};

/// Matched in this order against a line in lower case, with its newline.
constexpr Signature unsupported_formats[]{{"*vertices", "", "Pajek"},
                                          {"*network", "", "Pajek"},
                                          {"digraph", "", "DOT"},
                                          {"strict ", "graph", "DOT"},
                                          {"graph", "{", "DOT"},
                                          {"graph", "[", "GML"},
                                          {"creator \"", "", "GML"},
                                          {"graph\n", "", "GML or DOT"},
                                          {"<", "", "XML (GraphML, GEXF) or RDF"},
                                          {"{", "", "JSON or DOT"},
                                          {"[", "", "JSON"},
                                          {"nodedef>", "", "GDF"},
                                          {"dl\n", "", "UCINET DL"},
                                          {"dl ", "=", "UCINET DL"},
                                          {"leda.graph", "", "LEDA"},
                                          {"adjacencygraph", "", "Ligra"}};

bool contains(std::string_view text, std::string_view substring) {
  return text.find(substring) != std::string_view::npos;
}

/// The current line in lower case, with spaces for separators, and no comment mark or indentation.
std::string normalize_line(const RowReader& rows) {
  std::string text = to_lowercase(rows.get_line());
  std::ranges::replace_if(
      text, [](char c) { return c == '\t' || c == ',' || c == ';'; }, ' ');
  return text.erase(0, text.find_first_not_of("#%\" ")) + '\n';
}

void reject_unsupported_formats(const RowReader& rows, std::string_view text) {
  for (const auto& [prefix, substring, format_name] : unsupported_formats) {
    if (!text.starts_with(prefix) || !contains(text, substring)) continue;
    throw rows.make_error(std::string("the ") + format_name +
                          " format is not supported; export the graph as an edge list with "
                          "integer vertices, for example with NetworkX or igraph");
  }
}

void set_size(const RowReader& rows, GraphSize size, Header& header) {
  const auto [max_vertices, max_edges] = header.max_size;
  if (size.vertex_count > max_vertices || size.edge_count > max_edges) {
    throw rows.make_error("the header declares " + std::to_string(size.vertex_count) +
                          " vertices and " + std::to_string(size.edge_count) +
                          " edges; the limits are " + std::to_string(max_vertices) + " and " +
                          std::to_string(max_edges) + " for this process count");
  }
  header.has_size = true;
  header.size = size;
}

GraphSize parse_size(const RowReader& rows, std::size_t vertex_column, std::size_t edge_column) {
  return {rows.parse_field(vertex_column, "a vertex count"),
          rows.parse_field(edge_column, "an edge count")};
}

/// "%%MatrixMarket matrix coordinate FIELD SYMMETRY", then "ROWS COLUMNS ENTRIES".
Header read_matrix_market_header(RowReader& rows, std::string_view banner, GraphSize max_size) {
  if (!contains(banner, " matrix ") || !contains(banner, " coordinate ")) {
    throw rows.make_error(
        "a Matrix Market array or vector is not supported; save it as a coordinate matrix");
  }
  Header header;
  header.max_size = max_size;
  header.format = Format::matrix_market;
  header.is_undirected = contains(banner, "symmetric") || contains(banner, "hermitian");
  if (!header.is_undirected && !contains(banner, "general")) {
    throw rows.make_error(
        "expected the Matrix Market symmetry general, symmetric, skew-symmetric or hermitian");
  }
  rows.read_next_row();
  const GraphSize size = parse_size(rows, 0, 2);
  if (rows.parse_field(1, "a column count") != size.vertex_count) {
    throw rows.make_error(std::string("a rectangular Matrix Market matrix is a bipartite graph, "
                                      "which is not supported") +
                          bipartite_hint);
  }
  set_size(rows, size, header);
  rows.read_next_row();
  return header;
}

/// "p PROBLEM VERTICES EDGES".
Header read_dimacs_header(RowReader& rows, GraphSize max_size) {
  const std::string problem = to_lowercase(rows.get_fields()[1]);
  Header header;
  header.max_size = max_size;
  header.format = Format::dimacs;
  header.is_undirected = problem == "edge" || problem == "edges" || problem == "col";
  if (!header.is_undirected && problem != "sp" && problem != "max" && problem != "min") {
    throw rows.make_error("the DIMACS problem '" + problem +
                          "' is not supported; convert it to sp, max, min, edge or col");
  }
  set_size(rows, parse_size(rows, 2, 3), header);
  rows.read_next_row();
  return header;
}

/// "% sym|asym|bip WEIGHTS", then optionally "% EDGES VERTICES VERTICES".
void parse_konect_comment(const RowReader& rows, const std::string& text, Header& header) {
  const std::string structure = text.substr(0, text.find_first_of(" \n"));
  if (structure == "bip") {
    throw rows.make_error(std::string("a bipartite KONECT graph is not supported") +
                          bipartite_hint);
  }
  if (structure == "sym" || structure == "asym") {
    if (contains(text, "dynamic")) {
      throw rows.make_error(
          "a dynamic KONECT graph, which also removes edges, is not supported; export a snapshot");
    }
    header.format = Format::edge_list;
    header.is_undirected = structure == "sym";
  }
  GraphSize size;
  if (header.format == Format::edge_list && !header.has_size &&
      std::sscanf(text.c_str(), "%" SCNu64 "%" SCNu64, &size.edge_count, &size.vertex_count) == 2) {
    set_size(rows, size, header);
  }
}

/// "# Undirected graph", "# Nodes: VERTICES Edges: EDGES" and "# FromNodeId ToNodeId".
void parse_snap_comment(const RowReader& rows, const std::string& text, Header& header) {
  header.is_undirected |= text.starts_with("undirected ") || text == "undirected\n";
  header.mentions_symmetry |= contains(text, "undirected") || contains(' ' + text, " symmetric");
  if (text.starts_with("fromnodeid")) header.format = Format::edge_list;
  GraphSize size;
  if (std::sscanf(text.c_str(), "nodes: %" SCNu64 " edges: %" SCNu64, &size.vertex_count,
                  &size.edge_count) == 2) {
    set_size(rows, size, header);
  }
}

ColumnNames parse_column_names(std::string_view line) {
  Fields fields;
  split_fields(line, fields);
  ColumnNames names;
  for (const std::string_view name : fields) {
    if (name != "->") names.push_back(to_lowercase(name));
  }
  return names;
}

/// "# NAMES" or "# LABEL: NAMES". Ignores an empty comment and a horizontal rule.
void parse_comment_names(std::string_view line, Header& header) {
  const std::size_t colon = line.find(": ");
  const std::size_t start =
      line.find_first_not_of("#%-= \t", colon == std::string_view::npos ? 0 : colon + 1);
  if (start != std::string_view::npos)
    header.comment_names = parse_column_names(line.substr(start));
}

/// A first row such as "x 2" is an invalid edge, not a title.
bool is_title(const Fields& fields) {
  const auto is_numeric = [](std::string_view field) {
    return field.find_first_of("-0123456789") == 0;
  };
  return !is_numeric(fields.front()) && (fields.size() < 2 || !is_numeric(fields[1]));
}

}  // namespace

Header read_header(RowReader& rows, Format format, unsigned process_count) {
  const GraphSize max_size{max_declared_vertices_per_process * process_count,
                           max_edges_per_process * process_count};
  Header header;
  header.max_size = max_size;
  unsigned title_row_count = 0;
  const Fields& fields = rows.get_fields();
  while (rows.read_next_line()) {
    if (fields.empty()) continue;
    const std::string text = normalize_line(rows);
    if (text.starts_with("matrixmarket")) return read_matrix_market_header(rows, text, max_size);
    if (rows.is_comment()) {
      if (contains(fields.front(), "%")) parse_konect_comment(rows, text, header);
      parse_comment_names(rows.get_line(), header);
    } else {
      reject_unsupported_formats(rows, text);
      if (text.starts_with("p ") && fields.size() >= 4 && parse_integer(fields.back())) {
        return read_dimacs_header(rows, max_size);
      }
      const bool is_dimacs_comment = text.starts_with("c ") || text == "c\n";
      if (!is_dimacs_comment && (!is_title(fields) || ++title_row_count > max_title_rows)) break;
      header.column_names = parse_column_names(rows.get_line());
      header.comment_names.clear();
    }
    parse_snap_comment(rows, text, header);
  }
  if (format != Format::unknown) header.format = format;
  if (format == Format::metis) set_size(rows, parse_size(rows, 0, 1), header);
  return header;
}
