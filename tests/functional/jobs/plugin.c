/* A section's function for plugin_host, built in several versions. */
#include "job.h"

int get_dependency_version(void);

void print_versions(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  static int call_counts[16];
  (void)args;
  (void)nprocs;
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
  print_line("plugin %d, dependency %d, call %d", VERSION, get_dependency_version(),
             ++call_counts[pid]);
}
