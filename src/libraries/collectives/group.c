// Creation and destruction of groups, and algorithm selection.

#include "libraries/collectives/group.h"

#include <lpf/memory.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const lpf_coll_t LPF_INVALID_COLL = {0};

/// Arrays are split at element boundaries, so each member's block needs space for one more element.
enum { max_combine_element_size = 16 << 20 };

/// Above this, a root's messages to all outnumber those of a further exchange by two to one.
enum { max_unicast_member_count = 32 };

lpf_err_t lpf_collectives_fail(const char* call, const char* format, ...) {
  char reason[256];
  va_list values;
  va_start(values, format);
  vsnprintf(reason, sizeof reason, format, values);
  va_end(values);
  lpf_report_error(call, reason);
  return LPF_ERR_FATAL;
}

typedef struct CostModel {
  lpf_machine_t machine;
  lpf_pid_t member_count;
} CostModel;

// Costs in units of one transferred byte, used if g and l were not measured.
enum { default_message_cost = 64, default_superstep_cost = 4096 };

static double estimate_message_time(const CostModel* model, size_t count, size_t size) {
  size = max_size(size, 1);
  const double g = model->machine.g(model->member_count, size, LPF_SYNC_DEFAULT);
  return (double)count * (g > 0 ? g * (double)size : (double)size + default_message_cost);
}

static double estimate_superstep_time(const CostModel* model) {
  const double l = model->machine.l(model->member_count, 1, LPF_SYNC_DEFAULT);
  return l > 0 ? l : default_superstep_cost;
}

static void select_algorithms(Group* group, const CostModel* model) {
  const size_t peer_count = model->member_count - 1, width = get_tree_width(model->member_count);
  // A superstep of gets has two rounds.
  const double extra_sync_time = 2 * estimate_superstep_time(model);
  group->tree_threshold = group->scatter_allgather_threshold = SIZE_MAX;
  group->reduce_scatter_threshold = in_place_threshold;
  for (size_t size = (size_t)1 << 30; size >= 8 && peer_count > 0; size /= 2) {
    const double direct_time = estimate_message_time(model, peer_count, size);
    const double tree_time = estimate_message_time(model, 2 * (width - 1), size) + extra_sync_time;
    const double scatter_time =
        estimate_message_time(model, 3 * peer_count, size / peer_count) + extra_sync_time;
    // Each algorithm covers one contiguous range of sizes, which ends where it is first slower.
    const bool is_largest = size == (size_t)1 << 30;
    if (scatter_time < direct_time && scatter_time < tree_time &&
        (is_largest || group->scatter_allgather_threshold == 2 * size)) {
      group->scatter_allgather_threshold = size;
    }
    if (tree_time < direct_time && (is_largest || group->tree_threshold == 2 * size))
      group->tree_threshold = size;
    // Reducing the data costs about as much as receiving it.
    const double reduce_scatter_time =
        estimate_message_time(model, 3 * peer_count, size / model->member_count) +
        extra_sync_time / 2;
    if (reduce_scatter_time < 2 * direct_time && group->reduce_scatter_threshold == 2 * size) {
      group->reduce_scatter_threshold = size;
    }
  }
}

static size_t compute_buffer_size(size_t member_count, size_t max_elem_size, size_t max_byte_size) {
  const size_t element = max_size(max_elem_size, min_size(max_byte_size, max_combine_element_size));
  return saturating_add(saturating_multiply(member_count, round_up(element, buffer_alignment)),
                        saturating_add(max_byte_size, member_count * buffer_alignment));
}

static lpf_err_t create_group(const void* caller, lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_pid_t lo,
                              lpf_pid_t hi, lpf_pid_t str, size_t max_calls, size_t max_elem_size,
                              size_t max_byte_size, lpf_coll_t* coll) {
  (void)max_calls;
  if (coll == NULL) return lpf_collectives_fail("lpf_collectives_init", "parameter coll is NULL");
  if (s >= p || lo >= hi || hi > p || str == 0) {
    return lpf_collectives_fail("lpf_collectives_init",
                                "invalid arguments s=%u, p=%u, lo=%u, hi=%u, str=%u: "
                                "expected s < p, lo < hi <= p and str > 0",
                                s, p, lo, hi, str);
  }
  CostModel model = {.member_count = (hi - lo - 1) / str + 1};
  TRY(lpf_probe(ctx, &model.machine));

  const bool needs_slot = max_elem_size > 0 || max_byte_size > 0;
  const size_t buffer_size =
      needs_slot ? round_up(compute_buffer_size(model.member_count, max_elem_size, max_byte_size),
                            page_size)
                 : 0;
  const size_t allocation_size = saturating_add(page_size, saturating_multiply(2, buffer_size));
  void* allocation = needs_slot ? NULL : malloc(sizeof(Group));
  lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
  // Large buffers stay mostly untouched.
  if (needs_slot) TRY(lpf_allocate_buffer(ctx, allocation_size, true, &allocation, &slot));
  if (allocation == NULL) return LPF_ERR_OUT_OF_MEMORY;
  Group* group = allocation;
  *group = (Group){.first_pid = lo,
                   .stride = str,
                   .has_multicast = model.member_count == p && p > max_unicast_member_count,
                   .caller = caller,
                   .buffer_size = buffer_size,
                   .active_buffer_offset = page_size};
  select_algorithms(group, &model);

  const bool has_rank = s >= lo && s < hi && (s - lo) % str == 0;
  lpf_coll_t new_coll = {.ctx = ctx,
                         .buffer = group,
                         .slot = slot,
                         .P = model.member_count,
                         .s = has_rank ? (s - lo) / str : LPF_MAX_P};
  const lpf_err_t result = sync_group(&new_coll);
  if (result == LPF_SUCCESS) {
    *coll = new_coll;
  } else {
    lpf_collectives_destroy(new_coll);
  }
  return result;
}

lpf_err_t lpf_collectives_init_strided(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, lpf_pid_t lo,
                                       lpf_pid_t hi, lpf_pid_t str, size_t max_calls,
                                       size_t max_elem_size, size_t max_byte_size,
                                       lpf_coll_t* coll) {
  return create_group(__builtin_return_address(0), ctx, s, p, lo, hi, str, max_calls, max_elem_size,
                      max_byte_size, coll);
}

lpf_err_t lpf_collectives_init(lpf_t ctx, lpf_pid_t s, lpf_pid_t p, size_t max_calls,
                               size_t max_elem_size, size_t max_byte_size, lpf_coll_t* coll) {
  return create_group(__builtin_return_address(0), ctx, s, p, 0, p, 1, max_calls, max_elem_size,
                      max_byte_size, coll);
}

lpf_t lpf_collectives_get_context(lpf_coll_t coll) { return coll.ctx; }

lpf_err_t lpf_collectives_destroy(lpf_coll_t coll) {
  if (coll.buffer == NULL) return LPF_SUCCESS;
  if (coll.slot != LPF_INVALID_MEMSLOT) return lpf_free_global(coll.ctx, coll.slot);
  free(coll.buffer);
  return LPF_SUCCESS;
}
