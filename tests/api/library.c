#include "library.h"

#include <stdlib.h>

static void sum_pids(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  lpf_pid_t* pids = calloc(nprocs, sizeof pid);
  lpf_memslot_t source = LPF_INVALID_MEMSLOT;
  lpf_memslot_t destination = LPF_INVALID_MEMSLOT;
  lpf_register_local(ctx, &pid, sizeof pid, &source);
  lpf_register_global(ctx, pids, nprocs * sizeof pid, &destination);
  lpf_put(ctx, source, 0, 0, destination, pid * sizeof pid, sizeof pid, LPF_MSG_DEFAULT);
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
  for (lpf_pid_t i = 0; pid == 0 && i < nprocs; ++i) *(unsigned*)args.output += pids[i];
  free(pids);
}

void library_sum_pids(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  lpf_rehook(ctx, sum_pids, args);
  (void)pid;
  (void)nprocs;
}

lpf_spmd_t library_get_static_function(void) { return sum_pids; }
