// The debug layer for plans, counting syncs and non-collective slots. The core checks their use
// itself, so an error only gets its location here.

#include <lpf/noc.h>
#include <lpf/plan.h>

#include "debug/lpf/calls.h"
#include "runtime/debug_checks.hpp"

using namespace lpf;

namespace {

/// `call(Section&, DebugValidator&)` returns whether the core's call has succeeded.
template <typename Call>
lpf_err_t call_core(const SourceLocation& location, lpf_t ctx, Call&& call) {
  if (const lpf_err_t result = check_arguments(location, ctx); result != success) return result;
  return call_section(location.call, ctx, [&](Section& section) {
    const bool had_failed = section.has_failed();
    if (call(section, *section.validator)) return true;
    if (had_failed || section.get_own_error().empty()) return false;
    section.validator->report_violation(location, "{}", section.get_own_error());
  });
}

/// `call(ctx, arguments...)` is the unchecked function.
template <typename Call, typename... Arguments>
lpf_err_t call_unchecked(const SourceLocation& location, Call&& call, lpf_t ctx,
                         Arguments... arguments) {
  lpf_err_t call_result = success;
  const lpf_err_t result = call_core(location, ctx, [&](auto& /*section*/, auto& /*validator*/) {
    return (call_result = call(ctx, arguments...)) != fatal;
  });
  return result != success ? result : call_result;
}

/// The same, for a call that starts the queued messages.
template <typename Call, typename... Arguments>
[[gnu::always_inline]] inline lpf_err_t call_counting(const SourceLocation& location, Call&& call,
                                                      lpf_t ctx, Arguments... arguments) {
  run_check(location, ctx, [](DebugValidator& validator) { validator.clear_messages(); });
  // After inlining, the address is in the program.
  set_call_site(ctx, __builtin_return_address(0));
  return call_unchecked(location, call, ctx, arguments...);
}

}  // namespace

lpf_err_t lpf_debug_plan_begin_capture(const char* file, int line, lpf_t ctx) {
  return call_core({file, line, "lpf_plan_begin_capture"}, ctx, [](auto& section, auto& validator) {
    validator.clear_cached_check();
    return section.begin_capture();
  });
}

lpf_err_t lpf_debug_plan_end_capture(const char* file, int line, lpf_t ctx, lpf_plan_t* plan) {
  const SourceLocation location{file, line, "lpf_plan_end_capture"};
  if (Section::is_live(ctx)) set_call_site(ctx, __builtin_return_address(0));
  return call_core(location, ctx, [&](auto& /*section*/, auto& validator) {
    return validator.end_capture(location, plan);
  });
}

lpf_err_t lpf_debug_plan_cancel_capture(const char* file, int line, lpf_t ctx) {
  const lpf_err_t result = check_arguments({file, line, "lpf_plan_cancel_capture"}, ctx);
  return result != success ? result : lpf_plan_cancel_capture(ctx);
}

lpf_err_t lpf_debug_plan_start(const char* file, int line, lpf_t ctx, lpf_plan_t plan) {
  return call_core({file, line, "lpf_plan_start"}, ctx,
                   [&](auto& section, auto& /*validator*/) { return section.start_plan(plan); });
}

lpf_err_t lpf_debug_plan_test(const char* file, int line, lpf_t ctx, lpf_plan_t plan, int* done) {
  return call_core({file, line, "lpf_plan_test"}, ctx, [&](auto& section, auto& /*validator*/) {
    return section.test_plan(plan, done);
  });
}

lpf_err_t lpf_debug_plan_wait(const char* file, int line, lpf_t ctx, lpf_plan_t plan) {
  const void* call_site = __builtin_return_address(0);
  return call_core({file, line, "lpf_plan_wait"}, ctx, [&](auto& section, auto& /*validator*/) {
    return section.wait_for_plan(plan, call_site);
  });
}

lpf_err_t lpf_debug_plan_destroy(const char* file, int line, lpf_t ctx, lpf_plan_t plan) {
  return call_core({file, line, "lpf_plan_destroy"}, ctx,
                   [&](auto& section, auto& /*validator*/) { return section.destroy_plan(plan); });
}

lpf_err_t lpf_debug_counting_sync_per_slot(const char* file, int line, lpf_t ctx,
                                           lpf_sync_attr_t attr, lpf_memslot_t slot,
                                           size_t expected_sent, size_t expected_rcvd) {
  return call_counting({file, line, "lpf_counting_sync_per_slot"}, lpf_counting_sync_per_slot, ctx,
                       attr, slot, expected_sent, expected_rcvd);
}

lpf_err_t lpf_debug_sync_per_slot(const char* file, int line, lpf_t ctx, lpf_sync_attr_t attr,
                                  lpf_memslot_t slot) {
  return call_counting({file, line, "lpf_sync_per_slot"}, lpf_sync_per_slot, ctx, attr, slot);
}

lpf_err_t lpf_debug_get_rcvd_msg_count_per_slot(const char* file, int line, lpf_t ctx,
                                                size_t* count, lpf_memslot_t slot) {
  return call_counting({file, line, "lpf_get_rcvd_msg_count_per_slot"},
                       lpf_get_rcvd_msg_count_per_slot, ctx, count, slot);
}

lpf_err_t lpf_debug_get_sent_msg_count_per_slot(const char* file, int line, lpf_t ctx,
                                                size_t* count, lpf_memslot_t slot) {
  return call_counting({file, line, "lpf_get_sent_msg_count_per_slot"},
                       lpf_get_sent_msg_count_per_slot, ctx, count, slot);
}

lpf_err_t lpf_debug_get_rcvd_msg_count(const char* file, int line, lpf_t ctx, size_t* count) {
  return call_counting({file, line, "lpf_get_rcvd_msg_count"}, lpf_get_rcvd_msg_count, ctx, count);
}

lpf_err_t lpf_debug_get_sent_msg_count(const char* file, int line, lpf_t ctx, size_t* count) {
  return call_counting({file, line, "lpf_get_sent_msg_count"}, lpf_get_sent_msg_count, ctx, count);
}

lpf_err_t lpf_debug_flush_sent(const char* file, int line, lpf_t ctx) {
  return call_counting({file, line, "lpf_flush_sent"}, lpf_flush_sent, ctx);
}

lpf_err_t lpf_debug_flush_received(const char* file, int line, lpf_t ctx) {
  return call_counting({file, line, "lpf_flush_received"}, lpf_flush_received, ctx);
}

lpf_err_t lpf_debug_lock_slot(const char* file, int line, lpf_t ctx, lpf_memslot_t src_slot,
                              size_t src_offset, lpf_pid_t dst_pid, lpf_memslot_t dst_slot,
                              size_t dst_offset, size_t size, lpf_msg_attr_t attr) {
  return call_counting({file, line, "lpf_lock_slot"}, lpf_lock_slot, ctx, src_slot, src_offset,
                       dst_pid, dst_slot, dst_offset, size, attr);
}

lpf_err_t lpf_debug_unlock_slot(const char* file, int line, lpf_t ctx, lpf_memslot_t src_slot,
                                size_t src_offset, lpf_pid_t dst_pid, lpf_memslot_t dst_slot,
                                size_t dst_offset, size_t size, lpf_msg_attr_t attr) {
  return call_counting({file, line, "lpf_unlock_slot"}, lpf_unlock_slot, ctx, src_slot, src_offset,
                       dst_pid, dst_slot, dst_offset, size, attr);
}

lpf_err_t lpf_debug_noc_resize_memory_register(const char* file, int line, lpf_t ctx,
                                               size_t max_regs) {
  const SourceLocation location{file, line, "lpf_noc_resize_memory_register"};
  const lpf_err_t result = call_unchecked(location, lpf_noc_resize_memory_register, ctx, max_regs);
  if (result != success) return result;
  return run_check(location, ctx,
                   [&](auto& validator) { validator.non_collective_capacity = max_regs; });
}

lpf_err_t lpf_debug_noc_register(const char* file, int line, lpf_t ctx, void* pointer, size_t size,
                                 lpf_memslot_t* memslot) {
  return check_registration(
      {file, line, "lpf_noc_register"}, ctx, size, memslot,
      [&] { return lpf_noc_register(ctx, pointer, size, memslot); }, SlotKind::non_collective);
}

lpf_err_t lpf_debug_noc_deregister(const char* file, int line, lpf_t ctx, lpf_memslot_t memslot) {
  const SourceLocation location{file, line, "lpf_noc_deregister"};
  run_check(location, ctx,
            [&](auto& validator) { validator.check_deregistration(location, memslot); });
  return call_unchecked(location, lpf_noc_deregister, ctx, memslot);
}

lpf_err_t lpf_debug_noc_serialize_slot(const char* file, int line, lpf_t ctx, lpf_memslot_t slot,
                                       char** buff, size_t* buff_size) {
  return call_unchecked({file, line, "lpf_noc_serialize_slot"}, lpf_noc_serialize_slot, ctx, slot,
                        buff, buff_size);
}

lpf_err_t lpf_debug_noc_deserialize_slot(const char* file, int line, lpf_t ctx, char* buff,
                                         lpf_memslot_t slot) {
  const SourceLocation location{file, line, "lpf_noc_deserialize_slot"};
  run_check(location, ctx, [](DebugValidator& validator) { validator.clear_cached_check(); });
  return call_unchecked(location, lpf_noc_deserialize_slot, ctx, buff, slot);
}
