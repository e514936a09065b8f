/**
 * @file
 * Slots in memory that LPF provides.
 *
 * On the hybrid engine the processes of a host map each other's allocations, so a message between
 * two of them is one `memcpy` and no system call. That includes any other slot that a process
 * registers inside one of its allocations. Such memory is shared with a child of `fork`, not
 * copied.
 */
#ifndef LPF_MEMORY_H
#define LPF_MEMORY_H

#include <lpf/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Like lpf_register_global(), on @p size bytes of page-aligned, zeroed memory. The pages are near
 * the caller, and huge where the system allows; no later access to them can fail.
 *
 * Sizes may differ between processes; for 0, `*pointer` is NULL. The pointer is valid at once, and
 * the slot after the next sync.
 *
 * @return LPF_ERR_OUT_OF_MEMORY if the host or the cgroup lacks the memory. The call then has no
 *   effect. If it may have succeeded on other processes, repeat it with a smaller size, such as 0.
 */
lpf_err_t lpf_allocate_global(lpf_t ctx, size_t size, void** pointer, lpf_memslot_t* slot);

/**
 * Like lpf_deregister(), for a slot of lpf_allocate_global(), and releases its memory. The end of
 * the section releases what is left, including the memory of slots that lpf_deregister() has ended.
 */
lpf_err_t lpf_free_global(lpf_t ctx, lpf_memslot_t slot);

/**
 * For libraries: like lpf_allocate_global(), but the memory is uninitialised, aligned to 64 bytes,
 * and becomes resident as it is used. With @p is_sparse it may exceed the physical memory.
 */
lpf_err_t lpf_allocate_buffer(lpf_t ctx, size_t size, int is_sparse, void** pointer,
                              lpf_memslot_t* slot);

#ifdef __cplusplus
}
#endif

#ifdef LPF_DEBUG_CORE_H
#define lpf_allocate_global(...) lpf_debug_allocate_global(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_free_global(...) lpf_debug_free_global(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_allocate_buffer(...) lpf_debug_allocate_buffer(__FILE__, __LINE__, __VA_ARGS__)
#endif

#endif
