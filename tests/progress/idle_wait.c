/* idle_wait MILLISECONDS: all processes wait MILLISECONDS for process 0. Prints the voluntary
 * context switches and the peak resident KiB of the whole operating-system process. */
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "job.h"

static void wait_for_process_zero(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)nprocs;
  if (pid == 0) usleep(1000 * strtoul(args.input, NULL, 10));
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
}

int main(int argc, char** argv) {
  (void)argc;
  const lpf_args_t args = {argv[1], 1, NULL, 0, NULL, 0};
  SUCCEED(lpf_exec(LPF_ROOT, LPF_MAX_P, wait_for_process_zero, args));
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  print_line("%ld %ld", usage.ru_nvcsw, usage.ru_maxrss);
  return 0;
}
