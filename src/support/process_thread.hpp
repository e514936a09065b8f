#pragma once

#include <pthread.h>

#include <cstddef>
#include <functional>

namespace lpf {

/// The stack size for each of `thread_count` threads that run the program's code: the main thread's
/// limit, or a share of the memory if that is unlimited.
[[nodiscard]] std::size_t choose_stack_size(unsigned thread_count);

/// Set by a library in liblpf that has thread_local state. A pooled thread calls it after a
/// section.
inline void (*reset_library_thread_state)() = nullptr;

/// The thread of one LPF process. Like std::jthread, which takes no stack size.
class ProcessThread {
 public:
  /// Throws std::system_error if the thread cannot start.
  ProcessThread(std::size_t stack_size, std::function<void()> body);
  ProcessThread(const ProcessThread&) = delete;
  ProcessThread& operator=(const ProcessThread&) = delete;
  ~ProcessThread() { pthread_join(handle_, nullptr); }

  [[nodiscard]] pthread_t get_handle() const { return handle_; }

 private:
  std::function<void()> body_;
  pthread_t handle_{};
};

}  // namespace lpf
