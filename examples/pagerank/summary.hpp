#pragma once

#include <algorithm>

#include "graph.hpp"

/// What the checks of a whole file need to know about a range of its lines.
struct Summary {
  void record_edge(Edge edge) {
    if (edge_count == 0) first_source = edge.source;
    has_consecutive_sources &= edge.source == first_source + edge_count++;
    self_loop_count += edge.source == edge.target;
  }

  /// The summary of two adjacent ranges.
  [[nodiscard]] static Summary concatenate(Summary first, const Summary& second) {
    if (first.edge_count == 0) first.first_source = second.first_source;
    first.has_consecutive_sources &=
        second.has_consecutive_sources &&
        (second.edge_count == 0 || second.first_source == first.first_source + first.edge_count);
    first.line_count += second.line_count;
    first.edge_count += second.edge_count;
    first.self_loop_count += second.self_loop_count;
    first.undirected_count += second.undirected_count;
    first.zero_count += second.zero_count;
    first.max_vertex = std::max(first.max_vertex, second.max_vertex);
    first.has_weights |= second.has_weights;
    first.has_vertex_descriptors |= second.has_vertex_descriptors;
    first.has_integer_extras &= second.has_integer_extras;
    return first;
  }

  std::uint64_t line_count = 0, edge_count = 0, self_loop_count = 0;
  std::uint64_t undirected_count = 0;  ///< Rows whose type column says so.
  VertexId first_source = 0;
  bool has_consecutive_sources = true;
  bool has_weights = false;  ///< Or any other columns that are ignored.
  bool has_vertex_descriptors = false;

  // AmbiguityChecker sets these.
  bool has_integer_extras = true;  ///< Every field after the second is an integer.
  VertexId max_vertex = 0;         ///< After the file's first row.
  std::uint64_t zero_count = 0;    ///< Complete only if there are no more rows than columns.
};
