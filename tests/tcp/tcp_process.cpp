// tcp_process SERVER PORT TIMEOUT PID NPROCS [MODE]: joins over TCP, and runs an exchange.
//
// A PID of "rank" is the MPI rank. MODE is "mpi" for the call of lpf/mpi.h, "twice", or "dieK":
// process K is killed in a section, after which the others form a new group.
#include <lpf/plan.h>
#include <lpf/tcp.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include "job.h"

#if LPF_HAVE_MPI
#include <lpf/mpi.h>
#endif

namespace {

long count_entries(const char* directory) {
  return std::distance(std::filesystem::directory_iterator(directory), {});
}

void kill_one_process(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  const lpf_pid_t killed_pid = *static_cast<const lpf_pid_t*>(args.input);
  run_exchange(ctx, pid, nprocs);
  // The survivors wait in a sync for process 0, and for any other in a plan.
  std::vector<char> bytes(nprocs);
  lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
  lpf_plan_t plan = nullptr;
  SUCCEED(lpf_register_global(ctx, bytes.data(), nprocs, &slot));
  SUCCEED(lpf_plan_begin_capture(ctx));
  SUCCEED(lpf_multicast(ctx, slot, pid, nprocs, slot, pid, 1));
  SUCCEED(lpf_plan_end_capture(ctx, &plan));
  const auto start = std::chrono::steady_clock::now();
  // That process may die before its part of this superstep has reached the others.
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
  const auto marker_path = std::getenv("HOME") + ("/detected-" + std::to_string(killed_pid));
  if (pid == killed_pid && fork() == 0) {
    // This child outlives its parent, and must not hide the death.
    alarm(10);
    while (!std::filesystem::exists(marker_path)) usleep(1000);
    _exit(0);
  }
  if (pid == killed_pid) raise(SIGKILL);
  if (killed_pid != 0 && lpf_plan_start(ctx, plan) == LPF_SUCCESS)
    REQUIRE(lpf_plan_wait(ctx, plan) == LPF_ERR_FATAL);
  REQUIRE(lpf_sync(ctx, LPF_SYNC_DEFAULT) == LPF_ERR_FATAL);
  REQUIRE(std::chrono::steady_clock::now() - start < std::chrono::seconds(5));
  std::filesystem::create_directory(marker_path);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 6 ? argv[6] : "";
  auto initialize = lpf_tcp_initialize;
  lpf_pid_t pid = std::strtoul(argv[4], nullptr, 10);
  lpf_pid_t nprocs = std::stoul(argv[5]);
#if LPF_HAVE_MPI
  if (mode == "mpi") initialize = lpf_mpi_initialize_over_tcp;
  if (argv[4] == std::string("rank")) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, reinterpret_cast<int*>(&pid));
  }
#endif
  std::vector<long> resource_counts;
  for (int round = mode == "twice" || mode.starts_with("die") ? 2 : 1; round > 0; --round) {
    lpf_init_t init = LPF_INIT_NONE;
    const lpf_err_t result = initialize(argv[1], argv[2], std::stoi(argv[3]), pid, nprocs, &init);
    REQUIRE(result != LPF_ERR_OUT_OF_MEMORY);
    if (result != LPF_SUCCESS) return 3;
    if (mode.starts_with("die") && round == 2) {
      const lpf_pid_t killed_pid = std::stoul(mode.substr(3));
      REQUIRE(lpf_hook(init, kill_one_process,
                       {&killed_pid, sizeof killed_pid, nullptr, 0, nullptr, 0}) == LPF_ERR_FATAL);
      const lpf_spmd_t do_nothing = [](lpf_t, lpf_pid_t, lpf_pid_t, lpf_args_t) {};
      REQUIRE(lpf_hook(init, do_nothing, LPF_NO_ARGS) == LPF_ERR_FATAL);
      pid -= pid > killed_pid ? 1 : 0;
      --nprocs;
    } else {
      SUCCEED(lpf_hook(init, run_exchange_and_print, LPF_NO_ARGS));
    }
    // A child that outlives the group has copies of its sockets.
    const pid_t child = mode == "twice" && round == 1 ? fork() : -1;
    if (child == 0) _exit(static_cast<int>(sleep(100)));
    SUCCEED(lpf_tcp_finalize(init));
    if (child > 0) kill(child, SIGKILL);
    resource_counts.push_back(count_entries("/proc/self/fd") + count_entries("/proc/self/task"));
  }
  REQUIRE(resource_counts.front() == resource_counts.back());
#if LPF_HAVE_MPI
  if (mode == "mpi") MPI_Finalize();
#endif
}
