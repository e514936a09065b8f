#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

/// Invalid contents of a file. what() is "LOCATION: CAUSE".
struct InputError : std::runtime_error {
  InputError(const std::string& location, const std::string& error_cause)
      : runtime_error(location + ": " + error_cause), cause(error_cause) {}

  std::string cause;
};

/// Reads the lines of a text file or a pipe, whether they end in LF, CRLF or CR.
class LineReader {
 public:
  /// Throws std::system_error if the file cannot be opened.
  explicit LineReader(std::string path);

  /// The next line, valid until the next call. Throws InputError if the file is not text.
  [[nodiscard]] std::optional<std::string_view> read_line();

  /// Continues at the first line that starts at or after byte `offset`, which is not 0. Line
  /// numbers restart from there.
  void seek_line(std::uint64_t offset);
  /// Treats the lines that start at or after byte `offset` as beyond the end of the file.
  void set_end_offset(std::uint64_t offset) { end_offset_ = offset; }

  [[nodiscard]] std::uint64_t get_line_number() const { return line_number_; }
  /// Of the next byte to read.
  [[nodiscard]] std::uint64_t get_offset() const { return offset_; }

  /// An error that names the file and, before the end of the file, the current line.
  [[nodiscard]] InputError make_error(const std::string& cause) const;

 private:
  struct FileCloser {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  void reject_binary_formats(std::string_view first_line) const;

  std::string path_;
  std::unique_ptr<std::FILE, FileCloser> file_;
  std::unique_ptr<char[]> buffer_;
  std::uint64_t line_number_ = 0;
  std::uint64_t offset_ = 0, end_offset_ = UINT64_MAX;
  bool is_after_carriage_return_ = false;
  bool is_at_end_ = false;
};
