/* Process 0 sends process 1 a message, and neither waits for any other. It needs the engine zero.
 */
#include <lpf/core.h>
#include <stdio.h>

static void greet(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)args;
  char text[16] = "";
  lpf_memslot_t slot;
  if (nprocs < 2) return;
  if (pid == 0) snprintf(text, sizeof text, "hello");
  lpf_resize_memory_register(ctx, 1);
  lpf_resize_message_queue(ctx, 1);
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
  lpf_register_global(ctx, text, sizeof text, &slot);
  lpf_sync(ctx, LPF_SYNC_DEFAULT);

  if (pid == 0) {
    lpf_put(ctx, slot, 0, 1, slot, 0, sizeof text, LPF_MSG_DEFAULT);
    lpf_counting_sync_per_slot(ctx, LPF_SYNC_DEFAULT, slot, 1, 0); /* one is sent */
  } else if (pid == 1) {
    lpf_counting_sync_per_slot(ctx, LPF_SYNC_DEFAULT, slot, 0, 1); /* one is received */
    puts(text);
  }
  lpf_deregister(ctx, slot);
}

int main(void) { return lpf_exec(LPF_ROOT, LPF_MAX_P, greet, LPF_NO_ARGS); }
