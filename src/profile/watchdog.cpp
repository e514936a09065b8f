// A thread that reports stalled processes. A waiting process is reported with the one it waits for,
// which also identifies a process that has been stopped.

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "profile/call_sites.hpp"
#include "profile/observers.hpp"
#include "support/annotations.hpp"
#include "support/clock.hpp"
#include "support/loaded_objects.hpp"
#include "support/signals.hpp"
#include "support/text.hpp"

namespace lpf::profile {
namespace {

using Seconds = std::chrono::duration<double>;

class WatchdogEntry;

/// One per operating-system process, never destroyed.
struct Watchdog {
  explicit Watchdog(Seconds stall_timeout);
  void check_timeouts();

  const Seconds timeout;
  std::mutex mutex;
  std::set<WatchdogEntry*> entries;
};

thread_local WatchdogEntry* innermost_entry = nullptr;

/// Publishes the progress of one process in one section.
class WatchdogEntry final : public Observer {
 public:
  WatchdogEntry(Watchdog& watchdog, const Endpoint& context_endpoint)
      : endpoint(context_endpoint), watchdog_(watchdog), outer_(innermost_entry) {
    const std::lock_guard lock(watchdog_.mutex);
    watchdog_.entries.insert(this);
    if (outer_ != nullptr) outer_->has_inner_section_ = true;
    innermost_entry = this;
  }

  ~WatchdogEntry() override {
    const std::lock_guard lock(watchdog_.mutex);
    watchdog_.entries.erase(this);
    if (outer_ != nullptr) outer_->has_inner_section_ = false;
    innermost_entry = outer_;
  }

  void enter_collective(const CollectiveCall& call) override {
    call_site_.store(call.call_site, std::memory_order_relaxed);
    phase_.store(phase_.load(std::memory_order_relaxed) | 1, std::memory_order_relaxed);
  }

  /// A rehook is no superstep, and an exit may be followed by another exchange.
  bool leave_collective(SyncFlags::Operation operation, bool /*is_synchronized*/) override {
    const std::uint64_t phase = phase_.load(std::memory_order_relaxed);
    if (operation != SyncFlags::exit)
      phase_.store(operation == SyncFlags::sync ? phase + 1 : phase - 1, std::memory_order_relaxed);
    return false;
  }

  void enter_wait(const LocalWait& wait) noexcept override {
    wait_call_site_.store(wait.call_site, std::memory_order_relaxed);
    plan_run_.store(wait.run_count, std::memory_order_relaxed);
    wait_call_count_.store(wait_call_count_.load(std::memory_order_relaxed) + 1,
                           std::memory_order_relaxed);
  }

  void update_wait(const std::function<std::string()>& describe) override {
    std::string description = describe();
    const std::lock_guard lock(watchdog_.mutex);
    wait_description_ = std::move(description);
  }

  void leave_wait(const LocalWait& /*wait*/, const WaitTraffic& /*traffic*/) noexcept override {
    wait_call_count_.store(wait_call_count_.load(std::memory_order_relaxed) + 1,
                           std::memory_order_relaxed);
  }

  /// True once per stall.
  bool detect_stall(Clock::time_point now) {
    const std::uint64_t phase = phase_;
    const std::uint64_t wait_call_count = wait_call_count_;
    const bool has_waited =
        std::exchange(observed_wait_call_count_, wait_call_count) != wait_call_count;
    if (std::exchange(observed_phase_, phase) != phase || has_waited || has_inner_section_) {
      last_progress_time_ = now;
      is_reported_ = false;
    }
    return now - last_progress_time_ > watchdog_.timeout && endpoint.nprocs > 1 &&
           !std::exchange(is_reported_, true);
  }

  [[nodiscard]] std::string format_stall() const {
    const bool is_in_wait = observed_wait_call_count_ % 2 == 1;
    const void* address = is_in_wait ? wait_call_site_ : call_site_;
    const std::string site = address == nullptr ? "the end of the section"
                                                : format_call_site(pack_code_address(address));
    const std::uint64_t superstep_count = observed_phase_ / 2;
    const double seconds = watchdog_.timeout.count();
    if (is_in_wait && plan_run_ == 0)
      return fmt::format("waiting over {:g} s for {}, at {}", seconds, wait_description_, site);
    if (is_in_wait) {
      return fmt::format("waiting over {:g} s in run {} of a plan for process {}, at {}", seconds,
                         plan_run_.load(), endpoint.get_awaited_pid(), site);
    }
    if (observed_phase_ % 2 == 1) {
      return fmt::format("waiting over {:g} s in superstep {} for process {}, at {}", seconds,
                         superstep_count + 1, endpoint.get_awaited_pid(), site);
    }
    if (superstep_count == 0)
      return fmt::format("not arrived for over {:g} s; no sync yet", seconds);
    return fmt::format("not arrived for over {:g} s; last sync: superstep {}, at {}", seconds,
                       superstep_count, site);
  }

  const Endpoint& endpoint;

 private:
  Watchdog& watchdog_;
  WatchdogEntry* outer_;
  /// Twice the completed supersteps, plus one during a collective operation.
  std::atomic<std::uint64_t> phase_ = 0;
  std::atomic<const void*> call_site_ = nullptr;
  /// Of enter_wait() and leave_wait() together.
  std::atomic<std::uint64_t> wait_call_count_ = 0;
  std::atomic<std::uint64_t> plan_run_ = 0;
  std::atomic<const void*> wait_call_site_ = nullptr;

  // Guarded by the watchdog's mutex.
  std::string wait_description_;
  bool has_inner_section_ = false;
  bool is_reported_ = false;
  std::uint64_t observed_phase_ = 0;
  std::uint64_t observed_wait_call_count_ = 0;
  Clock::time_point last_progress_time_ = Clock::now();
};

Watchdog::Watchdog(Seconds stall_timeout) : timeout(stall_timeout) {
  std::thread([this] {
    block_all_signals();
    for (;; check_timeouts()) std::this_thread::sleep_for(std::min(timeout / 8, Seconds(1)));
  }).detach();
}

void Watchdog::check_timeouts() {
  const std::lock_guard lock(mutex);
  const auto now = Clock::now();
  std::map<std::string, std::vector<Pid>> pids_by_message;
  for (WatchdogEntry* entry : entries) {
    if (entry->detect_stall(now))
      pids_by_message[entry->format_stall()].push_back(entry->endpoint.pid);
  }
  for (auto& [message, pids] : pids_by_message) {
    std::ranges::sort(pids);
    log_info("watchdog: {}: {}", format_processes(pids), message);
  }
}

}  // namespace

void subscribe_watchdog(Context& context, double timeout_seconds) {
  static const NeverDestroyed watchdog(new Watchdog(Seconds(timeout_seconds)));
  context.subscribe_observer(context.add_observer<WatchdogEntry>(watchdog.get(), context.endpoint));
}

}  // namespace lpf::profile
