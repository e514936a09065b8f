/**
 * @file
 * Non-collective slots: a process registers memory alone, and describes it to chosen peers.
 *
 * The owner registers an area and serialises the slot. It sends the description by any means. A
 * peer registers a slot of its own, often an empty one, and deserialises the description into it.
 * From then on, the owner's pid and that slot name the area in the peer's puts and gets.
 *
 * All calls are local, need no lpf_sync(), and work on every engine. Misuse returns LPF_ERR_FATAL
 * and enters the failure state (see lpf/core.h).
 */
#ifndef LPF_NOC_H
#define LPF_NOC_H

#include <lpf/core.h>

/** The revision of this extension. */
#define _LPF_NOC_VERSION 202400L

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Reserves capacity for @p max_regs non-collective slots, at once. It adds to the capacity of
 * lpf_resize_memory_register(), which serves such slots too.
 *
 * @return LPF_ERR_OUT_OF_MEMORY, with nothing changed, if the memory cannot be allocated.
 */
lpf_err_t lpf_noc_resize_memory_register(lpf_t ctx, size_t max_regs);

/**
 * Registers an area, which may be (NULL, 0). The slot is valid at once, and serves as a local one
 * too.
 */
lpf_err_t lpf_noc_register(lpf_t ctx, void* pointer, size_t size, lpf_memslot_t* memslot);

/**
 * lpf_deregister() for a non-collective slot, in any order. The descriptions that were deserialised
 * into it end with it. A peer's later message to the area fails at this process, and moves nothing.
 */
lpf_err_t lpf_noc_deregister(lpf_t ctx, lpf_memslot_t memslot);

/**
 * Describes the area of a non-collective slot and its owner, in 24 bytes that hold no pointer. They
 * are valid in this context only. Release `*buff` with free().
 *
 * @return LPF_ERR_OUT_OF_MEMORY if `*buff` cannot be allocated.
 */
lpf_err_t lpf_noc_serialize_slot(lpf_t ctx, lpf_memslot_t slot, char** buff, size_t* buff_size);

/**
 * Makes the owner's pid and the caller's non-collective @p slot name the area that @p buff
 * describes. It replaces an earlier description from that owner; the slot's own area and the
 * descriptions from other owners stay. @p buff needs no alignment.
 */
lpf_err_t lpf_noc_deserialize_slot(lpf_t ctx, char* buff, lpf_memslot_t slot);

/** The same as lpf_put(), whose remote slot may be global or non-collective. */
lpf_err_t lpf_noc_put(lpf_t ctx, lpf_memslot_t src_slot, size_t src_offset, lpf_pid_t dst_pid,
                      lpf_memslot_t dst_slot, size_t dst_offset, size_t size, lpf_msg_attr_t attr);

/** The same as lpf_get(), whose remote slot may be global or non-collective. */
lpf_err_t lpf_noc_get(lpf_t ctx, lpf_pid_t src_pid, lpf_memslot_t src_slot, size_t src_offset,
                      lpf_memslot_t dst_slot, size_t dst_offset, size_t size, lpf_msg_attr_t attr);

#ifdef __cplusplus
}
#endif

#ifdef LPF_DEBUG_CORE_H
#define lpf_noc_resize_memory_register(...) \
  lpf_debug_noc_resize_memory_register(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_noc_register(...) lpf_debug_noc_register(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_noc_deregister(...) lpf_debug_noc_deregister(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_noc_serialize_slot(...) lpf_debug_noc_serialize_slot(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_noc_deserialize_slot(...) \
  lpf_debug_noc_deserialize_slot(__FILE__, __LINE__, __VA_ARGS__)
#define lpf_noc_put(...) lpf_put(__VA_ARGS__)
#define lpf_noc_get(...) lpf_get(__VA_ARGS__)
#endif

#endif
