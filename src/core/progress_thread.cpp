#include "core/progress_thread.hpp"

#include <algorithm>
#include <utility>

#include "support/clock.hpp"
#include "support/signals.hpp"

namespace lpf {
namespace {

/// The longer one keeps an idle thread near 1% of a core.
constexpr std::chrono::microseconds min_interval{1};
constexpr std::chrono::microseconds max_interval{1000};

thread_local constinit ProgressThread* innermost_thread = nullptr;

}  // namespace

ProgressThread* ProgressThread::get_innermost() { return innermost_thread; }

void ProgressThread::start(std::function<Activity()> poll) {
  thread_ = std::thread([this, body = std::move(poll)] {
    block_all_signals();
    run_loop(body);
  });
  outer_ = std::exchange(innermost_thread, this);
}

void ProgressThread::stop() {
  if (!thread_.joinable()) return;
  innermost_thread = outer_;
  {
    const std::lock_guard lock(stop_mutex_);
    must_stop_ = true;
  }
  stop_condition_.notify_one();
  thread_.join();
}

void ProgressThread::wait_for_lock() {
  is_lock_awaited_ = true;
  // Backoff would progress the transport, which the other thread is using.
  while (is_locked_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  is_lock_awaited_ = false;
}

void ProgressThread::run_loop(const std::function<Activity()>& poll) {
  Clock::time_point last_activity = Clock::now();
  for (;;) {
    Activity activity = Activity::none;
    if (!is_lock_awaited_ && !is_locked_.load(std::memory_order_relaxed) &&
        !is_locked_.exchange(true, std::memory_order_acquire)) {
      activity = poll();
      is_locked_.store(false, std::memory_order_release);
    }
    if (activity == Activity::ongoing) std::this_thread::yield();
    const Clock::time_point now = Clock::now();
    if (activity != Activity::none) last_activity = now;
    const auto interval =
        std::clamp<Clock::duration>((now - last_activity) / 8, min_interval, max_interval);
    std::unique_lock lock(stop_mutex_);
    if (!must_stop_ && activity == Activity::none) stop_condition_.wait_for(lock, interval);
    if (must_stop_) return;
  }
}

}  // namespace lpf
