#pragma once

#include <memory>
#include <vector>

#include "support/topology.hpp"
#include "transport/engine.hpp"

namespace lpf {

/// Runs each process of a section but the first on a pooled thread.
class ThreadLauncher final : public ProcessPool {
 public:
  explicit ThreadLauncher(Pid thread_count, BindingPolicy policy = BindingPolicy::none);

  [[nodiscard]] Pid get_size() const override { return threads_.size; }
  bool run_section(Pid nprocs, const SpmdTask& task, const SectionBody& body) override;

 private:
  bool run_process(Transport& transport, const SpmdTask& task, const SectionBody& body) const;
  [[nodiscard]] const CpuBinding& get_binding(Pid pid) const { return (*bindings_)[threads_[pid]]; }

  PidRange threads_;
  /// For each thread of the outermost launcher; null if they are not pinned.
  std::shared_ptr<const std::vector<CpuBinding>> bindings_;
};

}  // namespace lpf
