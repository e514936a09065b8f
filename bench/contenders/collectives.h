// The supersteps of collective cells. Each rewrites its source and verifies its result. A contender
// defines call_collective() in addition to the operations of timing.h.
#pragma once

#include "timing.h"

/// Blocks until the result is available. Reductions are in place, in `source`.
static inline void call_collective(Runtime* runtime, const Workload* workload, char* source,
                                   char* destination, unsigned root);

static void write_block(const Workload* workload, char* block, uint64_t base) {
  for (size_t offset = 0; offset < workload->cell.size; offset += workload->stride)
    *(uint64_t*)(block + offset) = base + offset;
}

static void check_block(const Workload* workload, const char* block, uint64_t base,
                        uint64_t term_count) {
  uint64_t mismatch_bits = 0;
  for (size_t offset = 0; offset < workload->cell.size; offset += workload->stride) {
    mismatch_bits |= *(const uint64_t*)(block + offset) ^ (base + term_count * offset);
  }
  if (mismatch_bits) fail("process %u has wrong data after a collective", workload->pid);
}

static void run_collective(Runtime* runtime, const Workload* workload) {
  const int kind = workload->cell.kind;
  const size_t size = workload->cell.size;
  const uint64_t superstep = workload->superstep;
  // The root rotates: a fixed root that does not wait would run ahead of the other processes.
  const unsigned root = kind == broadcast_cell ? (unsigned)superstep % workload->process_count : 0;
  char* source = workload->memory + workload->sources[superstep % 2];
  char* destination = workload->memory + workload->destinations[superstep % 2];

  const unsigned blocks = kind == alltoall_cell ? workload->process_count
                                                : kind != broadcast_cell || workload->pid == root;
  for (unsigned k = 0; k < blocks; ++k)
    write_block(workload, source + k * size, make_stamp(superstep, workload->pid) + k);
  call_collective(runtime, workload, source, destination, root);

  if (kind == broadcast_cell) {
    if (workload->pid != root) check_block(workload, destination, make_stamp(superstep, root), 1);
    return;
  }
  uint64_t sum = 0;
  for (unsigned k = 0; k < workload->process_count; ++k) {
    sum += make_stamp(superstep, k);
    if (kind >= allcombine_cell) continue;
    check_block(workload, destination + k * size,
                make_stamp(superstep, k) + (kind == alltoall_cell ? workload->pid : 0), 1);
  }
  if (kind >= allcombine_cell) check_block(workload, source, sum, workload->process_count);
}

static void run_supersteps(Runtime* runtime, Workload* workload, uint64_t superstep_count) {
  if (!is_collective(workload->cell.kind) && workload->cell.count > 0)
    fail("this contender has only collectives");
  for (; superstep_count--; ++workload->superstep) {
    if (workload->cell.count == 0) {
      end_superstep(runtime);
    } else {
      run_collective(runtime, workload);
    }
  }
}
