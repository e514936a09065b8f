// The C functions and constants of lpf/core.h, lpf/memory.h and lpf/abort.h.

#include <lpf/abort.h>
#include <lpf/core.h>
#include <lpf/memory.h>

#include <climits>
#include <cstdint>

#include "runtime/section.hpp"
#include "support/process_state.hpp"

using namespace lpf;

namespace {

lpf_err_t register_slot(const char* call, lpf_t ctx, void* pointer, size_t size, SlotKind kind,
                        lpf_memslot_t* memslot) {
  return change_section(call, ctx, [&](Context& context) {
    lpf_memslot_t& handle = require_non_null(memslot, "memslot");
    handle = context.queue.register_slot(pointer, size, kind);
  });
}

lpf_err_t allocate_slot(const char* call, lpf_t ctx, size_t size, Buffer::Kind kind, void** pointer,
                        lpf_memslot_t* memslot) {
  return call_section(call, ctx, [&](Context& context) {
    const bool is_valid = context.run_or_fail(
        call, [&] { require_non_null(pointer, "pointer"), require_non_null(memslot, "slot"); });
    if (!is_valid) return false;
    const Slot& slot = context.queue.allocate_slot(size, kind);
    *pointer = slot.base;
    *memslot = slot.handle;
    return true;
  });
}

[[gnu::always_inline]] inline bool try_add_tiny(lpf_t ctx, Message message) {
  Section* section = find_section(ctx);
  if (section == nullptr) return false;
  MessageQueue& queue = section->queue;
  // Most eager messages are one word, and for a known size the code is much shorter.
  if (message.size == 8) [[likely]] {
    message.size = 8;
    return queue.try_add(message, max_tiny_size);
  }
  return queue.try_add(message, max_tiny_size);
}

[[gnu::noinline]] lpf_err_t add_in_call_scope(const char* call, lpf_t ctx, const Message& message) {
  if (Section* section = find_section(ctx);
      section != nullptr && section->try_hold_message(message))
    return success;
  return change_section(call, ctx, [&](Context& context) {
    if (!context.has_failed()) context.add_message(message);
  });
}

[[gnu::always_inline]] inline lpf_err_t add_message(const char* call, lpf_t ctx,
                                                    const Message& message) {
  Section* section = find_section(ctx);
  if (section != nullptr && section->queue.try_add(message)) return success;
  // The copies let the fast path keep the message in registers.
  if (section == nullptr || !section->has_plain_queue()) [[unlikely]]
    return add_in_call_scope(call, ctx, Message(message));
  return section->run_or_fail(call, [section, message] { section->queue.add(message); }) ? success
                                                                                         : fatal;
}

// These two have the signatures of lpf_put and lpf_get, which can then jump to them and need no
// stack frame of their own.

[[gnu::noinline]] lpf_err_t add_put(lpf_t ctx, lpf_memslot_t src_slot, size_t src_offset,
                                    lpf_pid_t dst_pid, lpf_memslot_t dst_slot, size_t dst_offset,
                                    size_t size) {
  return add_message(
      "lpf_put", ctx,
      {wire::Opcode::put, src_slot, src_offset, dst_pid, dst_slot, dst_offset, size});
}

[[gnu::noinline]] lpf_err_t add_get(lpf_t ctx, lpf_pid_t src_pid, lpf_memslot_t src_slot,
                                    size_t src_offset, lpf_memslot_t dst_slot, size_t dst_offset,
                                    size_t size) {
  return add_message(
      "lpf_get", ctx,
      {wire::Opcode::get, dst_slot, dst_offset, src_pid, src_slot, src_offset, size});
}

}  // namespace

extern "C" {

const lpf_err_t LPF_SUCCESS = success;
const lpf_err_t LPF_ERR_OUT_OF_MEMORY = out_of_memory;
const lpf_err_t LPF_ERR_FATAL = fatal;
const lpf_sync_attr_t LPF_SYNC_DEFAULT = 0;
const lpf_msg_attr_t LPF_MSG_DEFAULT = 0;
const lpf_pid_t LPF_MAX_P = UINT_MAX;
const lpf_t LPF_ROOT = reinterpret_cast<lpf_t>(root_handle);
const lpf_t LPF_NONE = nullptr;
const lpf_init_t LPF_INIT_NONE = nullptr;
const lpf_args_t LPF_NO_ARGS = {};
const lpf_memslot_t LPF_INVALID_MEMSLOT = SIZE_MAX;
const lpf_machine_t LPF_INVALID_MACHINE = {};
const int LPF_HAS_ABORT = 2;

lpf_err_t lpf_exec(lpf_t ctx, lpf_pid_t P, lpf_spmd_t spmd, lpf_args_t args) {
  return call_section(__func__, ctx, [&](Section& section) {
    return section.exec(P, {spmd, args});
  });
}

lpf_err_t lpf_rehook(lpf_t ctx, lpf_spmd_t spmd, lpf_args_t args) {
  set_call_site(ctx, __builtin_return_address(0));
  return call_section(__func__, ctx, [&](Section& section) {
    return section.rehook({spmd, args});
  });
}

lpf_err_t lpf_register_global(lpf_t ctx, void* pointer, size_t size, lpf_memslot_t* memslot) {
  return register_slot(__func__, ctx, pointer, size, SlotKind::global, memslot);
}

lpf_err_t lpf_register_local(lpf_t ctx, void* pointer, size_t size, lpf_memslot_t* memslot) {
  return register_slot(__func__, ctx, pointer, size, SlotKind::local, memslot);
}

lpf_err_t lpf_deregister(lpf_t ctx, lpf_memslot_t memslot) {
  return change_section(__func__, ctx, [&](Context& context) { context.deregister_slot(memslot); });
}

lpf_err_t lpf_allocate_global(lpf_t ctx, size_t size, void** pointer, lpf_memslot_t* slot) {
  return allocate_slot(__func__, ctx, size, Buffer::Kind::committed, pointer, slot);
}

lpf_err_t lpf_allocate_buffer(lpf_t ctx, size_t size, int is_sparse, void** pointer,
                              lpf_memslot_t* slot) {
  const auto kind = is_sparse != 0 ? Buffer::Kind::sparse : Buffer::Kind::uninitialized;
  return allocate_slot(__func__, ctx, size, kind, pointer, slot);
}

lpf_err_t lpf_free_global(lpf_t ctx, lpf_memslot_t slot) {
  return change_section(__func__, ctx, [&](Context& context) { context.free_slot(slot); });
}

lpf_err_t lpf_put(lpf_t ctx, lpf_memslot_t src_slot, size_t src_offset, lpf_pid_t dst_pid,
                  lpf_memslot_t dst_slot, size_t dst_offset, size_t size, lpf_msg_attr_t /*attr*/) {
  if (try_add_tiny(
          ctx, {wire::Opcode::put, src_slot, src_offset, dst_pid, dst_slot, dst_offset, size})) {
    return success;
  }
  return add_put(ctx, src_slot, src_offset, dst_pid, dst_slot, dst_offset, size);
}

lpf_err_t lpf_get(lpf_t ctx, lpf_pid_t src_pid, lpf_memslot_t src_slot, size_t src_offset,
                  lpf_memslot_t dst_slot, size_t dst_offset, size_t size, lpf_msg_attr_t /*attr*/) {
  if (try_add_tiny(
          ctx, {wire::Opcode::get, dst_slot, dst_offset, src_pid, src_slot, src_offset, size})) {
    return success;
  }
  return add_get(ctx, src_pid, src_slot, src_offset, dst_slot, dst_offset, size);
}

lpf_err_t lpf_sync(lpf_t ctx, lpf_sync_attr_t /*attr*/) {
  set_call_site(ctx, __builtin_return_address(0));
  return translate_exceptions(__func__, [&] { return get_section(ctx).sync(); });
}

lpf_err_t lpf_probe(lpf_t ctx, lpf_machine_t* params) {
  return call_section(__func__, ctx, [&](Section& section) {
    require_non_null(params, "params") = section.probe();
  });
}

lpf_err_t lpf_resize_memory_register(lpf_t ctx, size_t max_regs) {
  return call_section(__func__, ctx, [&](Section& section) {
    section.queue.slots.reserve(SlotKind::global, max_regs);
  });
}

lpf_err_t lpf_resize_message_queue(lpf_t ctx, size_t max_msgs) {
  return call_section(__func__, ctx, [&](Section& section) { section.resize_queue(max_msgs); });
}

const char* lpf_last_error(void) { return last_error.data(); }

void lpf_report_error(const char* call, const char* reason) { log_error("{}: {}", call, reason); }

void lpf_attribute_sync(lpf_t ctx, const void* return_address) {
  set_call_site(ctx, return_address);
}

lpf_err_t lpf_make_inbox(lpf_t ctx, lpf_memslot_t memslot, size_t* end) {
  return change_section(__func__, ctx, [&](Context& context) {
    Slot* slot = context.queue.slots.find(memslot);
    if (slot == nullptr || !slot->contains_host_range(require_non_null(end, "end"), 0)) {
      raise_error("slot {} is not registered, or *end is outside its host memory", memslot);
    }
    slot->host_size = *end;
    slot->inbox_end = end;
  });
}

lpf_err_t lpf_multicast(lpf_t ctx, lpf_memslot_t src_slot, size_t src_offset, lpf_pid_t pid_count,
                        lpf_memslot_t dst_slot, size_t dst_offset, size_t size) {
  return change_section(__func__, ctx, [&](Context& context) {
    if (context.has_failed()) return;
    context.add_multicast(
        {wire::Opcode::put, src_slot, src_offset, context.endpoint.pid, dst_slot, dst_offset, size},
        pid_count);
  });
}

lpf_err_t lpf_abort(lpf_t /*ctx*/) { abort_job(abort_status); }

}  // extern "C"
