#pragma once

#include <atomic>
#include <cfenv>
#include <csignal>
#include <functional>
#include <optional>

#include "support/affinity.hpp"
#include "support/backoff.hpp"
#include "support/process_thread.hpp"
#include "support/types.hpp"

namespace lpf {

/// A function for pooled threads, and what a new thread would inherit from the calling one.
struct ThreadTask {
  ThreadTask(std::function<void(Pid)> task_function, unsigned wait_spin_count);

  std::function<void(Pid)> function;
  /// For the waits after the task; see Backoff::wait_until.
  unsigned spin_count;
  std::fenv_t floating_point_environment;
  sigset_t signal_mask;
};

/// A thread that runs one task at a time, each as a new thread would. Between tasks it blocks all
/// signals. It starts as reserved, and only the thread that has reserved it may use it.
class PooledThread {
 public:
  /// Throws std::system_error if the thread cannot start.
  explicit PooledThread(std::size_t thread_stack_size);
  /// Joins the thread, which must have no task.
  ~PooledThread();

  /// For any thread. Fails if this one has exited after its idle timeout.
  [[nodiscard]] bool try_reserve();
  void release() { reservation_.store(Reservation::available, std::memory_order_release); }

  /// Binds the thread until its next task starts.
  void bind_initially(const InitialAffinity& affinity, Pid pid);
  /// The next task runs on `cpu`; by default it runs on all CPUs of the job.
  void pin_next_task(unsigned cpu) { next_cpu_ = cpu; }

  /// `task` stays valid until wait_for_task() has returned.
  void start_task(const ThreadTask& task, Pid pid);
  void wait_for_task(Backoff& backoff, unsigned spin_count);

  /// These are valid between tasks.
  [[nodiscard]] bool has_exited() const { return has_exited_; }
  [[nodiscard]] bool is_sleeping() const { return (state_ & sleeper_flag) != 0; }
  /// Where the last task ended; max_cpu_count if that is unknown.
  [[nodiscard]] unsigned get_last_cpu() const { return last_cpu_; }

  const std::size_t stack_size;

 private:
  enum class Reservation { reserved, available, expired };

  /// The values of `state_`. The flag is set by the side that sleeps until the state changes.
  static constexpr std::uint32_t idle = 0;
  static constexpr std::uint32_t busy = 1;
  static constexpr std::uint32_t sleeper_flag = 2;

  void run_tasks();
  void run_task();
  /// Returns false if the thread is to exit.
  bool wait_for_start(Backoff& backoff, unsigned spin_count);

  void set_state(std::uint32_t state);
  [[nodiscard]] bool has_state(std::uint32_t state) const;
  /// Returns false on a timeout.
  bool sleep_in_state(std::uint32_t state, std::optional<Clock::duration> timeout);

  std::atomic<Reservation> reservation_ = Reservation::reserved;

  /// The members of this cache line belong to the thread while it is busy, and else to its user.
  alignas(2 * cache_line) std::atomic<std::uint32_t> state_ = idle;
  Pid pid_ = 0;
  /// Null tells the thread to exit.
  const ThreadTask* task_ = nullptr;
  std::optional<unsigned> next_cpu_;
  unsigned last_cpu_ = max_cpu_count;
  bool is_initially_bound_ = false;
  bool has_exited_ = false;

  alignas(2 * cache_line) ProcessThread thread_;
};

}  // namespace lpf
