#pragma once

#include <string>

#include "matrix.hpp"

namespace cg {

/// Reads a Matrix Market file in coordinate format. Duplicate entries are summed, and those of a
/// pattern are 1. Throws std::runtime_error unless the matrix is symmetric with a positive
/// diagonal.
[[nodiscard]] Matrix read_matrix_market(const std::string& path);

}  // namespace cg
