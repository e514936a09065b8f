// Broadcast, gather, scatter, allgather and all-to-all.

#include <lpf/plan.h>

#include "libraries/collectives/group.h"

/// Numbers the members other than the root from 0, starting after the root.
static lpf_pid_t get_receiver_index(const lpf_coll_t* coll, lpf_pid_t root) {
  return (coll->s > root ? coll->s : coll->s + coll->P) - root - 1;
}

/// Ends the first phase of a broadcast. The buffer that it filled is valid until the next sync.
static lpf_err_t sync_and_swap_buffers(const lpf_coll_t* coll) {
  Group* group = get_group(coll);
  group->active_buffer_offset =
      group->active_buffer_offset == page_size ? page_size + group->buffer_size : page_size;
  return sync_group(coll);
}

/// Each receiver gets one chunk from the root, and then the other chunks from their owners.
static lpf_err_t broadcast_scatter_allgather(const lpf_coll_t* coll, lpf_memslot_t src,
                                             lpf_memslot_t dst, size_t size, lpf_pid_t root) {
  const size_t buffer_offset = get_group(coll)->active_buffer_offset;
  const lpf_pid_t peer_count = coll->P - 1, index = get_receiver_index(coll, root);
  const Chunk own_chunk = get_chunk(size, peer_count, index);
  TRY(get(coll, root, src, own_chunk.start, coll->slot, buffer_offset, own_chunk.count));
  TRY(sync_and_swap_buffers(coll));
  // Read from the root again: a message to this process would exceed the documented queue capacity.
  TRY(get(coll, root, src, own_chunk.start, dst, own_chunk.start, own_chunk.count));
  for (lpf_pid_t step = 1; step < peer_count; ++step) {
    const lpf_pid_t owner = (index + step) % peer_count;
    const Chunk chunk = get_chunk(size, peer_count, owner);
    TRY(get(coll, get_next_rank(coll, root, owner + 1), coll->slot, buffer_offset, dst, chunk.start,
            chunk.count));
  }
  return LPF_SUCCESS;
}

/// Leaders get the data from the root, and the other receivers from their leader. The root leads
/// the first subtree.
static lpf_err_t broadcast_tree(const lpf_coll_t* coll, lpf_memslot_t src, lpf_memslot_t dst,
                                size_t size, lpf_pid_t root) {
  const size_t buffer_offset = get_group(coll)->active_buffer_offset;
  const lpf_pid_t relative_rank = get_receiver_index(coll, root) + 1;
  const lpf_pid_t leader = relative_rank - relative_rank % get_tree_width(coll->P);
  if (relative_rank == leader) TRY(get(coll, root, src, 0, coll->slot, buffer_offset, size));
  TRY(sync_and_swap_buffers(coll));
  if (leader == 0) return get(coll, root, src, 0, dst, 0, size);
  return get(coll, get_next_rank(coll, root, leader), coll->slot, buffer_offset, dst, 0, size);
}

/// With its two record words, it fits the shortest send buffer that is relayed.
enum { max_multicast_size = 240 };

/// The exchange spreads the data to all buffers, since `dst` may be a local slot.
static lpf_err_t broadcast_multicast(const lpf_coll_t* coll, lpf_memslot_t src, lpf_memslot_t dst,
                                     size_t size, lpf_pid_t root) {
  const size_t buffer_offset = get_group(coll)->active_buffer_offset;
  if (coll->s == root) TRY(put_to_all(coll, src, 0, coll->slot, buffer_offset, size, true));
  TRY(sync_and_swap_buffers(coll));
  return coll->s == root ? LPF_SUCCESS
                         : get(coll, coll->s, coll->slot, buffer_offset, dst, 0, size);
}

lpf_err_t lpf_broadcast(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t size,
                        lpf_pid_t root) {
  TRY(validate_call(__func__, &coll, &root));
  const Group* group = get_group(&coll);
  const bool is_receiver = is_member(&coll) && coll.s != root;
  const bool is_multicast = group->has_multicast && size > 0 && size <= max_multicast_size;
  const bool is_direct =
      size > group->buffer_size ||
      (!is_multicast && size < min_size(group->scatter_allgather_threshold, group->tree_threshold));
  // The other algorithms sync.
  if (is_direct || lpf_plan_is_capturing(coll.ctx))
    return is_receiver ? get(&coll, root, src, 0, dst, 0, size) : LPF_SUCCESS;
  if (is_multicast) return broadcast_multicast(&coll, src, dst, size, root);
  if (!is_receiver) return sync_and_swap_buffers(&coll);
  return size >= group->scatter_allgather_threshold
             ? broadcast_scatter_allgather(&coll, src, dst, size, root)
             : broadcast_tree(&coll, src, dst, size, root);
}

lpf_err_t lpf_gather(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t size,
                     lpf_pid_t root) {
  TRY(validate_call(__func__, &coll, &root));
  if (!is_member(&coll) || coll.s == root) return LPF_SUCCESS;
  return put(&coll, src, 0, root, dst, saturating_multiply(coll.s, size), size);
}

lpf_err_t lpf_scatter(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t size,
                      lpf_pid_t root) {
  TRY(validate_call(__func__, &coll, &root));
  if (!is_member(&coll) || coll.s == root) return LPF_SUCCESS;
  return get(&coll, root, src, saturating_multiply(coll.s, size), dst, 0, size);
}

lpf_err_t lpf_allgather(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t size,
                        bool exclude_myself) {
  TRY(validate_call(__func__, &coll, NULL));
  if (!is_member(&coll)) return LPF_SUCCESS;
  return put_to_all(&coll, src, 0, dst, saturating_multiply(coll.s, size), size, exclude_myself);
}

lpf_err_t lpf_allgatherv(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t* sizes,
                         bool exclude_myself) {
  TRY(validate_call(__func__, &coll, NULL));
  if (!is_member(&coll)) return LPF_SUCCESS;
  if (sizes == NULL) return lpf_collectives_fail(__func__, "parameter sizes is NULL");
  size_t offset = 0;
  for (lpf_pid_t rank = 0; rank < coll.s; ++rank) offset = saturating_add(offset, sizes[rank]);
  return put_to_all(&coll, src, 0, dst, offset, sizes[coll.s], exclude_myself);
}

lpf_err_t lpf_alltoall(lpf_coll_t coll, lpf_memslot_t src, lpf_memslot_t dst, size_t size) {
  TRY(validate_call(__func__, &coll, NULL));
  for (lpf_pid_t step = 1; is_member(&coll) && step < coll.P; ++step) {
    const lpf_pid_t target = get_next_rank(&coll, coll.s, step);
    TRY(put(&coll, src, saturating_multiply(target, size), target, dst,
            saturating_multiply(coll.s, size), size));
  }
  return LPF_SUCCESS;
}
