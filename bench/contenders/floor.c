// The lower bound: pinned threads memcpy into each other's memory, then wait at one spin barrier.

#include <pthread.h>

#include "transfers.h"

/// The state that a thread shares. Aligned to 128 bytes, as prefetchers load pairs of cache lines.
typedef struct Thread {
  _Alignas(128) _Atomic uint64_t completed_supersteps;
  _Alignas(128) char* memory;
  const Plan* plan;
  struct Thread* threads;
  pthread_t thread;
} Thread;

struct Runtime {
  Thread* threads;
  unsigned pid, process_count;
  char* memory;
  uint64_t completed_supersteps;
};

static inline void put(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  memcpy(runtime->threads[pid].memory + remote_offset, runtime->memory + local_offset, size);
}

static inline void get(Runtime* runtime, size_t local_offset, unsigned pid, size_t remote_offset,
                       size_t size) {
  memcpy(runtime->memory + local_offset, runtime->threads[pid].memory + remote_offset, size);
}

static inline void end_superstep(Runtime* runtime) {
  const uint64_t completed = ++runtime->completed_supersteps;
  atomic_store_explicit(&runtime->threads[runtime->pid].completed_supersteps, completed,
                        memory_order_release);
  for (unsigned pid = 0; pid < runtime->process_count; ++pid) {
    if (pid != runtime->pid) spin_until(&runtime->threads[pid].completed_supersteps, completed);
  }
}

static void* run_thread(void* argument) {
  const Thread* self_thread = argument;
  const Process self = {self_thread->plan, (unsigned)(self_thread - self_thread->threads),
                        self_thread->memory};
  pin_to_cpu(self.plan, self.pid);
  Runtime runtime = {self_thread->threads, self.pid, self.plan->process_count, self.memory, 0};
  time_cells(&runtime, &self);
  return NULL;
}

int main(int argc, char** argv) {
  const Plan plan = read_plan(argc, argv);
  Thread* threads = allocate_pages(plan.process_count * sizeof *threads);
  for (unsigned pid = 0; pid < plan.process_count; ++pid) {
    threads[pid] = (Thread){
        .memory = allocate_pages(get_memory_size(&plan)), .plan = &plan, .threads = threads};
  }
  for (unsigned pid = 0; pid < plan.process_count; ++pid) {
    if (pthread_create(&threads[pid].thread, NULL, run_thread, &threads[pid]) != 0) {
      fail("cannot start thread %u", pid);
    }
  }
  for (unsigned pid = 0; pid < plan.process_count; ++pid) pthread_join(threads[pid].thread, NULL);
  for (unsigned pid = 0; pid < plan.process_count; ++pid) free(threads[pid].memory);
  free(threads);
}
