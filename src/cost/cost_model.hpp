#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "support/types.hpp"

namespace lpf {

/// g and l for messages of one size, in seconds per byte and in seconds.
struct LinearCost {
  struct Point {
    double bytes;
    double seconds;
  };

  /// The line through the last point, with l in [min_l, max_l], whose ratios to the other points
  /// are nearest to 1.
  [[nodiscard]] static LinearCost fit_to_points(std::span<const Point> points, double min_l,
                                                double max_l);

  bool operator==(const LinearCost&) const = default;

  double g = 0;
  double l = 0;
};

/// g and l of a machine. All zero if nothing was measured.
struct CostModel {
  static constexpr std::array<std::size_t, 8> message_sizes{8,     64,     512,     4096,
                                                            32768, 262144, 2 << 20, 16 << 20};

  [[nodiscard]] double get_g(std::size_t message_size) const;
  [[nodiscard]] double get_l(Pid p, std::size_t message_size = 1) const;

  bool operator==(const CostModel&) const = default;

  /// Of the measurement.
  std::size_t process_count = 1;
  double empty_superstep_seconds = 0;
  /// For each of message_sizes.
  std::array<LinearCost, message_sizes.size()> costs{};
};

}  // namespace lpf
