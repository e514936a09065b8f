// Helpers for the programs that measure LPF's C API.
#pragma once

#include <lpf/core.h>
#include <string.h>

#include "workload.h"

/// LPF has printed the cause of any error.
static inline void check_result(lpf_err_t result) {
  if (result != 0) fail("an LPF call returned %d", result);
}

static inline void checked_sync(lpf_t ctx) { check_result(lpf_sync(ctx, LPF_SYNC_DEFAULT)); }

/// Collective; one superstep.
static inline void reserve_capacity(lpf_t ctx, size_t slots, size_t messages) {
  check_result(lpf_resize_memory_register(ctx, slots));
  check_result(lpf_resize_message_queue(ctx, messages));
  checked_sync(ctx);
}

/// Collective. Copies process 0's input to `copy` everywhere, and leaves capacity for one slot.
static inline void broadcast_input(lpf_t ctx, lpf_pid_t pid, lpf_args_t args, void* copy,
                                   size_t size) {
  lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
  lpf_machine_t machine;
  check_result(lpf_probe(ctx, &machine));
  reserve_capacity(ctx, 1, machine.p);
  if (pid == 0) memcpy(copy, args.input, size);
  check_result(lpf_register_global(ctx, copy, size, &slot));
  checked_sync(ctx);
  if (pid != 0) check_result(lpf_get(ctx, 0, slot, 0, slot, 0, size, LPF_MSG_DEFAULT));
  checked_sync(ctx);
  check_result(lpf_deregister(ctx, slot));
}

/// The main function of a contender.
static inline void run_plan(int argc, char** argv, lpf_spmd_t run_process) {
  const Plan plan = read_plan(argc, argv);
  const lpf_args_t args = {.input = &plan, .input_size = sizeof plan};
  check_result(lpf_exec(LPF_ROOT, LPF_MAX_P, run_process, args));
}

/// The prologue of each process of a contender. Fills in `plan`.
static inline void start_process(lpf_t ctx, lpf_pid_t pid, lpf_pid_t process_count, lpf_args_t args,
                                 Plan* plan) {
  broadcast_input(ctx, pid, args, plan, sizeof *plan);
  if (process_count != plan->process_count)
    fail("started %u processes, expected %u", process_count, plan->process_count);
  pin_to_cpu(plan, pid);
}
