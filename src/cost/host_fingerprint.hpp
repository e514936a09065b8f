#pragma once

#include <numeric>
#include <set>

#include "cost/superstep_benchmark.hpp"
#include "support/affinity.hpp"
#include "support/settings.hpp"
#include "support/sockets.hpp"

namespace lpf {

/// Collective. On process 0, a hash of the hosts and of the CPU and thread counts that the
/// processes have there. It is part of the names of saved machine profiles, so it must not change.
[[nodiscard]] inline std::uint64_t gather_host_fingerprint(SuperstepBenchmark& benchmark,
                                                           const Settings& settings) {
  const unsigned thread_count = settings.get_threads_per_rank();
  // For a rank, the CPUs that its threads are pinned to.
  const unsigned cpu_count =
      thread_count > 0 ? find_cpus().get_usable_count() : get_job_cpus().get_usable_count();
  // FNV-1a, which unlike std::hash is the same in every build.
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : fmt::format("{} {} {}", get_host_name(), cpu_count, thread_count))
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  const std::vector<std::uint64_t> hashes = benchmark.gather_values(hash);
  const std::set distinct_hashes(hashes.begin(), hashes.end());
  return std::accumulate(distinct_hashes.begin(), distinct_hashes.end(), std::uint64_t{0});
}

}  // namespace lpf
