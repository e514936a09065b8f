/* Valid as C and as C++, for both wrappers. */

#include "job.h"

#include <lpf/abort.h>
#include <lpf/core.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct Request {
  char action[16];
  int number;
};

static void print_lines(char letter, size_t length) {
  char* line = (char*)calloc(length + 1, 1);
  memset(line, letter, length);
  for (int i = 0; i < 50; ++i) puts(line);
  free(line);
}

/* One process prints in each superstep. The last turn has `burst_line_count` more lines. */
static void print_in_turn(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, int burst_line_count) {
  enum { turn_count = 300 };
  for (unsigned turn = 0; turn <= turn_count; ++turn) {
    const int line_count = turn == turn_count - 1 ? 1 + burst_line_count : 1;
    for (int i = 0; turn % nprocs == pid && i < line_count; ++i) printf("%u\n", turn);
    lpf_sync(ctx, LPF_SYNC_DEFAULT);
  }
}

static void run_section(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  struct Request request = {"", 0};
  lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
  if (pid == 0) request = *(const struct Request*)args.input;
  lpf_resize_memory_register(ctx, 1);
  lpf_resize_message_queue(ctx, nprocs);
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
  lpf_register_global(ctx, &request, sizeof request, &slot);
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
  if (pid == 0) {
    printf("%u processes\n", nprocs);
    fflush(stdout);
  } else {
    lpf_get(ctx, 0, slot, 0, slot, 0, sizeof request, LPF_MSG_DEFAULT);
  }
  lpf_sync(ctx, LPF_SYNC_DEFAULT);

  if (strcmp(request.action, "lines") == 0) print_lines((char)('a' + pid), (size_t)request.number);
  if (strcmp(request.action, "turns") == 0) print_in_turn(ctx, pid, nprocs, request.number);
  if (pid == nprocs - 1) {
    if (strcmp(request.action, "abort") == 0) lpf_abort(ctx);
    if (strcmp(request.action, "signal") == 0) raise(request.number);
    while (strcmp(request.action, "wait") == 0) pause();
  }
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
}

int run_job(const char* action, int number) {
  struct Request request = {"", number};
  snprintf(request.action, sizeof request.action, "%s", action);
  const lpf_args_t args = {&request, sizeof request, NULL, 0, NULL, 0};
  return lpf_exec(LPF_ROOT, LPF_MAX_P, run_section, args);
}
