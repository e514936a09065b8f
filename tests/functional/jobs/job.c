#include "job.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void fail_requirement(const char* file, int line, const char* condition) {
  fprintf(stderr, "%s:%d: requirement failed: %s\n", file, line, condition);
  _Exit(requirement_failed);
}

void print_line(const char* format, ...) {
  char line[4096];
  va_list values;
  va_start(values, format);
  vsnprintf(line, sizeof line, format, values);
  va_end(values);
  dprintf(fileno(stdout), "%s\n", line);
}

static size_t get_expected_word(size_t pid, size_t index) { return (index + 1) * 1000003 + pid; }

static void exchange_words(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, size_t count) {
  const size_t size = count * sizeof(size_t);
  /* Block 0 is sent. Peer k puts to block 1 + 2k, and we get from it into block 2 + 2k. */
  const size_t block_count = 1 + 2 * (size_t)nprocs;
  size_t* words = calloc(block_count, size);
  REQUIRE(words != NULL);
  for (size_t i = 0; i < count; ++i) words[i] = get_expected_word(pid, i);
  lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
  SUCCEED(lpf_register_global(ctx, words, block_count * size, &slot));
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
  for (lpf_pid_t peer = 0; peer < nprocs; ++peer) {
    SUCCEED(lpf_put(ctx, slot, 0, peer, slot, (1 + 2 * pid) * size, size, LPF_MSG_DEFAULT));
    SUCCEED(lpf_get(ctx, peer, slot, 0, slot, (2 + 2 * peer) * size, size, LPF_MSG_DEFAULT));
  }
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
  for (size_t block = 1; block < block_count; ++block) {
    for (size_t i = 0; i < count; ++i)
      REQUIRE(words[block * count + i] == get_expected_word((block - 1) / 2, i));
  }
  SUCCEED(lpf_deregister(ctx, slot));
  free(words);
}

void run_exchange(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs) {
  SUCCEED(lpf_resize_memory_register(ctx, 1));
  SUCCEED(lpf_resize_message_queue(ctx, 4 * (size_t)nprocs));
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
  exchange_words(ctx, pid, nprocs, 1);
  exchange_words(ctx, pid, nprocs, 1000);
  exchange_words(ctx, pid, nprocs, 140000);
}

void run_exchange_and_print(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)args;
  run_exchange(ctx, pid, nprocs);
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
  if (pid == 0) print_line("%u processes exchanged the right bytes", nprocs);
}
