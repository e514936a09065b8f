#pragma once

#include <functional>
#include <lpf/lpf.hpp>

namespace bench {

/// Collective. The median seconds of one collective `step`, on the slowest process.
double time_step(lpf::Section& self, const std::function<void()>& step);

/// These are collective, print a table each, and return the worst ratio of times in it.
double time_traffic(lpf::Section& self);
double time_thresholds(lpf::Section& self);
double time_calls(lpf::Section& self);

inline void check_result(int result) {
  if (result != 0) throw std::runtime_error("a call returned " + std::to_string(result));
}

}  // namespace bench
