// The C functions of an lpf_init_t: lpf/pthread.h, lpf/tcp.h, lpf/mpi.h and lpf_hook.

#include <dlfcn.h>
#include <lpf/pthread.h>
#include <lpf/tcp.h>
#if LPF_HAVE_MPI
#include <lpf/mpi.h>
#endif

#include <cstdlib>

#include "core/progress_thread.hpp"
#include "engines/pthread/thread_group.hpp"
#include "engines/pthread/thread_transport.hpp"
#include "runtime/process_group.hpp"
#include "runtime/runtime.hpp"
#include "support/api_guard.hpp"
#include "support/plugin_loader.hpp"
#include "support/process_state.hpp"
#include "tcp/tcp_bootstrap_api.hpp"

using namespace lpf;

namespace {

/// Process 0 keeps a socket for each.
constexpr Pid max_tcp_process_count = 1 << 16;

/// What an lpf_init_t points to: a group of ranks, or else the transport of a thread. The
/// constructors are collective.
struct InitHandle {
  explicit InitHandle(std::unique_ptr<ProcessGroup> joined_group)
      : group(std::move(joined_group)), machine(group->create_machine(0)) {}

  explicit InitHandle(std::unique_ptr<Transport> transport)
      : thread_transport(std::move(transport)),
        machine(std::make_unique<Machine>(get_settings(), *thread_transport, "pthread")) {}

  [[nodiscard]] bool run_hook(const SpmdTask& task) const {
    if (!group) return machine->run_hook(*thread_transport, task);
    Transport& transport = *group->get_transport(0);
    const ProgressScope scope(group->get_bootstrap());
    return machine->run_hook(transport, task);
  }

  /// For a single process that joins no other.
  std::unique_ptr<MailboxRegion> region;
  std::unique_ptr<Transport> thread_transport;
  std::unique_ptr<ProcessGroup> group;
  std::unique_ptr<Machine> machine;
};

template <typename Create>
lpf_err_t initialize_handle(const char* call, lpf_init_t* init, Create&& create_handle) {
  return translate_exceptions(call, [&] {
    const ProgressThread::Pause pause(ProgressThread::get_innermost());
    lpf_init_t& result = require_non_null(init, "init");
    result = create_handle();
  });
}

lpf_err_t finalize_handle(const char* call, lpf_init_t init) {
  return translate_exceptions(call, [&] {
    const ProgressThread::Pause pause(ProgressThread::get_innermost());
    const std::unique_ptr<InitHandle> handle(
        &require_non_null(static_cast<InitHandle*>(init), "init"));
    if (handle->group) handle->group->close();
  });
}

InitHandle* join_over_tcp(const char* server, const char* port, int timeout, Pid pid, Pid nprocs) {
  if (pid >= nprocs) raise_error("pid {} is not below nprocs {}", pid, nprocs);
  if (nprocs == 1) {
    auto region = std::make_unique<MailboxRegion>(1);
    auto* handle = new InitHandle(std::make_unique<ThreadTransport>(*region, 0));
    handle->region = std::move(region);
    return handle;
  }
  if (nprocs > max_tcp_process_count)
    raise_error("nprocs is {}, but at most {} can join", nprocs, max_tcp_process_count);
  if (timeout < 0) raise_error("the timeout is {} ms", timeout);
  if (LPF_HAVE_JOIN == 0) raise_error("install libsodium-dev, and build LPF again");
  const tcp::BootstrapConfig config{&require_non_null(server, "server"),
                                    &require_non_null(port, "port"),
                                    std::chrono::milliseconds(timeout), pid, nprocs};
  const std::string path = get_plugin_path("lpf", "join-tcp.so");
  auto& create_bootstrap =
      load_function<decltype(lpf_create_tcp_bootstrap)>(path, "lpf_create_tcp_bootstrap");
  auto& monitor_transport =
      load_function<decltype(lpf_monitor_transport)>(path, "lpf_monitor_transport");
  auto group = std::make_unique<ProcessGroup>(*find_engine("hybrid"), 1, [&] {
    return std::unique_ptr<Bootstrap>(create_bootstrap(&config, &get_settings()));
  });
  monitor_transport(group->get_bootstrap(), group->get_transport(0));
  return new InitHandle(std::move(group));
}

#if LPF_HAVE_MPI
InitHandle* join_communicator(MPI_Comm communicator) {
  const EngineInfo& engine = choose_engine().uses_mpi ? choose_engine() : default_mpi_engine;
  const MpiPlugin& mpi = load_mpi_plugin(engine);
  return new InitHandle(std::make_unique<ProcessGroup>(
      engine, 1, [&] { return mpi.create_bootstrap(get_settings(), &communicator); }));
}

/// Programs for the original LPF may finalise an MPI that they never initialised. liblpf links
/// none.
void initialize_program_mpi() {
  const auto find = []<auto & function>(const char* name) {
    return reinterpret_cast<decltype(&function)>(dlsym(RTLD_DEFAULT, name));
  };
  static const auto mpi_initialized = find.operator()<MPI_Initialized>("MPI_Initialized");
  static const auto mpi_finalized = find.operator()<MPI_Finalized>("MPI_Finalized");
  static const auto mpi_init = find.operator()<MPI_Init>("MPI_Init");
  static const auto mpi_finalize = find.operator()<MPI_Finalize>("MPI_Finalize");
  int is_initialized = 1;
  if (mpi_initialized != nullptr) mpi_initialized(&is_initialized);
  if (is_initialized != 0) return;
  mpi_init(nullptr, nullptr);
  // Launchers treat an MPI that is left running as a failure.
  const auto finalize_at_exit = [](int status, void* /*unused*/) {
    int is_finalized = 1;
    if (status == 0 && !is_forked_child()) mpi_finalized(&is_finalized);
    if (is_finalized == 0) mpi_finalize();
  };
  on_exit(finalize_at_exit, nullptr);
}
#endif

}  // namespace

extern "C" {

[[gnu::weak]] extern const int LPF_MPI_AUTO_INITIALIZE = 1;

lpf_err_t lpf_hook(lpf_init_t init, lpf_spmd_t spmd, lpf_args_t args) {
  return translate_exceptions(__func__, [&] {
    return require_non_null(static_cast<InitHandle*>(init), "init").run_hook({spmd, args});
  });
}

lpf_err_t lpf_pthread_initialize(lpf_pid_t pid, lpf_pid_t nprocs, lpf_init_t* init) {
  return initialize_handle(__func__, init,
                           [&] { return new InitHandle(create_thread_group(pid, nprocs)); });
}

lpf_err_t lpf_pthread_finalize(lpf_init_t init) { return finalize_handle(__func__, init); }

lpf_err_t lpf_tcp_initialize(const char* server, const char* port, int timeout, lpf_pid_t pid,
                             lpf_pid_t nprocs, lpf_init_t* init) {
  return initialize_handle(__func__, init,
                           [&] { return join_over_tcp(server, port, timeout, pid, nprocs); });
}

lpf_err_t lpf_tcp_finalize(lpf_init_t init) { return finalize_handle(__func__, init); }

#if LPF_HAVE_MPI
lpf_err_t lpf_mpi_initialize_over_tcp(const char* server, const char* port, int timeout,
                                      lpf_pid_t pid, lpf_pid_t nprocs, lpf_init_t* init) {
  return initialize_handle(__func__, init, [&] {
    initialize_program_mpi();
    return join_over_tcp(server, port, timeout, pid, nprocs);
  });
}

lpf_err_t lpf_mpi_initialize_with_mpicomm(MPI_Comm comm, lpf_init_t* init) {
  return initialize_handle(__func__, init, [&] { return join_communicator(comm); });
}

lpf_err_t lpf_mpi_finalize(lpf_init_t init) { return finalize_handle(__func__, init); }
#endif

}  // extern "C"
