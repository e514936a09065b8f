#pragma once

#include <lpf/core.h>

#include <string_view>

#include "cost/cost_model.hpp"

namespace lpf {

struct Calibration {
  std::string_view engine;
  /// Of the machine. The model is extrapolated if the section has fewer processes.
  Pid process_count;
  CostModel model{};
};

/// An spmd function that reads the model from the machine profile, or measures it. `args.output`
/// points to a Calibration, which receives the model of process 0; on other processes it may be
/// null.
void run_calibration(lpf_t context, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args);

}  // namespace lpf
