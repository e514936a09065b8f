// LPF's collectives, each with the caller's sync.

#include <lpf/collectives.h>

#include "collectives.h"
#include "section.h"

struct Runtime {
  lpf_t ctx;
  lpf_coll_t coll;
  lpf_memslot_t control;
  /// A collective addresses a slot from offset 0, so each buffer has its own slot.
  size_t buffer_size;
  lpf_memslot_t sources[2], destinations[2];
};

static inline void put(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  lpf_put(runtime->ctx, runtime->control, local_offset, pid, runtime->control, remote_offset, size,
          LPF_MSG_DEFAULT);
}

static inline void end_superstep(Runtime* runtime) { checked_sync(runtime->ctx); }

/// Called in a cell's first superstep, which is not timed.
static void register_buffers(Runtime* runtime, const Workload* workload) {
  const size_t bytes = workload->sources[1] - workload->sources[0];
  for (int buffer = 0; buffer < 2; ++buffer) {
    if (runtime->buffer_size != 0) {
      check_result(lpf_deregister(runtime->ctx, runtime->sources[buffer]));
      check_result(lpf_deregister(runtime->ctx, runtime->destinations[buffer]));
    }
    check_result(lpf_register_global(runtime->ctx, workload->memory + workload->sources[buffer],
                                     bytes, &runtime->sources[buffer]));
    check_result(lpf_register_global(runtime->ctx,
                                     workload->memory + workload->destinations[buffer], bytes,
                                     &runtime->destinations[buffer]));
  }
  runtime->buffer_size = bytes;
  end_superstep(runtime);
}

static void reduce_sum(size_t n, const void* array, void* value) {
  for (size_t i = 0; i < n; ++i) *(uint64_t*)value += ((const uint64_t*)array)[i];
}

static void combine_sum(size_t n, const void* restrict combine, void* restrict into) {
  for (size_t i = 0; i < n; ++i) ((uint64_t*)into)[i] += ((const uint64_t*)combine)[i];
}

static inline void call_collective(Runtime* runtime, const Workload* workload, char* source,
                                   char* destination, unsigned root) {
  if (runtime->buffer_size != workload->sources[1] - workload->sources[0])
    register_buffers(runtime, workload);
  const size_t size = workload->cell.size;
  const lpf_memslot_t src_slot = runtime->sources[workload->superstep % 2];
  const lpf_memslot_t dst_slot = runtime->destinations[workload->superstep % 2];
  switch (workload->cell.kind) {
    case broadcast_cell:
      check_result(lpf_broadcast(runtime->coll, src_slot, dst_slot, size, root));
      break;
    case allgather_cell:
      check_result(lpf_allgather(runtime->coll, src_slot, dst_slot, size, false));
      break;
    case alltoall_cell:
      check_result(lpf_alltoall(runtime->coll, src_slot, dst_slot, size));
      // MPI copies this block too.
      memcpy(destination + workload->pid * size, source + workload->pid * size, size);
      break;
    case allcombine_cell:
      check_result(lpf_allcombine(runtime->coll, source, src_slot, size / 8, 8, combine_sum));
      break;
    default:
      check_result(lpf_allreduce(runtime->coll, source, src_slot, 8, reduce_sum));
  }
  end_superstep(runtime);
}

static void run_process(lpf_t ctx, lpf_pid_t pid, lpf_pid_t process_count, lpf_args_t args) {
  Plan plan;
  start_process(ctx, pid, process_count, args, &plan);
  const Process self = {&plan, pid, allocate_pages(get_memory_size(&plan))};
  Runtime runtime = {.ctx = ctx};
  reserve_capacity(ctx, 6, 2 * (size_t)process_count);
  check_result(lpf_register_global(ctx, self.memory, page_bytes, &runtime.control));
  check_result(lpf_collectives_init(ctx, pid, process_count, 1, 8,
                                    get_cell_limits(&plan).bytes / process_count, &runtime.coll));
  time_cells(&runtime, &self);
  check_result(lpf_collectives_destroy(runtime.coll));
  free(self.memory);
}

int main(int argc, char** argv) { run_plan(argc, argv, run_process); }
