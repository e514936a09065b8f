// What the application benchmarks on LPF share.
#pragma once

#include <lpf/lpf.hpp>

#include "timing.hpp"

namespace bench {

template <typename Run>
void time_runs(lpf::Section& self, unsigned exponent, Run run, std::size_t iteration_count = 1) {
  const auto allreduce_max = [&](double value) { return self.allreduce(value, std::ranges::max); };
  time_application(self.pid(), exponent, run, allreduce_max, iteration_count);
}

/// The main function: runs `time_size(section, planner_flags, exponent)` for each exponent.
template <typename TimeSize>
int time_sizes(int argc, char** argv, TimeSize time_size) try {
  const Arguments arguments(argc, argv);
  for (const unsigned exponent : arguments.exponents)
    lpf::run(time_size, arguments.planner_flags, exponent);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s: %s\n", argv[0], error.what());
  return 1;
}

}  // namespace bench
