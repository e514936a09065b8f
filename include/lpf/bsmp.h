/**
 * @file
 * Bulk synchronous message passing: tagged messages to a process, rather than to an address.
 *
 * A buffer alternates between two modes. In WRITE mode processes call lpf_send();
 * lpf_bsmp_sync() delivers, and in READ mode they call lpf_move(). Link with `-llpf_hl`.
 */
#ifndef LPF_BSMP_H
#define LPF_BSMP_H

#include <lpf/core.h>

/** The revision of this interface. */
#define _LPF_BMSP_VERSION 201500L

#ifdef __cplusplus
extern "C" {
#endif

/** Whether a buffer takes lpf_move() or lpf_send(). */
enum lpf_bsmp_mode { READ, WRITE };

/** One process's part of a message buffer. */
typedef struct lpf_bsmp_buffer* lpf_bsmp_t;

/** No buffer. */
extern const lpf_bsmp_t LPF_INVALID_BSMP;
/** The message does not fit, and the call changed nothing. */
extern const lpf_err_t LPF_ERR_BSMP_FULL;
/** The buffer cannot take this call, which changed nothing. */
extern const lpf_err_t LPF_ERR_BSMP_INVAL;
/** The size that lpf_move() gives when no message is left. */
extern const size_t LPF_INVALID_SIZE;

/**
 * Creates a buffer in WRITE mode, on process @p s of the @p p processes of @p ctx.
 *
 * Collective, with the same limits everywhere. Between two calls of lpf_bsmp_sync() a process may
 * send, and receive, @p max_messages messages with @p buffer_size bytes of payload in all. Every
 * tag has @p tag_size bytes. Takes one slot (portable programs allow for four) and no queue
 * entries, and calls lpf_sync() once. Allocates memory for the limits, whatever @p p is.
 *
 * @return LPF_ERR_OUT_OF_MEMORY, without a sync, if that allocation fails. After any error @p bsmp
 * is LPF_INVALID_BSMP.
 */
lpf_err_t lpf_bsmp_create(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, size_t buffer_size, size_t tag_size,
                          size_t max_messages, lpf_bsmp_t* bsmp);

/**
 * Frees a buffer and its slot, and sets @p bsmp to LPF_INVALID_BSMP; does nothing if it is that.
 *
 * Collective, but never waits. No lpf_send() of this superstep may have used the buffer.
 */
lpf_err_t lpf_bsmp_destroy(lpf_bsmp_t* bsmp);

/**
 * Queues a message to process @p pid, which may be the caller.
 *
 * Local. The slots may be local or global; one from which no bytes are taken is ignored. Nothing is
 * buffered: do not modify the tag or the payload until the next sync of either kind returns. Takes
 * three queue entries at each end. O(1).
 *
 * @return LPF_ERR_BSMP_FULL if the caller would exceed a limit. LPF_ERR_BSMP_INVAL in READ mode, if
 * @p pid is out of range or max_messages is 0, and from an error of the core, which is passed on,
 * until the next lpf_bsmp_sync().
 */
lpf_err_t lpf_send(lpf_bsmp_t bsmp, lpf_pid_t pid, lpf_memslot_t tag, size_t tag_offset,
                   lpf_memslot_t payload, size_t payload_offset, size_t payload_size);

/**
 * Ends the superstep, and changes the mode: WRITE becomes READ and delivers the messages; READ
 * becomes WRITE and drops those that are unread. A plain lpf_sync() does not change the mode.
 *
 * Collective. Calls lpf_sync() exactly once and returns its result. Takes no queue entries
 * (portable programs allow for 2P). A process that is sent more than its buffer holds gets
 * LPF_ERR_FATAL, and the section fails.
 */
lpf_err_t lpf_bsmp_sync(lpf_bsmp_t bsmp, lpf_sync_attr_t hint);

/**
 * As lpf_bsmp_sync() for each of @p num_objects buffers of one context, with one lpf_sync() in all.
 *
 * @return LPF_ERR_BSMP_INVAL, without a sync, if there is no buffer, one is invalid, or their
 * contexts differ.
 */
lpf_err_t lpf_bsmp_syncall(lpf_bsmp_t* bsmp, size_t num_objects, lpf_sync_attr_t hint);

/**
 * Takes any one unread message, or gives NULL, NULL and LPF_INVALID_SIZE if there is none.
 *
 * Local. The pointers are aligned for any type, and are valid until the next lpf_bsmp_sync().
 * Reading all m messages costs O(m).
 *
 * @return LPF_ERR_BSMP_INVAL in WRITE mode, or if an argument is NULL.
 */
lpf_err_t lpf_move(lpf_bsmp_t bsmp, void** tag_p, void** payload_p, size_t* size);

#ifdef __cplusplus
}
#endif

#endif
