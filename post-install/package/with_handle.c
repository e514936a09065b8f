#include <lpf/bsplib.h>
#include <stdio.h>

static void count_processes(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)args;
  bsplib_t bsplib = NULL;
  size_t count = 0;
  if (bsplib_create(ctx, pid, nprocs, 1, 0, &bsplib) != BSPLIB_SUCCESS) return;
  bsplib_send(bsplib, 0, NULL, NULL, 0);
  bsplib_sync(bsplib);
  bsplib_qsize(bsplib, &count, NULL);
  if (pid == 0) printf("%zu processes\n", count);
  bsplib_destroy(bsplib);
}

int main(void) { return lpf_exec(LPF_ROOT, LPF_MAX_P, count_processes, LPF_NO_ARGS); }
