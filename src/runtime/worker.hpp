#pragma once

#include <string>

#include "runtime/process_group.hpp"

namespace lpf {

/// One process of a job. While it is idle, it waits for a command to run its part of a section.
class Worker {
 public:
  Worker(ProcessGroup& group, Pid thread_index);

  /// This process and the idle ones that it may start now: its part of the pool in its innermost
  /// section, or outside sections, on process 0, the whole job.
  [[nodiscard]] ProcessPool& get_free_pool() { return *free_pool_; }

  /// For all but process 0: runs its part of each section, until stop_workers().
  void run_worker_loop(const ProcessPool::SectionBody& body);

  /// On process 0: ends every run_worker_loop(), once.
  void stop_workers();

  /// Whether it is in a section, or may still be launched into one.
  [[nodiscard]] bool is_busy() const {
    return free_pool_ != &outermost_pool_ || (pid != 0 && !is_stopped_);
  }

  const Pid pid;

 private:
  /// Runs a section on the first `nprocs` of `pids`, or stops the worker if `nprocs` is 0. The
  /// packed functions follow it.
  struct LaunchCommand {
    PidRange pids;
    Pid nprocs;
  };

  class WorkerPool final : public ProcessPool {
   public:
    WorkerPool(Worker& worker, PidRange pids) : worker_(worker), pids_(pids) {}

    [[nodiscard]] Pid get_size() const override { return pids_.size; }
    bool run_section(Pid nprocs, const SpmdTask& task, const SectionBody& body) override;

   private:
    Worker& worker_;
    PidRange pids_;
  };

  /// Sends to `command.pids[1]` up to `command.pids[count - 1]`.
  void send_command(const LaunchCommand& command, Pid count, const std::string& packed_functions);
  [[nodiscard]] std::string receive_command();
  void execute_command(const LaunchCommand& command, std::string_view packed_functions,
                       const ProcessPool::SectionBody& body);
  bool run_section(const LaunchCommand& command, const SpmdTask& task,
                   const ProcessPool::SectionBody& body);

  template <typename Ready>
  void wait_until(WaitHint hint, Ready&& ready);

  ProcessGroup& group_;
  Pid thread_index_;
  PidRange all_pids_;
  WorkerPool outermost_pool_;
  ProcessPool* free_pool_ = &outermost_pool_;
  bool is_stopped_ = false;
  Backoff backoff_;
};

}  // namespace lpf
