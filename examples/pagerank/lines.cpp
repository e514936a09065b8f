#include "lines.hpp"

#include <system_error>

namespace {

/// An adjacency list has all neighbours of a vertex on one line.
constexpr std::size_t max_line_bytes = 16 << 20;

constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

struct BinaryFormat {
  const char *magic, *message;
};

constexpr const char* utf16_message = "this is UTF-16 text; save it as UTF-8";
constexpr BinaryFormat binary_formats[]{
    {"\x1f\x8b", "this is a gzip file; decompress it with gunzip"},
    {"BZh", "this is a bzip2 file; decompress it with bunzip2"},
    {"\3757zXZ", "this is an xz file; decompress it with unxz"},
    {"\x28\xb5\x2f\xfd", "this is a zstd file; decompress it with unzstd"},
    {"PK\3\4", "this is a zip file or a workbook; extract it with unzip, or save it as CSV"},
    {"PAR1\x15", "this is a Parquet file; export it as CSV"},
    {"\xff\xfe", utf16_message},
    {"\xfe\xff", utf16_message}};

}  // namespace

LineReader::LineReader(std::string path)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), "rb")) {
  if (!file_) throw std::system_error(errno, std::generic_category(), path_);
  buffer_ = std::make_unique_for_overwrite<char[]>(max_line_bytes + 1);
}

InputError LineReader::make_error(const std::string& cause) const {
  return {is_at_end_ ? path_ : path_ + ":" + std::to_string(line_number_), cause};
}

void LineReader::seek_line(std::uint64_t offset) {
  // The preceding byte tells whether a line starts at `offset`.
  offset_ = offset - 1;
  if (fseeko(file_.get(), static_cast<off_t>(offset_), SEEK_SET) != 0) {
    throw std::system_error(errno, std::generic_category(), path_);
  }
  int byte = 0;
  for (; byte != '\n' && byte != '\r' && byte != EOF && offset_ < end_offset_; ++offset_) {
    byte = getc_unlocked(file_.get());
  }
  is_after_carriage_return_ = byte == '\r';
  line_number_ = 0;
}

void LineReader::reject_binary_formats(std::string_view first_line) const {
  for (const auto& [magic, message] : binary_formats) {
    if (first_line.starts_with(magic)) throw make_error(message);
  }
}

std::optional<std::string_view> LineReader::read_line() {
  std::FILE* file = file_.get();
  char* buffer = buffer_.get();
  int byte = getc_unlocked(file);
  if (is_after_carriage_return_ && byte == '\n') {
    byte = getc_unlocked(file);
    ++offset_;
  }
  if (offset_ >= end_offset_) byte = EOF;
  std::size_t size = 0;
  bool is_text = true;
  for (; size <= max_line_bytes; byte = getc_unlocked(file)) {
    if (byte < ' ' && byte != '\t') {
      if (byte == '\n' || byte == '\r' || byte == EOF) break;
      is_text = false;
    }
    buffer[size++] = static_cast<char>(byte);
  }
  is_after_carriage_return_ = byte == '\r';
  if (byte == EOF && std::ferror(file)) {
    throw std::system_error(errno, std::generic_category(), path_);
  }
  is_at_end_ = byte == EOF && size == 0;
  if (is_at_end_) return std::nullopt;

  std::string_view line(buffer, size);
  // Concatenated files have one at the start of each part.
  if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
  ++line_number_;
  if (offset_ == 0) reject_binary_formats(line);
  offset_ += size + (byte != EOF);
  if (!is_text) throw make_error("this is binary data, an archive or UTF-16; expected UTF-8 text");
  if (size > max_line_bytes) {
    throw make_error("the line is longer than " + std::to_string(max_line_bytes) + " bytes");
  }
  return line;
}
