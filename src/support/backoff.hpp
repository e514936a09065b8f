#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>

#include "support/clock.hpp"

// The wait loop, and what a thread progresses while it waits.

namespace lpf {

/// Communication that advances only while its thread calls it. Neither call waits for a peer.
class ProgressSource {
 public:
  /// Advances the operations that were started. Returns whether any is incomplete.
  virtual bool progress() { return false; }

  /// Calls libraries that may have work for a peer even after the local operations are complete,
  /// such as an unsent acknowledgement. Returns whether there is such a library.
  virtual bool poll_libraries() { return false; }

 protected:
  ~ProgressSource() = default;
};

class ProgressScope;

// Exported by liblpf, so that its plug-ins share the state.

/// Points to the calling thread's innermost scope, which may be null.
extern "C" ProgressScope** lpf_get_progress_scope();

/// Advances the nonblocking calls of an MPI that the program links and has initialised, whichever
/// implementation it is. Returns false if there is none, or if this thread may not call it.
extern "C" bool lpf_poll_program_mpi();

/// While it exists, every wait of the calling thread progresses `source`.
class ProgressScope {
 public:
  explicit ProgressScope(ProgressSource& source);
  ProgressScope(const ProgressScope&) = delete;
  ProgressScope& operator=(const ProgressScope&) = delete;
  ~ProgressScope();

  /// For the spin phase: only the innermost transport can have incomplete operations.
  static bool progress_innermost();
  static bool progress_all();

  /// Includes the program's own MPI. Returns whether anything needs polling.
  static bool poll_all();

 private:
  static bool call_all(bool (ProgressSource::*function)());

  ProgressSource& source_;
  ProgressScope* outer_;
};

enum class WaitHint {
  unbounded,   ///< The peer may still be computing.
  short_wait,  ///< The peer is in the same protocol step, and may need this process to poll.
};

/// The only wait loop: spin, then yield, then sleep, while progressing the
/// transports of the thread's ProgressScopes. Each waiting thread has its own, since it remembers
/// whether yields were slow.
class Backoff {
 public:
  /// How long a sleep may last. It may end sooner.
  struct SleepLimits {
    /// For a thread that gets no wake-up: a fraction of the time waited so far.
    Clock::duration backoff;
    /// For one that is woken: until a transport has to be called again, if any has.
    std::optional<Clock::duration> timeout;
  };

  /// Returns once `ready()` is true. `spin_count` polls should take about 5 us: longer than a small
  /// superstep, and shorter than a sleep and its wake-up. It is 0 on an oversubscribed host, where
  /// spinning would take the CPU from the awaited process. `sleep` takes SleepLimits.
  template <typename Ready, typename Sleep>
  void wait_until(unsigned spin_count, WaitHint hint, Ready&& ready, Sleep&& sleep) {
    const bool is_oversubscribed = spin_count == 0;
    bool is_busy = !is_oversubscribed;
    for (unsigned polls = std::max(spin_count, 1U); polls > 0; --polls) {
      if (ready()) return;
      is_busy = is_busy && ProgressScope::progress_innermost();
      cpu_relax();
    }
    auto start = Clock::now();
    auto next_poll = start + poll_interval;
    bool needs_polling = true;
    for (auto now = start;;) {
      if (now >= next_poll) {
        needs_polling = ProgressScope::poll_all();
        next_poll = now + poll_interval;
      }
      is_busy = ProgressScope::progress_all();
      if (ready()) return;
      if (hint == WaitHint::short_wait) start = now;
      if (try_yield(is_oversubscribed, start, now)) continue;
      sleep(get_sleep_limits(now - start, is_busy, needs_polling));
      now = Clock::now();
    }
  }

  /// For events that cause no wake-up.
  template <typename Ready>
  void wait_until(unsigned spin_count, WaitHint hint, Ready&& ready) {
    wait_until(spin_count, hint, ready,
               [](const SleepLimits& limits) { std::this_thread::sleep_for(limits.backoff); });
  }

 private:
  /// Small supersteps end sooner, and so never contend for MPI's lock.
  static constexpr std::chrono::microseconds poll_interval{100};

  /// A sleep costs about 10 us of CPU, so 1 ms keeps a long wait near 1% of a core.
  static constexpr std::chrono::microseconds min_sleep{1};
  static constexpr std::chrono::microseconds max_sleep{1000};

  static SleepLimits get_sleep_limits(Clock::duration elapsed, bool is_busy, bool needs_polling) {
    const auto backoff = std::clamp<Clock::duration>(elapsed / 8, min_sleep, max_sleep);
    if (is_busy) return {backoff, backoff};
    return {backoff, needs_polling ? std::optional(max_sleep) : std::nullopt};
  }

  static void cpu_relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    // On most cores `yield` takes no time.
    asm volatile("isb");
#endif
  }

  /// Yields and moves `now` on, unless it is time to sleep.
  bool try_yield(bool is_oversubscribed, Clock::time_point start, Clock::time_point& now);

  unsigned yields_since_slow_yield_ = ~0U / 2;
  Clock::time_point no_yields_until_;
};

}  // namespace lpf
