#pragma once

#include <string>
#include <vector>

#include "cell.hpp"
#include "contenders.hpp"

namespace bench {

struct Options {
  bool help = false;
  bool limits = false;
  bool applications = false;
  bool counting = false;
  bool use_fftw_measure = true;
  bool has_gaps = false;
  unsigned max_exponent = 24;
  std::vector<const Contender*> contenders;
  std::vector<Cell> cells;
  unsigned round_count = 7;
  unsigned sample_count = 3;
  double sample_seconds = 0.008;
  unsigned process_count = 2;
  std::string hosts;  ///< The value of lpfrun's -hosts; empty for this host.
};

[[nodiscard]] std::string format_usage();

/// Throws std::runtime_error for an invalid command line.
[[nodiscard]] Options parse_options(const std::vector<std::string>& arguments);

}  // namespace bench
