#pragma once

#include <list>

#include "engines/pthread/pooled_thread.hpp"

namespace lpf {

/// The threads of the processes 1 to `nprocs - 1` of a section, whose process 0 is the caller. They
/// come from a process-wide pool of idle threads, and return to it.
class ThreadTeam {
 public:
  /// Starts the threads that the pool lacks. If one cannot start, it throws and keeps none.
  explicit ThreadTeam(Pid nprocs);
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam();

  /// Gives the threads an InitialAffinity if any is new or sleeps, or if two share a CPU without
  /// need. Returns whether it has.
  bool spread_threads(bool is_oversubscribed);

  /// Calls `visit(thread, pid)` for each thread.
  template <typename Visit>
  void for_each_thread(Visit&& visit) {
    Pid pid = 0;
    for (PooledThread& thread : threads_) visit(thread, ++pid);
  }

  /// Runs `task` for all pids. Returns, or unwinds, once all have ended it.
  void run_task(const ThreadTask& task);

 private:
  std::list<PooledThread> threads_;
};

}  // namespace lpf
