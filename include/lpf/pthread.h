/**
 * @file
 * Running sections on threads that the program started itself.
 */
#ifndef LPF_PTHREAD_H
#define LPF_PTHREAD_H

#include <lpf/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Joins the calling thread, as process @p pid, to a group of @p nprocs threads for lpf_hook().
 *
 * Collective over those threads; returns when all have called it. They share no handle, so one
 * group forms at a time. Works under every engine, whatever `lpfrun -n` says.
 *
 * @return LPF_ERR_FATAL if @p pid is not below @p nprocs, and on every waiting thread if the
 * threads disagree on @p nprocs or two give the same @p pid. LPF_ERR_OUT_OF_MEMORY if the group
 * does not fit.
 */
lpf_err_t lpf_pthread_initialize(lpf_pid_t pid, lpf_pid_t nprocs, lpf_init_t* init);

/** Frees the caller's @p init. Each thread calls it after its last hook; it does not wait. */
lpf_err_t lpf_pthread_finalize(lpf_init_t init);

#ifdef __cplusplus
}
#endif

#endif
