#include "model.hpp"

#include <array>
#include <cstring>
#include <relacy/thread_local_ctx.hpp>
#include <unordered_map>

// Relacy's operator new would check for leaks, but misses the sized operator delete. This makes it
// plain malloc.
#include <relacy/context_base.hpp>
#define is_ctx() val(false)
#include <relacy/relacy.hpp>
#undef delete
#undef new

namespace lpf::model {
namespace {

constexpr rl::iteration_t execution_count = 1000;
/// Atomic operations and yields in one execution, beyond which it counts as a livelock.
constexpr unsigned max_step_count = 100'000;

/// Enough for three processes with pages of 64 KiB.
alignas(4096) std::array<std::byte, 1 << 18> memory;
std::size_t allocated_size = 0;

std::size_t get_offset(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(&memory);
}

struct Atomic {
  rl::atomic<std::uint64_t> value{0};
  AtomicRole role = AtomicRole::none;
};

const ScenarioFactory* scenario_factory = nullptr;
Mutations mutations;

class Execution;
Execution* current_execution = nullptr;

class Execution : public rl::test_suite<Execution, max_process_count> {
 public:
  void before() {
    current_execution = this;
    allocated_size = 0;
    scenario_ = (*scenario_factory)();
  }

  void thread(unsigned pid) { scenario_->run(pid); }

  void after() {
    scenario_.reset();
    for (rl::var_data* byte : bytes_) {
      if (byte != nullptr) rl::ctx().var_dtor(byte);
    }
  }

  Atomic& get_atomic(const void* address) {
    const std::size_t index = indices_.try_emplace(address, indices_.size()).first->second;
    require(index < atomics_.size(), "the model has enough atomics");
    return atomics_[index];
  }

  /// The access history of a byte.
  rl::var_data& get_byte(std::size_t offset) {
    require(offset < allocated_size, "an access is within what was mapped");
    bytes_.resize(allocated_size);
    if (bytes_[offset] == nullptr) bytes_[offset] = rl::ctx().var_ctor();
    return *bytes_[offset];
  }

 private:
  /// Constructed before their addresses are known, so that their initialisation happens before
  /// every process.
  std::array<Atomic, 96> atomics_;
  std::unordered_map<const void*, std::size_t> indices_;
  std::vector<rl::var_data*> bytes_;
  std::unique_ptr<Scenario> scenario_;
};

Atomic& get_atomic(const void* address, std::size_t size) {
  Atomic& atomic = current_execution->get_atomic(address);
  if (atomic.role == AtomicRole::none)
    atomic.role = size == 8 ? AtomicRole::mailbox_control : AtomicRole::futex_word;
  return atomic;
}

/// Labels an operation in the history.
rl::debug_info make_debug_info(const Atomic& atomic) {
  constexpr std::array names{"", "mailbox_control", "producer_index", "consumer_index",
                             "futex_word"};
  return {names.at(static_cast<std::size_t>(atomic.role))};
}

rl::memory_order convert_order(int order) {
  if (order == __ATOMIC_RELAXED) return rl::mo_relaxed;
  if (order == __ATOMIC_SEQ_CST) return rl::mo_seq_cst;
  return order == __ATOMIC_RELEASE ? rl::mo_release : rl::mo_acquire;
}

void record_access(const void* address, std::size_t size,
                   bool (rl::var_data::*access)(rl::thread_info_base&), const char* verb) {
  if (!is_shared(address)) return;
  for (std::size_t offset = get_offset(address); size > 0; ++offset, --size) {
    if ((current_execution->get_byte(offset).*access)(*rl::ctx().threadx_)) continue;
    const std::string description = verb + (" shared byte " + std::to_string(offset));
    rl::ctx().fail_test(description.c_str(), rl::test_result_data_race, RL_INFO);
  }
}

}  // namespace

CheckResult check_scenario(const ScenarioFactory& create, const Mutations& scenario_mutations) {
  scenario_factory = &create;
  mutations = scenario_mutations;
  std::ostringstream history;
  rl::test_params params;
  params.iteration_count = execution_count;
  params.execution_depth_limit = max_step_count;
  params.output_stream = params.progress_stream = &history;
  // Not rl::simulate, which would compile two more schedulers.
  const auto run = rl::run_test<Execution, rl::random_scheduler<max_process_count>>;
  rl::ostringstream failed_execution;
  const rl::test_result_e result = run(params, failed_execution, false);
  if (result != rl::test_result_success) {
    params.initial_state = failed_execution.str();
    params.collect_history = true;
    run(params, failed_execution, true);
  }
  allocated_size = 0;
  return {rl::test_result_str(result), history.str()};
}

unsigned get_random_below(unsigned limit) { return rl::rand(limit); }

void require(bool condition, const char* description) {
  if (!condition) rl::ctx().fail_test(description, rl::test_result_user_assert_failed, RL_INFO);
}

void set_role(const void* address, AtomicRole role) {
  current_execution->get_atomic(address).role = role;
}

void* allocate(std::size_t size) {
  constexpr std::size_t alignment = 128;
  const std::size_t start = allocated_size;
  const std::size_t end = start + (size + alignment - 1) / alignment * alignment;
  require(end <= memory.size(), "the model has enough memory");
  std::memset(&memory[start], 0, end - start);
  allocated_size = end;
  return &memory[start];
}

bool is_shared(const void* address) { return get_offset(address) < allocated_size; }

void read(const void* address, std::size_t size) {
  record_access(address, size, &rl::var_data::load, "reading");
}

void write(const void* address, std::size_t size) {
  record_access(address, size, &rl::var_data::store, "writing");
}

std::uint64_t load(const void* address, std::size_t size, int order) {
  const Atomic& atomic = get_atomic(address, size);
  if (atomic.role == mutations.relaxed_loads) order = __ATOMIC_RELAXED;
  return atomic.value.load(convert_order(order), make_debug_info(atomic));
}

void store(const void* address, std::size_t size, std::uint64_t value, int order) {
  Atomic& atomic = get_atomic(address, size);
  if (atomic.role == mutations.relaxed_stores) order = __ATOMIC_RELAXED;
  atomic.value.store(value, convert_order(order), make_debug_info(atomic));
}

bool call_membarrier() {
  if (!mutations.disables_membarrier_fence) call_signal_fence();
  return mutations.has_membarrier;
}

void call_signal_fence() {
  if (mutations.has_membarrier) rl::atomic_thread_fence(rl::mo_seq_cst, RL_INFO);
}

// The kernel compares the latest value and sleeps in one step. A timeout or a signal may end the
// sleep at any time, and only a wake-up orders memory.
void futex_wait(const void* address, std::uint32_t expected, bool has_timeout) {
  Atomic& atomic = get_atomic(address, sizeof expected);
  rl::ctx().sched();
  if (atomic.value.debug_value() != expected) return;
  atomic.value.wait(rl::ctx(), has_timeout && !mutations.disables_timeouts, true,
                    make_debug_info(atomic));
}

void futex_wake(const void* address, int count) {
  Atomic& atomic = get_atomic(address, sizeof(std::uint32_t));
  rl::ctx().sched();
  if (!mutations.disables_futex_wake) atomic.value.wake(rl::ctx(), count, make_debug_info(atomic));
}

void yield() { rl::yield(1, RL_INFO); }

}  // namespace lpf::model
