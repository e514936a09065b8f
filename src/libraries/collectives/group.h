// State and helpers of the collectives. Members are addressed by rank; put() and get() translate
// ranks to pids.
#pragma once

#include <lpf/collectives.h>

#include "libraries/sizes.h"

/// Propagates an error of `call`.
#define TRY(call)                               \
  do {                                          \
    const lpf_err_t result_ = (call);           \
    if (result_ != LPF_SUCCESS) return result_; \
  } while (0)

/// The root of a collective whose result goes to every member.
static const lpf_pid_t all_ranks = UINT32_MAX;

/// The object behind lpf_coll_t.buffer. It is the header of the registered allocation, which also
/// holds two buffers of `buffer_size` bytes.
///
/// Every collective that writes to a buffer syncs. The gets that a broadcast leaves pending on one
/// buffer therefore complete before the next swap.
typedef struct Group {
  lpf_pid_t first_pid, stride;
  bool has_multicast;  ///< Whether it is a whole section, of enough processes to gain by it.
  const void* caller;  ///< The return address into the program.
  size_t buffer_size;
  size_t active_buffer_offset;  ///< Offset in the allocation.
  /// The smallest byte counts for which each algorithm is used.
  size_t tree_threshold, scatter_allgather_threshold, reduce_scatter_threshold;
} Group;

/// Also the offset of the first buffer.
enum { page_size = 4096 };

/// Arrays of at least this many bytes always use reduce-scatter, and each chunk is reduced in
/// place.
enum { in_place_threshold = 32 << 10 };

static inline Group* get_group(const lpf_coll_t* coll) { return coll->buffer; }
static inline char* get_active_buffer(const lpf_coll_t* coll) {
  return (char*)coll->buffer + get_group(coll)->active_buffer_offset;
}
static inline bool is_member(const lpf_coll_t* coll) { return coll->s < coll->P; }

static inline lpf_pid_t get_pid(const lpf_coll_t* coll, lpf_pid_t rank) {
  return get_group(coll)->first_pid + rank * get_group(coll)->stride;
}

/// Returns (rank + distance) mod P.
static inline lpf_pid_t get_next_rank(const lpf_coll_t* coll, lpf_pid_t rank, lpf_pid_t distance) {
  return rank + distance < coll->P ? rank + distance : rank + distance - coll->P;
}

static inline lpf_err_t put(const lpf_coll_t* coll, lpf_memslot_t src, size_t src_offset,
                            lpf_pid_t rank, lpf_memslot_t dst, size_t dst_offset, size_t size) {
  if (size == 0) return LPF_SUCCESS;
  return lpf_put(coll->ctx, src, src_offset, get_pid(coll, rank), dst, dst_offset, size,
                 LPF_MSG_DEFAULT);
}

static inline lpf_err_t get(const lpf_coll_t* coll, lpf_pid_t rank, lpf_memslot_t src,
                            size_t src_offset, lpf_memslot_t dst, size_t dst_offset, size_t size) {
  if (size == 0) return LPF_SUCCESS;
  return lpf_get(coll->ctx, get_pid(coll, rank), src, src_offset, dst, dst_offset, size,
                 LPF_MSG_DEFAULT);
}

static inline lpf_err_t put_to_all(const lpf_coll_t* coll, lpf_memslot_t src, size_t src_offset,
                                   lpf_memslot_t dst, size_t dst_offset, size_t size,
                                   bool exclude_self) {
  if (get_group(coll)->has_multicast) {
    TRY(lpf_multicast(coll->ctx, src, src_offset, coll->P, dst, dst_offset, size));
    return exclude_self ? LPF_SUCCESS : put(coll, src, src_offset, coll->s, dst, dst_offset, size);
  }
  for (lpf_pid_t step = exclude_self; step < coll->P; ++step) {
    TRY(put(coll, src, src_offset, get_next_rank(coll, coll->s, step), dst, dst_offset, size));
  }
  return LPF_SUCCESS;
}

static inline lpf_err_t sync_group(const lpf_coll_t* coll) {
  lpf_attribute_sync(coll->ctx, get_group(coll)->caller);
  return lpf_sync(coll->ctx, LPF_SYNC_DEFAULT);
}

/// A range of items. get_chunk() gives the first `count % chunk_count` chunks one more item.
typedef struct Chunk {
  size_t start, count;
} Chunk;

static inline Chunk get_chunk(size_t count, size_t chunk_count, size_t index) {
  const size_t min_count = count / chunk_count, remainder = count % chunk_count;
  return (Chunk){index * min_count + min_size(index, remainder), min_count + (index < remainder)};
}

/// The fan-out at both levels of the broadcast tree: ceil(sqrt(member_count)).
static inline lpf_pid_t get_tree_width(lpf_pid_t member_count) {
  lpf_pid_t width = 1;
  while (width * width < member_count) ++width;
  return width;
}

/// Reports the error, and returns LPF_ERR_FATAL.
__attribute__((format(printf, 2, 3))) lpf_err_t lpf_collectives_fail(const char* call,
                                                                     const char* format, ...);

/// Validates `coll` and converts `*root`, unless `root` is NULL, from a pid to a rank. It is
/// inlined so that the return address is that of the public call.
__attribute__((always_inline)) static inline lpf_err_t validate_call(const char* call,
                                                                     const lpf_coll_t* coll,
                                                                     lpf_pid_t* root) {
  Group* group = get_group(coll);
  if (group == NULL) return lpf_collectives_fail(call, "parameter coll is LPF_INVALID_COLL");
  group->caller = __builtin_return_address(0);
  if (root == NULL) return LPF_SUCCESS;
  const lpf_pid_t rank = (*root - group->first_pid) / group->stride;
  if (*root < group->first_pid || rank >= coll->P || get_pid(coll, rank) != *root) {
    return lpf_collectives_fail(
        call, "root=%u is not a member: the group has %u pids from %u with stride %u", *root,
        coll->P, group->first_pid, group->stride);
  }
  *root = rank;
  return LPF_SUCCESS;
}
