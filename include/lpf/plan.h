/**
 * @file
 * Plans: puts and gets that are validated and resolved once, and then run many times.
 *
 * A run has the result of the same messages and an lpf_sync(). It is no barrier: it involves only
 * the caller's *neighbours*, the processes that the plan moves the caller's data to or from. All
 * neighbours start a plan equally often. Several plans may be running, started in any order, and
 * lpf_sync() may be called meanwhile; lpf_rehook() may not.
 *
 * A process's memory is accessed only from its own lpf_plan_start() to the end of its own
 * lpf_plan_wait(). Wait for a running plan before its memory is released, even after an error.
 * Misuse is LPF_ERR_FATAL, and puts the caller in the failure state.
 */
#ifndef LPF_PLAN_H
#define LPF_PLAN_H

#include <lpf/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A plan of one context. NULL is none, and no handle is used twice in a context. */
typedef struct lpf_plan* lpf_plan_t;

/**
 * From now on, puts and gets are recorded instead of queued, and take no queue capacity. So are
 * broadcast, gather, scatter, allgather and alltoall. Local. Messages that are queued stay so.
 * An lpf_sync() before the end of the capture is misuse, and so is a reduction.
 */
lpf_err_t lpf_plan_begin_capture(lpf_t ctx);

/**
 * Checks the bounds of the recorded messages, resolves overlapping writes, and reserves all
 * buffers.
 *
 * Collective, with the same result on all processes. It costs four barriers and O(m log m) for m
 * messages, moves no user data, and does not end the superstep.
 *
 * @return LPF_ERR_OUT_OF_MEMORY if any process lacks memory; the recorded messages are then
 * dropped.
 */
lpf_err_t lpf_plan_end_capture(lpf_t ctx, lpf_plan_t* plan);

/** Drops the recorded messages, and ends the capture if there is one. Local. */
lpf_err_t lpf_plan_cancel_capture(lpf_t ctx);

/**
 * Starts a run. The caller's sources hold their data, and its destinations may be written from now
 * on. Local, and does not block. The plan must not be running, and its slots must not have ended.
 */
lpf_err_t lpf_plan_start(lpf_t ctx, lpf_plan_t plan);

/**
 * Advances all running plans, and sets @p done to whether lpf_plan_wait() would return at once. The
 * run still has to be waited for. While a neighbour is in a sync without having started the run, @p
 * done is 0, since the caller may yet join that sync.
 */
lpf_err_t lpf_plan_test(lpf_t ctx, lpf_plan_t plan, int* done);

/**
 * Ends the run: the caller's destinations are written, and its sources may be changed. Does nothing
 * if the plan is not running.
 *
 * @return LPF_ERR_FATAL if a neighbour has not started the run and no longer can: it has left the
 * section, destroyed the plan, or waits for the caller in a collective call.
 */
lpf_err_t lpf_plan_wait(lpf_t ctx, lpf_plan_t plan);

/**
 * Releases a plan that is not running. Collective like lpf_deregister(), so it never waits. The end
 * of the section releases the plans that are left.
 */
lpf_err_t lpf_plan_destroy(lpf_t ctx, lpf_plan_t plan);

/** For libraries: whether the caller's puts and gets are being recorded. */
int lpf_plan_is_capturing(lpf_t ctx);

#ifdef __cplusplus
}
#endif

#ifdef LPF_DEBUG_CORE_H
#define lpf_plan_begin_capture(...) lpf_debug_plan_begin_capture(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_plan_end_capture(...) lpf_debug_plan_end_capture(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_plan_cancel_capture(...) lpf_debug_plan_cancel_capture(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_plan_start(...) lpf_debug_plan_start(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_plan_test(...) lpf_debug_plan_test(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_plan_wait(...) lpf_debug_plan_wait(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_plan_destroy(...) lpf_debug_plan_destroy(__FILE__, __LINE__, __VA_ARGS__)
#endif

#endif
