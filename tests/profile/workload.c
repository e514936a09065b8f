/* workload MODE: a program with an injected delay and a large h-relation, for the profiler to find.
 */
#include <bsp.h>
#include <lpf/bsplib.h>
#include <lpf/collectives.h>
#include <lpf/plan.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char* mode = "";

__attribute__((constructor)) static void read_mode(int argc, char** argv) {
  if (argc > 1) mode = argv[1];
}

static int is_mode(const char* name) { return strcmp(mode, name) == 0; }

static void keep_first(size_t n, const void* array, void* value) {
  (void)n, (void)array, (void)value;
}

static void sync_once(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)pid, (void)nprocs, (void)args;
#line 500
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
}

static void run_section(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  enum { message_size = 3 << 20 };
  char* buffer = calloc(2, message_size);
  lpf_memslot_t slot;
  lpf_coll_t coll;
  lpf_register_global(ctx, buffer, 2 * (size_t)message_size, &slot);
  lpf_collectives_init(ctx, pid, nprocs, 1, 8, 0, &coll);
  for (int i = 0; i < 3; ++i) {
    if (pid == 1) usleep(is_mode("late") ? 500000 : 50000);
    if (pid == 1 && is_mode("stopped")) raise(SIGSTOP);
#line 100 "<b>&\"odd'.c"
    lpf_sync(ctx, LPF_SYNC_DEFAULT);
  }
  lpf_put(ctx, slot, 0, (pid + 1) % nprocs, slot, message_size, message_size, LPF_MSG_DEFAULT);
#line 200 "workload.c"
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
#line 300
  lpf_allreduce(coll, buffer, slot, 8, keep_first);
  if (is_mode("nested")) lpf_exec(ctx, 2, sync_once, args);
#line 399
  for (int i = is_mode("long") ? 150000 : is_mode("fails") && pid != 1; i > 0; --i)
    lpf_sync(ctx, LPF_SYNC_DEFAULT);
  lpf_collectives_destroy(coll);
  free(buffer);
}

/* Process 1 enters a superstep that the others cancel. */
static void cancel_superstep(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  bsplib_t bsplib = NULL;
  bsplib_create(ctx, pid, nprocs, 1, 0, &bsplib);
  if (pid == 1) bsplib_sync(bsplib);
  bsplib_destroy(bsplib);
  for (int i = 0; i < 2000; ++i) sync_once(ctx, pid, nprocs, args);
}

/* Process 1 is late for the second of four runs. */
static void run_plan(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  char buffer[200] = {0};
  lpf_memslot_t slot;
  lpf_plan_t plan;
  lpf_register_global(ctx, buffer, sizeof buffer, &slot);
  sync_once(ctx, pid, nprocs, args);
  lpf_plan_begin_capture(ctx);
  lpf_put(ctx, slot, 0, (pid + 1) % nprocs, slot, 100, 100, LPF_MSG_DEFAULT);
  lpf_plan_end_capture(ctx, &plan);
  for (int i = 0; i < 4; ++i) {
    if (pid == 1 && i == 1) usleep(500000);
    lpf_plan_start(ctx, plan);
#line 700
    lpf_plan_wait(ctx, plan);
  }
  sync_once(ctx, pid, nprocs, args);
}

/* Process 1 is late for the second of four puts. */
static void run_counting(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  char buffer[200] = {0};
  lpf_memslot_t slot;
  lpf_register_global(ctx, buffer, sizeof buffer, &slot);
  sync_once(ctx, pid, nprocs, args);
  for (size_t i = 1; i <= 4; ++i) {
    if (pid == 1 && i == 2) usleep(500000);
    lpf_put(ctx, slot, 0, (pid + 1) % nprocs, slot, 100, 100, LPF_MSG_DEFAULT);
#line 800
    lpf_counting_sync_per_slot(ctx, LPF_SYNC_DEFAULT, slot, i, i);
  }
  sync_once(ctx, pid, nprocs, args);
}

int main(void) {
  if (is_mode("counting")) return lpf_exec(LPF_ROOT, LPF_MAX_P, run_counting, LPF_NO_ARGS);
  if (is_mode("plan")) return lpf_exec(LPF_ROOT, LPF_MAX_P, run_plan, LPF_NO_ARGS);
  if (is_mode("cancel")) return lpf_exec(LPF_ROOT, LPF_MAX_P, cancel_superstep, LPF_NO_ARGS);
  if (!is_mode("bsp"))
    return lpf_exec(LPF_ROOT, is_mode("nested") ? 2 : LPF_MAX_P, run_section, LPF_NO_ARGS);
  bsp_begin(bsp_nprocs());
  for (int i = 0; i < 5; ++i) bsp_send(0, NULL, &i, sizeof i);
#line 600
  bsp_sync();
  bsp_end();
}
