// Parses the data of a graph file in each supported format. Nothing here communicates.
#pragma once

#include "header.hpp"
#include "summary.hpp"

/// A file whose header has been read, and the result so far.
struct GraphFile {
  /// `format` may be unknown. The limits of the declared size grow with `process_count`.
  GraphFile(const std::string& path, Format format, unsigned process_count)
      : rows(path), header(read_header(rows, format, process_count)) {}

  void add_edge(VertexId source, VertexId target) {
    batch.edges.push_back({source, target});
    summary.record_edge({source, target});
  }

  RowReader rows;
  Header header;
  Batch batch;
  Summary summary;
  /// The lines of data before the current one, including blank ones. Complete only for METIS.
  std::uint64_t line_index = 0;
  /// `rows` is at the first row after the header.
  bool is_at_first_row = true;
};

/// The rules of one format.
class Parser {
 public:
  virtual ~Parser() = default;

  /// Adds the current row, which is neither blank nor a comment, to the file's batch and summary.
  virtual void parse_row() = 0;
  /// Throws std::runtime_error if the file as a whole is invalid.
  virtual void check_file(const Summary& /*total*/, bool /*has_repeated_source*/) const {}
  /// The data that was skipped, such as "the edge weights"; empty if none.
  [[nodiscard]] virtual std::string describe_ignored_data(const Summary& total) const;
};

/// The parser for the format of `file`, which is at its first row.
[[nodiscard]] std::unique_ptr<Parser> make_parser(GraphFile& file);

/// "SOURCE TARGET ..." on each line, or the columns that the header names. If the format is
/// unknown, rejects a file that is also valid in another format.
[[nodiscard]] std::unique_ptr<Parser> make_edge_list_parser(GraphFile& file);

/// Fills the file's batch. Returns false at the end of the file or of its selected range.
bool parse_batch(GraphFile& file, Parser& parser);

/// Throws std::runtime_error if the file has no edges, or not as many as its header declares.
void check_edge_count(const GraphFile& file, const Summary& total);

/// The same if adding the missing directions has changed a METIS file's count to `edge_count`.
void check_symmetry(const GraphFile& file, const Summary& total, std::uint64_t edge_count);
