// Reads a graph file on all processes.
#pragma once

#include <lpf/lpf.hpp>

#include "block.hpp"
#include "header.hpp"
#include "progress.hpp"

struct ReadOptions {
  Format format = Format::unknown;
  /// Edges lead both ways even if the file does not declare that.
  bool is_undirected = false;
};

/// Removes --format and --undirected from `arguments`, and returns what they say.
[[nodiscard]] ReadOptions extract_read_options(std::vector<std::string>& arguments);

/// Collective; docs/pagerank.md describes the formats. If all processes see the same regular file,
/// each parses a byte range. Otherwise process 0 parses it and sends out the batches round-robin.
///
/// Process 0 reports ignored data on standard error. Throws lpf::CollectiveError with the file,
/// the first invalid line and the cause.
[[nodiscard]] Block read_graph(lpf::Section& self, const std::string& path, ReadOptions options,
                               Progress& progress);

/// The same, but the edges stay on the processes that have parsed them. So it does not detect a
/// METIS file that lists an edge in only one direction.
[[nodiscard]] GraphPart read_edges(lpf::Section& self, const std::string& path, ReadOptions options,
                                   Progress& progress);
