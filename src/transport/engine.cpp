#include "transport/engine.hpp"

#include <set>

#include "support/affinity.hpp"
#include "support/bitmap.hpp"
#include "support/sockets.hpp"

namespace lpf {

JobLayout::JobLayout(Bootstrap& bootstrap, Pid thread_count) : first_pids_{0} {
  CpuSet cpus = get_job_cpus();
  const unsigned rank_cpu_count = cpus.get_usable_count();
  // Every rank gets these from every other, so they are kept short.
  struct RankHeader {
    std::uint64_t thread_count;
    std::size_t host_name_hash;
  };
  const RankHeader local{thread_count, std::hash<std::string>()(get_host_name())};
  std::vector<std::uint64_t> words(cpus.allowed.empty() ? 0 : cpus.allowed.back() / 64 + 1);
  for (const unsigned cpu : cpus.allowed) set_bit(words.data(), cpu);
  const std::string bitmap = vector_to_bytes(words);
  // The launcher may have bound each rank to its own CPUs: the job has their union.
  std::set<unsigned> host_cpus;
  Pid local_process_count = 0;
  Pid rank = 0;
  for (const std::string& blob : bootstrap.allgather(to_bytes(local) + bitmap)) {
    const auto header = from_bytes<RankHeader>(blob);
    const auto count = static_cast<Pid>(header.thread_count);
    if (rank == bootstrap.rank) cpu_sharing_offset = cpu_sharing_count;
    if (header.host_name_hash == local.host_name_hash) {
      const std::string_view mask = std::string_view(blob).substr(sizeof header);
      ++local_rank_count;
      local_process_count += count;
      if (mask == bitmap) cpu_sharing_count += count;
      for_each_bit(vector_from_bytes<std::uint64_t>(mask),
                   [&](unsigned cpu) { host_cpus.insert(cpu); });
    }
    first_pids_.push_back(first_pids_.back() + count);
    ranks_.resize(first_pids_.back(), rank++);
  }
  cpus.allowed.assign(host_cpus.begin(), host_cpus.end());
  local_cpu_count = cpus.get_usable_count();
  is_oversubscribed = cpu_sharing_count > rank_cpu_count || local_process_count > local_cpu_count;
}

}  // namespace lpf
