#pragma once

#include <cstddef>

/// A range of elements in a buffer.
struct Extent {
  std::size_t offset = 0, size = 0;
};
