// Timing helpers of the C++ benchmarks.
#pragma once

#include <algorithm>
#include <chrono>
#include <limits>
#include <vector>

namespace bench {

/// Returns the wall-clock seconds of `repeat_count` calls of `function`.
template <typename Function>
double measure_seconds(Function&& function, std::size_t repeat_count = 1) {
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t i = 0; i < repeat_count; ++i) function();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Returns NaN if `values` is empty.
[[nodiscard]] inline double compute_median(std::vector<double> values) {
  if (values.empty()) return std::numeric_limits<double>::quiet_NaN();
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace bench
