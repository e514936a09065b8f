// lifetime MODE: uses LPF at an unusual time, or ends in an unusual way.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

#include "job.h"
#include "slow_destructor.hpp"

namespace {

std::string_view mode;

void exec_exchange() {
  SUCCEED(lpf_exec(LPF_ROOT, LPF_MAX_P, run_exchange_and_print, LPF_NO_ARGS));
}

void write_logs(lpf_t /*ctx*/, lpf_pid_t pid, lpf_pid_t /*nprocs*/, lpf_args_t /*args*/) {
  write_log_at_exit(pid);
}

void start_blocked_reader(lpf_t /*ctx*/, lpf_pid_t /*pid*/, lpf_pid_t /*nprocs*/,
                          lpf_args_t /*args*/) {
  int pipe_fds[2];
  REQUIRE(pipe(pipe_fds) == 0);
  FILE* input = fdopen(pipe_fds[0], "r");
  std::thread([input] { std::fgetc(input); }).detach();
  while (ftrylockfile(input) == 0) {
    funlockfile(input);
    usleep(1000);
  }
}

void exit_on_all_processes(lpf_t ctx, lpf_pid_t /*pid*/, lpf_pid_t /*nprocs*/,
                           lpf_args_t /*args*/) {
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
  std::exit(0);
}

void exchange_in_child() {
  const pid_t child = fork();
  if (child == 0) {
    exec_exchange();
    _exit(0);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

void exchange_while_pinned() {
  cpu_set_t mask{};
  CPU_SET(sched_getcpu(), &mask);
  REQUIRE(sched_setaffinity(0, sizeof mask, &mask) == 0);
  exec_exchange();
}

lpf_machine_t early_machine;
lpf_memslot_t early_slot;
bool is_constructed = false;

void require_construction(lpf_t, lpf_pid_t, lpf_pid_t, lpf_args_t) { REQUIRE(is_constructed); }

[[gnu::constructor]] void run_constructor(int /*argc*/, char** argv) {
  mode = argv[1];
  if (mode == "destructor") std::atexit(exec_exchange);
  if (mode != "constructor") return;
  exec_exchange();
  SUCCEED(lpf_probe(LPF_ROOT, &early_machine));
  SUCCEED(lpf_register_local(LPF_ROOT, nullptr, 0, &early_slot));
  if (std::getenv("SLOW_CONSTRUCTOR") != nullptr) usleep(200'000);
  is_constructed = true;
}

}  // namespace

int job_main(int /*argc*/, char** /*argv*/) {
  if (mode == "fail") return lpf_exec(LPF_ROOT, LPF_MAX_P, write_logs, LPF_NO_ARGS) + 3;
  if (mode == "reader") return lpf_exec(LPF_ROOT, LPF_MAX_P, start_blocked_reader, LPF_NO_ARGS);
  if (mode == "exit") return lpf_exec(LPF_ROOT, LPF_MAX_P, exit_on_all_processes, LPF_NO_ARGS);
  if (mode == "constructor") {
    print_line("the constructor saw %u processes", early_machine.p);
    SUCCEED(lpf_deregister(LPF_ROOT, early_slot));
    SUCCEED(lpf_exec(LPF_ROOT, LPF_MAX_P, require_construction, LPF_NO_ARGS));
  }
  if (mode == "atexit") std::atexit(exec_exchange);
  if (mode == "fork") exchange_in_child();
  if (mode == "pinned") std::jthread{exchange_while_pinned}.join();
  if (mode == "chdir") REQUIRE(chdir("/") == 0);
  exec_exchange();
  return 0;
}
