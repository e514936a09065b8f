/**
 * @file
 * Classic BSPlib. Build with `bspcc`, or `lpfcc -lbsplib`.
 *
 * The calls are those of lpf/bsplib.h without the handle. Any error, a negative argument, or a call
 * outside a section prints the cause and raises SIGABRT. `lpfrun -bsplib` chooses the mode.
 *
 * With LPF_USE_MCBSP_API non-zero, numbers have the unsigned types of MulticoreBSP.
 */
#ifndef LPF_BSP_H
#define LPF_BSP_H

#include <stdarg.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(LPF_USE_MCBSP_API) && LPF_USE_MCBSP_API
typedef unsigned bsp_pid_t;
typedef unsigned bsp_nprocs_t;
typedef size_t bsp_size_t;
typedef void* lpf_bsp_pointer_t;
#define bsp_size_unavailable ((bsp_size_t)-1)
#define mcbsp_enable_checkpointing()
#define mcbsp_disable_checkpointing()
#else
typedef int bsp_pid_t;                 /**< A process number. */
typedef int bsp_nprocs_t;              /**< A count of processes or messages. */
typedef int bsp_size_t;                /**< A size or offset, in bytes. */
typedef const void* lpf_bsp_pointer_t; /**< What bsp_hpmove() gives. */
#endif

/** @cond The library's side, whose types hold the numbers of either flavour. */
void lpf_bsp_init(void (*spmd_part)(void));
void lpf_bsp_begin(ptrdiff_t maxprocs);
void lpf_bsp_end(void);
__attribute__((noreturn)) void lpf_bsp_abort(const char* format, va_list values);
unsigned lpf_bsp_nprocs(void);
unsigned lpf_bsp_pid(void);
double lpf_bsp_time(void);
void lpf_bsp_sync(void);
void lpf_bsp_push_reg(const void* ident, ptrdiff_t size);
void lpf_bsp_pop_reg(const void* ident);
void lpf_bsp_put(ptrdiff_t pid, const void* src, const void* dst, ptrdiff_t offset,
                 ptrdiff_t nbytes);
void lpf_bsp_hpput(ptrdiff_t pid, const void* src, const void* dst, ptrdiff_t offset,
                   ptrdiff_t nbytes);
void lpf_bsp_get(ptrdiff_t pid, const void* src, ptrdiff_t offset, void* dst, ptrdiff_t nbytes);
void lpf_bsp_hpget(ptrdiff_t pid, const void* src, ptrdiff_t offset, void* dst, ptrdiff_t nbytes);
size_t lpf_bsp_set_tagsize(ptrdiff_t size);
void lpf_bsp_send(ptrdiff_t pid, const void* tag, const void* payload, ptrdiff_t nbytes);
void lpf_bsp_qsize(size_t* nmessages, size_t* accum_nbytes);
size_t lpf_bsp_get_tag(void* tag);
void lpf_bsp_move(void* payload, ptrdiff_t reception_nbytes);
size_t lpf_bsp_hpmove(const void** tag_ptr, const void** payload_ptr);
#define LPF_BSP_CALL static __inline__ __attribute__((unused))
/** @endcond */

/**
 * Names the function whose first and last statements are bsp_begin() and bsp_end(). The caller
 * continues alone, and calls that function itself. Without this call the function is main.
 */
LPF_BSP_CALL void bsp_init(void (*spmd_part)(void), int argc, char* argv[]) {
  (void)argc;
  (void)argv;
  lpf_bsp_init(spmd_part);
}

/**
 * Starts a section of at most @p maxprocs processes; only process 0's value counts. Sections may
 * repeat, and nest after another bsp_init(). Only process 0 has standard input.
 */
LPF_BSP_CALL void bsp_begin(bsp_nprocs_t maxprocs) { lpf_bsp_begin((ptrdiff_t)maxprocs); }

/** Ends the section. Process 0 continues; the others unwind their stack, and enter no handler. */
LPF_BSP_CALL void bsp_end(void) { lpf_bsp_end(); }

/** Prints like printf, on standard error, and raises SIGABRT. */
LPF_BSP_CALL __attribute__((noreturn)) void bsp_abort(const char* format, ...) {
  va_list values;
  va_start(values, format);
  lpf_bsp_abort(format, values);
}

/** The processes of the section or, outside one, of the machine. */
LPF_BSP_CALL bsp_nprocs_t bsp_nprocs(void) { return (bsp_nprocs_t)lpf_bsp_nprocs(); }
/** The caller's number, from 0. */
LPF_BSP_CALL bsp_pid_t bsp_pid(void) { return (bsp_pid_t)lpf_bsp_pid(); }

/** Seconds since bsp_begin(). */
LPF_BSP_CALL double bsp_time(void) { return lpf_bsp_time(); }

/** See bsplib_sync(). */
LPF_BSP_CALL __attribute__((always_inline)) void bsp_sync(void) { lpf_bsp_sync(); }

/**
 * See bsplib_push_reg(). Where processes are threads, it is an error for two of them to register
 * the same global or static variable; the next bsp_sync() reports it.
 */
LPF_BSP_CALL void bsp_push_reg(const void* ident, bsp_size_t size) {
  lpf_bsp_push_reg(ident, (ptrdiff_t)size);
}

/** See bsplib_pop_reg(). */
LPF_BSP_CALL void bsp_pop_reg(const void* ident) { lpf_bsp_pop_reg(ident); }

/** See bsplib_put(). */
LPF_BSP_CALL void bsp_put(bsp_pid_t pid, const void* src, const void* dst, bsp_size_t offset,
                          bsp_size_t nbytes) {
  lpf_bsp_put((ptrdiff_t)pid, src, dst, (ptrdiff_t)offset, (ptrdiff_t)nbytes);
}

/** See bsplib_hpput(). */
LPF_BSP_CALL void bsp_hpput(bsp_pid_t pid, const void* src, const void* dst, bsp_size_t offset,
                            bsp_size_t nbytes) {
  lpf_bsp_hpput((ptrdiff_t)pid, src, dst, (ptrdiff_t)offset, (ptrdiff_t)nbytes);
}

/** See bsplib_get(). */
LPF_BSP_CALL void bsp_get(bsp_pid_t pid, const void* src, bsp_size_t offset, void* dst,
                          bsp_size_t nbytes) {
  lpf_bsp_get((ptrdiff_t)pid, src, (ptrdiff_t)offset, dst, (ptrdiff_t)nbytes);
}

/** See bsplib_hpget(). */
LPF_BSP_CALL void bsp_hpget(bsp_pid_t pid, const void* src, bsp_size_t offset, void* dst,
                            bsp_size_t nbytes) {
  lpf_bsp_hpget((ptrdiff_t)pid, src, (ptrdiff_t)offset, dst, (ptrdiff_t)nbytes);
}

/** Sets the tag size of the next supersteps, and leaves the one now in effect in @p tag_nbytes. */
LPF_BSP_CALL void bsp_set_tagsize(bsp_size_t* tag_nbytes) {
  if (!tag_nbytes) bsp_abort("LPF: bsp_set_tagsize: a pointer is NULL\n");
  *tag_nbytes = (bsp_size_t)lpf_bsp_set_tagsize((ptrdiff_t)*tag_nbytes);
}

/** See bsplib_send(). */
LPF_BSP_CALL void bsp_send(bsp_pid_t pid, const void* tag, const void* payload, bsp_size_t nbytes) {
  lpf_bsp_send((ptrdiff_t)pid, tag, payload, (ptrdiff_t)nbytes);
}

/** See bsplib_hpsend(). */
LPF_BSP_CALL void bsp_hpsend(bsp_pid_t pid, const void* tag, const void* payload,
                             bsp_size_t nbytes) {
  bsp_send(pid, tag, payload, nbytes);
}

/** See bsplib_qsize(). */
LPF_BSP_CALL void bsp_qsize(bsp_nprocs_t* nmessages, bsp_size_t* accum_nbytes) {
  size_t messages = 0;
  size_t bytes = 0;
  lpf_bsp_qsize(&messages, &bytes);
  if (nmessages) *nmessages = (bsp_nprocs_t)messages;
  if (accum_nbytes) *accum_nbytes = (bsp_size_t)bytes;
}

/** @p status is the next message's payload size, or -1 (bsp_size_unavailable) if there is none. */
LPF_BSP_CALL void bsp_get_tag(bsp_size_t* status, void* tag) {
  const size_t size = lpf_bsp_get_tag(tag);
  if (status) *status = (bsp_size_t)size;
}

/** See bsplib_move(). */
LPF_BSP_CALL void bsp_move(void* payload, bsp_size_t reception_nbytes) {
  lpf_bsp_move(payload, (ptrdiff_t)reception_nbytes);
}

/** Returns -1 (bsp_size_unavailable) if there is no message. */
LPF_BSP_CALL bsp_size_t bsp_hpmove(lpf_bsp_pointer_t* tag_ptr, lpf_bsp_pointer_t* payload_ptr) {
  return (bsp_size_t)lpf_bsp_hpmove((const void**)tag_ptr, (const void**)payload_ptr);
}

#ifdef __cplusplus
}
#endif

#endif
