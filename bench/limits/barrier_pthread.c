// barrier-pthread THREADS: times pthread_barrier_wait.

#include <pthread.h>
#include <stdlib.h>

#include "barrier.h"

static void wait_at_barrier(void* barrier) { pthread_barrier_wait(barrier); }

static void* run_thread(void* barrier) {
  time_barriers(1, wait_at_barrier, barrier);
  return NULL;
}

int main(int argc, char** argv) {
  static pthread_barrier_t barrier;
  const unsigned thread_count = argc == 2 ? (unsigned)strtoul(argv[1], NULL, 10) : 0;
  if (pthread_barrier_init(&barrier, NULL, thread_count) != 0)
    fail("invalid arguments: this program is started by lpf-bench");
  for (unsigned pid = 1; pid < thread_count; ++pid) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_thread, &barrier) != 0)
      fail("cannot start thread %u", pid);
    pthread_detach(thread);
  }
  time_barriers(0, wait_at_barrier, &barrier);
}
