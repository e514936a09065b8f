// Times two implementations of one collective step.
#pragma once

#include <fmt/core.h>

#include <lpf/lpf.hpp>

#include "driver/target.hpp"
#include "measure.hpp"

namespace bench {

/// Median seconds per step on the slowest process, and the median of first / second.
struct Comparison {
  double first_seconds, second_seconds, ratio;
};

/// Collective. Samples alternate, so that drift affects both alike. Each step returns a checksum of
/// its result; throws if they differ.
template <typename First, typename Second>
Comparison compare_steps(const lpf::Section& self, std::string_view name, First first,
                         Second second) {
  constexpr double sample_seconds = 1e-3;
  constexpr int sample_count = 31;
  const std::uint64_t first_checksum = first();
  if (first_checksum != second()) throw std::runtime_error(fmt::format("{}: results differ", name));

  [[maybe_unused]] volatile std::uint64_t checksum = 0;
  const auto measure = [&](auto& step, std::size_t repeat_count) __attribute__((noinline)) {
    checksum = step();  // The other implementation has evicted this one's data.
    self.sync();
    const double seconds = measure_seconds([&] { checksum = step(); }, repeat_count);
    return self.allreduce(seconds, std::ranges::max) / static_cast<double>(repeat_count);
  };
  const auto repeat_count = static_cast<std::size_t>(2 + sample_seconds / measure(first, 4));
  std::vector<double> first_samples, second_samples, ratios;
  for (int sample = 0; sample < sample_count; ++sample) {
    first_samples.push_back(measure(first, repeat_count));
    second_samples.push_back(measure(second, repeat_count));
    ratios.push_back(first_samples.back() / second_samples.back());
  }
  return {compute_median(first_samples), compute_median(second_samples), compute_median(ratios)};
}

inline void print_comparison(std::string_view name, Comparison comparison, Target target,
                             bool applies = true) {
  print_result(fmt::format("{:<44}{:>10.2f} /{:>9.2f} us", name, 1e6 * comparison.first_seconds,
                           1e6 * comparison.second_seconds),
               comparison.ratio, target, applies);
}

}  // namespace bench
