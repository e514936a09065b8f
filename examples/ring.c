#include <lpf/core.h>
#include <stdio.h>

static void greet(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)args;
  lpf_pid_t pids[2] = {pid, 0};
  lpf_memslot_t slot;
  lpf_resize_memory_register(ctx, 1);
  lpf_resize_message_queue(ctx, 2);
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
  lpf_register_global(ctx, pids, sizeof pids, &slot);
  lpf_sync(ctx, LPF_SYNC_DEFAULT);

  lpf_put(ctx, slot, 0, (pid + 1) % nprocs, slot, sizeof pid, sizeof pid, LPF_MSG_DEFAULT);
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
  printf("process %u heard from %u\n", pid, pids[1]);
  lpf_deregister(ctx, slot);
}

int main(void) { return lpf_exec(LPF_ROOT, LPF_MAX_P, greet, LPF_NO_ARGS); }
