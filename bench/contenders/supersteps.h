// The supersteps of put and get cells. A contender defines move_data() in addition to the
// operations of timing.h.
#pragma once

#include "timing.h"

/// Moves the messages of the workload's current superstep.
static inline void move_data(Runtime* runtime, const Workload* workload);

static void run_supersteps(Runtime* runtime, Workload* workload, uint64_t superstep_count) {
  if (is_collective(workload->cell.kind)) fail("this contender has no collectives");
  if (workload->cell.count == 0) {
    while (superstep_count--) end_superstep(runtime);
    return;
  }
  for (; superstep_count--; ++workload->superstep) {
    // A one-sided get may read at once, so its source is written a superstep ahead.
    write_sources(workload, workload->superstep + (workload->cell.kind == get_cell));
    move_data(runtime, workload);
    check_destinations(workload);
  }
}
