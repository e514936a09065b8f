#include "support/backoff.hpp"

#include <algorithm>
#include <thread>
#include <utility>

#include "support/error.hpp"

namespace lpf {
namespace {

using namespace std::chrono_literals;

// How long to yield before sleeping. A wake-up costs up to 100 us, so with a CPU to itself a
// process stays awake until that no longer matters. Under a cgroup quota yielding burns the
// quota, so an oversubscribed process sleeps sooner.
constexpr auto yield_time = 2ms;
constexpr auto oversubscribed_yield_time = 300us;

// A yield this long gave a whole time slice to a thread that computes. The scheduler favours a
// sleeper over such a thread, and a yielder never: two slow yields close together stop the yielding
// for some multiple of the time lost.
constexpr auto slow_yield_time = 500us;
constexpr unsigned slow_yield_distance = 16;
constexpr unsigned pause_factor = 16;
constexpr auto max_pause = 200ms;

}  // namespace

bool Backoff::try_yield(bool is_oversubscribed, Clock::time_point start, Clock::time_point& now) {
  if (now < no_yields_until_ ||
      now - start > (is_oversubscribed ? oversubscribed_yield_time : yield_time)) {
    return false;
  }
  const auto before = now;
  std::this_thread::yield();
  now = Clock::now();
  ++yields_since_slow_yield_;
  if (now - before > slow_yield_time) {
    if (yields_since_slow_yield_ < slow_yield_distance) {
      no_yields_until_ = now + std::min<Clock::duration>((now - before) * pause_factor, max_pause);
    }
    yields_since_slow_yield_ = 0;
  }
  return true;
}

ProgressScope::ProgressScope(ProgressSource& source)
    : source_(source), outer_(std::exchange(*lpf_get_progress_scope(), this)) {}

ProgressScope::~ProgressScope() { *lpf_get_progress_scope() = outer_; }

// The wait may be for another source. A failed one throws again when its own user calls it.

bool ProgressScope::progress_innermost() try {
  const ProgressScope* scope = *lpf_get_progress_scope();
  return scope != nullptr && scope->source_.progress();
} catch (const PeerFailureError&) {
  return false;
}

bool ProgressScope::call_all(bool (ProgressSource::*function)()) {
  bool result = false;
  for (auto* scope = *lpf_get_progress_scope(); scope != nullptr; scope = scope->outer_) {
    try {
      result |= (scope->source_.*function)();
    } catch (const PeerFailureError&) {
      continue;
    }
  }
  return result;
}

bool ProgressScope::progress_all() { return call_all(&ProgressSource::progress); }

bool ProgressScope::poll_all() {
  const bool has_mpi = lpf_poll_program_mpi();
  return call_all(&ProgressSource::poll_libraries) || has_mpi;
}

}  // namespace lpf
