// Moves the edges from the processes that have read them to those that own them.
#pragma once

#include <lpf/lpf.hpp>

#include "block.hpp"
#include "progress.hpp"

/// Collective.
[[nodiscard]] inline std::uint64_t sum_counts(const lpf::Section& self, std::uint64_t count) {
  return self.allreduce(count, std::plus());
}

/// Collective. Declared vertices without an edge get the lowest unused ids from 1.
[[nodiscard]] Block distribute_graph(lpf::Section& self, GraphPart part, Progress& progress);

/// Whether two edges of the graph have the same source. Collective.
[[nodiscard]] bool detect_repeated_source(lpf::Section& self, const GraphPart& part);
