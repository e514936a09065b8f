// LPF, on the engine that lpfrun chooses: on the user's memory, or with ALLOCATED_MEMORY on LPF's.
#pragma once

#include <lpf/memory.h>
#include <lpf/plan.h>

#include "messages.h"
#include "section.h"

struct Runtime {
  lpf_t ctx;
  lpf_memslot_t slot;
  lpf_plan_t plans[2];  ///< One for each of the alternating buffers.
};

// A put or get that fails makes the next sync fail too.
static inline void put(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  lpf_put(runtime->ctx, runtime->slot, local_offset, pid, runtime->slot, remote_offset, size,
          LPF_MSG_DEFAULT);
}

static inline void get(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  lpf_get(runtime->ctx, pid, runtime->slot, remote_offset, runtime->slot, local_offset, size,
          LPF_MSG_DEFAULT);
}

static inline void end_superstep(Runtime* runtime) { checked_sync(runtime->ctx); }

static void run_cells(lpf_t ctx, lpf_pid_t pid, lpf_pid_t process_count, lpf_args_t args,
                      void (*prepare_cell)(Runtime*, const Workload*)) {
  Plan plan;
  start_process(ctx, pid, process_count, args, &plan);
  Runtime runtime = {ctx, LPF_INVALID_MEMSLOT, {NULL, NULL}};
  check_result(lpf_resize_message_queue(ctx, 2 * get_cell_limits(&plan).count + process_count));
  const size_t memory_size = get_memory_size(&plan);
  void* memory = NULL;
  if (ALLOCATED_MEMORY) {
    check_result(lpf_allocate_global(ctx, memory_size, &memory, &runtime.slot));
  } else {
    memory = allocate_pages(memory_size);
    check_result(lpf_register_global(ctx, memory, memory_size, &runtime.slot));
  }
  end_superstep(&runtime);
  prepare_and_time_cells(&runtime, &(Process){&plan, pid, memory}, prepare_cell);
  if (ALLOCATED_MEMORY) {
    check_result(lpf_free_global(ctx, runtime.slot));
  } else {
    check_result(lpf_deregister(ctx, runtime.slot));
    free(memory);
  }
}
