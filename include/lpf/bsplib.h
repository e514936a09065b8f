/**
 * @file
 * BSPlib on an LPF context. Link with `-llpf_hl`. bsp/bsp.h is the same without the handle.
 *
 * A call that fails locally has no effect. Any call that stores something may return
 * BSPLIB_ERR_OUT_OF_MEMORY.
 */
#ifndef LPF_BSPLIB_H
#define LPF_BSPLIB_H

#include <lpf/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/** One process's BSPlib state. */
typedef struct BSPlib* bsplib_t;

/** The result of a call. */
typedef enum bsplib_err {
  BSPLIB_SUCCESS,
  BSPLIB_ERR_OUT_OF_MEMORY,
  BSPLIB_ERR_MEMORY_NOT_REGISTERED,
  BSPLIB_ERR_PUSHREG_MISMATCH,
  BSPLIB_ERR_POPREG_MISMATCH,
  BSPLIB_ERR_TAGSIZE_MISMATCH,
  BSPLIB_ERR_NULL_POINTER,
  BSPLIB_ERR_PID_OUT_OF_RANGE,
  BSPLIB_ERR_MEMORY_ACCESS_OUT_OF_RANGE,
  BSPLIB_ERR_EMPTY_MESSAGE_QUEUE,
  BSPLIB_ERR_FATAL
} bsplib_err_t;

/**
 * Starts BSPlib on process @p pid of the @p nprocs of @p ctx, which needs no capacity. Collective.
 *
 * With @p safemode, a put or get past the remote area is rejected by the call itself. Without, the
 * owner rejects it, and the sync is BSPLIB_ERR_FATAL. At most @p max_hp_regs large transfers of a
 * superstep go unbuffered; the results are the same.
 */
bsplib_err_t bsplib_create(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, int safemode,
                           size_t max_hp_regs, bsplib_t* bsplib);

/**
 * Frees the handle, and drops its pending requests, registrations and messages. Collective: if
 * another process calls bsplib_sync() instead, both get BSPLIB_ERR_FATAL, as does that one's own
 * bsplib_destroy(). The context stays usable, and on success its own lpf_put() and lpf_get()
 * requests stay queued.
 */
bsplib_err_t bsplib_destroy(bsplib_t bsplib);

/** Seconds since bsplib_create(); above 0, and larger on every call. */
double bsplib_time(bsplib_t bsplib);

/** The `nprocs` of bsplib_create(). */
lpf_pid_t bsplib_nprocs(bsplib_t bsplib);
/** The `pid` of bsplib_create(). */
lpf_pid_t bsplib_pid(bsplib_t bsplib);

/**
 * Ends the superstep. Collective.
 *
 * All gets read, then gets write, then puts write; then pops, pushes and the tag size take effect.
 * The buffered puts of one process to another write in the order of their calls, as do its gets.
 * Puts and sends cost one round, and gets add one. Large buffered puts add a superstep of the core.
 *
 * @return On every process, the first that applies: BSPLIB_ERR_FATAL, or the mismatch of pushes, of
 * the number of pops, of tag sizes or of what was popped; only safe mode compares the order of the
 * pops. After a mismatch the superstep's pushes, pops and tag size are dropped.
 */
bsplib_err_t bsplib_sync(bsplib_t bsplib);

/**
 * Registers @p size bytes at @p ident, from the next superstep on. All processes push in the same
 * order, each with its own area; NULL with size 0 is a registration too.
 */
bsplib_err_t bsplib_push_reg(bsplib_t bsplib, const void* ident, size_t size);

/** Ends the newest registration of @p ident that is in effect and not yet popped, at the sync. */
bsplib_err_t bsplib_pop_reg(bsplib_t bsplib, const void* ident);

/**
 * Copies @p nbytes from @p src now, and writes them during the sync at @p offset of the area that
 * @p dst_pid registered along with the caller's @p dst.
 *
 * A size of 0 always succeeds. The checks, in order: BSPLIB_ERR_NULL_POINTER,
 * BSPLIB_ERR_MEMORY_NOT_REGISTERED, BSPLIB_ERR_PID_OUT_OF_RANGE and, in safe mode,
 * BSPLIB_ERR_MEMORY_ACCESS_OUT_OF_RANGE.
 */
bsplib_err_t bsplib_put(bsplib_t bsplib, lpf_pid_t dst_pid, const void* src, void* dst,
                        size_t offset, size_t nbytes);

/** bsplib_put(), but it may read and write at any time until the sync ends, and saves a copy. */
bsplib_err_t bsplib_hpput(bsplib_t bsplib, lpf_pid_t dst_pid, const void* src, void* dst,
                          size_t offset, size_t nbytes);

/** The reverse of bsplib_put(). It reads and writes during the sync; @p dst is any memory. */
bsplib_err_t bsplib_get(bsplib_t bsplib, lpf_pid_t src_pid, const void* src, size_t offset,
                        void* dst, size_t nbytes);

/** bsplib_get(), but it may read and write at any time until the sync ends, and saves a copy. */
bsplib_err_t bsplib_hpget(bsplib_t bsplib, lpf_pid_t src_pid, const void* src, size_t offset,
                          void* dst, size_t nbytes);

/** Sets the tag size from the next superstep on. Collective. Returns the size now in effect. */
size_t bsplib_set_tagsize(bsplib_t bsplib, size_t tagsize);

/** Copies a tag and a payload now, for the queue that @p dst_pid has in the next superstep. */
bsplib_err_t bsplib_send(bsplib_t bsplib, lpf_pid_t dst_pid, const void* tag, const void* payload,
                         size_t nbytes);

/** The same as bsplib_send(). Portable programs do not modify the payload before the sync. */
bsplib_err_t bsplib_hpsend(bsplib_t bsplib, lpf_pid_t dst_pid, const void* tag, const void* payload,
                           size_t nbytes);

/** Counts the unread messages and their payload bytes. Either pointer may be NULL. */
bsplib_err_t bsplib_qsize(bsplib_t bsplib, size_t* nmessages, size_t* accum_bytes);

/**
 * Gives the next message's payload size, or SIZE_MAX if there is none, and copies its tag. Either
 * pointer may be NULL.
 */
bsplib_err_t bsplib_get_tag(bsplib_t bsplib, size_t* status, void* tag);

/** Removes the next message, and copies at most @p reception_bytes of its payload. */
bsplib_err_t bsplib_move(bsplib_t bsplib, void* payload, size_t reception_bytes);

/**
 * Removes the next message, and returns its payload size, or SIZE_MAX if there is none. The
 * pointers are aligned to 8 bytes and are valid until the next sync returns; the tag's is NULL if
 * it is empty.
 */
size_t bsplib_hpmove(bsplib_t bsplib, const void** tag_ptr, const void** payload_ptr);

#ifdef __cplusplus
}
#endif

#endif
