#include "engines/pthread/pooled_thread.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <cstring>
#include <exception>

#include "support/annotations.hpp"
#include "support/error.hpp"
#include "support/raii.hpp"
#include "support/signals.hpp"

namespace lpf {
namespace {

/// Idle threads keep a process alive whose main thread has called pthread_exit. ThreadSanitizer
/// sleeps for a second in _exit, and then reports the threads that have exited as leaks.
constexpr std::chrono::seconds idle_timeout{2};

/// Exits the thread if the task has left a cancellation request, which would fail the next one.
void reset_cancellation() {
  pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, nullptr);
  pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, nullptr);
  pthread_testcancel();
}

/// bsp_end can discard the frames that would have ended one.
bool has_active_exception() { return std::uncaught_exceptions() > 0 || std::current_exception(); }

}  // namespace

ThreadTask::ThreadTask(std::function<void(Pid)> task_function, unsigned wait_spin_count)
    : function(std::move(task_function)), spin_count(wait_spin_count) {
  std::fegetenv(&floating_point_environment);
  pthread_sigmask(SIG_SETMASK, nullptr, &signal_mask);
}

PooledThread::PooledThread(std::size_t thread_stack_size)
    : stack_size(thread_stack_size), thread_(stack_size, [this] { run_tasks(); }) {}

PooledThread::~PooledThread() {
  task_ = nullptr;
  set_state(busy);
}

bool PooledThread::try_reserve() {
  auto expected = Reservation::available;
  return reservation_.compare_exchange_strong(expected, Reservation::reserved);
}

void PooledThread::bind_initially(const InitialAffinity& affinity, Pid pid) {
  affinity.bind_thread(thread_.get_handle(), pid);
  is_initially_bound_ = true;
}

void PooledThread::start_task(const ThreadTask& task, Pid pid) {
  task_ = &task;
  pid_ = pid;
  set_state(busy);
}

void PooledThread::wait_for_task(Backoff& backoff, unsigned spin_count) {
  backoff.wait_until(
      spin_count, WaitHint::unbounded, [this] { return has_state(idle); },
      [this](const Backoff::SleepLimits& limits) { sleep_in_state(busy, limits.timeout); });
}

void PooledThread::run_tasks() {
  // A thread's first call queries MPI, which in an idle thread could race with MPI_Finalize.
  lpf_poll_program_mpi();
  Backoff backoff;
  std::optional<unsigned> cpu;
  CpuMask mask{};
  bool has_mask_changed = true;
  for (unsigned spin_count = 0; wait_for_start(backoff, spin_count);) {
    spin_count = task_->spin_count;
    if (has_mask_changed || is_initially_bound_ || cpu != next_cpu_) {
      cpu = next_cpu_;
      set_affinity(cpu ? std::vector{*cpu} : get_job_cpus().allowed);
      mask = get_affinity_mask();
    }
    next_cpu_.reset();
    is_initially_bound_ = false;
    {
      // This also runs in the unwinding of pthread_exit.
      const ScopeExit end_task([this] { set_state(idle); });
      has_exited_ = true;
      run_task();
      // Here it unwinds no frame with local variables, which AddressSanitizer would leave poisoned.
      reset_cancellation();
      if (has_active_exception()) return;
      has_exited_ = false;
    }
    // After the task has ended, so that its caller does not wait for this system call.
    has_mask_changed = std::memcmp(get_affinity_mask().data(), mask.data(), sizeof mask) != 0;
  }
}

void PooledThread::run_task() {
  std::fesetenv(&task_->floating_point_environment);
  pthread_sigmask(SIG_SETMASK, &task_->signal_mask, nullptr);
  task_->function(pid_);
  block_all_signals();
  set_last_error("");
  if (reset_library_thread_state != nullptr) reset_library_thread_state();
  last_cpu_ = get_current_cpu();
}

bool PooledThread::wait_for_start(Backoff& backoff, unsigned spin_count) {
  bool has_expired = false;
  backoff.wait_until(
      spin_count, WaitHint::unbounded, [&] { return has_expired || has_state(busy); },
      [&](const Backoff::SleepLimits& /*limits*/) {
        auto expected = Reservation::available;
        has_expired = !sleep_in_state(idle, idle_timeout) &&
                      reservation_.compare_exchange_strong(expected, Reservation::expired);
      });
  return !has_expired && task_ != nullptr;
}

void PooledThread::set_state(std::uint32_t state) {
  annotate_release(&state_);
  if ((state_.exchange(state) & sleeper_flag) != 0)
    syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
}

bool PooledThread::has_state(std::uint32_t state) const {
  if ((state_.load(std::memory_order_acquire) & ~sleeper_flag) != state) return false;
  annotate_acquire(&state_);
  return true;
}

bool PooledThread::sleep_in_state(std::uint32_t state, std::optional<Clock::duration> timeout) {
  std::uint32_t expected = state;
  state_.compare_exchange_strong(expected, state | sleeper_flag);
  const timespec duration = to_timespec(timeout.value_or(Clock::duration()));
  return syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, state | sleeper_flag,
                 timeout ? &duration : nullptr) == 0 ||
         errno != ETIMEDOUT;
}

}  // namespace lpf
