#include "rows.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

namespace {

constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }
constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_separator(char c) { return c == '\t' || c == ',' || c == ';' || c == '|'; }

std::string_view trim_padding(std::string_view text) {
  const auto is_padding = [](char c) { return is_blank(c) || c == '"'; };
  while (!text.empty() && is_padding(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_padding(text.back())) text.remove_suffix(1);
  return text;
}

/// The line's first separator; but a space if that follows a number, as in "1 2 0,5".
char detect_separator(std::string_view line) {
  bool is_after_number = false;
  for (std::size_t index = 0; index < line.size(); ++index) {
    if (is_digit(line[index])) {
      if (is_after_number && line[index - 1] == ' ') break;
      is_after_number = true;
    } else if (line[index] != ' ') {
      if (is_separator(line[index])) return line[index];
      is_after_number = false;
    }
  }
  return ' ';
}

}  // namespace

void split_fields(std::string_view line, Fields& fields) {
  fields.clear();
  const char separator = detect_separator(line);
  const char other_separator = separator == ' ' ? '\t' : separator;
  for (std::size_t start = 0, end = 0; start < line.size(); start = ++end) {
    for (bool is_quoted = false; end < line.size(); ++end) {
      if (is_digit(line[end])) continue;
      if (!is_quoted && (line[end] == separator || line[end] == other_separator)) break;
      is_quoted ^= line[end] == '"';
    }
    if (end == start && separator == ' ') continue;
    fields.push_back(trim_padding(line.substr(start, end - start)));
  }
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
}

std::optional<std::uint64_t> parse_integer(std::string_view text) {
  if (text.ends_with(".0")) text.remove_suffix(2);  // From a column of floating-point numbers.
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string to_lowercase(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return result;
}

bool RowReader::read_next_line() {
  const auto line = read_line();
  line_ = line.value_or("");
  split_fields(line_, fields_);
  return line.has_value();
}

bool RowReader::read_next_row() {
  while (read_next_line()) {
    if (!fields_.empty() && !is_comment()) return true;
  }
  return false;
}

void RowReader::split_after_label() {
  const std::size_t colon = line_.find(':');
  if (colon == std::string_view::npos) return;
  split_fields(trim_padding(line_.substr(colon + 1)), fields_);
  fields_.insert(fields_.begin(), trim_padding(line_.substr(0, colon)));
}

bool RowReader::is_comment() const {
  const std::string_view text = trim_padding(line_);
  if (!text.starts_with('#')) return text.starts_with('%');
  // A spreadsheet's error in the first column is a lost edge, not a comment.
  constexpr std::array errors{"#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"};
  return std::ranges::none_of(errors, [&](const char* error) { return text.starts_with(error); });
}

std::uint64_t RowReader::parse_field(std::size_t column, const char* name, std::uint64_t min,
                                     std::uint64_t max) const {
  const std::string_view text = column < fields_.size() ? fields_[column] : "";
  const auto value = parse_integer(text);
  if (value && *value >= min && *value <= max) return *value;
  constexpr std::size_t max_quoted_bytes = 40;
  const std::string subject = text.empty()
                                  ? "the empty column " + std::to_string(column + 1)
                                  : '\'' + std::string(text.substr(0, max_quoted_bytes)) + "'";
  throw make_error(subject + " is not " + name + ": expected an integer from " +
                   std::to_string(min) + " to " + std::to_string(max));
}
