/* mpi_host world|split|subset|unfinalized|early|rejected|idle: an MPI program that calls lpf_hook.
 */
#include <lpf/mpi.h>
#include <string.h>

#include "job.h"

static void check_rank(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  lpf_machine_t machine = LPF_INVALID_MACHINE;
  SUCCEED(lpf_probe(ctx, &machine));
  REQUIRE(machine.free_p == 1 && machine.l(nprocs, 8, LPF_SYNC_DEFAULT) > 0);
  REQUIRE(*(const int*)args.input == (int)pid);
  *(lpf_pid_t*)args.output = nprocs;
}

static void sync_except_last_pid(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)args;
  if (pid + 1 < nprocs) REQUIRE(lpf_sync(ctx, LPF_SYNC_DEFAULT) == LPF_ERR_FATAL);
}

static void run_hooks(MPI_Comm comm, int should_finalize) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  lpf_init_t init = LPF_INIT_NONE;
  SUCCEED(lpf_mpi_initialize_with_mpicomm(comm, &init));
  REQUIRE(init != LPF_INIT_NONE);

  lpf_pid_t nprocs = 0;
  const lpf_args_t args = {&rank, sizeof rank, &nprocs, sizeof nprocs, NULL, 0};
  SUCCEED(lpf_hook(init, check_rank, args));
  REQUIRE((int)nprocs == size);
  REQUIRE(lpf_hook(init, sync_except_last_pid, LPF_NO_ARGS) ==
          (size > 1 ? LPF_ERR_FATAL : LPF_SUCCESS));
  SUCCEED(lpf_hook(init, run_exchange_and_print, LPF_NO_ARGS));
  if (should_finalize) SUCCEED(lpf_mpi_finalize(init));

  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  MPI_Comm_get_errhandler(comm, &handler);
  REQUIRE(handler == MPI_ERRORS_ARE_FATAL);
  MPI_Errhandler_free(&handler);
}

/* A receive that would match any message of LPF's, and then a message that any receive of LPF's
 * could match, are each pending throughout a hook. */
static void run_hooks_with_pending_mpi(MPI_Comm comm) {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  const int next = (rank + 1) % size;
  const int previous = (rank + size - 1) % size;
  int received = -1;
  int done = 0;
  MPI_Request request = MPI_REQUEST_NULL;

  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &request);
  run_hooks(comm, 1);
  MPI_Test(&request, &done, MPI_STATUS_IGNORE);
  REQUIRE(!done);
  MPI_Barrier(comm);
  MPI_Send(&rank, 1, MPI_INT, next, 0, comm);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  REQUIRE(received == previous);

  received = -1;
  MPI_Isend(&rank, 1, MPI_INT, next, 0, comm, &request);
  run_hooks(comm, 1);
  MPI_Recv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  REQUIRE(received == previous);
}

int job_main(int argc, char** argv) {
  const char* mode = argv[1];
  int flag = 0;
  MPI_Initialized(&flag);
  REQUIRE(!flag);
  lpf_init_t init = LPF_INIT_NONE;
  if (strcmp(mode, "early") == 0) {
    REQUIRE(lpf_mpi_initialize_with_mpicomm(MPI_COMM_WORLD, &init) == LPF_ERR_FATAL);
  }
  MPI_Init(&argc, &argv);
  print_line("main runs");
  if (strcmp(mode, "early") == 0) {
    REQUIRE(lpf_mpi_initialize_with_mpicomm(MPI_COMM_NULL, &init) == LPF_ERR_FATAL);
  }
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  if (strcmp(mode, "world") == 0) {
    run_hooks_with_pending_mpi(MPI_COMM_WORLD);
  } else if (strcmp(mode, "split") == 0 || strcmp(mode, "subset") == 0) {
    /* The even and the odd ranks, each in reverse. In a subset the even ones never call LPF. */
    MPI_Comm half = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    if (rank % 2 == 1 || strcmp(mode, "split") == 0) run_hooks_with_pending_mpi(half);
    MPI_Comm_free(&half);
  } else if (strcmp(mode, "rejected") == 0) {
    REQUIRE(lpf_mpi_initialize_with_mpicomm(MPI_COMM_WORLD, &init) == LPF_ERR_FATAL);
    print_line("last error: %s", lpf_last_error());
  } else if (strcmp(mode, "idle") != 0) {
    run_hooks(MPI_COMM_WORLD, strcmp(mode, "unfinalized") != 0);
  }

  MPI_Finalized(&flag);
  REQUIRE(!flag);
  return MPI_Finalize();
}
