/* violations NUMBER: on two processes, commits that violation of the debug layer's rules. It first
   prints the line and the reason that the layer must report. Past the last it prints nothing. */
#include <lpf/core.h>
#include <lpf/memory.h>
#include <lpf/noc.h>
#include <lpf/plan.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static int selected_case;

__attribute__((constructor)) static void read_selected_case(int argc, char** argv) {
  selected_case = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0;
}

static void print_expected_report(lpf_pid_t pid, int line, const char* reason) {
  if (pid == 0) dprintf(fileno(stdout), "violations.c:%d:\n%s\n", line, reason);
}

static void fail_after_return(void) {
  fputs("the call returned\n", stderr);
  _Exit(EXIT_FAILURE);
}

/* All processes make the calls, and the last call must not return. */
#define CASE(reason, ...)                         \
  if (selected_case == case_index++) {            \
    print_expected_report(pid, __LINE__, reason); \
    lpf_sync(ctx, 0);                             \
    __VA_ARGS__;                                  \
    fail_after_return();                          \
  }
#define PUT(from, local_offset, pid, to, remote_offset, size) \
  lpf_put(ctx, from, local_offset, pid, to, remote_offset, size, 0)
#define GET(pid, from, remote_offset, to, local_offset, size) \
  lpf_get(ctx, pid, from, remote_offset, to, local_offset, size, 0)
#define SYNC lpf_sync(ctx, 0)
#define BEGIN lpf_plan_begin_capture(ctx)
#define END lpf_plan_end_capture(ctx, &plan)
#define ON(selected_pid, call) (pid == (selected_pid) ? (call) : 0)

static void do_nothing(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)ctx, (void)pid, (void)nprocs, (void)args;
}

static void run_selected_case(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t no_args) {
  enum { large_size = 100000 };
  static _Thread_local char memory[2 * large_size];
  const lpf_pid_t peer = nprocs - 1 - pid;
  lpf_memslot_t a = 0, b = 0, uneven = 0, local = 0, added = 0;
  void* allocation = NULL;
  lpf_plan_t plan = NULL;
  int case_index = 0;
  /* clang-format off */
  CASE("all 0 slots", lpf_register_local(ctx, memory, 1, &a))
  lpf_resize_memory_register(ctx, 5 + pid);
  lpf_resize_message_queue(ctx, 4 + pid);
  SYNC;
  lpf_register_global(ctx, memory, sizeof memory, &a);
  CASE("slot 1 is not registered", PUT(a, 0, peer, LPF_INVALID_MEMSLOT + 2, 0, 1))
  lpf_register_global(ctx, memory + 8, sizeof memory - 8, &b);
  lpf_register_global(ctx, memory, 4 + 4 * pid, &uneven);
  lpf_register_local(ctx, memory, 8, &local);

  CASE("spmd is NULL", lpf_exec(ctx, 1, NULL, no_args))
  CASE("P is 0", lpf_exec(ctx, 0, do_nothing, no_args))
  CASE("input is NULL", lpf_exec(ctx, 1, do_nothing, (lpf_args_t){.input_size = 1}))
  CASE("output is NULL", lpf_rehook(ctx, do_nothing, (lpf_args_t){.output_size = 1}))
  CASE("f_symbols is NULL", lpf_rehook(ctx, do_nothing, (lpf_args_t){.f_size = 1}))
  CASE("all 5 slots", lpf_register_local(ctx, memory, 1, &added), lpf_register_global(ctx, memory, 1, &added))
  CASE("not registered", lpf_deregister(ctx, LPF_INVALID_MEMSLOT))
  CASE("not registered", lpf_deregister(ctx, local), lpf_deregister(ctx, local))
  CASE("a message of this superstep", PUT(local, 0, peer, a, 9, 1), lpf_deregister(ctx, local))
  CASE("a message of this superstep", PUT(local, 0, peer, a, 9, 0), lpf_deregister(ctx, a))
  CASE("is not from lpf_allocate_global", lpf_free_global(ctx, a))
  CASE("pointer is NULL", lpf_allocate_global(ctx, 1, NULL, &added))
  CASE("exceed slot", lpf_allocate_global(ctx, 1, &allocation, &added), SYNC, PUT(a, 9, peer, added, 0, 2))
  CASE("pid 2 is out of range", PUT(local, 0, 2, a, 9, 0))
  CASE("the local side", GET(peer, a, 9, local, SIZE_MAX, 2))
  CASE("the local side", PUT(local, 9, peer, a, 9, 0))
  CASE("exceed slot", PUT(local, 0, peer, a, SIZE_MAX, 2))
  CASE("has 4 bytes on process 0", GET(0, uneven, 0, a, 9, 5))
  CASE("local slot 77 is not registered", GET(peer, a, 0, 77, 0, 1))
  CASE("needs an lpf_sync", lpf_register_global(ctx, memory, 1, &added), GET(peer, a, 9, added, 0, 1))
  CASE("needs an lpf_sync", lpf_register_global(ctx, memory, 1, &added), PUT(a, 9, peer, added, 0, 1))
  CASE("is local, not global", PUT(a, 9, peer, local, 0, 1))
  CASE("full with 4", for (int i = 0; i < 5; ++i) PUT(local, 0, peer, a, 9, i % 2))
  CASE("registered", ON(1, lpf_register_global(ctx, memory, 1, &added)), SYNC)
  CASE("deregistered", ON(0, lpf_deregister(ctx, a)), SYNC)
  CASE("in the same order", lpf_deregister(ctx, pid ? a : b), lpf_deregister(ctx, pid ? b : a), SYNC)
  CASE("exceed the queue", for (int i = 0; i < 3; ++i) PUT(local, 0, peer, a, 9, i % 2); SYNC)
  CASE("exceed the queue", for (int i = 0; i < 3; ++i) ON(0, GET(0, a, 9, local, 0, 1)); SYNC)
  CASE("both read and write", ON(1, PUT(a, 8, 1, b, 3, 4)), SYNC)
  CASE("both read and write", ON(0, PUT(a, 0, 1, a, large_size - 1, large_size)), ON(0, GET(1, b, 0, a, large_size, large_size - 8)), SYNC)
  CASE("exceed slot", lpf_multicast(ctx, local, 0, 2, uneven, 8, 1))
  CASE("exceed slot", BEGIN, PUT(local, 0, peer, uneven, 8, 1))
  CASE("being captured", BEGIN, SYNC)
  CASE("plan both read and write", BEGIN, ON(0, PUT(a, 0, 1, a, 9, 4)), ON(0, GET(1, b, 0, a, 99, 2)), END)
  CASE("is running", BEGIN, END, lpf_plan_start(ctx, plan), lpf_plan_start(ctx, plan))
  CASE("has ended", BEGIN, PUT(local, 0, peer, a, 9, 1), END, lpf_deregister(ctx, local), lpf_plan_start(ctx, plan))
  CASE("needs the engine zero", lpf_flush_sent(ctx))
  CASE("names no area of process", lpf_noc_register(ctx, memory, 8, &added), lpf_noc_put(ctx, a, 9, peer, added, 0, 1, 0))
  CASE("does not hold a description", lpf_noc_register(ctx, NULL, 0, &added), lpf_noc_deserialize_slot(ctx, memory, added))
  CASE("all 5 slots", lpf_noc_resize_memory_register(ctx, 1), lpf_noc_register(ctx, NULL, 0, &added), lpf_noc_register(ctx, NULL, 0, &added), lpf_noc_register(ctx, NULL, 0, &added))
  CASE("SIGABRT", lpf_sync(memory, 0))
  CASE("SIGABRT", lpf_probe(LPF_NONE, NULL))
  CASE("SIGABRT", lpf_hook(LPF_INIT_NONE, NULL, no_args))
  /* clang-format on */
}

int main(void) { return lpf_exec(LPF_ROOT, 2, run_selected_case, LPF_NO_ARGS); }
