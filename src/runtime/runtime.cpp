#include "runtime/runtime.hpp"

#include <stdio_ext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>

#include "engines/pthread/thread_launcher.hpp"
#include "engines/pthread/thread_transport.hpp"
#include "runtime/job.hpp"
#include "runtime/section.hpp"
#include "runtime/start.h"
#include "support/affinity.hpp"
#include "support/annotations.hpp"
#include "support/api_guard.hpp"
#include "support/process_state.hpp"

// Nothing here is destroyed at exit: other threads may still be in a section then.

namespace lpf {
namespace {

constinit lpf_executable executable{"", 0, nullptr, 0, nullptr};
constinit std::atomic<bool> is_before_main = false;

/// LPF_ROOT: a section of one process.
struct RootSection {
  RootSection(Machine& machine, ProcessPool& pool) : section(machine, transport, pool) {}

  MailboxRegion region{1};
  ThreadTransport transport{region, 0};
  Section section;
};

/// A rank of a job that LPF has started before main.
struct JobRuntime {
  Job job{choose_engine()};
  RootSection root{job.get_machine(), job};
};

JobRuntime* job_runtime = nullptr;

/// The processes of a job that LPF has not started.
class UnavailableProcessPool final : public ProcessPool {
 public:
  [[nodiscard]] Pid get_size() const override { return 1; }

  bool run_section(Pid /*nprocs*/, const SpmdTask& /*task*/, const SectionBody& /*body*/) override {
    raise_error(
        "LPF_ROOT cannot reach the other processes of this job, since LPF did not start before "
        "main; link the executable with lpfcc and leave LPF_MPI_AUTO_INITIALIZE on, or use "
        "lpf_mpi_initialize_with_mpicomm and lpf_hook");
  }
};

ThreadLauncher create_thread_launcher() {
  if (choose_engine().uses_mpi) return ThreadLauncher(1, BindingPolicy::none);
  const Settings& settings = get_settings();
  const Pid default_count = std::min(get_job_cpus().get_usable_count(), max_threads);
  return ThreadLauncher(settings.max_procs > 0 ? settings.max_procs : default_count,
                        settings.pinning);
}

/// An operating-system process that is no rank of a Job.
struct StandaloneRuntime {
  ProcessPool& get_pool() {
    if (choose_engine().uses_mpi && get_settings().may_have_other_ranks()) return unavailable_pool;
    return launcher;
  }

  ThreadLauncher launcher = create_thread_launcher();
  UnavailableProcessPool unavailable_pool;
  Machine machine{get_settings(), launcher};
  RootSection root{machine, get_pool()};
};

/// Under lpfrun stdout is a pipe. With full buffering, a rank's lines would be cut at the end of
/// the buffer, appear long after those of other ranks, and be lost if another rank failed.
void buffer_output_by_line() {
  static std::array<char, 64 * kibibyte> buffer;
  if (!get_settings().job_engine.empty())
    std::setvbuf(stdout, buffer.data(), _IOLBF, buffer.size());
}

/// Raises the thread level of MPI_Init, also of the program's own, if the progress thread is likely
/// to call MPI. The variables are those of Open MPI, MPICH and Intel MPI.
void request_multithreaded_mpi() {
  const std::string& network = get_settings().network;
  if (network.empty() ? find_engine("ofi")->is_built : network != "mpimsg") return;
  setenv("OMPI_MPI_THREAD_LEVEL", "3", 0);
  setenv("MPIR_CVAR_DEFAULT_THREAD_LEVEL", "MPI_THREAD_MULTIPLE", 0);
  setenv("I_MPI_THREAD_LEVEL_DEFAULT", "MULTIPLE", 0);
}

void create_job() {
  if (!choose_engine().uses_mpi) return;
  setenv(env::rank_owner, std::to_string(getpid()).c_str(), 1);
  if (choose_engine().has_async_messages) request_multithreaded_mpi();
  // By stdbuf, or by a static constructor.
  const bool is_unbuffered = __fbufsize(stdout) == 1;
  if (!is_unbuffered) buffer_output_by_line();
  if (executable.auto_initialize == 0 || !get_settings().auto_initialize) return;
  job_runtime = new JobRuntime;
  // MPICH's MPI_Init has turned the buffering off.
  if (!is_unbuffered) buffer_output_by_line();
}

template <typename Step>
void run_or_exit(Step&& step) {
  const lpf_err_t result = translate_exceptions("cannot start", step);
  if (result == out_of_memory) log_error("cannot start: out of memory");
  if (result != success) std::exit(EXIT_FAILURE);
}

/// Collective. Runs just before main, or earlier if a static constructor uses LPF_ROOT.
void create_job_once() {
  static std::once_flag once;
  std::call_once(once, [] { run_or_exit(create_job); });
}

}  // namespace

const EngineInfo& choose_engine() {
  const Settings& settings = get_settings();
  const std::string_view name =
      settings.engine.empty() ? executable.linked_engine : settings.engine.c_str();
  if (settings.is_child_of_rank) return engines.front();
  if (name.empty()) return settings.may_have_other_ranks() ? default_mpi_engine : engines.front();
  const EngineInfo* engine = find_engine(name);
  if (engine == nullptr)
    raise_error("{}={} names no engine; lpfinfo lists them", env::engine, name);
  // The signature check needs MPI, and the other ranks would wait in it for this one.
  if (!engine->uses_mpi && settings.may_have_other_ranks() && !settings.job_engine.empty()) {
    raise_error("this process has the engine {}, but lpfrun started its job on {}", name,
                settings.job_engine);
  }
  return *engine;
}

bool has_main_function() { return executable.main != nullptr; }
void run_main() { executable.main(executable.argc, executable.argv, environ); }

Section& get_root_section() {
  if (is_before_main) create_job_once();
  if (job_runtime != nullptr) return job_runtime->root.section;
  static const NeverDestroyed standalone(new StandaloneRuntime);
  return standalone.get().root.section;
}

extern "C" void lpf_prepare_job(const lpf_executable* started) {
  executable = *started;
  is_before_main = true;
  record_job_cpus();
}

extern "C" void lpf_start_job(const lpf_executable* started) {
  executable = *started;
  create_job_once();
  is_before_main = false;
  bool runs_main = true;
  if (job_runtime != nullptr) run_or_exit([&] { runs_main = job_runtime->job.enter_main(); });
  if (!runs_main) std::exit(EXIT_SUCCESS);
}

}  // namespace lpf
