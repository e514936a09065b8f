// Shared memory and futexes as Relacy models them. An atomic load may return any recent value that
// C++ allows, and two plain accesses to a byte that nothing orders are a data race.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace lpf::model {

inline constexpr unsigned max_process_count = 3;

/// Created for each execution, before its processes start.
class Scenario {
 public:
  virtual ~Scenario() = default;
  /// Called for each pid below max_process_count.
  virtual void run(unsigned pid) = 0;
};
using ScenarioFactory = std::function<std::unique_ptr<Scenario>()>;

enum class AtomicRole { none, mailbox_control, producer_index, consumer_index, futex_word };

/// Where the model deviates from the code.
struct Mutations {
  AtomicRole relaxed_stores = AtomicRole::none;
  AtomicRole relaxed_loads = AtomicRole::none;
  bool disables_timeouts = false;
  /// membarrier succeeds: it and a sender's compiler barrier are then full fences. It is denied by
  /// default, since those fences would hide a weakened ordering.
  bool has_membarrier = false;
  /// It succeeds, but orders nothing.
  bool disables_membarrier_fence = false;
  bool disables_futex_wake = false;
};

struct CheckResult {
  /// Relacy's name for it, or "SUCCESS".
  std::string status;
  /// Of the execution that failed.
  std::string history;
};

/// Tries schedules and stale values at random, the same ones on every call.
[[nodiscard]] CheckResult check_scenario(const ScenarioFactory& create,
                                         const Mutations& mutations = {});

// For scenarios.

[[nodiscard]] unsigned get_random_below(unsigned limit);
void require(bool condition, const char* description);
/// Without this, an atomic of 8 bytes is a mailbox's control word, and one of 4 a futex word.
void set_role(const void* address, AtomicRole role);

// For the interceptors. Orders are the compiler's __ATOMIC_ constants.

/// Zeroed memory that is valid until the execution ends. No other memory is modelled.
[[nodiscard]] void* allocate(std::size_t size);
[[nodiscard]] bool is_shared(const void* address);
void read(const void* address, std::size_t size);
void write(const void* address, std::size_t size);
[[nodiscard]] std::uint64_t load(const void* address, std::size_t size, int order);
void store(const void* address, std::size_t size, std::uint64_t value, int order);
void futex_wait(const void* address, std::uint32_t expected, bool has_timeout);
void futex_wake(const void* address, int count);
/// Returns whether it succeeded.
bool call_membarrier();
void call_signal_fence();
void yield();

}  // namespace lpf::model
