#include <lpf/core.h>
#include <mpi.h>

#include <cstdio>

unsigned allreduce_sum(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, unsigned value);

static void add_ranks(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t /*args*/) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const unsigned sum = allreduce_sum(ctx, pid, nprocs, rank);
  if (pid == 0) std::printf("sum %u\n", sum);
}

int main() { return lpf_exec(LPF_ROOT, LPF_MAX_P, add_ranks, LPF_NO_ARGS); }
