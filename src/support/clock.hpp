#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>

namespace lpf {

using Clock = std::chrono::steady_clock;

[[nodiscard]] inline std::int64_t get_steady_nanoseconds() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

/// A clock of unknown rate. Unlike the steady one it does not wait for earlier instructions, and so
/// hides in a superstep's cache misses.
[[nodiscard]] inline std::int64_t read_ticks() {
#if defined(__x86_64__)
  return static_cast<std::int64_t>(__builtin_ia32_rdtsc());
#else
  return get_steady_nanoseconds();
#endif
}

[[nodiscard]] inline timespec to_timespec(std::chrono::nanoseconds duration) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(duration);
  return {seconds.count(), (duration - seconds).count()};
}

}  // namespace lpf
