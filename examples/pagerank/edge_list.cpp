#include <algorithm>

#include "ambiguity.hpp"
#include "formats.hpp"

namespace {

constexpr const char* row_label_hint =
    "; name every column in a header, two of them source and target; or, if the rows start with "
    "their source, use --format edges or --format adjacency";

struct Columns {
  std::size_t source = 0, target = 1;
  /// The names show that each row is one edge.
  bool declare_edge_list = false;
  /// The header names both `source` and `target`.
  bool are_named = false;
};

std::optional<std::size_t> find_column(const ColumnNames& names, const Fields& candidates) {
  const auto match = std::ranges::find_first_of(names, candidates);
  if (match == names.end()) return std::nullopt;
  return match - names.begin();
}

/// How well `name` matches `prefix`: "to" > "to_id" > "to_type" > "total" > no match, which is 0.
int score_name(std::string_view name, std::string_view prefix) {
  if (!name.starts_with(prefix)) return 0;
  std::string suffix(name.substr(prefix.size()));
  if (suffix.empty()) return 4;
  const auto is_delimiter = [](char c) { return c == '_' || c == ' ' || c == '.' || c == '-'; };
  const bool is_delimited = is_delimiter(suffix.front());
  std::erase_if(suffix, is_delimiter);
  if (suffix == "id" || suffix == "nodeid") return 3;
  return is_delimited ? 2 : 1;
}

/// The columns whose names have the highest score for any of `prefixes`.
std::vector<std::size_t> find_best_columns(const ColumnNames& names, const Fields& prefixes) {
  std::vector<std::size_t> columns;
  int best_score = 1;
  for (std::size_t column = 0; column < names.size(); ++column) {
    int score = 0;
    for (const auto prefix : prefixes) score = std::max(score, score_name(names[column], prefix));
    if (score > best_score) columns.clear();
    best_score = std::max(best_score, score);
    if (score == best_score) columns.push_back(column);
  }
  return columns;
}

/// The source and target columns, if `names` has both. Throws if either is ambiguous.
std::optional<Columns> find_named_columns(const RowReader& rows, const ColumnNames& names) {
  const auto sources = find_best_columns(names, {"source", "src", "from", "node1", "node_1"});
  const auto targets = find_best_columns(names, {"target", "dst", "dest", "to", "node2", "node_2"});
  if (sources.empty() || targets.empty()) {
    const auto source = find_column(names, {"u"});
    const auto target = find_column(names, {"v"});
    if (!source || !target) return std::nullopt;
    return Columns{*source, *target, true, true};
  }
  if (const auto& matches = sources.size() > 1 ? sources : targets; matches.size() > 1) {
    throw rows.make_error("the columns '" + names[matches[0]] + "' and '" + names[matches[1]] +
                          "' may both hold the same endpoint of an edge; rename one of them, or "
                          "use --format adjacency for an adjacency list");
  }
  // "target1" is the first column of an adjacency list.
  return Columns{sources[0], targets[0], !names[targets[0]].ends_with('1'), true};
}

/// Makes the last comment the header's `column_names` if it names the source and the target.
Columns select_columns(GraphFile& file) {
  ColumnNames& names = file.header.column_names;
  if (const auto columns = find_named_columns(file.rows, names)) return *columns;
  if (const ColumnNames& comment = file.header.comment_names;
      comment.size() == file.rows.get_fields().size()) {
    if (auto columns = find_named_columns(file.rows, comment)) {
      names = comment;
      columns->declare_edge_list &= names.size() > 2;  // Otherwise, a size line may follow.
      return *columns;
    }
  }

  const bool has_weights = find_column(names, {"weight"}).has_value();
  if (names.size() < 3) return {};
  // Data frames are saved with their row numbers in a first column that has no name.
  if (names.front().empty() || names.front() == "unnamed: 0")
    return {1, 2, has_weights || names.size() == 3};
  const auto attribute =
      find_column(names, {"id", "index", "edge", "edge_id", "eid", "time", "timestamp", "weight"});
  if (attribute && *attribute < 2 && file.header.format == Format::unknown) {
    throw file.rows.make_error("the column '" + names[*attribute] +
                               "' may not hold vertices; name two columns source and target, or "
                               "use --format adjacency or --format edges");
  }
  return {0, 1, has_weights};
}

class EdgeListParser : public Parser {
 public:
  explicit EdgeListParser(GraphFile& file) : file_(file), columns_(select_columns(file)) {
    const Header& header = file.header;
    type_column_ = find_column(header.column_names, {"type"});  // As Gephi exports it.
    if (header.format != Format::unknown) return;
    if (!header.column_names.empty())
      max_width_ = std::max<std::size_t>(header.column_names.size(), 2);
    may_have_row_index_ =
        !columns_.are_named && file.rows.get_fields().size() > columns_.source + 2;
    if (!columns_.declare_edge_list && !header.has_size) checker_.emplace(file);
  }

  void parse_row() override {
    const RowReader& rows = file_.rows;
    const Fields& fields = rows.get_fields();
    if (checker_) checker_->check_row();
    if (max_width_ && measure_row_width(fields) > *max_width_) {
      throw rows.make_error(
          std::string("the row has more fields than the header has names, so it may start with a "
                      "row label") +
          row_label_hint);
    }
    const VertexId source = rows.parse_field(columns_.source, "a vertex");
    const VertexId target = rows.parse_field(columns_.target, "a vertex");
    file_.add_edge(source, target);
    if (checker_) checker_->record_edge(source, target);
    if (type_column_ && *type_column_ < fields.size()) {
      file_.summary.undirected_count += to_lowercase(fields[*type_column_]) == "undirected";
    }
    file_.summary.has_weights |= fields.size() > 2;
  }

  void check_file(const Summary& total, bool has_repeated_source) const override {
    if (may_have_row_index_ && total.has_consecutive_sources && total.first_source <= 1 &&
        total.edge_count > 1) {
      throw file_.rows.make_error("column " + std::to_string(columns_.source + 1) +
                                  " counts from " + std::to_string(total.first_source) +
                                  ", so it may be a row index" + row_label_hint);
    }
    if (checker_) checker_->check_file(total, has_repeated_source);
    if (total.undirected_count > 0 && total.undirected_count < total.edge_count) {
      throw file_.rows.make_error(
          "a mix of directed and undirected edges is not supported; list each undirected edge as "
          "two "
          "directed ones");
    }
  }

  [[nodiscard]] std::string describe_ignored_data(const Summary& total) const override {
    if (!total.has_weights) return "";
    return "weights and all other columns but " + std::to_string(columns_.source + 1) +
           " (source) and " + std::to_string(columns_.target + 1) + " (target)";
  }

 private:
  GraphFile& file_;
  Columns columns_;
  std::optional<std::size_t> type_column_;
  /// Rows wider than their names may start with a row label, or be an adjacency list.
  std::optional<std::size_t> max_width_;
  /// The source column has no name, and two more columns follow it.
  bool may_have_row_index_ = false;
  std::optional<AmbiguityChecker> checker_;
};

}  // namespace

std::unique_ptr<Parser> make_edge_list_parser(GraphFile& file) {
  return std::make_unique<EdgeListParser>(file);
}
