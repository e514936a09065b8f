// The plug-in bootstrap-mpi.so: initialising, finalising and aborting MPI.

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "MPI/endpoint.hpp"
#include "MPI/mpi_bootstrap.hpp"
#include "MPI/mpi_bootstrap_api.hpp"
#include "support/error.hpp"
#include "support/topology.hpp"

namespace lpf::mpi {
namespace {

/// A child of fork has this plug-in too, but is no part of the job.
const pid_t loading_process = getpid();
bool is_finalize_deferred = false;

bool is_mpi_running() {
  int is_initialized = 0;
  int is_finalized = 0;
  MPI_Initialized(&is_initialized);
  MPI_Finalized(&is_finalized);
  return is_initialized != 0 && is_finalized == 0;
}

std::string get_library_name() {
  const std::string version = get_library_version();
  return version.substr(0, version.find_first_of(",\n"));
}

/// An MPI that does not understand its launcher makes every process a job of its own.
void check_world_size(const Settings& settings) {
  if (get_size(MPI_COMM_WORLD) > 1 || !settings.may_have_other_ranks()) return;
  const LauncherInfo& launcher = *settings.launcher;
  if (launcher.rank_count == 0 && launcher.rank == 0) return;
  raise_error(
      "{} started {} processes, but our MPI ({}) sees only 1; start the program with lpfrun or "
      "that MPI's own mpiexec, or give srun an --mpi= that it supports (see srun --mpi=list)",
      launcher.name, launcher.rank_count == 0 ? "several" : std::to_string(launcher.rank_count),
      get_library_name());
}

/// Collective: an empty message to and from every rank.
void exchange_with_all_ranks() {
  Communicator world(MPI_COMM_WORLD);
  RequestPool requests;
  Completion completion;
  for (int peer = 0; peer < static_cast<int>(get_size(MPI_COMM_WORLD)); ++peer) {
    LPF_MPI(MPI_Irecv, nullptr, 0, MPI_BYTE, peer, 0, world.get_handle(),
            requests.add_request(completion));
    LPF_MPI(MPI_Isend, nullptr, 0, MPI_BYTE, peer, 0, world.get_handle(),
            requests.add_request(completion));
  }
  Backoff().wait_until(0, WaitHint::short_wait, [&] { return !requests.progress(); });
  world.free();
}

/// Sends a line of the PMI-1 wire protocol to MPICH's launcher. False if no response arrives.
bool call_pmi(int connection, std::string_view request) {
  if (TEMP_FAILURE_RETRY(send(connection, request.data(), request.size(), MSG_NOSIGNAL)) < 0)
    return false;
  for (char character = 0; character != '\n';) {
    if (TEMP_FAILURE_RETRY(recv(connection, &character, 1, 0)) != 1) return false;
  }
  return true;
}

/// In MPI_Finalize, MPICH's ch4:ucx device flushes its endpoints and then blocks without progress.
/// Over TCP a flush needs an acknowledgement from each peer that the rank has sent to, so a rank
/// hangs if a peer's flush completes before its own has started. That cannot happen if every rank
/// needs every other's acknowledgement, and none is given outside MPI_Finalize.
int quiesce_ranks(MPI_Comm /*self*/, int /*key*/, void* launcher_info, void* /*unused*/) try {
  const auto& launcher = *static_cast<const LauncherInfo*>(launcher_info);
  // The exchange takes O(P) messages per rank. Large jobs on RDMA do not use TCP, and skip it.
  constexpr Pid max_small_job_size = 256;
  int can_skip = 0;
  if (get_size(MPI_COMM_WORLD) > max_small_job_size) {
    can_skip = has_rdma_device() ? 1 : 0;
    LPF_MPI(MPI_Allreduce, MPI_IN_PLACE, &can_skip, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
  }
  if (can_skip == 0) exchange_with_all_ranks();
  if (launcher.is_hydra && launcher.pmi_connection) {
    if (!call_pmi(*launcher.pmi_connection, "cmd=barrier_in\n"))
      raise_error("no barrier response from PMI_FD {}", *launcher.pmi_connection);
  } else {
    // No barrier outside MPI is available. This is usually enough for all ranks to leave MPI.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  return MPI_SUCCESS;
} catch (const std::exception& error) {
  log_error("cannot finalise MPI: {}", error.what());
  return MPI_ERR_OTHER;
}

void quiesce_before_finalize(const Settings& settings) {
  if (!settings.may_have_other_ranks() ||
      get_library_version().find("ch4:ucx") == std::string::npos) {
    return;
  }
  // Set before any bootstrap's attribute, it is deleted after them.
  int key = MPI_KEYVAL_INVALID;
  LPF_MPI(MPI_Comm_create_keyval, MPI_COMM_NULL_COPY_FN, quiesce_ranks, &key, nullptr);
  LPF_MPI(MPI_Comm_set_attr, MPI_COMM_SELF, key, const_cast<LauncherInfo*>(&*settings.launcher));
  LPF_MPI(MPI_Comm_free_keyval, &key);
}

std::unique_ptr<Bootstrap> create_world_bootstrap(const Settings& settings, bool is_multithreaded) {
  // Any one thread may call lpf_exec.
  const int required_level = is_multithreaded ? MPI_THREAD_MULTIPLE : MPI_THREAD_SERIALIZED;
  int level = 0;
  if (!is_mpi_running()) {
    // MPI must be able to use the directories and files that it creates, whatever the umask.
    const mode_t mask = umask(S_IRWXG | S_IRWXO);
    LPF_MPI(MPI_Init_thread, nullptr, nullptr, required_level, &level);
    umask(mask);
  }
  LPF_MPI(MPI_Query_thread, &level);
  if (is_multithreaded && level < required_level) {
    raise_error("{} does not provide MPI_THREAD_MULTIPLE; use lpfrun -process-per core",
                get_library_name());
  }
  check_world_size(settings);
  quiesce_before_finalize(settings);
  return std::make_unique<MpiBootstrap>(MPI_COMM_WORLD);
}

std::unique_ptr<Bootstrap> create_bootstrap(const Settings& settings, const void* communicator) {
  if (!is_mpi_running()) raise_error("MPI is not running; call MPI_Init first");
  check_world_size(settings);
  MPI_Comm original = *static_cast<const MPI_Comm*>(communicator);
  if (original == MPI_COMM_NULL) raise_error("the communicator is MPI_COMM_NULL");
  int is_inter = 0;
  LPF_MPI(MPI_Comm_test_inter, original, &is_inter);
  if (is_inter != 0) raise_error("an intercommunicator is two groups; merge it first");
  return std::make_unique<MpiBootstrap>(original);
}

void finalize_mpi() {
  if (getpid() == loading_process && is_mpi_running()) MPI_Finalize();
}

void defer_finalize() { is_finalize_deferred = true; }

/// 0 if the descriptor is not open.
ino_t get_inode(int descriptor) {
  struct stat file {};
  return fstat(descriptor, &file) == 0 ? file.st_ino : 0;
}

/// The dynamic linker runs destructors in load order, but those of an object before those of its
/// dependencies. So this one follows the executable's and those of the libraries loaded with it,
/// and precedes those of MPI and of the engines, which are loaded after this plug-in.
[[gnu::destructor]] void run_deferred_finalize() {
  if (!is_finalize_deferred || getpid() != loading_process || !is_mpi_running()) return;
  const std::optional<LauncherInfo> launcher = read_launcher_info();
  const int connection =
      launcher && launcher->is_hydra ? launcher->pmi_connection.value_or(-1) : -1;
  const ino_t inode = get_inode(connection);
  MPI_Finalize();
  // MPICH 5 finalises PMI in an exit handler, which has already run and found MPI still running.
  // Hydra kills the other ranks if a connection closes without this request.
  if (inode != 0 && get_inode(connection) == inode) call_pmi(connection, "cmd=finalize\n");
}

void abort_mpi(int status) {
  int size = 1;
  if (getpid() == loading_process && is_mpi_running()) MPI_Comm_size(MPI_COMM_WORLD, &size);
  // For a single process MPICH would call exit, and so run the program's handlers.
  if (size > 1) MPI_Abort(MPI_COMM_WORLD, status);
}

constexpr MpiPlugin plugin{create_world_bootstrap, create_bootstrap, finalize_mpi, defer_finalize,
                           abort_mpi};

}  // namespace
}  // namespace lpf::mpi

const lpf::MpiPlugin* lpf_get_mpi_plugin() { return &lpf::mpi::plugin; }
