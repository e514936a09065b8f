#include "handwritten.h"

#include <string.h>

enum { word_size = sizeof(uint64_t) };

/// In elements of all processes. Above it, prefix sums are computed in chunks.
enum { max_gathered_count = 4096 };

static inline void put_words(const Workspace* work, Array from, size_t index, lpf_pid_t pid,
                             Array to, size_t to_index, size_t count) {
  lpf_put(work->ctx, from.slot, index * word_size, pid, to.slot, to_index * word_size,
          count * word_size, LPF_MSG_DEFAULT);
}

static inline void get_words(const Workspace* work, lpf_pid_t pid, Array from, size_t index,
                             Array to, size_t to_index, size_t count) {
  lpf_get(work->ctx, pid, from.slot, index * word_size, to.slot, to_index * word_size,
          count * word_size, LPF_MSG_DEFAULT);
}

static void add_words(size_t count, const void* from, void* into) {
  for (size_t i = 0; i < count; ++i) ((uint64_t*)into)[i] += ((const uint64_t*)from)[i];
}

static void accumulate_words(size_t count, const void* from, void* into) {
  uint64_t sum = *(uint64_t*)into;
  for (size_t i = 0; i < count; ++i) sum += ((const uint64_t*)from)[i];
  *(uint64_t*)into = sum;
}

uint64_t exchange_values(const Workspace* work, const lpf_pid_t* targets, size_t count) {
  // Each message is its count and its values.
  const size_t stride = count + 1;
  uint64_t** cursors = work->cursors;
  for (lpf_pid_t pid = 0; pid < work->nprocs; ++pid) {
    cursors[pid] = work->send.data + pid * stride + 1;
    work->scratch.data[pid * stride] = 0;
  }
  for (size_t i = 0; i < count; ++i) *cursors[targets[i]]++ = i;
  for (lpf_pid_t pid = 0; pid < work->nprocs; ++pid) {
    uint64_t* message = work->send.data + pid * stride;
    message[0] = cursors[pid] - message - 1;
    if (pid != work->pid && message[0] > 0)
      put_words(work, work->send, pid * stride, pid, work->scratch, work->pid * stride,
                message[0] + 1);
  }
  lpf_sync(work->ctx, LPF_SYNC_DEFAULT);
  uint64_t sum = 0;
  for (lpf_pid_t pid = 0; pid < work->nprocs; ++pid) {
    const uint64_t* message = (pid == work->pid ? work->send : work->scratch).data + pid * stride;
    accumulate_words(message[0], message + 1, &sum);
  }
  return sum;
}

/// `count` is a multiple of nprocs.
static void compute_prefix_sums_in_chunks(const Workspace* work, size_t count, bool is_exclusive) {
  const size_t size = count / work->nprocs, own = work->pid * size;
  for (lpf_pid_t pid = 0; pid < work->nprocs; ++pid) {
    if (pid != work->pid) put_words(work, work->send, pid * size, pid, work->scratch, own, size);
  }
  lpf_sync(work->ctx, LPF_SYNC_DEFAULT);
  uint64_t* sums = work->scratch.data + own;
  if (is_exclusive) memset(sums, 0, size * word_size);
  for (lpf_pid_t pid = 0; pid < work->nprocs; ++pid) {
    uint64_t* chunk = (pid == work->pid ? work->send : work->scratch).data + pid * size;
    if (is_exclusive) {
      for (size_t i = 0; i < size; ++i) {
        const uint64_t sum = sums[i];
        sums[i] += chunk[i];
        chunk[i] = sum;
      }
    } else {
      if (pid > 0) add_words(size, sums, chunk);
      sums = chunk;
    }
    if (pid != work->pid) put_words(work, work->scratch, pid * size, pid, work->send, own, size);
  }
  lpf_sync(work->ctx, LPF_SYNC_DEFAULT);
}

void compute_prefix_sums(const Workspace* work, size_t count, bool is_exclusive) {
  if (count * work->nprocs > max_gathered_count) {
    compute_prefix_sums_in_chunks(work, count - count % work->nprocs, is_exclusive);
    return;
  }
  for (lpf_pid_t pid = work->pid + 1; pid < work->nprocs; ++pid)
    put_words(work, work->send, 0, pid, work->scratch, work->pid * count, count);
  lpf_sync(work->ctx, LPF_SYNC_DEFAULT);
  if (is_exclusive) memset(work->send.data, 0, count * word_size);
  for (lpf_pid_t pid = 0; pid < work->pid; ++pid)
    add_words(count, work->scratch.data + pid * count, work->send.data);
}

void exchange_blocks(const Workspace* work, lpf_coll_t coll, size_t block_size) {
  const size_t own = work->pid * block_size;
  lpf_alltoall(coll, work->send.slot, work->receive.slot, block_size * word_size);
  memcpy(work->receive.data + own, work->send.data + own, block_size * word_size);
  lpf_sync(work->ctx, LPF_SYNC_DEFAULT);
}

size_t exchange_uneven_blocks(const Workspace* work, const size_t* counts) {
  // The offset and the count of each block: those that are sent, and then those received.
  uint64_t* extents = work->scratch.data;
  const size_t received = 2 * (size_t)work->nprocs;
  size_t offset = 0;
  for (size_t pid = 0; pid < work->nprocs; offset += counts[pid++]) {
    extents[2 * pid] = offset;
    extents[2 * pid + 1] = counts[pid];
    if (pid != work->pid)
      put_words(work, work->scratch, 2 * pid, pid, work->scratch, received + 2 * (size_t)work->pid,
                2);
  }
  lpf_sync(work->ctx, LPF_SYNC_DEFAULT);
  offset = 0;
  for (size_t pid = 0; pid < work->nprocs; ++pid) {
    const uint64_t* extent = extents + 2 * pid + (pid == work->pid ? 0 : received);
    if (pid == work->pid) {
      memcpy(work->receive.data + offset, work->send.data + extent[0], extent[1] * word_size);
    } else {
      get_words(work, pid, work->send, extent[0], work->receive, offset, extent[1]);
    }
    offset += extent[1];
  }
  lpf_sync(work->ctx, LPF_SYNC_DEFAULT);
  return offset;
}

void put_column(const Workspace* work, size_t count, size_t stride) {
  const lpf_pid_t next = (work->pid + 1) % work->nprocs;
  for (size_t i = 0; i < count; ++i)
    put_words(work, work->send, i * stride, next, work->receive, i, 1);
  lpf_sync(work->ctx, LPF_SYNC_DEFAULT);
}

void get_column(const Workspace* work, size_t count, size_t stride) {
  const lpf_pid_t next = (work->pid + 1) % work->nprocs;
  for (size_t i = 0; i < count; ++i)
    get_words(work, next, work->send, i * stride, work->receive, i, 1);
  lpf_sync(work->ctx, LPF_SYNC_DEFAULT);
}

void sum_value(const Workspace* work, lpf_coll_t coll) {
  lpf_allreduce(coll, work->send.data, work->send.slot, word_size, accumulate_words);
}

void sum_array(const Workspace* work, lpf_coll_t coll, size_t count) {
  lpf_allcombine(coll, work->send.data, work->send.slot, count, word_size, add_words);
  lpf_sync(work->ctx, LPF_SYNC_DEFAULT);
}

void broadcast_array(const Workspace* work, lpf_coll_t coll, size_t count) {
  lpf_broadcast(coll, work->send.slot, work->send.slot, count * word_size, 0);
  lpf_sync(work->ctx, LPF_SYNC_DEFAULT);
}
