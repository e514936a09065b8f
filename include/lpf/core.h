/**
 * @file
 * The core of LPF: sections, slots, messages and supersteps.
 *
 * A *section* runs one function on P *processes*. Each process registers areas of its memory as
 * *slots*, queues puts and gets between slots, and calls lpf_sync(), which ends the *superstep*
 * and delivers them. A superstep costs hg + l, where h is the most bytes that any process sends or
 * receives, and lpf_probe() gives g and l.
 *
 * One thread at a time may use a context. A *collective* call is made by every process of the
 * context, in the same superstep and in the same order.
 *
 * **Failure.** A call that returns LPF_ERR_FATAL has its reason printed once on standard error. A
 * process that misuses a message or a slot, or whose peer has left the section, is in the *failure
 * state*: lpf_sync(), lpf_exec() and lpf_rehook() return LPF_ERR_FATAL and its messages are
 * dropped. The other processes learn of it in their next lpf_sync(). All should then return from
 * the section; the context that started it stays usable.
 */
#ifndef LPF_CORE_H
#define LPF_CORE_H

#include <stddef.h>

/** The revision of the LPF interface that this header implements. */
#define _LPF_VERSION 202000L

/** Process 0 of an lpf_exec(), and every process of a hook, keeps the caller's address space. */
#define _LPF_INCLUSIVE_MEMORY 202000L

#ifdef __cplusplus
extern "C" {
#endif

/** One process's view of a section: its slots and its queued messages. */
typedef void* lpf_t;

/** A group of existing processes that lpf_hook() can run sections on. */
typedef void* lpf_init_t;

/** A process number, from 0, or a count of processes. */
typedef unsigned lpf_pid_t;

/** LPF_SUCCESS, LPF_ERR_OUT_OF_MEMORY or LPF_ERR_FATAL. */
typedef int lpf_err_t;

/** A hint to lpf_sync(); ignored. */
typedef int lpf_sync_attr_t;

/** A hint to lpf_put() and lpf_get(); ignored. */
typedef int lpf_msg_attr_t;

/** The handle of a registered area. */
typedef size_t lpf_memslot_t;

/* Without a prototype, C programs can store any void function in it with no cast. */
#if defined(__GNUC__) && !defined(__cplusplus)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wstrict-prototypes"
#endif
/** Any function; cast it back to its own type to call it. */
typedef void (*lpf_func_t)();
#if defined(__GNUC__) && !defined(__cplusplus)
#pragma GCC diagnostic pop
#endif

/** The arguments of a section. */
typedef struct lpf_args {
  const void* input;  /**< For the section to read; may be NULL. */
  size_t input_size;  /**< In bytes. */
  void* output;       /**< For the section to write; may be NULL. */
  size_t output_size; /**< In bytes. */
  /** Functions that every process receives as its own addresses of them. */
  const lpf_func_t* f_symbols;
  size_t f_size; /**< The number of f_symbols. */
} lpf_args_t;

/** The function that a section runs, on process @p pid of @p nprocs. */
typedef void (*lpf_spmd_t)(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args);

/** The BSP parameters of the machine. g and l give the same bits on every process. */
typedef struct lpf_machine {
  /** Processes in the whole machine, at every depth of nesting. */
  lpf_pid_t p;
  /** Processes that an lpf_exec() on this context can have, the caller included. */
  lpf_pid_t free_p;
  /** Seconds per byte, among @p p processes with messages of @p min_msg_size bytes. */
  double (*g)(lpf_pid_t p, size_t min_msg_size, lpf_sync_attr_t attr);
  /** Seconds per superstep, among @p p processes; with a size of 0, for one without messages. */
  double (*l)(lpf_pid_t p, size_t min_msg_size, lpf_sync_attr_t attr);
} lpf_machine_t;

/** The call succeeded. Its value is 0. */
extern const lpf_err_t LPF_SUCCESS;
/** Memory or threads ran out, and the call changed nothing. */
extern const lpf_err_t LPF_ERR_OUT_OF_MEMORY;
/** The call failed, and standard error says why. */
extern const lpf_err_t LPF_ERR_FATAL;

extern const lpf_sync_attr_t LPF_SYNC_DEFAULT; /**< No hint. */
extern const lpf_msg_attr_t LPF_MSG_DEFAULT;   /**< No hint. */

/** Asks lpf_exec() for all free processes. */
extern const lpf_pid_t LPF_MAX_P;

/**
 * The context outside any section: one process, on which every call works. An lpf_exec() on it from
 * inside a section leaves that section undisturbed, and has the free_p that lpf_probe() then gives.
 */
extern const lpf_t LPF_ROOT;

/* Values for variables that hold nothing yet. */
extern const lpf_t LPF_NONE;                    /**< No context. */
extern const lpf_init_t LPF_INIT_NONE;          /**< No group. */
extern const lpf_args_t LPF_NO_ARGS;            /**< No input, output or functions. */
extern const lpf_memslot_t LPF_INVALID_MEMSLOT; /**< No slot. */
extern const lpf_machine_t LPF_INVALID_MACHINE; /**< No machine. */

/**
 * Runs @p spmd on min(@p P, free_p) processes and returns when all have left it.
 *
 * Called by one process, which becomes process 0; its siblings may run sections of their own
 * meanwhile. The new processes divide the caller's free_p, earlier ones taking the remainder.
 * Process 0 receives the input and output pointers of @p args as they are; the others receive NULL
 * and 0. All receive f_symbols. Costs O(P + l), plus starting the processes.
 *
 * @return LPF_ERR_OUT_OF_MEMORY if nothing was started. LPF_ERR_FATAL if @p P is 0, or if a process
 * failed, threw an exception or made fewer calls of lpf_sync() than another; the output keeps what
 * was written.
 */
lpf_err_t lpf_exec(lpf_t ctx, lpf_pid_t P, lpf_spmd_t spmd, lpf_args_t args);

/**
 * Runs @p spmd on the processes that own @p init, and returns when all have left it.
 *
 * Collective over those processes. Each passes its own @p args to its own @p spmd, and has a free_p
 * of 1. One init serves any number of hooks. Costs O(P + l). Returns as lpf_exec() does.
 */
lpf_err_t lpf_hook(lpf_init_t init, lpf_spmd_t spmd, lpf_args_t args);

/**
 * Runs @p spmd on the processes of @p ctx in a fresh context, with no slots and no capacity.
 *
 * Collective. Each process passes its own @p args. The slots, capacities and queued messages of
 * @p ctx are untouched, so a library can work inside any caller. Costs two empty supersteps.
 * Returns as lpf_exec() does.
 */
lpf_err_t lpf_rehook(lpf_t ctx, lpf_spmd_t spmd, lpf_args_t args);

/**
 * Registers @p size bytes at @p pointer as a slot that other processes may address.
 *
 * Collective, but never waits. Each process gives its own area, and names a peer's area by its own
 * value of @p memslot. Portable programs use the slot after the next lpf_sync(); here it works at
 * once. Areas may be empty or overlap, and are not touched. Takes one slot of the capacity. O(1).
 */
lpf_err_t lpf_register_global(lpf_t ctx, void* pointer, size_t size, lpf_memslot_t* memslot);

/**
 * Registers @p size bytes at @p pointer as a slot for the caller's own side of its messages.
 *
 * Local, and usable at once. Takes one slot of the capacity. O(1).
 */
lpf_err_t lpf_register_local(lpf_t ctx, void* pointer, size_t size, lpf_memslot_t* memslot);

/**
 * Deregisters a slot. Its capacity is free on return, and so is its memory (for that of a device,
 * see lpf/gpu.h).
 *
 * Collective for a global slot, but never waits. No message of this superstep may name the slot.
 * All processes deregister global slots in the same order, which need not be the order of
 * registration. A slot may also stay registered until the section ends. O(1).
 *
 * A slot that has ended already causes one warning, and nothing else. On the engine `zero` the call
 * waits for the messages that have started and use the slot.
 *
 * @return LPF_ERR_FATAL, and the failure state, if the slot has never been live or a message waits
 * on it.
 */
lpf_err_t lpf_deregister(lpf_t ctx, lpf_memslot_t memslot);

/**
 * Queues a copy of @p size bytes from the caller's @p src_slot to the global @p dst_slot of process
 * @p dst_pid, which may be the caller. See lpf/noc.h for another kind of remote slot.
 *
 * Local. The source is read at any time until the next lpf_sync() returns, so do not modify it
 * until then. The destination is written only while its owner is in lpf_sync(). No byte may be both
 * read and written by the messages of one superstep. Writes may overlap: the result is that of
 * applying whole messages in some order. Size 0 moves nothing. Takes one queue entry at each end,
 * and adds @p size to h at both. O(1).
 *
 * @return LPF_ERR_FATAL, and the failure state, for a bad process, slot or local range. A bad
 * remote range fails the lpf_sync() of its owner. A bad message moves nothing.
 */
lpf_err_t lpf_put(lpf_t ctx, lpf_memslot_t src_slot, size_t src_offset, lpf_pid_t dst_pid,
                  lpf_memslot_t dst_slot, size_t dst_offset, size_t size, lpf_msg_attr_t attr);

/**
 * Queues a copy of @p size bytes from the global @p src_slot of process @p src_pid to the caller's
 * @p dst_slot.
 *
 * Local. The source is read only while its owner is in lpf_sync(); do not access the
 * destination until the caller's returns. The rules, cost and errors of lpf_put() apply, and a bad
 * remote range fails the caller's lpf_sync() too.
 */
lpf_err_t lpf_get(lpf_t ctx, lpf_pid_t src_pid, lpf_memslot_t src_slot, size_t src_offset,
                  lpf_memslot_t dst_slot, size_t dst_offset, size_t size, lpf_msg_attr_t attr);

/**
 * Ends the superstep.
 *
 * Collective. On return every process has called it, every message that reads or writes the
 * caller's memory is complete, and new capacities take effect. Costs hg + l.
 *
 * @return LPF_ERR_FATAL if the caller is in the failure state, or enters it because a process has
 * failed or left the section or a message was bad. Destinations then hold unspecified bytes.
 */
lpf_err_t lpf_sync(lpf_t ctx, lpf_sync_attr_t attr);

/**
 * Describes the machine.
 *
 * Local. g and l come from a calibration of a few milliseconds, made once per job or init, and
 * are finite and positive; under `lpfrun -probe 0` they are 0.
 */
lpf_err_t lpf_probe(lpf_t ctx, lpf_machine_t* params);

/**
 * Reserves capacity for @p max_regs slots, from the next lpf_sync() on.
 *
 * Local; processes should ask for the same number. A new context has a capacity of 0. Shrinking
 * never fails, and keeps live slots. The capacity may be exceeded while memory is available.
 * O(max_regs).
 *
 * @return LPF_ERR_OUT_OF_MEMORY, with nothing changed, if the memory cannot be allocated, or
 * exceeds the memory limit of the caller's cgroup.
 */
lpf_err_t lpf_resize_memory_register(lpf_t ctx, size_t max_regs);

/**
 * Reserves capacity for @p max_msgs messages per superstep, those that the caller issues plus those
 * that target it, from the next lpf_sync() on.
 *
 * The reservation is address space, and becomes resident only as it is used. Otherwise as
 * lpf_resize_memory_register().
 */
lpf_err_t lpf_resize_message_queue(lpf_t ctx, size_t max_msgs);

/**
 * @name Counting syncs
 *
 * These calls complete messages without lpf_sync(). They need the engine `zero`; on any other they
 * return LPF_ERR_FATAL. None is collective.
 *
 * Each of them *starts* the caller's queued puts and gets. A started message is applied at its
 * target at any time, even while that process is outside LPF, and after the caller's earlier
 * messages to that target. Started writes of different processes must not overlap. The next
 * lpf_sync() completes them. It also starts the caller's puts to a process that is waiting or
 * polling for received messages. The others follow the rules of lpf_put().
 *
 * Each slot has two counters, which start at 0 and count every message once, whatever its size and
 * whichever call completes it. A put counts as *sent* on its source slot once the source may be
 * changed, and as *received* on its destination slot once it is written. A get counts as received
 * on its destination slot.
 *
 * A call returns LPF_ERR_FATAL, and enters the failure state, if a process has failed, if a message
 * needs one that has left the section, or if all processes wait and none can continue.
 * @{
 */

/** Waits until the counters of @p slot have reached these totals. */
lpf_err_t lpf_counting_sync_per_slot(lpf_t ctx, lpf_sync_attr_t attr, lpf_memslot_t slot,
                                     size_t expected_sent, size_t expected_rcvd);

/** Waits until the caller's puts that name @p slot are sent, and its gets are received. */
lpf_err_t lpf_sync_per_slot(lpf_t ctx, lpf_sync_attr_t attr, lpf_memslot_t slot);

/** The number of messages that @p slot has received. Does not wait. */
lpf_err_t lpf_get_rcvd_msg_count_per_slot(lpf_t ctx, size_t* count, lpf_memslot_t slot);

/** The number of messages that @p slot has sent. Does not wait. */
lpf_err_t lpf_get_sent_msg_count_per_slot(lpf_t ctx, size_t* count, lpf_memslot_t slot);

/** The number of messages that all slots have received, including those that have ended. */
lpf_err_t lpf_get_rcvd_msg_count(lpf_t ctx, size_t* count);

/** The number of messages that all slots have sent, including those that have ended. */
lpf_err_t lpf_get_sent_msg_count(lpf_t ctx, size_t* count);

/** Waits until all messages of the caller are complete, at their targets too. */
lpf_err_t lpf_flush_sent(lpf_t ctx);

/** Applies and counts the messages that have arrived. Does not wait. */
lpf_err_t lpf_flush_received(lpf_t ctx);

/**
 * Waits until it has atomically changed the 64-bit word at the destination from 0 to 1. The owner
 * serves requests in their order. @p size is 8; the source is scratch space. Not counted.
 *
 * @return LPF_ERR_FATAL also if the holder of the lock has left the section.
 */
lpf_err_t lpf_lock_slot(lpf_t ctx, lpf_memslot_t src_slot, size_t src_offset, lpf_pid_t dst_pid,
                        lpf_memslot_t dst_slot, size_t dst_offset, size_t size,
                        lpf_msg_attr_t attr);

/**
 * Like lpf_lock_slot(), from 1 to 0. It takes effect after the caller's earlier messages, to any
 * process.
 */
lpf_err_t lpf_unlock_slot(lpf_t ctx, lpf_memslot_t src_slot, size_t src_offset, lpf_pid_t dst_pid,
                          lpf_memslot_t dst_slot, size_t dst_offset, size_t size,
                          lpf_msg_attr_t attr);

/** @} */

/**
 * Why the calling thread's latest call returned LPF_ERR_FATAL, even if the cause lay with another
 * process. The text is valid until that thread's next call.
 */
const char* lpf_last_error(void);

/** For libraries: prints why their @p call fails, and makes that the lpf_last_error(). */
void lpf_report_error(const char* call, const char* reason);

/**
 * For libraries: the next lpf_sync() on @p ctx counts, in profiles and messages, as made by the
 * call that returns to @p return_address. The first such call before a sync wins.
 */
void lpf_attribute_sync(lpf_t ctx, const void* return_address);

/**
 * For libraries: makes the global host slot @p memslot an inbox from offset `*end` on. A put to
 * it is written at `*end`, which then advances, aligned for any type. A superstep's puts from
 * one process stay adjacent and in order. The owner may move `*end` back between syncs.
 */
lpf_err_t lpf_make_inbox(lpf_t ctx, lpf_memslot_t memslot, size_t* end);

/**
 * For libraries: an lpf_put() to each pid below @p pid_count, except the caller's. Among many
 * processes, a short one from host memory to all of them takes O(log P) work, if it is the caller's
 * only message to others in the superstep and no profiler or watchdog is on.
 */
lpf_err_t lpf_multicast(lpf_t ctx, lpf_memslot_t src_slot, size_t src_offset, lpf_pid_t pid_count,
                        lpf_memslot_t dst_slot, size_t dst_offset, size_t size);

#ifdef __cplusplus
}
#endif

#endif
