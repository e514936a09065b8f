/* Linked into a job, it makes MPI's window calls fail through the profiling interface.
 * FAILING_CALL names the call, or is "any", and FAILING_RANK names the rank, or is "all". */
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

#include "job.h"

static int fails_on_any_rank(const char* call) {
  const char* calls = getenv("FAILING_CALL");
  return strcmp(calls, "any") == 0 || strcmp(calls, call) == 0;
}

static int fails_on_this_rank(const char* call) {
  const char* ranks = getenv("FAILING_RANK");
  int rank = 0;
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (!fails_on_any_rank(call) || (strcmp(ranks, "all") != 0 && atoi(ranks) != rank)) return 0;
  print_line("%s fails", call);
  return 1;
}

/* The real call has been made, since the other ranks would wait in it. All ranks free the real
 * window at once: the job must not use it, and MPICH crashes at the end if it is still there. */
static int inject_creation_failure(const char* call, int result, MPI_Comm comm, MPI_Win* window) {
  if (result != MPI_SUCCESS || !fails_on_any_rank(call)) return result;
  PMPI_Win_free(window);
  if (!fails_on_this_rank(call)) return result;
  PMPI_Comm_call_errhandler(comm, MPI_ERR_WIN);
  return MPI_ERR_WIN;
}

/* The two MPIs name the parameters differently. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int MPI_Win_allocate(MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, void* base,
                     MPI_Win* win) {
  return inject_creation_failure(__func__, PMPI_Win_allocate(size, unit, info, comm, base, win),
                                 comm, win);
}

int MPI_Win_create(void* base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm,
                   MPI_Win* win) {
  return inject_creation_failure(__func__, PMPI_Win_create(base, size, unit, info, comm, win), comm,
                                 win);
}

int MPI_Win_create_dynamic(MPI_Info info, MPI_Comm comm, MPI_Win* win) {
  return inject_creation_failure(__func__, PMPI_Win_create_dynamic(info, comm, win), comm, win);
}

int MPI_Win_attach(MPI_Win win, void* base, MPI_Aint size) {
  if (!fails_on_this_rank(__func__)) return PMPI_Win_attach(win, base, size);
  PMPI_Win_call_errhandler(win, MPI_ERR_RMA_ATTACH);
  return MPI_ERR_RMA_ATTACH;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
