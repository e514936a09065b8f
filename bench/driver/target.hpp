#pragma once

#include <fmt/core.h>

#include <string_view>

namespace bench {

/// A bound on a measured value.
struct Target {
  bool is_upper;
  double bound;

  [[nodiscard]] bool is_met_by(double value) const {
    return is_upper ? value <= bound : value >= bound;
  }
};

constexpr Target at_most(double bound) { return {true, bound}; }
constexpr Target at_least(double bound) { return {false, bound}; }

/// Prints one result. Unless `applies`, the line has "-" in place of "met" or "MISSED".
inline void print_result(std::string_view label, double value, Target target, bool applies = true) {
  fmt::print("  {:<8}{:<68}{:>9.2f}  ({} {:g})\n",
             !applies                  ? "-"
             : target.is_met_by(value) ? "met"
                                       : "MISSED",
             label, value, target.is_upper ? "at most" : "at least", target.bound);
}

}  // namespace bench
