#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bench {

using Rows = std::vector<std::vector<double>>;

struct Job {
  std::string_view program;  ///< In the directory of lpf-bench.
  std::string_view engine;   ///< For lpfrun; empty to start the program directly.
  unsigned process_count;
  std::string hosts;
  std::vector<std::string> environment;  ///< NAME=VALUE.
  std::vector<std::string> arguments;
  double expected_seconds = 0;         ///< Determines the timeout.
  std::vector<std::string> options{};  ///< For lpfrun.
};

/// Runs `job`, and returns the numbers on each line of its output that starts with `keyword`.
/// Throws std::runtime_error if it fails, or prints no such line.
Rows run_job(const Job& job, std::string_view keyword);

}  // namespace bench
