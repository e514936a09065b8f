// Times an MPI barrier that yields while it waits.

#include <mpi.h>
#include <sched.h>
#include <stdlib.h>

#include "barrier.h"

#ifdef OPEN_MPI
static void barrier(void* communicator) { MPI_Barrier(*(MPI_Comm*)communicator); }
#else
/// MPICH's default device has no setting that makes it yield.
static void barrier(void* communicator) {
  MPI_Request request = MPI_REQUEST_NULL;
  int done = 0;
  MPI_Ibarrier(*(MPI_Comm*)communicator, &request);
  while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done) sched_yield();
}
#endif

int main(void) {
  setenv("OMPI_MCA_mpi_yield_when_idle", "1", 1);
  MPI_Init(NULL, NULL);
  MPI_Comm world = MPI_COMM_WORLD;
  int rank = 0;
  MPI_Comm_rank(world, &rank);
  time_barriers((unsigned)rank, barrier, &world);
  MPI_Finalize();
}
