/* checker_target exec|hook|race: a program for ThreadSanitizer and Memcheck. Only "race" has an
 * error. */
#include <lpf/pthread.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "job.h"

enum { thread_count = 3 };

/* Only sections and syncs order the accesses to these. */
static volatile int input;
static volatile int outputs[thread_count];

/* Every received byte decides a branch, and the destinations start undefined. */
static void exchange_bytes(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, size_t size) {
  char* memory = malloc(3 * size);
  memset(memory, 7, size);
  lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
  SUCCEED(lpf_register_global(ctx, memory, 3 * size, &slot));
  SUCCEED(lpf_put(ctx, slot, 0, (pid + 1) % nprocs, slot, size, size, LPF_MSG_DEFAULT));
  SUCCEED(lpf_get(ctx, (pid + 1) % nprocs, slot, 0, slot, 2 * size, size, LPF_MSG_DEFAULT));
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
  for (size_t index = size; index < 3 * size; ++index) REQUIRE(memory[index] == 7);
  SUCCEED(lpf_deregister(ctx, slot));
  free(memory);
}

static void communicate(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)args;
  outputs[pid] = input;
  SUCCEED(lpf_resize_memory_register(ctx, 1));
  SUCCEED(lpf_resize_message_queue(ctx, 4));
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
  const int next_output = outputs[(pid + 1) % nprocs];
  for (size_t size = 8; size < 1 << 20; size *= 8) exchange_bytes(ctx, pid, nprocs, size);
  outputs[pid] = next_output;
}

static void write_unsynchronized(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)nprocs, (void)args;
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
  /* Process 0 is then in the next sync already, which must not order the writes. */
  if (pid == 1) usleep(50000);
  if (pid < 2) input = (int)pid;
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
}

static void* run_hook_thread(void* pid) {
  lpf_init_t init = LPF_INIT_NONE;
  SUCCEED(lpf_pthread_initialize((size_t)pid, thread_count, &init));
  for (int round = 0; round < 2; ++round) SUCCEED(lpf_hook(init, communicate, LPF_NO_ARGS));
  SUCCEED(lpf_pthread_finalize(init));
  return NULL;
}

int main(int argc, char** argv) {
  (void)argc;
  if (strcmp(argv[1], "race") == 0)
    return lpf_exec(LPF_ROOT, thread_count, write_unsynchronized, LPF_NO_ARGS);
  if (strcmp(argv[1], "hook") == 0) {
    pthread_t threads[thread_count];
    for (size_t pid = 0; pid < thread_count; ++pid)
      REQUIRE(pthread_create(&threads[pid], NULL, run_hook_thread, (void*)pid) == 0);
    for (size_t pid = 0; pid < thread_count; ++pid) pthread_join(threads[pid], NULL);
    return 0;
  }
  for (int round = 0; round < 2; ++round) {
    input = outputs[1] + 1;
    SUCCEED(lpf_exec(LPF_ROOT, thread_count, communicate, LPF_NO_ARGS));
  }
  return 0;
}
