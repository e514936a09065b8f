#pragma once

#include <lpf/core.h>

#include "cost/cost_model.hpp"

namespace lpf {

/// A CostModel as the function pointers of lpf_machine_t. These take no context argument, so each
/// distinct model occupies a pair of trampolines in a fixed table.
class CostFunctions {
 public:
  /// Bounds the jobs and inits with different models that a process can be in at once.
  static constexpr std::size_t max_model_count = 256;

  /// Throws std::bad_alloc if the table is full.
  explicit CostFunctions(const CostModel& model);
  CostFunctions(const CostFunctions&) = delete;
  CostFunctions& operator=(const CostFunctions&) = delete;
  ~CostFunctions();

  [[nodiscard]] const CostModel& get_model() const;
  [[nodiscard]] lpf_machine_t get_parameters(Pid p, Pid free_p) const;

 private:
  std::size_t index_;
};

}  // namespace lpf
