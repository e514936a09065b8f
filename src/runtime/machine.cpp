#include "runtime/machine.hpp"

#include <algorithm>

#include "cost/calibration.hpp"
#include "engines/pthread/thread_launcher.hpp"
#include "profile/observers.hpp"
#include "runtime/exit_guard.hpp"
#include "runtime/section.hpp"
#include "support/affinity.hpp"
#include "support/process_state.hpp"

namespace lpf {
namespace {

/// Threads beyond the CPUs are only time-sliced, so measuring this many gives the cost of any
/// number.
constexpr Pid min_calibration_thread_count = 8;

}  // namespace

Machine::Machine(const Settings& job_settings, ProcessPool& pool)
    : settings(job_settings),
      process_count_(pool.get_size()),
      engine_("pthread"),
      uncalibrated_pool_(&pool) {}

Machine::Machine(const Settings& job_settings, Transport& transport, std::string_view engine)
    : settings(job_settings), process_count_(transport.nprocs), engine_(engine) {
  calibrate([&](const SpmdTask& task) { return run_hook(transport, task); });
}

bool Machine::run_section(Transport& transport, ProcessPool& pool, const SpmdTask& task,
                          std::uint8_t context_id) {
  const ProgressThread::Pause pause(ProgressThread::get_innermost());
  const ProgressScope scope(transport);
  std::optional<Section> section;
  try {
    section.emplace(*this, transport, pool, context_id);
    // The calibration is not part of the program.
    if (costs_) profile::subscribe_observers(*section, settings, costs_->get_model());
  } catch (const std::bad_alloc&) {
    if (transport.nprocs == 1) throw;
    log_error("process {}: out of memory at the start of a section", transport.pid);
    abort_job(EXIT_FAILURE);
  }
  const RunningSection running(transport.pid);
  return section->run_spmd(task);
}

ProcessPool::SectionBody Machine::get_section_body() {
  return [this](Transport& transport, ProcessPool& pool, const SpmdTask& task) {
    return run_section(transport, pool, task);
  };
}

bool Machine::run_hook(Transport& transport, const SpmdTask& task) {
  ThreadLauncher single_thread(1);
  return run_section(transport, single_thread, task);
}

void Machine::calibrate(const std::function<bool(const SpmdTask&)>& run_task) {
  Calibration calibration{engine_, process_count_};
  const SpmdTask task{run_calibration, {nullptr, 0, &calibration, sizeof calibration, nullptr, 0}};
  if (settings.probe_seconds != 0.0 && !run_task(task))
    throw AlreadyReportedError(last_error.data());
  costs_.emplace(calibration.model);
  is_calibrated_ = true;
}

void Machine::calibrate_once() {
  if (is_calibrated_) return;
  const std::lock_guard lock(calibration_mutex_);
  if (costs_) return;
  const Pid nprocs = std::min(
      process_count_, std::max(get_job_cpus().get_usable_count(), min_calibration_thread_count));
  calibrate([&](const SpmdTask& task) {
    return uncalibrated_pool_->run_section(nprocs, task, get_section_body());
  });
}

lpf_machine_t Machine::get_parameters(Pid free_process_count) {
  calibrate_once();
  return costs_->get_parameters(process_count_, free_process_count);
}

}  // namespace lpf
