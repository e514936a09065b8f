// Plans. With TIMES_CAPTURE, each superstep also captures and destroys its plan.

#include "lpf_runtime.h"
#include "supersteps.h"

#ifndef TIMES_CAPTURE
#define TIMES_CAPTURE 0
#endif

static void capture_plan(Runtime* runtime, const Workload* workload) {
  lpf_plan_t* plan = &runtime->plans[workload->superstep % 2];
  if (*plan != NULL) check_result(lpf_plan_destroy(runtime->ctx, *plan));
  check_result(lpf_plan_begin_capture(runtime->ctx));
  issue_messages(runtime, workload);
  check_result(lpf_plan_end_capture(runtime->ctx, plan));
}

static void capture_plans(Runtime* runtime, const Workload* workload) {
  Workload next = *workload;
  ++next.superstep;
  capture_plan(runtime, workload);
  capture_plan(runtime, &next);
}

static inline void move_data(Runtime* runtime, const Workload* workload) {
  if (TIMES_CAPTURE) capture_plan(runtime, workload);
  lpf_plan_t plan = runtime->plans[workload->superstep % 2];
  check_result(lpf_plan_start(runtime->ctx, plan));
  check_result(lpf_plan_wait(runtime->ctx, plan));
}

static void run_process(lpf_t ctx, lpf_pid_t pid, lpf_pid_t process_count, lpf_args_t args) {
  run_cells(ctx, pid, process_count, args, capture_plans);
}

int main(int argc, char** argv) { run_plan(argc, argv, run_process); }
