// The C functions of lpf/core.h that need the engine zero.

#include <lpf/core.h>

#include "runtime/section.hpp"

using namespace lpf;

namespace {

/// Like call_section, for a call that a profile or the watchdog may report.
template <typename Body>
[[gnu::always_inline]] inline lpf_err_t call_from(const void* call_site, const char* call,
                                                  lpf_t ctx, Body&& body) {
  set_call_site(ctx, call_site);
  return call_section(call, ctx, body);
}

lpf_err_t get_count(const void* call_site, const char* call, lpf_t ctx, Direction direction,
                    std::optional<lpf_memslot_t> slot, size_t* count) {
  return call_from(call_site, call, ctx, [&](Section& section) {
    return section.get_message_count(call, direction, slot, count);
  });
}

lpf_err_t change_lock(const void* call_site, const char* call, lpf_t ctx, const Message& message) {
  return call_from(call_site, call, ctx,
                   [&](Section& section) { return section.change_lock(call, message); });
}

}  // namespace

lpf_err_t lpf_counting_sync_per_slot(lpf_t ctx, lpf_sync_attr_t /*attr*/, lpf_memslot_t slot,
                                     size_t expected_sent, size_t expected_rcvd) {
  return call_from(__builtin_return_address(0), __func__, ctx, [&](Section& section) {
    return section.wait_for_counts(slot, expected_sent, expected_rcvd);
  });
}

lpf_err_t lpf_sync_per_slot(lpf_t ctx, lpf_sync_attr_t /*attr*/, lpf_memslot_t slot) {
  return call_from(__builtin_return_address(0), __func__, ctx,
                   [&](Section& section) { return section.wait_for_slot(slot); });
}

lpf_err_t lpf_get_rcvd_msg_count_per_slot(lpf_t ctx, size_t* count, lpf_memslot_t slot) {
  return get_count(__builtin_return_address(0), __func__, ctx, Direction::inbound, slot, count);
}

lpf_err_t lpf_get_sent_msg_count_per_slot(lpf_t ctx, size_t* count, lpf_memslot_t slot) {
  return get_count(__builtin_return_address(0), __func__, ctx, Direction::outbound, slot, count);
}

lpf_err_t lpf_get_rcvd_msg_count(lpf_t ctx, size_t* count) {
  return get_count(__builtin_return_address(0), __func__, ctx, Direction::inbound, {}, count);
}

lpf_err_t lpf_get_sent_msg_count(lpf_t ctx, size_t* count) {
  return get_count(__builtin_return_address(0), __func__, ctx, Direction::outbound, {}, count);
}

lpf_err_t lpf_flush_sent(lpf_t ctx) {
  return call_from(__builtin_return_address(0), __func__, ctx,
                   [](Section& section) { return section.flush_sent(); });
}

lpf_err_t lpf_flush_received(lpf_t ctx) {
  return call_from(__builtin_return_address(0), __func__, ctx,
                   [](Section& section) { return section.flush_received(); });
}

lpf_err_t lpf_lock_slot(lpf_t ctx, lpf_memslot_t src_slot, size_t src_offset, lpf_pid_t dst_pid,
                        lpf_memslot_t dst_slot, size_t dst_offset, size_t size,
                        lpf_msg_attr_t /*attr*/) {
  return change_lock(
      __builtin_return_address(0), __func__, ctx,
      {wire::Opcode::lock, src_slot, src_offset, dst_pid, dst_slot, dst_offset, size});
}

lpf_err_t lpf_unlock_slot(lpf_t ctx, lpf_memslot_t src_slot, size_t src_offset, lpf_pid_t dst_pid,
                          lpf_memslot_t dst_slot, size_t dst_offset, size_t size,
                          lpf_msg_attr_t /*attr*/) {
  return change_lock(
      __builtin_return_address(0), __func__, ctx,
      {wire::Opcode::unlock, src_slot, src_offset, dst_pid, dst_slot, dst_offset, size});
}
