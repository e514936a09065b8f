// OpenSHMEM: non-blocking puts and gets, then shmem_barrier_all, which also completes them.

#include <shmem.h>

#include "transfers.h"

struct Runtime {
  char* memory;
};

static inline void put(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  shmem_putmem_nbi(runtime->memory + remote_offset, runtime->memory + local_offset, size, (int)pid);
}

static inline void get(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  shmem_getmem_nbi(runtime->memory + local_offset, runtime->memory + remote_offset, size, (int)pid);
}

static inline void end_superstep(Runtime* runtime) {
  (void)runtime;
  shmem_barrier_all();
}

int main(int argc, char** argv) {
  const Plan plan = read_plan(argc, argv);
  char heap_megabytes[32];
  snprintf(heap_megabytes, sizeof heap_megabytes, "%zuM", (get_memory_size(&plan) >> 20) + 16);
  setenv("SHMEM_SYMMETRIC_SIZE", heap_megabytes, 1);
  shmem_init();
  const unsigned pid = (unsigned)shmem_my_pe();
  pin_to_cpu(&plan, pid);
  Runtime runtime = {shmem_align(page_bytes, get_memory_size(&plan))};
  if (!runtime.memory) fail("the symmetric heap is too small");
  time_cells(&runtime, &(Process){&plan, pid, runtime.memory});
  shmem_free(runtime.memory);
  shmem_finalize();
}
