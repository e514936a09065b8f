#pragma once

#include <string>
#include <string_view>

#include "job.h"

namespace lpf::test {

/// One process of a scenario's section.
struct TestProcess {
  lpf_t ctx;
  lpf_pid_t pid;
  lpf_pid_t nprocs;

  [[nodiscard]] lpf_pid_t get_next_pid() const { return (pid + 1) % nprocs; }
  [[nodiscard]] lpf_pid_t get_previous_pid() const { return (pid + nprocs - 1) % nprocs; }
  [[nodiscard]] bool try_sync() const { return lpf_sync(ctx, LPF_SYNC_DEFAULT) == LPF_SUCCESS; }
  void sync() const { REQUIRE(try_sync()); }

  lpf_memslot_t register_global(void* buffer, std::size_t size) const {
    lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
    SUCCEED(lpf_register_global(ctx, buffer, size, &slot));
    return slot;
  }

  /// Collective. Transfers `size` bytes from each process to the next, within `slot`.
  void transfer_to_next(bool is_put, lpf_memslot_t slot, std::size_t from, std::size_t to,
                        std::size_t size) const {
    SUCCEED(is_put ? lpf_put(ctx, slot, from, get_next_pid(), slot, to, size, LPF_MSG_DEFAULT)
                   : lpf_get(ctx, get_previous_pid(), slot, from, slot, to, size, LPF_MSG_DEFAULT));
  }
};

/// A command-line argument, on every process. Argument 0 names the scenario.
[[nodiscard]] std::string_view get_argument(int index);
[[nodiscard]] std::size_t get_integer_argument(int index);

/// Runs `Body` on all free processes.
template <void (*Body)(const TestProcess&)>
lpf_err_t exec_section() {
  const lpf_spmd_t spmd = [](lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t) {
    Body({ctx, pid, nprocs});
  };
  return lpf_exec(LPF_ROOT, LPF_MAX_P, spmd, LPF_NO_ARGS);
}

// In scenario_faults.cpp.
void post_invalid_message(const TestProcess& self);
void terminate_one_process(const TestProcess& self);
void sync_forever(const TestProcess& self);
void start_children(const TestProcess& self);

// In scenario_allocation.cpp.
void allocate_until_failure(const TestProcess& self);
void transfer_without_cma(const TestProcess& self);

// In scenario_resources.cpp.
void exhaust_memory(const TestProcess& self);
void resize_randomly(const TestProcess& self);
void use_stack(const TestProcess& self);
void transfer_over_4_gib(const TestProcess& self);
void measure_wait_cpu_time(const TestProcess& self);
lpf_err_t measure_leaks();

}  // namespace lpf::test
