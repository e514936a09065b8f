/* uneven_puts: in each superstep all put messages of random sizes to one process, so they complete
 * it at different times. That process checks the bytes. */
#include <stdlib.h>
#include <string.h>

#include "job.h"

enum { max_size = 90000, put_count = 4, block_size = max_size * put_count, superstep_count = 40 };

static size_t get_size(lpf_pid_t origin, unsigned step, unsigned index) {
  unsigned seed = (origin * superstep_count + step) * put_count + index;
  return 1 + rand_r(&seed) % max_size;
}

static char get_byte(lpf_pid_t origin, unsigned step) { return (char)(1 + origin + 16 * step); }

static void check_block(const char* block, lpf_pid_t origin, unsigned step) {
  for (unsigned index = 0; index < put_count; ++index, block += max_size) {
    REQUIRE(block[0] == get_byte(origin, step));
    REQUIRE(memcmp(block, block + 1, get_size(origin, step, index) - 1) == 0);
  }
}

/* Block 0 is the source, and process k puts to block k + 1. */
static void put_unevenly(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)args;
  const size_t size = (nprocs + (size_t)1) * block_size;
  char* memory = calloc(size, 1);
  lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
  SUCCEED(lpf_resize_memory_register(ctx, 1));
  SUCCEED(lpf_resize_message_queue(ctx, put_count * (nprocs + (size_t)1)));
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
  SUCCEED(lpf_register_global(ctx, memory, size, &slot));
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
  for (unsigned step = 0; step < superstep_count; ++step) {
    const lpf_pid_t target = step % nprocs;
    memset(memory, get_byte(pid, step), max_size);
    for (unsigned index = 0; index < put_count; ++index) {
      const size_t offset = (pid + (size_t)1) * block_size + (size_t)index * max_size;
      SUCCEED(
          lpf_put(ctx, slot, 0, target, slot, offset, get_size(pid, step, index), LPF_MSG_DEFAULT));
    }
    SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    for (lpf_pid_t origin = 0; pid == target && origin < nprocs; ++origin)
      check_block(memory + (origin + (size_t)1) * block_size, origin, step);
  }
  free(memory);
}

int main(void) { return lpf_exec(LPF_ROOT, LPF_MAX_P, put_unevenly, LPF_NO_ARGS); }
