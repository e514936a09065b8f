// Reduce and combine. g and l select the algorithm, but never affect the order of the operands.

#include <lpf/gpu.h>
#include <string.h>

#include "libraries/collectives/group.h"

static lpf_err_t require_capacity(const char* call, const lpf_coll_t* coll, size_t block_size) {
  if (saturating_multiply(coll->P, block_size) <= get_group(coll)->buffer_size) return LPF_SUCCESS;
  return lpf_collectives_fail(
      call,
      "%u members with %zu bytes each exceed the buffer of %zu bytes; increase max_elem_size "
      "or max_byte_size in lpf_collectives_init",
      coll->P, block_size, get_group(coll)->buffer_size);
}

static lpf_err_t require_host_memory(const char* call, const lpf_coll_t* coll, lpf_memslot_t slot) {
  if (lpf_gpu_device_of(coll->ctx, slot) < 0) return LPF_SUCCESS;
  return lpf_collectives_fail(
      call, "slot %zu is device memory, but the reduction function runs on the host", slot);
}

static bool receives_result(lpf_pid_t root, lpf_pid_t rank) {
  return root == all_ranks || root == rank;
}

/// Puts to `root`, which may be all_ranks, but never to the caller.
static lpf_err_t put_to_root(const lpf_coll_t* coll, lpf_pid_t root, lpf_memslot_t src,
                             size_t src_offset, lpf_memslot_t dst, size_t dst_offset, size_t size) {
  if (root == all_ranks) return put_to_all(coll, src, src_offset, dst, dst_offset, size, true);
  return root == coll->s ? LPF_SUCCESS : put(coll, src, src_offset, root, dst, dst_offset, size);
}

static lpf_err_t reduce(const char* call, const lpf_coll_t* coll, void* element, lpf_memslot_t slot,
                        size_t size, lpf_reducer_t reducer, lpf_pid_t root) {
  if (size == 0) return LPF_SUCCESS;
  if (coll->P == 1 || !is_member(coll)) return sync_group(coll);
  if (element == NULL || reducer == NULL) {
    return lpf_collectives_fail(call, "parameter element or reducer is NULL");
  }
  TRY(require_host_memory(call, coll, slot));
  TRY(require_capacity(call, coll, size));
  // Rank 0's element is the initial value. It is stored last, so that the others form an aligned
  // array.
  const size_t last_offset = (coll->P - 1) * size;
  const size_t own_offset = coll->s == 0 ? last_offset : (coll->s - 1) * size;
  TRY(put_to_root(coll, root, slot, 0, coll->slot,
                  get_group(coll)->active_buffer_offset + own_offset, size));
  TRY(sync_group(coll));
  if (!receives_result(root, coll->s)) return LPF_SUCCESS;
  char* elements = get_active_buffer(coll);
  if (coll->s != 0) {
    memcpy(elements + own_offset, element, size);
    memcpy(element, elements + last_offset, size);
  }
  reducer(coll->P - 1, elements, element);
  return LPF_SUCCESS;
}

lpf_err_t lpf_reduce(lpf_coll_t coll, void* element, lpf_memslot_t element_slot, size_t size,
                     lpf_reducer_t reducer, lpf_pid_t root) {
  TRY(validate_call(__func__, &coll, &root));
  return reduce(__func__, &coll, element, element_slot, size, reducer, root);
}

lpf_err_t lpf_allreduce(lpf_coll_t coll, void* element, lpf_memslot_t element_slot, size_t size,
                        lpf_reducer_t reducer) {
  TRY(validate_call(__func__, &coll, NULL));
  return reduce(__func__, &coll, element, element_slot, size, reducer, all_ranks);
}

/// `count` local elements of `size` bytes. Those of rank k are in block k of the active buffer.
typedef struct Reduction {
  char* values;
  size_t count, size, block_size;
  lpf_combiner_t combiner;
} Reduction;

/// Stores the result in `values`. The elements of `first_rank` are the initial values.
static void reduce_blocks(const lpf_coll_t* coll, const Reduction* reduction,
                          lpf_pid_t first_rank) {
  if (reduction->count == 0) return;
  char* blocks = get_active_buffer(coll);
  const size_t byte_count = reduction->count * reduction->size;
  if (first_rank != coll->s) {
    memcpy(blocks + coll->s * reduction->block_size, reduction->values, byte_count);
    memcpy(reduction->values, blocks + first_rank * reduction->block_size, byte_count);
  }
  for (lpf_pid_t rank = 0; rank < coll->P; ++rank) {
    if (rank != first_rank)
      reduction->combiner(reduction->count, blocks + rank * reduction->block_size,
                          reduction->values);
  }
}

static lpf_err_t combine(const char* call, const lpf_coll_t* coll, char* array, lpf_memslot_t slot,
                         size_t num, size_t size, lpf_combiner_t combiner, lpf_pid_t root) {
  const size_t byte_count = saturating_multiply(num, size);
  if (byte_count == 0) return LPF_SUCCESS;
  if (coll->P == 1 || !is_member(coll)) return sync_group(coll);
  if (array == NULL || combiner == NULL) {
    return lpf_collectives_fail(call, "parameter array or combiner is NULL");
  }
  const bool use_reduce_scatter = byte_count >= get_group(coll)->reduce_scatter_threshold;
  const size_t max_block_size =
      use_reduce_scatter ? saturating_multiply(divide_round_up(num, coll->P), size) : byte_count;
  const size_t block_size = round_up(max_block_size, buffer_alignment);
  TRY(require_host_memory(call, coll, slot));
  TRY(require_capacity(call, coll, block_size));
  const size_t block_offset = get_group(coll)->active_buffer_offset + coll->s * block_size;

  if (!use_reduce_scatter) {
    TRY(put_to_root(coll, root, slot, 0, coll->slot, block_offset, byte_count));
    TRY(sync_group(coll));
    if (receives_result(root, coll->s))
      reduce_blocks(coll, &(Reduction){array, num, size, block_size, combiner}, 0);
    return LPF_SUCCESS;
  }
  for (lpf_pid_t step = 1; step < coll->P; ++step) {
    const lpf_pid_t owner = get_next_rank(coll, coll->s, step);
    const Chunk chunk = get_chunk(num, coll->P, owner);
    TRY(put(coll, slot, chunk.start * size, owner, coll->slot, block_offset, chunk.count * size));
  }
  TRY(sync_group(coll));
  const Chunk chunk = get_chunk(num, coll->P, coll->s);
  reduce_blocks(coll,
                &(Reduction){array + chunk.start * size, chunk.count, size, block_size, combiner},
                byte_count >= in_place_threshold ? coll->s : 0);
  return put_to_root(coll, root, slot, chunk.start * size, slot, chunk.start * size,
                     chunk.count * size);
}

lpf_err_t lpf_combine(lpf_coll_t coll, void* array, lpf_memslot_t slot, size_t num, size_t size,
                      lpf_combiner_t combiner, lpf_pid_t root) {
  TRY(validate_call(__func__, &coll, &root));
  return combine(__func__, &coll, array, slot, num, size, combiner, root);
}

lpf_err_t lpf_allcombine(lpf_coll_t coll, void* array, lpf_memslot_t slot, size_t num, size_t size,
                         lpf_combiner_t combiner) {
  TRY(validate_call(__func__, &coll, NULL));
  return combine(__func__, &coll, array, slot, num, size, combiner, all_ranks);
}
