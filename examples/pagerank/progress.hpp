#pragma once

#include <cerrno>
#include <chrono>
#include <cstdio>
#include <string>

/// Reports on standard error, at most once per second, so a short run prints nothing.
class Progress {
 public:
  explicit Progress(bool is_enabled) : is_enabled_(is_enabled) {}

  /// Prints the string that `describe()` returns, if a report is due.
  template <typename Describe>
  void report(Describe describe) {
    if (!is_enabled_ || Clock::now() - last_time_ < std::chrono::seconds(1)) return;
    last_time_ = Clock::now();
    std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, describe().c_str());
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool is_enabled_;
  Clock::time_point last_time_ = Clock::now();
};
