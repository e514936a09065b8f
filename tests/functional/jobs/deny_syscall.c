/* deny_syscall CALL fail|kill PROGRAM...: runs PROGRAM with a seccomp filter that fails one system
 * call, or kills the process on it. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../support/system_call_filter.h"

static const struct {
  const char* name;
  unsigned number;
  unsigned error;
} calls[] = {{"memfd_create", SYS_memfd_create, ENOMEM},
             {"fallocate", SYS_fallocate, ENOSPC},
             {"accept4", SYS_accept4, EMFILE},
             {"process_vm_readv", SYS_process_vm_readv, EPERM}};

int main(int argc, char** argv) {
  for (size_t i = 0; argc > 3 && i < sizeof calls / sizeof *calls; ++i) {
    if (strcmp(argv[1], calls[i].name) != 0) continue;
    const unsigned action = strcmp(argv[2], "kill") == 0 ? SECCOMP_RET_KILL_PROCESS
                                                         : SECCOMP_RET_ERRNO | calls[i].error;
    if (filter_system_call(calls[i].number, action)) execvp(argv[3], argv + 3);
  }
  perror("deny_syscall");
  return 2;
}
