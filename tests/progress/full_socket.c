/* full_socket: process 0 enters a superstep last and its sends fail with EAGAIN for 0.2 s. It then
 * blocks outside LPF, where nothing polls libfabric. A real socket is rarely full at just that
 * send, so this program replaces the C library's calls. */
#include <errno.h>
#include <lpf/mpi.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "job.h"

static _Thread_local double full_until;

static double get_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

ssize_t sendmsg(int fd, const struct msghdr* message, int flags) {
  if (get_seconds() >= full_until) return syscall(SYS_sendmsg, fd, message, flags);
  errno = EAGAIN;
  return -1;
}

ssize_t send(int fd, const void* buf, size_t n, int flags) {
  struct iovec bytes = {(void*)buf, n};
  const struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};
  return sendmsg(fd, &message, flags);
}

static void sync_on_full_socket(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  (void)nprocs, (void)args;
  if (pid == 0) {
    usleep(50000);
    full_until = get_seconds() + 0.2;
  }
  SUCCEED(lpf_sync(ctx, LPF_SYNC_DEFAULT));
  REQUIRE(get_seconds() >= full_until);
  MPI_Barrier(MPI_COMM_WORLD);
}

int main(void) { return lpf_exec(LPF_ROOT, 2, sync_on_full_socket, LPF_NO_ARGS); }
