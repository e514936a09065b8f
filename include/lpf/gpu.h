/**
 * @file
 * Device memory in slots.
 *
 * Nothing here is needed to use it: register HIP or CUDA memory like any other, and put and get
 * between any slots. lpf_sync() then waits for the work that is queued on the devices that its
 * messages touch, and what it wrote is visible to any later kernel. Other processes may have a
 * global slot mapped, so sync once between deregistering and freeing it. One process uses one
 * vendor's runtime.
 */
#ifndef LPF_GPU_H
#define LPF_GPU_H

#include <lpf/core.h>
#include <lpf/plan.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * From now on lpf_sync() on @p ctx waits only for @p stream, a `hipStream_t` or `cudaStream_t`,
 * rather than for the whole device, except when LPF's pinned buffers grow. NULL restores the
 * default. Local.
 */
lpf_err_t lpf_gpu_set_stream(lpf_t ctx, void* stream);

/**
 * lpf_plan_start() and lpf_plan_wait() in the order of @p stream: the run begins after the stream's
 * earlier work, and its later work sees the result. NULL is the default stream.
 *
 * The caller waits until its neighbours have called this too, or lpf_plan_start() and then any call
 * that advances a run. It does not wait for a device if all its messages are direct copies between
 * devices of its host; see the manual. As with any collective operation in a stream, the run may
 * wait for the earlier work of every process of the plan.
 *
 * @p stream belongs to the device of the caller's slots, and is not being captured into a graph.
 * lpf_plan_destroy(), and the end of a slot of the plan, wait for the runs that are enqueued.
 */
lpf_err_t lpf_plan_enqueue(lpf_t ctx, lpf_plan_t plan, void* stream);

/**
 * Gives the number of a device that is near the caller's CPUs. Where several are, callers with
 * different values of @p pid get them round-robin.
 *
 * @return LPF_ERR_FATAL, with the cause and the remedy on standard error, if there is no device.
 */
lpf_err_t lpf_gpu_nearest_device(lpf_pid_t pid, int* device);

/** The number of the device that @p slot is on; -1 for host memory, or if there is no such slot. */
int lpf_gpu_device_of(lpf_t ctx, lpf_memslot_t slot);

#ifdef __cplusplus
}
#endif

#endif
