// The operations of timing.h, for an MPI contender that moves a cell's data by other means. Include
// it after the definition of Runtime, whose member `memory` starts with the control word.
#pragma once

#include "mpi_rank.h"
#include "timing.h"

// The only put is that of process 0's control word, which end_superstep() broadcasts.
static inline void put(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  (void)runtime, (void)local_offset, (void)pid, (void)remote_offset, (void)size;
}

static inline void end_superstep(Runtime* runtime) {
  MPI_Bcast(runtime->memory, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
}
