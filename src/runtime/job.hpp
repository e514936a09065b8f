#pragma once

#include <atomic>
#include <deque>
#include <latch>

#include "runtime/worker.hpp"
#include "support/process_thread.hpp"
#include "support/rank_state.hpp"

namespace lpf {

/// All the processes that a launcher started, as one rank sees them. It is never destroyed.
///
/// As a pool it is what an lpf_exec on LPF_ROOT may start: inside a section, the caller's part;
/// during main, all processes, for one thread at a time; otherwise, and in a child of fork, only
/// the caller.
class Job final : public ProcessPool {
 public:
  /// Collective. Starts a thread for each process of this rank but the first, which is the caller.
  explicit Job(const EngineInfo& engine);

  /// Called after the static constructors. Returns true at once on process 0, which runs main. The
  /// others run their part of each section, and then return false.
  [[nodiscard]] bool enter_main();

  [[nodiscard]] Machine& get_machine() { return *machine_; }

  [[nodiscard]] Pid get_size() const override;
  bool run_section(Pid nprocs, const SpmdTask& task, const SectionBody& body) override;

 private:
  void start_worker_threads(Pid thread_count);
  void run_worker(Worker& worker, Machine& machine);
  void stop_workers();
  static void handle_exit(int status, void* job);
  static void handle_main_thread_exit(void* job);

  const MpiPlugin& mpi_;
  std::unique_ptr<ProcessGroup> group_;
  RankStateFlag rank_state_;
  std::deque<Worker> workers_;
  std::latch threads_started_{1};
  std::latch constructors_done_{1};
  std::deque<ProcessThread> threads_;
  std::unique_ptr<Machine> machine_;
  /// Whether process 0 is in main, and no thread is in an lpf_exec on the whole job.
  std::atomic<bool> is_idle_ = false;
};

}  // namespace lpf
