/* Uses a global slot before its first sync, which works, but which the debug layer forbids. */
#include <lpf/core.h>
#include <stdio.h>
#include <stdlib.h>

static void pass_pid(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)args;
  lpf_pid_t pids[2] = {pid, nprocs};
  lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
  lpf_resize_memory_register(ctx, 1);
  lpf_resize_message_queue(ctx, 2);
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
  lpf_register_global(ctx, pids, sizeof pids, &slot);
  lpf_put(ctx, slot, 0, (pid + 1) % nprocs, slot, sizeof pid, sizeof pid, LPF_MSG_DEFAULT);
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
  if ((pids[1] + 1) % nprocs != pid) exit(EXIT_FAILURE);
  if (pid == 0) printf("%u processes on %s\n", nprocs, getenv("LPF_ENGINE"));
  lpf_deregister(ctx, slot);
}

int main(void) { return lpf_exec(LPF_ROOT, LPF_MAX_P, pass_pid, LPF_NO_ARGS); }
