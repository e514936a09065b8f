#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace lpf {

/// Serves the peers' asynchronous messages while the program is outside LPF. It polls, at intervals
/// that grow with the time since it last found work.
///
/// A context and its transport are for one thread at a time, so each call of the program holds a
/// Pause.
class ProgressThread {
 public:
  enum class Activity {
    none,
    finished,  ///< Some work is done, and more may follow soon.
    ongoing,   ///< A transfer needs polling.
  };

  /// While one exists, the thread does nothing. They may be nested.
  class Pause {
   public:
    /// `thread` may be null.
    explicit Pause(ProgressThread* thread) : thread_(thread) {
      if (thread_ != nullptr) [[unlikely]]
        thread_->acquire();
    }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause() {
      if (thread_ != nullptr) [[unlikely]]
        thread_->release();
    }

   private:
    ProgressThread* thread_;
  };

  /// The one that the calling thread has started last and not stopped; may be null. Any wait
  /// progresses the transports of the enclosing sections, and so needs a Pause of it.
  [[nodiscard]] static ProgressThread* get_innermost();

  /// Throws std::system_error if the thread cannot start.
  void start(std::function<Activity()> poll);
  /// By the thread that has called start(), if any has.
  void stop();

 private:
  void acquire() {
    if (pause_count_++ == 0 && is_locked_.exchange(true, std::memory_order_acquire)) [[unlikely]]
      wait_for_lock();
  }
  void release() {
    if (--pause_count_ == 0) is_locked_.store(false, std::memory_order_release);
  }
  void wait_for_lock();
  void run_loop(const std::function<Activity()>& poll);

  /// Not a mutex, whose unlock would stall each call behind its stores to a peer's cache lines.
  std::atomic<bool> is_locked_ = false;
  std::atomic<bool> is_lock_awaited_ = false;
  unsigned pause_count_ = 0;
  ProgressThread* outer_ = nullptr;
  std::mutex stop_mutex_;
  std::condition_variable stop_condition_;
  bool must_stop_ = false;
  std::thread thread_;
};

}  // namespace lpf
