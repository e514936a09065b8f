#pragma once

#include <pthread.h>
#include <sched.h>

#include <array>
#include <optional>
#include <vector>

namespace lpf {

/// The largest CPU count that Linux can be configured for.
inline constexpr unsigned max_cpu_count = 8192;

using CpuMask = std::array<cpu_set_t, max_cpu_count / CPU_SETSIZE>;

/// The CPUs that this process really has.
struct CpuSet {
  std::vector<unsigned> allowed;  ///< The affinity mask, ascending.
  std::optional<double> quota;    ///< The tightest cgroup limit, in CPUs.

  /// How many threads can run at once without being throttled; at least 1.
  [[nodiscard]] unsigned get_usable_count() const;
};

[[nodiscard]] CpuSet find_cpus();

/// Exported by liblpf, so that its plug-ins share the result.
extern "C" const CpuSet* lpf_get_job_cpus();

/// The CPUs that this process was started with, however its threads have been pinned since.
[[nodiscard]] inline const CpuSet& get_job_cpus() { return *lpf_get_job_cpus(); }

/// The CPUs in `mask`, ascending.
[[nodiscard]] std::vector<unsigned> list_cpus(const CpuMask& mask);

/// The CPU that runs the calling thread; max_cpu_count if that is unknown.
[[nodiscard]] unsigned get_current_cpu();

[[nodiscard]] CpuMask get_affinity_mask();

/// The calling thread's affinity mask, ascending.
[[nodiscard]] std::vector<unsigned> get_affinity();

/// Binds the calling thread to `cpus`. Binding is only a hint, so errors are ignored.
void set_affinity(const std::vector<unsigned>& cpus);

/// Restores the calling thread's affinity at the end of a scope.
class AffinityGuard {
 public:
  AffinityGuard() = default;
  AffinityGuard(const AffinityGuard&) = delete;
  AffinityGuard& operator=(const AffinityGuard&) = delete;
  ~AffinityGuard() { sched_setaffinity(0, sizeof previous_mask_, previous_mask_.data()); }

 private:
  CpuMask previous_mask_ = get_affinity_mask();
};

/// Starts threads on different CPUs. Otherwise the kernel may put them on the CPU of their
/// creator, where their supersteps take a hundred times as long for the first few milliseconds.
class InitialAffinity {
 public:
  /// The caller is the first of `count` threads, which share `cpus`.
  InitialAffinity(const std::vector<unsigned>& cpus, unsigned count);

  /// For the caller, while thread `index` waits for it.
  void bind_thread(pthread_t thread, unsigned index) const;

  /// For each other thread, after that wait: the kernel may move it again.
  void restore_affinity() const { set_affinity(cpus_); }

 private:
  unsigned count_;
  /// The caller's comes first.
  std::vector<unsigned> cpus_;
};

}  // namespace lpf
