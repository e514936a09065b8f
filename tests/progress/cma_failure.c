/* cma_failure: process_vm_readv and process_vm_writev fail after start-up.
 * CMA_FAILURE=EPERM or EFAULT selects the errno; CMA_FAILURE=source or destination protects that
 * end of a message, which then is a bad address. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "../support/system_call_filter.h"
#include "job.h"

static void exchange_with_cma_denied(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  const unsigned action =
      SECCOMP_RET_ERRNO | (strcmp(getenv("CMA_FAILURE"), "EPERM") == 0 ? EPERM : EFAULT);
  /* The odd processes can still read. */
  REQUIRE(filter_system_call(SYS_process_vm_writev, action));
  if (pid % 2 == 0) REQUIRE(filter_system_call(SYS_process_vm_readv, action));
  run_exchange(ctx, pid, nprocs);
  run_exchange_and_print(ctx, pid, nprocs, args);
}

static void put_with_bad_address(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)nprocs, (void)args;
  enum { size = 1 << 20 };
  char* memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const lpf_pid_t bad_pid = strcmp(getenv("CMA_FAILURE"), "source") == 0 ? 0 : 1;
  if (pid == bad_pid) REQUIRE(mprotect(memory + size / 2, size / 2, PROT_NONE) == 0);
  lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
  SUCCEED(lpf_resize_memory_register(ctx, 1));
  SUCCEED(lpf_resize_message_queue(ctx, 1));
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
  SUCCEED(lpf_register_global(ctx, memory, size, &slot));
  if (pid == 0) SUCCEED(lpf_put(ctx, slot, 0, 1, slot, 0, size, LPF_MSG_DEFAULT));
  lpf_sync(ctx, LPF_SYNC_DEFAULT);
}

int main(void) {
  const int is_errno = getenv("CMA_FAILURE")[0] == 'E';
  return lpf_exec(LPF_ROOT, LPF_MAX_P, is_errno ? exchange_with_cma_denied : put_with_bad_address,
                  LPF_NO_ARGS);
}
