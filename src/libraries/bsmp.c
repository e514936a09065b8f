// Each process has one inbox (lpf_make_inbox), to which the core appends the puts of all senders. A
// message in it consists of the payload size, the tag and the payload, each padded to `alignment`.

#include <lpf/bsmp.h>
#include <lpf/memory.h>
#include <stdbool.h>
#include <string.h>

#include "libraries/sizes.h"

const lpf_bsmp_t LPF_INVALID_BSMP = NULL;
const lpf_err_t LPF_ERR_BSMP_FULL = 777;
const lpf_err_t LPF_ERR_BSMP_INVAL = 778;
const size_t LPF_INVALID_SIZE = SIZE_MAX;

enum { alignment = _Alignof(max_align_t) };

/// The header of the registered allocation; the inbox follows it.
struct lpf_bsmp_buffer {
  lpf_t ctx;
  lpf_memslot_t slot;
  lpf_pid_t p;
  size_t buffer_size, tag_size, max_messages;
  size_t inbox_start, inbox_end;  ///< Offsets in the allocation, like read_offset.

  enum lpf_bsmp_mode mode;
  bool has_failed;
  size_t sent_count, sent_bytes;
  size_t read_offset;
  size_t sent_sizes[];
};

static size_t get_payload_offset(size_t tag_size) {
  return saturating_add(alignment, round_up(tag_size, alignment));
}

static size_t get_message_size(lpf_bsmp_t bsmp, size_t payload_size) {
  return get_payload_offset(bsmp->tag_size) + round_up(payload_size, alignment);
}

static lpf_err_t append_to_inbox(lpf_bsmp_t bsmp, lpf_pid_t pid, lpf_memslot_t src_slot,
                                 size_t offset, size_t size) {
  if (size == 0) return LPF_SUCCESS;
  return lpf_put(bsmp->ctx, src_slot, offset, pid, bsmp->slot, bsmp->inbox_start, size,
                 LPF_MSG_DEFAULT);
}

static void enter_write_mode(lpf_bsmp_t bsmp) {
  bsmp->mode = WRITE;
  bsmp->sent_count = bsmp->sent_bytes = 0;
  bsmp->inbox_end = bsmp->read_offset = bsmp->inbox_start;
}

lpf_err_t lpf_bsmp_create(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, size_t buffer_size, size_t tag_size,
                          size_t max_messages, lpf_bsmp_t* bsmp) {
  if (bsmp == NULL) return LPF_ERR_BSMP_INVAL;
  *bsmp = LPF_INVALID_BSMP;
  if (s >= p) return LPF_ERR_BSMP_INVAL;

  const size_t overhead =
      saturating_multiply(max_messages, saturating_add(get_payload_offset(tag_size), alignment));
  const size_t inbox_size = round_up(saturating_add(buffer_size, overhead), alignment);
  const size_t inbox_start = round_up(
      saturating_add(sizeof **bsmp, saturating_multiply(max_messages, sizeof(size_t))), alignment);
  const size_t total_size = saturating_add(inbox_start, inbox_size);
  void* allocation = NULL;
  lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
  lpf_err_t result = lpf_allocate_buffer(ctx, total_size, false, &allocation, &slot);
  if (result != LPF_SUCCESS) return result;

  struct lpf_bsmp_buffer* buffer = allocation;
  *buffer = (struct lpf_bsmp_buffer){.ctx = ctx,
                                     .slot = slot,
                                     .p = p,
                                     .buffer_size = buffer_size,
                                     .tag_size = tag_size,
                                     .max_messages = max_messages,
                                     .inbox_start = inbox_start};
  enter_write_mode(buffer);
  *bsmp = buffer;
  lpf_attribute_sync(ctx, __builtin_return_address(0));
  result = lpf_sync(ctx, LPF_SYNC_DEFAULT);
  if (result == LPF_SUCCESS) result = lpf_make_inbox(ctx, buffer->slot, &buffer->inbox_end);
  if (result != LPF_SUCCESS) lpf_bsmp_destroy(bsmp);
  return result;
}

lpf_err_t lpf_bsmp_destroy(lpf_bsmp_t* bsmp) {
  if (bsmp == NULL) return LPF_ERR_BSMP_INVAL;
  if (*bsmp == LPF_INVALID_BSMP) return LPF_SUCCESS;
  const lpf_err_t result = lpf_free_global((*bsmp)->ctx, (*bsmp)->slot);
  *bsmp = LPF_INVALID_BSMP;
  return result;
}

lpf_err_t lpf_send(lpf_bsmp_t bsmp, lpf_pid_t pid, lpf_memslot_t tag, size_t tag_offset,
                   lpf_memslot_t payload, size_t payload_offset, size_t payload_size) {
  if (bsmp == LPF_INVALID_BSMP || bsmp->mode != WRITE || bsmp->has_failed ||
      bsmp->max_messages == 0 || pid >= bsmp->p) {
    return LPF_ERR_BSMP_INVAL;
  }
  if (bsmp->sent_count == bsmp->max_messages ||
      payload_size > bsmp->buffer_size - bsmp->sent_bytes) {
    return LPF_ERR_BSMP_FULL;
  }
  size_t* size = &bsmp->sent_sizes[bsmp->sent_count];
  *size = payload_size;
  lpf_err_t result =
      append_to_inbox(bsmp, pid, bsmp->slot, (size_t)((char*)size - (char*)bsmp), sizeof *size);
  if (result == LPF_SUCCESS) result = append_to_inbox(bsmp, pid, tag, tag_offset, bsmp->tag_size);
  if (result == LPF_SUCCESS) {
    result = append_to_inbox(bsmp, pid, payload, payload_offset, payload_size);
  }
  if (result != LPF_SUCCESS) {
    bsmp->has_failed = true;
    return result;
  }
  bsmp->sent_bytes += payload_size;
  ++bsmp->sent_count;
  return LPF_SUCCESS;
}

lpf_err_t lpf_bsmp_sync(lpf_bsmp_t bsmp, lpf_sync_attr_t hint) {
  if (bsmp != LPF_INVALID_BSMP) lpf_attribute_sync(bsmp->ctx, __builtin_return_address(0));
  return lpf_bsmp_syncall(&bsmp, 1, hint);
}

lpf_err_t lpf_bsmp_syncall(lpf_bsmp_t* bsmp, size_t num_objects, lpf_sync_attr_t hint) {
  if (bsmp == NULL || num_objects == 0) return LPF_ERR_BSMP_INVAL;
  for (size_t i = 0; i < num_objects; ++i) {
    if (bsmp[i] == LPF_INVALID_BSMP || bsmp[i]->ctx != bsmp[0]->ctx) return LPF_ERR_BSMP_INVAL;
  }
  lpf_attribute_sync(bsmp[0]->ctx, __builtin_return_address(0));
  const lpf_err_t result = lpf_sync(bsmp[0]->ctx, hint);
  for (size_t i = 0; i < num_objects; ++i) {
    const enum lpf_bsmp_mode next_mode = bsmp[i]->mode == WRITE ? READ : WRITE;
    // A failed sync leaves unspecified bytes in the inbox.
    if (next_mode == WRITE || result != LPF_SUCCESS) enter_write_mode(bsmp[i]);
    bsmp[i]->mode = next_mode;
    bsmp[i]->has_failed = false;
  }
  return result;
}

lpf_err_t lpf_move(lpf_bsmp_t bsmp, void** tag_p, void** payload_p, size_t* size) {
  if (bsmp == LPF_INVALID_BSMP || bsmp->mode != READ || !tag_p || !payload_p || !size) {
    return LPF_ERR_BSMP_INVAL;
  }
  if (bsmp->read_offset < bsmp->inbox_end) {
    char* message = (char*)bsmp + bsmp->read_offset;
    memcpy(size, message, sizeof *size);
    *tag_p = message + alignment;
    *payload_p = message + get_payload_offset(bsmp->tag_size);
    bsmp->read_offset += get_message_size(bsmp, *size);
    return LPF_SUCCESS;
  }
  *tag_p = *payload_p = NULL;
  *size = LPF_INVALID_SIZE;
  return LPF_SUCCESS;
}
