/**
 * @file
 * Running sections on processes that anything may have started. No MPI is involved.
 */
#ifndef LPF_TCP_H
#define LPF_TCP_H

#include <lpf/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Makes @p nprocs processes a group for lpf_hook(), with the caller as process @p pid.
 *
 * Process 0 listens on @p port of the host @p server, a name or an IPv4 or IPv6 address. The others
 * connect, and retry until it does. The port is free again on return. Only processes that have
 * the same `~/.lpf/join-key`, which is created on first use, or the same `LPF_JOIN_KEY`, are
 * accepted. The data then goes over shared memory, verbs or libfabric, unencrypted. A single
 * process succeeds at once.
 *
 * If a member dies, the others' syncs fail within five seconds. They can then finalise, and join a
 * new group.
 *
 * @return LPF_ERR_FATAL, with the cause on standard error, if the group is not complete within
 * @p timeout milliseconds, or this process cannot be part of it.
 */
lpf_err_t lpf_tcp_initialize(const char* server, const char* port, int timeout, lpf_pid_t pid,
                             lpf_pid_t nprocs, lpf_init_t* init);

/** Frees @p init. Collective over those of its processes that are alive. */
lpf_err_t lpf_tcp_finalize(lpf_init_t init);

#ifdef __cplusplus
}
#endif

#endif
