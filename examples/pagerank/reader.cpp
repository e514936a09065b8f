#include "reader.hpp"

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <limits>
#include <utility>

#include "distribution.hpp"
#include "formats.hpp"

namespace {

/// Tells apart the files that one path names on different hosts.
struct Fingerprint {
  std::uint64_t size = 0;  ///< 0 unless the file is regular and readable.
  std::filesystem::file_time_type modification_time;
  std::size_t prefix_hash = 0;

  bool operator==(const Fingerprint&) const = default;
};

Fingerprint compute_fingerprint(const std::string& path) {
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(path, error);
  if (error) return {};  // Opening a pipe could block, and reading it would lose data.
  std::string prefix(std::min<std::uint64_t>(size, 1 << 16), '\0');
  if (!std::ifstream(path, std::ios::binary).read(prefix.data(), std::ssize(prefix))) return {};
  return {size, std::filesystem::last_write_time(path, error), std::hash<std::string>()(prefix)};
}

/// Moves the `elements` of process 0 to process `target`. The others have none, before and after.
template <typename T>
std::vector<T> send_from_root(const lpf::Section& self, const std::vector<T>& elements,
                              lpf_pid_t target) {
  std::vector<std::size_t> counts(self.nprocs());
  counts[target] = elements.size();
  std::vector<T> received;
  self.alltoallv(elements, counts, received);
  return received;
}

Format parse_format(const std::string& name) {
  if (name == "edges") return Format::edge_list;
  if (name == "adjacency") return Format::adjacency_list;
  if (name == "metis") return Format::metis;
  throw std::runtime_error("--format takes edges, adjacency or metis, not '" + name + "'");
}

/// Of one process after a round of parsing, or of all.
struct ReadStatus {
  static constexpr lpf_pid_t no_pid = std::numeric_limits<lpf_pid_t>::max();

  static ReadStatus combine(const ReadStatus& first, const ReadStatus& second) {
    return {first.byte_count + second.byte_count, first.edge_count + second.edge_count,
            std::min(first.failed_pid, second.failed_pid), first.has_more || second.has_more};
  }

  std::uint64_t byte_count = 0, edge_count = 0;
  lpf_pid_t failed_pid = no_pid;  ///< The lowest.
  bool has_more = false;
};

/// The public functions are collective, except print_notes().
class ParallelReader {
 public:
  ParallelReader(lpf::Section& self, const std::string& path, ReadOptions options)
      : self_(self), path_(path) {
    const std::string name = to_lowercase(path);
    if (options.format == Format::unknown && (name.ends_with(".graph") || name.ends_with(".metis")))
      options.format = Format::metis;
    const Fingerprint fingerprint = compute_fingerprint(path);
    const Fingerprint root_fingerprint = self.broadcast(fingerprint, 0);
    file_size_ = root_fingerprint.size;
    is_split_ = sum_counts(self, fingerprint != root_fingerprint) == 0 && file_size_ > 0;

    self.call_and_share_error([&] {
      if (!is_split_ && self.pid() != 0) return;
      file_ = open_file(options.format);
      file_->header.is_undirected |= options.is_undirected;
      parser_ = make_parser(*file_);
      if (is_split_) select_range(*file_);
    });
    if (is_split_ && file_->header.format == Format::metis) {
      file_->line_index = self.exclusive_scan(count_metis_lines(), 0, std::plus());
    }
  }

  /// Parses the file, and checks it as a whole.
  GraphPart read_part(Progress& progress) {
    GraphPart part{parse_batches(progress)};
    if (file_) file_->summary.line_count = file_->rows.get_line_number();
    total_ = self_.allreduce(file_ ? file_->summary : Summary(), Summary::concatenate);
    const bool has_repeated_source =
        total_.has_weights && total_.has_integer_extras && detect_repeated_source(self_, part);
    self_.call_and_share_error([&] {
      if (self_.pid() != 0) return;
      Header& header = file_->header;
      parser_->check_file(total_, has_repeated_source);
      header.is_undirected |= total_.undirected_count > 0 || header.format == Format::metis;
      check_edge_count(*file_, total_);
      part.is_undirected = header.is_undirected;
      part.declared_vertex_count = header.size.vertex_count;
    });
    part.is_undirected = self_.broadcast(part.is_undirected, 0);
    part.declared_vertex_count = self_.broadcast(part.declared_vertex_count, 0);
    return part;
  }

  /// `edge_count` includes the directions that the file omits.
  void check_distributed_edges(std::uint64_t edge_count) const {
    check_edge_limit(edge_count);
    self_.call_and_share_error([&] {
      if (self_.pid() == 0) check_symmetry(*file_, total_, edge_count);
    });
  }

  void print_notes() const {
    if (self_.pid() != 0) return;
    const auto print_note = [&](const std::string& note) {
      std::fprintf(stderr, "%s: %s: %s\n", program_invocation_short_name, path_.c_str(),
                   note.c_str());
    };
    const Header& header = file_->header;
    if (header.is_undirected && header.format != Format::metis) {
      print_note("the graph is undirected; each edge counts in both directions");
    } else if (!header.is_undirected && header.mentions_symmetry) {
      print_note("read as directed, despite a comment; for both directions, use --undirected");
    }
    const std::string ignored_data = parser_->describe_ignored_data(total_);
    if (!ignored_data.empty()) print_note(ignored_data + " are ignored");
  }

 private:
  [[nodiscard]] std::unique_ptr<GraphFile> open_file(Format format) const {
    return std::make_unique<GraphFile>(path_, format, self_.nprocs());
  }

  /// Divides the bytes after the first row, which remains with process 0.
  void select_range(GraphFile& file) const {
    const std::uint64_t start = std::min(file.rows.get_offset(), file_size_);
    const std::uint64_t range_size = (file_size_ - start) / self_.nprocs();
    const std::uint64_t begin = start + range_size * self_.pid();
    if (self_.pid() + 1 < self_.nprocs()) file.rows.set_end_offset(begin + range_size);
    file.is_at_first_row = self_.pid() == 0;
    if (self_.pid() > 0) file.rows.seek_line(begin);
  }

  /// A METIS vertex is the index of its line, so this takes an additional pass over the range.
  [[nodiscard]] std::uint64_t count_metis_lines() const {
    if (self_.pid() + 1 == self_.nprocs()) return 0;  // No process needs the last count.
    const auto file = open_file(Format::metis);
    select_range(*file);
    std::uint64_t line_count = file->is_at_first_row;
    try {
      while (file->rows.read_next_line()) line_count += !file->rows.is_comment();
    } catch (const InputError&) {
      // The parser reports this error, or an earlier one.
    }
    return line_count;
  }

  /// Parses one batch per process and round, until all are at their end.
  std::vector<Batch> parse_batches(Progress& progress) {
    std::vector<Batch> batches;
    ReadStatus own{.has_more = file_ != nullptr}, total{.has_more = true};
    for (std::size_t round = 0; total.has_more; ++round) {
      // The first error of the file may still be in an earlier range, but not in a later one.
      own.has_more &= self_.pid() < total.failed_pid;
      Batch batch = own.has_more ? parse_own_batch(own) : Batch();
      if (!is_split_) {
        const auto target = static_cast<lpf_pid_t>(round % self_.nprocs());
        batch = {send_from_root(self_, batch.edges, target),
                 send_from_root(self_, batch.vertices, target)};
      }
      if (!batch.edges.empty() || !batch.vertices.empty()) batches.push_back(std::move(batch));
      total = self_.allreduce(own, ReadStatus::combine);
      check_edge_limit(total.edge_count);
      progress.report([&] { return describe_progress(total); });
    }
    if (total.failed_pid != ReadStatus::no_pid) throw_input_error(total.failed_pid);
    return batches;
  }

  Batch parse_own_batch(ReadStatus& status) {
    const std::uint64_t start = file_->rows.get_offset();
    try {
      status.has_more = parse_batch(*file_, *parser_);
    } catch (const InputError& error) {
      error_cause_ = error.cause;
      status.failed_pid = self_.pid();
      status.has_more = false;
    }
    status.byte_count += file_->rows.get_offset() - start;
    status.edge_count = file_->summary.edge_count;
    return std::exchange(file_->batch, {});
  }

  /// The line's number is known only now that the preceding ranges are parsed.
  void throw_input_error(lpf_pid_t failed_pid) {
    const bool counts_lines = file_ && self_.pid() <= failed_pid;
    const std::uint64_t line = sum_counts(self_, counts_lines ? file_->rows.get_line_number() : 0);
    self_.call_and_share_error([&] {
      if (self_.pid() == failed_pid)
        throw InputError(path_ + ":" + std::to_string(line), error_cause_);
    });
  }

  void check_edge_limit(std::uint64_t edge_count) const {
    const std::uint64_t limit = max_edges_per_process * self_.nprocs();
    if (edge_count <= limit) return;
    throw lpf::CollectiveError("the graph has more than " + std::to_string(limit) +
                               " edges; use more processes");
  }

  [[nodiscard]] std::string describe_progress(const ReadStatus& total) const {
    std::string text = "read " + std::to_string(total.edge_count) + " edges";
    if (file_size_ > 0) text += " (" + std::to_string(100 * total.byte_count / file_size_) + "%)";
    return text;
  }

  lpf::Section& self_;
  std::string path_;
  std::uint64_t file_size_ = 0;
  bool is_split_ = false;
  std::unique_ptr<GraphFile> file_;  // Null on a process that does not parse.
  std::unique_ptr<Parser> parser_;
  std::string error_cause_;
  Summary total_;
};

}  // namespace

ReadOptions extract_read_options(std::vector<std::string>& arguments) {
  ReadOptions options;
  std::vector<std::string> remaining;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (arguments[index] == "--undirected") {
      options.is_undirected = true;
    } else if (arguments[index] == "--format" && index + 1 < arguments.size()) {
      options.format = parse_format(arguments[++index]);
    } else {
      remaining.push_back(arguments[index]);
    }
  }
  arguments = std::move(remaining);
  return options;
}

Block read_graph(lpf::Section& self, const std::string& path, ReadOptions options,
                 Progress& progress) {
  ParallelReader reader(self, path, options);
  Block block = distribute_graph(self, reader.read_part(progress), progress);
  reader.check_distributed_edges(sum_counts(self, block.count_edges()));
  reader.print_notes();
  return block;
}

GraphPart read_edges(lpf::Section& self, const std::string& path, ReadOptions options,
                     Progress& progress) {
  ParallelReader reader(self, path, options);
  GraphPart part = reader.read_part(progress);
  reader.print_notes();
  return part;
}
