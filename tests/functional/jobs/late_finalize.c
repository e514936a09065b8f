/* Linked into a job, it makes the ranks finalise MPI at different times, through the profiling
 * interface. Rank 0 keeps polling MPI after each of its last operations, and the last rank sleeps
 * after its last one. */
#include <mpi.h>
#include <time.h>

static int rank;
static int rank_count;
static int is_finalizing;

static void sleep_milliseconds(long count) {
  nanosleep(&(struct timespec){.tv_nsec = count * 1000000}, NULL);
}

static int keep_polling(int result) {
  for (int poll = 0; is_finalizing && rank == 0 && poll < 30; ++poll) {
    int is_found = 0;
    sleep_milliseconds(5);
    PMPI_Iprobe(rank, 0, MPI_COMM_WORLD, &is_found, MPI_STATUS_IGNORE);
  }
  return result;
}

static int delay_last_rank(MPI_Comm self, int key, void* value, void* state) {
  (void)self, (void)key, (void)value, (void)state;
  if (rank == rank_count - 1) sleep_milliseconds(400);
  return MPI_SUCCESS;
}

/* The two MPIs name the parameters differently. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int MPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  const int result = PMPI_Init_thread(argc, argv, required, provided);
  PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  PMPI_Comm_size(MPI_COMM_WORLD, &rank_count);
  /* MPI_Finalize deletes the oldest attribute last. */
  int key = MPI_KEYVAL_INVALID;
  PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, delay_last_rank, &key, NULL);
  PMPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  return result;
}

int MPI_Barrier(MPI_Comm comm) { return keep_polling(PMPI_Barrier(comm)); }

int MPI_Test(MPI_Request* request, int* flag, MPI_Status* status) {
  const int result = PMPI_Test(request, flag, status);
  return *flag ? keep_polling(result) : result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

int MPI_Finalize(void) {
  is_finalizing = 1;
  return PMPI_Finalize();
}
