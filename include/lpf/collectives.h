/**
 * @file
 * Collective operations on slots. Link with `-llpf_hl`.
 *
 * Every process of the context makes the same calls with the same sizes and roots. Results are
 * valid after the caller's next lpf_sync(). A call that syncs inside delivers the caller's pending
 * messages too. *Queue* is the most entries that a call needs in any superstep, among P members.
 * *Block k* is the `size` bytes at offset k times `size`. A size of 0 does nothing. An error of the
 * core is passed on; a bad root, or a size beyond those given at the start, is LPF_ERR_FATAL.
 *
 * Reductions fold in an order that depends only on P and the sizes, so their results are the same
 * to the bit on all processes and in every run. It need not be the order of the pids, so an
 * operation must be associative and commutative.
 */
#ifndef LPF_COLLECTIVES_H
#define LPF_COLLECTIVES_H

#include <lpf/core.h>
#include <stdbool.h>

/** The revision of this interface. */
#define _LPF_COLLECTIVES_VERSION 201500L

#ifdef __cplusplus
extern "C" {
#endif

/** A group of processes. Programs read `P` and `s` only. */
typedef struct lpf_coll {
  /** @cond */
  lpf_t ctx;
  lpf_pid_t* inv_translate;
  lpf_pid_t* translate;
  void* buffer;
  lpf_memslot_t slot;
  /** @endcond */
  lpf_pid_t P; /**< The number of members. */
  lpf_pid_t s; /**< The caller's rank among them, or LPF_MAX_P if it is none. */
} lpf_coll_t;

/** No group. */
extern const lpf_coll_t LPF_INVALID_COLL;

/** Folds the @p n elements of @p array, perhaps none, into @p value. */
typedef void (*lpf_reducer_t)(size_t n, const void* array, void* value);

/** Folds each of the @p n elements of @p combine into its counterpart in @p into. */
typedef void (*lpf_combiner_t)(size_t n, const void* combine, void* into);

/**
 * Creates a group of all @p p processes of @p ctx, of which the caller is @p s. Takes one slot
 * unless both sizes are 0, takes no queue entries, and syncs once.
 *
 * @p max_elem_size bounds the element of a reduction, and @p max_byte_size the array of a
 * combination, whose elements may have up to 16 MiB or @p max_elem_size. Any number of calls fits
 * in a superstep, whatever @p max_calls is. The buffer is address space until it is used.
 *
 * @return LPF_ERR_OUT_OF_MEMORY, without a sync or any other effect, if the allocation fails.
 */
lpf_err_t lpf_collectives_init(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, size_t max_calls,
                               size_t max_elem_size, size_t max_byte_size, lpf_coll_t* coll);

/**
 * The same for the members @p lo, @p lo + @p str, and so on below @p hi. The other processes make
 * every call too, and only sync in them. Roots are pids of the context; blocks are indexed by rank.
 */
lpf_err_t lpf_collectives_init_strided(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_pid_t lo,
                                       lpf_pid_t hi, lpf_pid_t str, size_t max_calls,
                                       size_t max_elem_size, size_t max_byte_size,
                                       lpf_coll_t* coll);

/** The context that @p coll was created on. */
lpf_t lpf_collectives_get_context(lpf_coll_t coll);

/** Frees the buffer and the slot at once, without a sync. No result may be pending. */
lpf_err_t lpf_collectives_destroy(lpf_coll_t coll);

/**
 * Copies the root's @p src, a global slot, to every other member's @p dst.
 * Queue: max(P + 1, 2P - 3). Syncs at most once.
 */
lpf_err_t lpf_broadcast(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t size,
                        lpf_pid_t root);

/**
 * Copies k's @p src to block k of the root's @p dst, a global slot, except the root's own.
 * Queue: P - 1.
 */
lpf_err_t lpf_gather(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t size,
                     lpf_pid_t root);

/**
 * Copies block k of the root's @p src, a global slot, to k's @p dst, except the root's own.
 * Queue: P - 1.
 */
lpf_err_t lpf_scatter(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t size,
                      lpf_pid_t root);

/**
 * Copies k's @p src to block k of every member's @p dst, a global slot.
 * Queue: 2P.
 */
lpf_err_t lpf_allgather(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t size,
                        bool exclude_myself);

/** lpf_allgather(), where k gives @p sizes[k] bytes and each block follows the one before. */
lpf_err_t lpf_allgatherv(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t* sizes,
                         bool exclude_myself);

/**
 * Copies block j of k's @p src to block k of j's @p dst, a global slot, for j other than k.
 * Queue: 2P - 2.
 */
lpf_err_t lpf_alltoall(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t size);

/**
 * Folds every member's @p element, which is at the start of @p element_slot, into the root's.
 * Queue: P - 1. Syncs once.
 */
lpf_err_t lpf_reduce(lpf_coll_t coll, void* element, lpf_memslot_t element_slot, size_t size,
                     lpf_reducer_t reducer, lpf_pid_t root);

/** lpf_reduce(), with the result for all. Queue: 2P - 2. Syncs once. */
lpf_err_t lpf_allreduce(lpf_coll_t coll, void* element, lpf_memslot_t element_slot, size_t size,
                        lpf_reducer_t reducer);

/**
 * Folds every member's @p array of @p num elements into the root's, element by element; the others'
 * are unspecified. The array is at the start of @p slot, a global one. Queue: 2P. Syncs once.
 */
lpf_err_t lpf_combine(lpf_coll_t coll, void* array, lpf_memslot_t slot, size_t num, size_t size,
                      lpf_combiner_t combiner, lpf_pid_t root);

/** lpf_combine(), with the result for all. */
lpf_err_t lpf_allcombine(lpf_coll_t coll, void* array, lpf_memslot_t slot, size_t num, size_t size,
                         lpf_combiner_t combiner);

#ifdef __cplusplus
}
#endif

#endif
