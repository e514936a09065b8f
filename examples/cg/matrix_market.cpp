#include "matrix_market.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <fstream>
#include <limits>
#include <numeric>

#include "parse_number.hpp"

namespace cg {
namespace {

/// With their transposes, the entries must be countable by an Index.
constexpr Index max_entry_count = std::numeric_limits<Index>::max() / 2;
/// Relative to the diagonal. It admits the rounding errors of assembling the triangles separately.
constexpr double symmetry_tolerance = 1e-12;
constexpr const char* text_advice =
    "; the file must be uncompressed ASCII or UTF-8 text, with LF or CRLF line ends";

struct Entry {
  Index row, column;
  double value;
  std::size_t line_number;
};

constexpr auto get_position = [](const Entry& entry) { return std::pair(entry.row, entry.column); };

struct Header {
  bool is_pattern = false, is_symmetric = false;
  Index order = 0, entry_count = 0;
};

/// Splits the lines of a file at white space.
class LineReader {
 public:
  explicit LineReader(const std::string& path) : file_(path) {
    if (file_) file_.peek();
    if (file_.fail()) throw make_error(path, ": ", std::strerror(errno));
  }

  /// Skips blank lines. A header is converted to lower case; elsewhere a '%' starts a comment.
  /// False at the end of the file.
  bool read_line(bool is_header = false) {
    constexpr std::string_view white_space = " \t\r";
    constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
    fields.clear();
    while (fields.empty() && file_.peek() != EOF) {
      ++line_number;
      if (!file_.getline(buffer_.data(), static_cast<std::streamsize>(buffer_.size())))
        throw make_error("the line has more than ", buffer_.size() - 1, " characters", text_advice);
      line = std::string_view(buffer_.data(), file_.gcount() - (file_.eof() ? 0 : 1));
      std::string_view rest = line;
      if (is_header) {
        std::ranges::transform(rest, buffer_.begin(),
                               [](unsigned char c) { return std::tolower(c); });
      }
      if (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
      while (rest.find_first_not_of(white_space) != std::string_view::npos) {
        rest.remove_prefix(rest.find_first_not_of(white_space));
        if (!is_header && rest.starts_with('%')) break;
        fields.push_back(rest.substr(0, rest.find_first_of(white_space)));
        rest.remove_prefix(fields.back().size());
      }
    }
    return !fields.empty();
  }

  void expect_fields(std::size_t count, const char* syntax) const {
    if (fields.size() != count)
      throw make_error("expected ", count, " fields (", syntax, "), found ", fields.size());
  }

  std::string_view line;
  std::vector<std::string_view> fields;
  std::size_t line_number = 0;

 private:
  std::ifstream file_;
  /// Bounded, so that a file without line ends is rejected before it fills the memory.
  std::array<char, 1 << 16> buffer_{};
};

Header read_header(LineReader& reader) {
  const std::vector<std::string_view>& fields = reader.fields;
  if (!reader.read_line(true) || fields.size() != 5 || fields[0] != "%%matrixmarket") {
    throw make_error(
        "expected the header '%%MatrixMarket matrix coordinate FIELD SYMMETRY', found ",
        quote_text(reader.line), text_advice);
  }
  const auto expect_keyword = [&](std::size_t index, std::initializer_list<const char*> keywords) {
    std::string expected;
    for (const char* keyword : keywords) {
      if (fields[index] == keyword) return;
      expected.append(expected.empty() ? "" : " or ").append(keyword);
    }
    throw make_error(quote_text(fields[index]), " is not supported; expected ", expected);
  };
  expect_keyword(1, {"matrix"});
  expect_keyword(2, {"coordinate"});
  expect_keyword(3, {"real", "integer", "pattern"});
  expect_keyword(4, {"general", "symmetric"});
  Header header{.is_pattern = fields[3] == "pattern", .is_symmetric = fields[4] == "symmetric"};

  reader.read_line();
  reader.expect_fields(3, "ROWS COLUMNS ENTRIES");
  header.order = parse_number<Index>(fields[0], "a row count", 1, max_entry_count);
  const auto column_count = parse_number<Index>(fields[1], "a column count", 1, max_entry_count);
  header.entry_count = parse_number<Index>(fields[2], "an entry count", 0, max_entry_count);
  if (column_count != header.order)
    throw make_error("the matrix is not square: ", header.order, " x ", column_count);
  if (header.entry_count < header.order) {
    throw make_error("the matrix is not positive definite: ", header.entry_count,
                     " entries cannot fill a diagonal of ", header.order);
  }
  return header;
}

double parse_value(std::string_view field) {
  std::string text(field);
  // Fortran writes the exponent of a double with a D.
  std::ranges::replace_if(
      text, [](char c) { return c == 'D' || c == 'd'; }, 'e');
  const std::optional<double> value = try_parse_number<double>(text);
  if (value && std::isfinite(*value)) return *value;
  throw make_error("expected a value such as -1.5e3 that fits in a double, found ",
                   quote_text(field));
}

/// Memory grows with the lines that are read, whatever the header declares.
std::vector<Entry> read_entries(LineReader& reader, const Header& header) {
  const std::vector<std::string_view>& fields = reader.fields;
  std::vector<Entry> entries;
  for (Index i = 0; i < header.entry_count; ++i) {
    if (!reader.read_line())
      throw make_error("the file ends after ", i, " of ", header.entry_count, " entries");
    header.is_pattern ? reader.expect_fields(2, "ROW COLUMN")
                      : reader.expect_fields(3, "ROW COLUMN VALUE");
    const Index row = parse_number<Index>(fields[0], "a row index", 1, header.order) - 1;
    const Index column = parse_number<Index>(fields[1], "a column index", 1, header.order) - 1;
    const double value = header.is_pattern ? 1 : parse_value(fields[2]);
    entries.push_back({row, column, value, reader.line_number});
  }
  if (reader.read_line())
    throw make_error("more entries than the ", header.entry_count, " that are declared");
  return entries;
}

/// Also sorts the entries by position.
void merge_duplicates(std::vector<Entry>& entries, const Header& header) {
  std::ranges::stable_sort(entries, {}, get_position);
  std::size_t last = 0;
  for (std::size_t i = 1; i < entries.size(); ++i) {
    if (get_position(entries[i]) != get_position(entries[last])) {
      entries[++last] = entries[i];
    } else if (!header.is_pattern) {
      entries[last].value += entries[i].value;
    }
  }
  entries.resize(last + 1);
}

/// Null if the sorted `entries` have none at that position.
Entry* find_entry(std::vector<Entry>& entries, Index row, Index column) {
  const std::pair position(row, column);
  const auto found = std::ranges::lower_bound(entries, position, {}, get_position);
  return found != entries.end() && get_position(*found) == position ? &*found : nullptr;
}

std::runtime_error make_entry_error(const std::string& path, const Entry& entry,
                                    const char* problem, const auto&... details) {
  return make_error(path, ":", entry.line_number, ": ", problem, ": entry (", entry.row + 1, ", ",
                    entry.column + 1, ") is ", entry.value, details...);
}

/// The square roots of the diagonal, which must be positive.
std::vector<double> compute_scales(std::vector<Entry>& entries, Index order,
                                   const std::string& path) {
  std::vector<double> scales;
  for (Index row = 0; row < order; ++row) {
    const Entry* entry = find_entry(entries, row, row);
    if (!entry) {
      throw make_error(path, ": the matrix is not positive definite: row ", row + 1,
                       " has no diagonal entry");
    }
    if (entry->value <= 0)
      throw make_entry_error(path, *entry, "the matrix is not positive definite");
    scales.push_back(std::sqrt(entry->value));
  }
  return scales;
}

/// Makes the matrix exactly symmetric, as Block requires, and adds the transposes that it lacks.
void complete_entries(std::vector<Entry>& entries, const Header& header, const std::string& path) {
  const std::vector<double> scales = compute_scales(entries, header.order, path);
  std::vector<Entry> transposes;
  for (Entry& entry : entries) {
    if (!std::isfinite(entry.value))
      throw make_entry_error(path, entry, "the sum of duplicates overflows");
    if (entry.row == entry.column) continue;
    Entry* transpose = find_entry(entries, entry.column, entry.row);
    if (header.is_symmetric && transpose) {
      throw make_entry_error(path, entry, "a symmetric file must list only one triangle",
                             ", and line ", transpose->line_number, " has its transpose");
    }
    if (!header.is_symmetric) {
      const double value = transpose ? transpose->value : 0;
      const double tolerance = symmetry_tolerance * scales[entry.row] * scales[entry.column];
      if (std::abs(entry.value - value) > tolerance) {
        throw make_entry_error(path, entry, "the matrix is not symmetric",
                               ", but its transpose is ", value);
      }
      entry.value = std::midpoint(entry.value, value);
    }
    if (transpose) {
      transpose->value = entry.value;
    } else {
      transposes.push_back({entry.column, entry.row, entry.value, entry.line_number});
    }
  }
  entries.insert(entries.end(), transposes.begin(), transposes.end());
  std::ranges::sort(entries, {}, get_position);
}

/// Drops explicit zeros.
Matrix compress_rows(const std::vector<Entry>& entries, Index order) {
  Matrix matrix;
  matrix.order = order;
  matrix.row_offsets.resize(order + 1);
  for (const Entry& entry : entries) {
    if (entry.value == 0) continue;
    matrix.columns.push_back(entry.column);
    matrix.values.push_back(entry.value);
    matrix.row_offsets[entry.row + 1] = static_cast<Index>(matrix.columns.size());
  }
  return matrix;
}

}  // namespace

Matrix read_matrix_market(const std::string& path) {
  LineReader reader(path);
  Header header;
  std::vector<Entry> entries;
  try {
    header = read_header(reader);
    entries = read_entries(reader, header);
  } catch (const std::runtime_error& error) {
    throw make_error(path, ":", std::max<std::size_t>(reader.line_number, 1), ": ", error.what());
  }
  merge_duplicates(entries, header);
  complete_entries(entries, header, path);
  return compress_rows(entries, header.order);
}

}  // namespace cg
