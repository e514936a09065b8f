#pragma once

#include <mpi.h>

#include "process.h"

/// Starts MPI, pins this process and returns its rank.
static inline unsigned init_mpi_rank(const Plan* plan) {
  int rank = 0;
  int ranks = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  if ((unsigned)ranks != plan->process_count)
    fail("started %d processes, expected %u", ranks, plan->process_count);
  pin_to_cpu(plan, (unsigned)rank);
  return (unsigned)rank;
}
