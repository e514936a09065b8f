#pragma once

#include <vector>

#include "lines.hpp"

using Fields = std::vector<std::string_view>;

/// The value of `text` if that is an integer from 0 to 2^64 - 1.
[[nodiscard]] std::optional<std::uint64_t> parse_integer(std::string_view text);

[[nodiscard]] std::string to_lowercase(std::string_view text);

/// Replaces `fields` with those of `line`, as RowReader splits it.
void split_fields(std::string_view line, Fields& fields);

/// Reads a text file as rows of fields, separated by spaces, tabs, commas, semicolons or bars,
/// whichever a line uses. Omits quotes, padding and trailing empty fields.
class RowReader : private LineReader {
 public:
  using LineReader::get_line_number;
  using LineReader::get_offset;
  using LineReader::LineReader;
  using LineReader::make_error;
  using LineReader::seek_line;
  using LineReader::set_end_offset;

  /// Advances to the next line. At the end of the file, returns false and has no fields.
  bool read_next_line();
  /// The same, but skips blank lines and comments.
  bool read_next_row();
  /// If the line is "LABEL: FIELDS", makes LABEL the first field.
  void split_after_label();

  [[nodiscard]] std::string_view get_line() const { return line_; }
  [[nodiscard]] const Fields& get_fields() const { return fields_; }
  /// Whether the line starts with # or %.
  [[nodiscard]] bool is_comment() const;

  /// The integer in `column`. Throws an error that calls it `name` unless it is in [min, max].
  [[nodiscard]] std::uint64_t parse_field(std::size_t column, const char* name,
                                          std::uint64_t min = 0,
                                          std::uint64_t max = UINT64_MAX) const;

 private:
  std::string_view line_;
  Fields fields_;
};
