#pragma once

#include <lpf/core.h>

#include <functional>
#include <memory>
#include <vector>

#include "support/settings.hpp"
#include "transport/bootstrap.hpp"
#include "transport/transport.hpp"

// How engines create transports and start processes.

namespace lpf {

/// Which thread of which rank each process is. Pids are assigned rank by rank.
class JobLayout {
 public:
  /// Collective. This rank runs `thread_count` processes.
  JobLayout(Bootstrap& bootstrap, Pid thread_count);

  [[nodiscard]] Pid get_process_count() const { return first_pids_.back(); }
  [[nodiscard]] Pid get_first_pid(Pid rank) const { return first_pids_[rank]; }
  [[nodiscard]] Pid get_thread_count(Pid rank) const {
    return first_pids_[rank + 1] - first_pids_[rank];
  }
  [[nodiscard]] Pid get_rank(Pid pid) const { return ranks_[pid]; }
  [[nodiscard]] Pid get_thread_index(Pid pid) const { return pid - first_pids_[ranks_[pid]]; }

  /// The ranks with this host name, including this one, and the CPUs that they may use together.
  Pid local_rank_count = 0;
  unsigned local_cpu_count = 0;
  /// The processes of this host whose rank has this one's affinity mask, and those of them that
  /// are in lower ranks.
  Pid cpu_sharing_count = 0;
  Pid cpu_sharing_offset = 0;
  /// Whether a process here may have to share its CPU, so that waiting must not spin.
  bool is_oversubscribed = false;

 private:
  std::vector<Pid> first_pids_;
  std::vector<Pid> ranks_;
};

/// The input of an engine. All of it outlives the transports.
struct EngineContext {
  Bootstrap& bootstrap;
  const JobLayout& layout;
  const Settings& settings;
};

/// One for each thread of a rank.
using Transports = std::vector<std::unique_ptr<Transport>>;

struct SpmdTask {
  lpf_spmd_t spmd;
  lpf_args_t args;

  /// What the processes other than 0 run in an lpf_exec.
  [[nodiscard]] SpmdTask get_worker_task() const {
    return {spmd,
            {nullptr, 0, nullptr, 0, args.f_size > 0 ? args.f_symbols : nullptr, args.f_size}};
  }
};

/// The pids `first + i * stride` for `0 <= i < size`.
struct PidRange {
  Pid first;
  Pid stride;
  Pid size;

  [[nodiscard]] Pid operator[](Pid index) const { return first + index * stride; }

  /// Part `pid` of a round-robin partition into `nprocs` parts, for nested sections.
  [[nodiscard]] PidRange get_subrange(Pid pid, Pid nprocs) const {
    const Pid count = (size + nprocs - 1 - pid) / nprocs;
    return {(*this)[pid], count > 1 ? stride * nprocs : 1, count};
  }
};

/// A process and the idle ones that it may start.
class ProcessPool {
 public:
  /// Runs one process of a section, given its part of the pool. Returns whether the section
  /// succeeded, which is the same on all processes, once no peer needs this one.
  using SectionBody = std::function<bool(Transport&, ProcessPool&, const SpmdTask&)>;

  virtual ~ProcessPool() = default;

  [[nodiscard]] virtual Pid get_size() const = 0;

  /// Runs `body` on the first `nprocs` processes, with the caller as process 0, and returns its
  /// result. Throws std::bad_alloc if it could start nothing.
  virtual bool run_section(Pid nprocs, const SpmdTask& task, const SectionBody& body) = 0;
};

}  // namespace lpf

/// The only export of the plug-in engine-NAME.so. Collective; on failure all ranks throw a
/// CollectiveError.
extern "C" void lpf_create_transports(const lpf::EngineContext& context,
                                      lpf::Transports& transports);
