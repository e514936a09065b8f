#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <optional>

#include "cost/cost_functions.hpp"
#include "engines/registry.hpp"
#include "transport/engine.hpp"

namespace lpf {

/// What the sections of one job, or of one lpf_init_t, have in common.
class Machine {
 public:
  /// For the threads that `pool` can start. They are calibrated before their first use.
  Machine(const Settings& job_settings, ProcessPool& pool);

  /// For an existing group. Collective, since it calibrates now.
  Machine(const Settings& job_settings, Transport& transport, std::string_view engine);

  /// See ProcessPool::SectionBody.
  bool run_section(Transport& transport, ProcessPool& pool, const SpmdTask& task,
                   std::uint8_t context_id = 0);
  [[nodiscard]] ProcessPool::SectionBody get_section_body();

  /// Runs a section whose processes have no others to start.
  bool run_hook(Transport& transport, const SpmdTask& task);

  [[nodiscard]] bool has_async_messages() const { return find_engine(engine_)->has_async_messages; }

  void calibrate_once();
  [[nodiscard]] lpf_machine_t get_parameters(Pid free_process_count);

  const Settings& settings;

 private:
  /// `run_task` runs the calibration on all or some of the processes.
  void calibrate(const std::function<bool(const SpmdTask&)>& run_task);

  Pid process_count_;
  std::string_view engine_;
  ProcessPool* uncalibrated_pool_ = nullptr;
  std::mutex calibration_mutex_;
  std::atomic<bool> is_calibrated_ = false;
  std::optional<CostFunctions> costs_;
};

}  // namespace lpf
