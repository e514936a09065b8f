// MPI_Put and MPI_Get, then MPI_Win_fence: on the user's memory, or with ALLOCATED_WINDOW on MPI's.

#include "mpi_rank.h"
#include "transfers.h"

struct Runtime {
  MPI_Win window;
  char* memory;
  MPI_Aint* base_offsets;  ///< The offset of each process's memory in its window.
};

static inline void put(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  MPI_Put(runtime->memory + local_offset, (int)size, MPI_BYTE, (int)pid,
          runtime->base_offsets[pid] + (MPI_Aint)remote_offset, (int)size, MPI_BYTE,
          runtime->window);
}

static inline void get(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  MPI_Get(runtime->memory + local_offset, (int)size, MPI_BYTE, (int)pid,
          runtime->base_offsets[pid] + (MPI_Aint)remote_offset, (int)size, MPI_BYTE,
          runtime->window);
}

static inline void end_superstep(Runtime* runtime) { MPI_Win_fence(0, runtime->window); }

int main(int argc, char** argv) {
  const Plan plan = read_plan(argc, argv);
  const unsigned pid = init_mpi_rank(&plan);
  Runtime runtime = {.base_offsets = allocate_pages(plan.process_count * sizeof(MPI_Aint))};

  MPI_Info info = MPI_INFO_NULL;
  MPI_Info_create(&info);
  MPI_Info_set(info, "no_locks", "true");
  MPI_Info_set(info, "same_size", "true");
  MPI_Info_set(info, "same_disp_unit", "true");
  // MPI_Win_allocate need not return page-aligned memory, so allocate one more page.
  const size_t bytes = get_memory_size(&plan) + page_bytes;
  char* base = NULL;
  if (ALLOCATED_WINDOW) {
    MPI_Win_allocate((MPI_Aint)bytes, 1, info, MPI_COMM_WORLD, &base, &runtime.window);
  } else {
    base = allocate_pages(bytes);
    MPI_Win_create(base, (MPI_Aint)bytes, 1, info, MPI_COMM_WORLD, &runtime.window);
  }
  MPI_Info_free(&info);
  const MPI_Aint base_offset = (MPI_Aint)(round_up_to_pages((uintptr_t)base) - (uintptr_t)base);
  MPI_Allgather(&base_offset, 1, MPI_AINT, runtime.base_offsets, 1, MPI_AINT, MPI_COMM_WORLD);
  runtime.memory = base + base_offset;

  time_cells(&runtime, &(Process){&plan, pid, runtime.memory});
  MPI_Win_free(&runtime.window);
  MPI_Finalize();
}
