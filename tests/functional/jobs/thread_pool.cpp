// thread_pool CHECK: checks one property of the pthread engine's pooled threads, on 4 processes.
#include <bsp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <latch>
#include <map>
#include <string>
#include <thread>

#include "job.h"

namespace {

constexpr lpf_pid_t process_count = 4;
using ThreadIds = std::array<pid_t, process_count>;

/// Runs `body(ctx, pid)` on each process, after an exchange.
template <typename Body>
lpf_err_t try_exec(const Body& body, lpf_pid_t count = process_count, lpf_t parent = LPF_ROOT) {
  const lpf_spmd_t spmd = [](lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
    run_exchange(ctx, pid, nprocs);
    (*reinterpret_cast<const Body*>(args.f_symbols[0]))(ctx, pid);
  };
  // Only f_symbols reaches all processes.
  const auto address = reinterpret_cast<lpf_func_t>(const_cast<Body*>(&body));
  return lpf_exec(parent, count, spmd, {nullptr, 0, nullptr, 0, &address, 1});
}

template <typename Body>
void run_on_all(const Body& body) {
  SUCCEED(try_exec([&](lpf_t /*ctx*/, lpf_pid_t pid) { body(pid); }));
}

ThreadIds get_thread_ids() {
  ThreadIds ids{};
  run_on_all([&](lpf_pid_t pid) { ids.at(pid) = gettid(); });
  return ids;
}

std::filesystem::path get_task_directory(pid_t id) {
  return "/proc/self/task/" + std::to_string(id);
}

void wait_for_idle_timeout(const ThreadIds& ids) {
  for (lpf_pid_t pid = 1; pid < process_count; ++pid) {
    while (std::filesystem::exists(get_task_directory(ids.at(pid)))) usleep(10'000);
  }
}

cpu_set_t get_affinity() {
  cpu_set_t mask{};
  REQUIRE(sched_getaffinity(0, sizeof mask, &mask) == 0);
  return mask;
}

void set_soft_limit(int resource, rlim_t value) {
  rlimit limit{};
  REQUIRE(getrlimit(resource, &limit) == 0);
  limit.rlim_cur = value;
  REQUIRE(setrlimit(resource, &limit) == 0);
}

void check_reuse() {
  const ThreadIds ids = get_thread_ids();
  for (int round = 0; round < 20; ++round) {
    SUCCEED(try_exec([](lpf_t, lpf_pid_t) {}, 2 + round % 3));
    REQUIRE(get_thread_ids() == ids);
  }
  SUCCEED(try_exec(
      [&](lpf_t ctx, lpf_pid_t /*pid*/) {
        const auto require_known_thread = [&](lpf_t, lpf_pid_t) {
          REQUIRE(std::ranges::count(ids, gettid()) == 1);
        };
        for (int round = 0; round < 20; ++round) SUCCEED(try_exec(require_known_thread, 2, ctx));
      },
      2));
}

void check_concurrent_sections() {
  for (int round = 0; round < 10; ++round) {
    // Each process of both sections needs a thread of its own to arrive here.
    std::latch all_processes(std::ptrdiff_t{2} * process_count);
    const auto run_section = [&] {
      run_on_all([&](lpf_pid_t) { all_processes.arrive_and_wait(); });
    };
    const std::jthread other(run_section);
    run_section();
  }
}

void check_idle_timeout() {
  wait_for_idle_timeout(get_thread_ids());
  get_thread_ids();
}

void check_signal_mask() {
  for (const int how : {SIG_BLOCK, SIG_UNBLOCK, SIG_BLOCK}) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(how, &signals, nullptr);
    run_on_all([&](lpf_pid_t) {
      sigset_t mask;
      pthread_sigmask(SIG_SETMASK, nullptr, &mask);
      REQUIRE(sigismember(&mask, SIGUSR1) == (how == SIG_BLOCK ? 1 : 0));
      REQUIRE(sigismember(&mask, SIGUSR2) == 0);
    });
  }
}

/// An idle thread that accepted the signal would terminate the process.
void check_idle_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  for (int round = 0; round < 20; ++round) {
    get_thread_ids();
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    kill(getpid(), SIGUSR1);
    REQUIRE(sigwaitinfo(&signals, nullptr) == SIGUSR1);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  }
}

void check_rounding_mode() {
  for (const int mode : {FE_UPWARD, FE_TONEAREST, FE_TONEAREST}) {
    std::fesetround(mode);
    run_on_all([&](lpf_pid_t) {
      REQUIRE(std::fegetround() == mode);
      std::fesetround(FE_DOWNWARD);
    });
  }
}

void check_affinity() {
  const cpu_set_t all = get_affinity();
  cpu_set_t single{};
  CPU_SET(sched_getcpu(), &single);
  const bool is_pinned = std::getenv("LPF_PROC_PINNING") == std::string("compact");
  std::array<cpu_set_t, process_count> expected{};
  run_on_all([&](lpf_pid_t pid) { expected.at(pid) = get_affinity(); });
  for (int round = 0; round < 10; ++round) {
    run_on_all([&](lpf_pid_t pid) {
      const cpu_set_t mask = get_affinity();
      REQUIRE(CPU_EQUAL(&mask, &expected.at(pid)));
      REQUIRE(CPU_COUNT(&mask) == (is_pinned ? 1 : CPU_COUNT(&all)));
      if (pid > 0) REQUIRE(sched_setaffinity(0, sizeof all, is_pinned ? &all : &single) == 0);
    });
    const cpu_set_t mask = get_affinity();
    REQUIRE(CPU_EQUAL(&mask, &all));
    // Sleeping threads are spread over the CPUs again.
    if (round % 3 == 0) usleep(10'000);
  }
}

void check_stack_size() {
  for (const std::size_t size : {16 << 20, 32 << 20}) {
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    pthread_attr_setstacksize(&defaults, size);
    REQUIRE(pthread_setattr_default_np(&defaults) == 0);
    pthread_attr_destroy(&defaults);
    run_on_all([&](lpf_pid_t pid) {
      pthread_attr_t attributes;
      std::size_t actual = 0;
      pthread_getattr_np(pthread_self(), &attributes);
      pthread_attr_getstacksize(&attributes, &actual);
      pthread_attr_destroy(&attributes);
      REQUIRE(pid == 0 || actual >= size);
    });
  }
}

void check_fork() {
  const auto ids = get_thread_ids();
  const pid_t child = fork();
  if (child == 0) {
    get_thread_ids();
    std::exit(0);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  REQUIRE(get_thread_ids()[0] == ids[0]);
}

void check_thread_exit() {
  for (const bool cancels : {false, true}) {
    const lpf_err_t result = try_exec([&](lpf_t /*ctx*/, lpf_pid_t pid) {
      if (pid != 2) return;
      if (!cancels) pthread_exit(nullptr);
      pthread_cancel(pthread_self());
      pthread_testcancel();
    });
    REQUIRE(result == LPF_ERR_FATAL);
    get_thread_ids();
  }
}

void check_pending_cancellation() {
  run_on_all([](lpf_pid_t pid) {
    if (pid == 0) return;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
    if (pid == 1) pthread_cancel(pthread_self());
  });
  run_on_all([](lpf_pid_t) {
    int state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &state);
    REQUIRE(state == PTHREAD_CANCEL_ENABLE);
    pthread_testcancel();
  });
}

void check_start_failure() {
  SUCCEED(try_exec([](lpf_t, lpf_pid_t) {}, 2));
  rlimit original{};
  getrlimit(RLIMIT_AS, &original);
  rlim_t page_count = 0;
  std::ifstream("/proc/self/statm") >> page_count;
  // Enough for the mailboxes, but not for a stack.
  set_soft_limit(RLIMIT_AS, page_count * getpagesize() + (1 << 20));
  REQUIRE(try_exec([](lpf_t, lpf_pid_t) { REQUIRE(false); }) == LPF_ERR_OUT_OF_MEMORY);
  set_soft_limit(RLIMIT_AS, original.rlim_cur);
  get_thread_ids();
}

void check_last_error() {
  for (int round = 0; round < 2; ++round) {
    run_on_all([](lpf_pid_t pid) {
      if (pid == 0) return;
      REQUIRE(std::string(lpf_last_error()).empty());
      REQUIRE(lpf_sync(LPF_NONE, LPF_SYNC_DEFAULT) == LPF_ERR_FATAL);
    });
  }
}

/// A worker's bsp_begin without a bsp_init of its own runs main on the other processes.
void check_bsplib_state() {
  run_on_all([](lpf_pid_t pid) {
    if (pid > 0) bsp_init([] { REQUIRE(false); }, 0, nullptr);
  });
  run_on_all([](lpf_pid_t pid) {
    if (pid != 1) return;
    bsp_begin(2);
    bsp_end();
  });
}

std::atomic<unsigned> destructor_count = 0;

void check_destructors() {
  struct Counter {
    ~Counter() { ++destructor_count; }
  };
  const auto use_counter = [](lpf_pid_t pid) {
    if (pid == 0) return;
    thread_local const Counter counter;
  };
  run_on_all(use_counter);
  // Younger than the pool, like a static object that a section constructs.
  std::atexit([] {
    REQUIRE(destructor_count == process_count - 1);
    run_on_all([](lpf_pid_t pid) {
      if (pid == 0) return;
      thread_local const Counter counter;
    });
    REQUIRE(destructor_count == 2 * (process_count - 1));
  });
}

void exit_beside_idle_threads() {
  get_thread_ids();
  try_exec([](lpf_t /*ctx*/, lpf_pid_t pid) { pid == 1 ? std::exit(3) : void(); }, 2);
}

}  // namespace

int job_main(int /*argc*/, char** argv) {
  if (gettid() != getpid()) {
    // A process of check_bsplib_state().
    bsp_begin(2);
    bsp_end();
  }
  const std::map<std::string_view, void (*)()> checks{
      {"reuse", check_reuse},
      {"concurrent_sections", check_concurrent_sections},
      {"idle_timeout", check_idle_timeout},
      {"signal_mask", check_signal_mask},
      {"idle_signals", check_idle_signals},
      {"rounding_mode", check_rounding_mode},
      {"affinity", check_affinity},
      {"stack_size", check_stack_size},
      {"fork", check_fork},
      {"thread_exit", check_thread_exit},
      {"pending_cancellation", check_pending_cancellation},
      {"start_failure", check_start_failure},
      {"last_error", check_last_error},
      {"bsplib_state", check_bsplib_state},
      {"destructors", check_destructors},
      {"exit", exit_beside_idle_threads}};
  checks.at(argv[1])();
  return 0;
}
