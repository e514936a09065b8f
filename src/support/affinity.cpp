#include "support/affinity.hpp"

#include <pthread.h>
#include <sched.h>

#include <algorithm>

#include "support/limits.hpp"

namespace lpf {
namespace {

void set_thread_affinity(pthread_t thread, const std::vector<unsigned>& cpus) {
  CpuMask mask{};
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  pthread_setaffinity_np(thread, sizeof mask, mask.data());
}

}  // namespace

unsigned CpuSet::get_usable_count() const {
  const auto count = static_cast<double>(allowed.size());
  return static_cast<unsigned>(std::max(1.0, std::min(count, quota.value_or(count))));
}

CpuSet find_cpus() { return {.allowed = get_affinity(), .quota = read_cpu_quota("/")}; }

std::vector<unsigned> list_cpus(const CpuMask& mask) {
  std::vector<unsigned> cpus;
  for (unsigned cpu = 0; cpu < max_cpu_count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

unsigned get_current_cpu() {
  return std::min(static_cast<unsigned>(sched_getcpu()), max_cpu_count);
}

CpuMask get_affinity_mask() {
  CpuMask mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  return mask;
}

std::vector<unsigned> get_affinity() { return list_cpus(get_affinity_mask()); }

void set_affinity(const std::vector<unsigned>& cpus) { set_thread_affinity(pthread_self(), cpus); }

InitialAffinity::InitialAffinity(const std::vector<unsigned>& cpus, unsigned count)
    : count_(count) {
  if (count == 1) return;
  cpus_ = cpus;
  std::rotate(cpus_.begin(), std::ranges::find(cpus_, sched_getcpu()), cpus_.end());
}

void InitialAffinity::bind_thread(pthread_t thread, unsigned index) const {
  if (cpus_.empty()) return;
  // Where there are CPUs to spare, the kernel chooses among a share of them.
  std::vector<unsigned> subset;
  for (std::size_t position = index % cpus_.size(); position < cpus_.size(); position += count_)
    subset.push_back(cpus_[position]);
  set_thread_affinity(thread, subset);
}

}  // namespace lpf
