#include "support/process_state.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>

#include "support/affinity.hpp"
#include "support/annotations.hpp"
#include "support/backoff.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"
#include "support/raii.hpp"

namespace lpf {
namespace {

const pid_t loading_process = getpid();
constinit CpuMask job_mask{};
constinit std::atomic<void (*)(int)> abort_handler = nullptr;
thread_local constinit ProgressScope* innermost_scope = nullptr;

/// A child of fork must not use its parent's connections.
[[gnu::constructor]] void clear_progress_scope_after_fork() {
  pthread_atfork(nullptr, nullptr, [] { innermost_scope = nullptr; });
}

void add_cpu(unsigned cpu) { CPU_SET_S(cpu, sizeof job_mask, job_mask.data()); }

/// Under OMP_PROC_BIND, libgomp's constructor pins the loading thread to the first of its places.
void add_openmp_places() {
  const Handle<void, dlclose> library(dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD));
  if (!library) return;
  const auto count_places = reinterpret_cast<int (*)()>(dlsym(library.get(), "omp_get_num_places"));
  const auto count_cpus =
      reinterpret_cast<int (*)(int)>(dlsym(library.get(), "omp_get_place_num_procs"));
  const auto get_cpus =
      reinterpret_cast<void (*)(int, int*)>(dlsym(library.get(), "omp_get_place_proc_ids"));
  // LLVM's runtime can be installed under the same name, and these calls would make it pin.
  if (dlsym(library.get(), "kmp_get_stacksize") != nullptr) return;
  for (int place = 0; place < count_places(); ++place) {
    std::vector<int> cpus(count_cpus(place));
    get_cpus(place, cpus.data());
    for (const int cpu : cpus) add_cpu(cpu);
  }
}

/// For an executable that does not link start.c. It may have pinned the thread that loads us.
[[gnu::constructor]] void record_cpus_at_load() {
  if (CPU_COUNT_S(sizeof job_mask, job_mask.data()) > 0) return;
  record_job_cpus();
  for (const unsigned cpu : get_affinity()) add_cpu(cpu);
  add_openmp_places();
}

}  // namespace

thread_local constinit decltype(last_error) last_error{};

ProgressScope** lpf_get_progress_scope() { return &innermost_scope; }

const Settings& get_settings() {
  static const NeverDestroyed settings(new Settings(read_settings()));
  return settings.get();
}

bool is_forked_child() { return getpid() != loading_process; }

void set_abort_handler(void (*handler)(int)) { abort_handler = handler; }

void abort_job(int status) {
  std::fflush(stdout);
  if (const auto handler = abort_handler.load()) handler(status);
  std::_Exit(status);
}

void record_job_cpus() { sched_getaffinity(getpid(), sizeof job_mask, job_mask.data()); }

const CpuSet* lpf_get_job_cpus() {
  static const NeverDestroyed cpus(
      new CpuSet{.allowed = list_cpus(job_mask), .quota = read_cpu_quota("/")});
  return &cpus.get();
}

}  // namespace lpf

void lpf_set_last_error(const char* reason, std::size_t length) noexcept {
  auto& buffer = lpf::last_error;
  buffer[std::string_view(reason, length).copy(buffer.data(), buffer.size() - 1)] = '\0';
}
