/* An MPI program that hooks a section, for lpfrun -no-auto-init. */

#include <lpf/mpi.h>
#include <mpi.h>
#include <stdio.h>

static void run_section(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)ctx;
  (void)args;
  if (pid == nprocs - 1) printf("%u processes\n", nprocs);
}

int main(int argc, char** argv) {
  lpf_init_t init = LPF_INIT_NONE;
  MPI_Init(&argc, &argv);
  if (lpf_mpi_initialize_with_mpicomm(MPI_COMM_WORLD, &init) != LPF_SUCCESS) return 1;
  const lpf_err_t result = lpf_hook(init, run_section, LPF_NO_ARGS);
  lpf_mpi_finalize(init);
  MPI_Finalize();
  return result;
}
