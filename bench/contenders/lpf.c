// Ordinary supersteps.

#include "lpf_runtime.h"
#include "transfers.h"

static void run_process(lpf_t ctx, lpf_pid_t pid, lpf_pid_t process_count, lpf_args_t args) {
  run_cells(ctx, pid, process_count, args, NULL);
}

int main(int argc, char** argv) { run_plan(argc, argv, run_process); }
