// Timing loops of the application benchmarks. Each program takes APPLICATION PLANNER EXPONENT...
// and prints "time EXPONENT SECONDS" for each size.
#pragma once

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "measure.hpp"

namespace bench {

struct Arguments {
  Arguments(int argc, char** argv) : application(argv[1]), planner_flags(std::stoul(argv[2])) {
    for (int i = 3; i < argc; ++i) exponents.push_back(std::stoul(argv[i]));
  }

  std::string application;
  unsigned planner_flags;
  std::vector<unsigned> exponents;
};

/// Collective. `allreduce_max(x)` is a barrier that returns the largest x of all processes. The
/// printed times are those of `run()`, divided by `iteration_count`.
template <typename Run, typename AllreduceMax>
void time_application(unsigned pid, unsigned exponent, Run run, AllreduceMax allreduce_max,
                      std::size_t iteration_count = 1) {
  constexpr double sample_seconds = 0.01;
  constexpr double max_total_seconds = 0.3;
  const auto time_runs = [&](std::size_t repeat_count) {
    allreduce_max(0);
    return allreduce_max(measure_seconds(run, repeat_count));
  };
  std::size_t repeat_count = 1;
  while (time_runs(repeat_count) < sample_seconds) repeat_count *= 2;
  for (double total_seconds = 0, sample_count = 0;
       sample_count < 5 && total_seconds < max_total_seconds; ++sample_count) {
    const double seconds = time_runs(repeat_count);
    total_seconds += seconds;
    if (pid == 0)
      std::printf("time %u %g\n", exponent,
                  seconds / static_cast<double>(repeat_count * iteration_count));
  }
}

}  // namespace bench
