#pragma once

#include <string>
#include <vector>

#include "contenders/plan.h"

inline bool operator==(const Cell& a, const Cell& b) {
  return a.kind == b.kind && a.count == b.count && a.size == b.size;
}

namespace bench {

/// Expands a group such as "small", or a cell name such as "put:1x64K". Throws std::runtime_error
/// for any other name.
[[nodiscard]] std::vector<Cell> expand_cells(const std::string& name);

/// Throws std::runtime_error if the offsets of a put or get cell would overflow in a contender.
void check_buffer_size(const Cell& cell, unsigned process_count, bool has_gaps);

[[nodiscard]] std::string format_cell(const Cell& cell);

}  // namespace bench
