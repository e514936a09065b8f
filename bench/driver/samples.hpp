#pragma once

#include <string_view>
#include <vector>

#include "options.hpp"

namespace bench {

struct Sample {
  std::string_view contender;
  Cell cell;
  double seconds;  ///< Per superstep.
  /// Core-to-core latency in seconds; 0 if it cannot be measured.
  double latency_before, latency_after;
};

/// Samples taken at the same core-to-core latency, which are therefore comparable.
struct LatencyClass {
  std::vector<Sample> samples;

  [[nodiscard]] double get_median_latency() const;
  [[nodiscard]] std::vector<double> get_times(std::string_view contender, const Cell& cell) const;
};

/// Launches every contender once per round.
[[nodiscard]] std::vector<Sample> collect_samples(const Options& options);

/// Largest class first. Drops samples during which the latency changed, and small classes.
[[nodiscard]] std::vector<LatencyClass> classify_by_latency(std::vector<Sample> samples);

}  // namespace bench
