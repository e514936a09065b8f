// The operations of lpf.hpp as an expert writes them in C: on memory that is registered once and is
// large enough, for one type and one operator, and with no checks. All are collective.
#pragma once

#include <lpf/collectives.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// An array that is a global slot.
typedef struct Array {
  uint64_t* data;
  lpf_memslot_t slot;
} Array;

typedef struct Workspace {
  lpf_t ctx;
  lpf_pid_t pid, nprocs;
  Array send, receive;
  /// From lpf_allocate_global.
  Array scratch;
  /// One per process.
  uint64_t** cursors;
} Workspace;

/// Sends i to `targets[i]`, and returns the sum of the received values.
uint64_t exchange_values(const Workspace* work, const lpf_pid_t* targets, size_t count);

/// The prefix sums of the first `count` elements of `send`, in place.
void compute_prefix_sums(const Workspace* work, size_t count, bool is_exclusive);

/// From `send` to `receive`.
void exchange_blocks(const Workspace* work, lpf_coll_t coll, size_t block_size);
/// The same for blocks of `counts[k]` elements. Returns the number of received elements.
size_t exchange_uneven_blocks(const Workspace* work, const size_t* counts);

/// Between every `stride`th element of `send` and the start of `receive`, with the next process.
void put_column(const Workspace* work, size_t count, size_t stride);
void get_column(const Workspace* work, size_t count, size_t stride);

/// Over the members of `coll`, on the first elements of `send`.
void sum_value(const Workspace* work, lpf_coll_t coll);
void sum_array(const Workspace* work, lpf_coll_t coll, size_t count);
void broadcast_array(const Workspace* work, lpf_coll_t coll, size_t count);

#ifdef __cplusplus
}
#endif
