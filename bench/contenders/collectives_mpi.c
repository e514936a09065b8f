// MPI's collectives.

#include "collectives.h"
#include "mpi_rank.h"

struct Runtime {
  char* memory;
};

#include "mpi_control.h"

static inline void call_collective(Runtime* runtime, const Workload* workload, char* source,
                                   char* destination, unsigned root) {
  (void)runtime;
  const int size = (int)workload->cell.size;
  switch (workload->cell.kind) {
    case broadcast_cell:
      MPI_Bcast(workload->pid == root ? source : destination, size, MPI_BYTE, (int)root,
                MPI_COMM_WORLD);
      break;
    case allgather_cell:
      MPI_Allgather(source, size, MPI_BYTE, destination, size, MPI_BYTE, MPI_COMM_WORLD);
      break;
    case alltoall_cell:
      MPI_Alltoall(source, size, MPI_BYTE, destination, size, MPI_BYTE, MPI_COMM_WORLD);
      break;
    default:
      MPI_Allreduce(MPI_IN_PLACE, source, size / 8, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  }
}

int main(int argc, char** argv) {
  const Plan plan = read_plan(argc, argv);
  const unsigned pid = init_mpi_rank(&plan);
  Runtime runtime = {allocate_pages(get_memory_size(&plan))};
  time_cells(&runtime, &(Process){&plan, pid, runtime.memory});
  MPI_Finalize();
}
