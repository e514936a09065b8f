// The debug layer for sections, slots and supersteps: each function validates its call, and then
// makes the unchecked one.

#include <lpf/abort.h>
#include <lpf/core.h>
#include <lpf/memory.h>

#include "debug/lpf/calls.h"
#include "runtime/debug_checks.hpp"

using namespace lpf;

namespace {

/// Null if the arguments are valid.
const char* find_task_error(lpf_spmd_t spmd, const lpf_args_t& args) {
  if (spmd == nullptr) return "spmd is NULL";
  if (args.input == nullptr && args.input_size > 0) return "input is NULL, but input_size is not 0";
  if (args.output == nullptr && args.output_size > 0)
    return "output is NULL, but output_size is not 0";
  if (args.f_symbols == nullptr && args.f_size > 0) return "f_symbols is NULL, but f_size is not 0";
  return nullptr;
}

/// An allocation that fails takes no capacity, so it precedes that check.
template <typename Call>
lpf_err_t allocate_slot(const SourceLocation& location, lpf_t ctx, size_t size,
                        void* const* pointer, const lpf_memslot_t* slot, Call&& call) {
  lpf_err_t result = check_arguments(location, ctx,
                                     pointer == nullptr ? "pointer is NULL"
                                     : slot == nullptr  ? "slot is NULL"
                                                        : nullptr);
  if (result == success) result = call();
  return result != success ? result
                           : check_registration(location, ctx, size, slot, [] { return success; });
}

lpf_err_t end_slot(const SourceLocation& location, decltype(lpf_deregister)* call, lpf_t ctx,
                   lpf_memslot_t memslot) {
  const lpf_err_t result = run_check(
      location, ctx, [&](auto& validator) { validator.check_deregistration(location, memslot); });
  return result != success ? result : call(ctx, memslot);
}

lpf_err_t resize_capacity(const SourceLocation& location, decltype(lpf_resize_message_queue)* call,
                          DebugValidator::Resource resource, lpf_t ctx, size_t capacity) {
  lpf_err_t result = check_arguments(location, ctx);
  if (result == success) result = call(ctx, capacity);
  if (result != success) return result;
  return run_check(location, ctx,
                   [&](auto& validator) { validator.record_resize(resource, capacity); });
}

[[gnu::noinline]] lpf_err_t check_uncached(const SourceLocation& location, lpf_t ctx,
                                           const Message& message) {
  return run_check(location, ctx,
                   [&](auto& validator) { validator.check_message(location, message); });
}

[[gnu::always_inline]] inline lpf_err_t check_message(const SourceLocation& location, lpf_t ctx,
                                                      const Message& message) {
  const Section* section = Section::is_live(ctx) ? find_section(ctx) : nullptr;
  if (section != nullptr && section->validator != nullptr &&
      section->validator->try_check_cached(message))
    return success;
  // The copies let the fast path keep its arguments in registers.
  return check_uncached(SourceLocation(location), ctx, Message(message));
}

}  // namespace

lpf_err_t lpf_debug_exec(const char* file, int line, lpf_t ctx, lpf_pid_t P, lpf_spmd_t spmd,
                         lpf_args_t args) {
  const lpf_err_t result = check_arguments({file, line, "lpf_exec"}, ctx,
                                           P == 0 ? "P is 0" : find_task_error(spmd, args));
  return result != success ? result : lpf_exec(ctx, P, spmd, args);
}

lpf_err_t lpf_debug_hook(const char* file, int line, lpf_init_t init, lpf_spmd_t spmd,
                         lpf_args_t args) {
  if (const char* error = find_task_error(spmd, args))
    abort_process({file, line, "lpf_hook"}, error);
  return lpf_hook(init, spmd, args);
}

lpf_err_t lpf_debug_rehook(const char* file, int line, lpf_t ctx, lpf_spmd_t spmd,
                           lpf_args_t args) {
  const lpf_err_t result =
      check_arguments({file, line, "lpf_rehook"}, ctx, find_task_error(spmd, args));
  return result != success ? result : lpf_rehook(ctx, spmd, args);
}

lpf_err_t lpf_debug_register_global(const char* file, int line, lpf_t ctx, void* pointer,
                                    size_t size, lpf_memslot_t* memslot) {
  return check_registration({file, line, "lpf_register_global"}, ctx, size, memslot,
                            [&] { return lpf_register_global(ctx, pointer, size, memslot); });
}

lpf_err_t lpf_debug_register_local(const char* file, int line, lpf_t ctx, void* pointer,
                                   size_t size, lpf_memslot_t* memslot) {
  return check_registration({file, line, "lpf_register_local"}, ctx, size, memslot,
                            [&] { return lpf_register_local(ctx, pointer, size, memslot); });
}

lpf_err_t lpf_debug_deregister(const char* file, int line, lpf_t ctx, lpf_memslot_t memslot) {
  return end_slot({file, line, "lpf_deregister"}, lpf_deregister, ctx, memslot);
}

lpf_err_t lpf_debug_allocate_global(const char* file, int line, lpf_t ctx, size_t size,
                                    void** pointer, lpf_memslot_t* slot) {
  return allocate_slot({file, line, "lpf_allocate_global"}, ctx, size, pointer, slot,
                       [&] { return lpf_allocate_global(ctx, size, pointer, slot); });
}

lpf_err_t lpf_debug_allocate_buffer(const char* file, int line, lpf_t ctx, size_t size,
                                    int is_sparse, void** pointer, lpf_memslot_t* slot) {
  return allocate_slot({file, line, "lpf_allocate_buffer"}, ctx, size, pointer, slot,
                       [&] { return lpf_allocate_buffer(ctx, size, is_sparse, pointer, slot); });
}

lpf_err_t lpf_debug_free_global(const char* file, int line, lpf_t ctx, lpf_memslot_t slot) {
  const SourceLocation location{file, line, "lpf_free_global"};
  run_check(location, ctx, [&](DebugValidator& validator) {
    if (get_section(ctx).queue.is_on_user_memory(slot))
      validator.report_violation(location, "slot {} is not from lpf_allocate_global", slot);
  });
  return end_slot(location, lpf_free_global, ctx, slot);
}

lpf_err_t lpf_debug_put(const char* file, int line, lpf_t ctx, lpf_memslot_t src_slot,
                        size_t src_offset, lpf_pid_t dst_pid, lpf_memslot_t dst_slot,
                        size_t dst_offset, size_t size, lpf_msg_attr_t attr) {
  const lpf_err_t result =
      check_message({file, line, "lpf_put"}, ctx,
                    {wire::Opcode::put, src_slot, src_offset, dst_pid, dst_slot, dst_offset, size});
  if (result != success) return result;
  return lpf_put(ctx, src_slot, src_offset, dst_pid, dst_slot, dst_offset, size, attr);
}

lpf_err_t lpf_debug_get(const char* file, int line, lpf_t ctx, lpf_pid_t src_pid,
                        lpf_memslot_t src_slot, size_t src_offset, lpf_memslot_t dst_slot,
                        size_t dst_offset, size_t size, lpf_msg_attr_t attr) {
  const lpf_err_t result =
      check_message({file, line, "lpf_get"}, ctx,
                    {wire::Opcode::get, dst_slot, dst_offset, src_pid, src_slot, src_offset, size});
  if (result != success) return result;
  return lpf_get(ctx, src_pid, src_slot, src_offset, dst_slot, dst_offset, size, attr);
}

lpf_err_t lpf_debug_multicast(const char* file, int line, lpf_t ctx, lpf_memslot_t src_slot,
                              size_t src_offset, lpf_pid_t pid_count, lpf_memslot_t dst_slot,
                              size_t dst_offset, size_t size) {
  const lpf_err_t result = run_check({file, line, "lpf_multicast"}, ctx, [&](auto& validator) {
    for (Pid pid = 0; pid < pid_count; ++pid) {
      if (pid == get_section(ctx).endpoint.pid) continue;
      validator.check_message(
          {file, line, "lpf_multicast"},
          {wire::Opcode::put, src_slot, src_offset, pid, dst_slot, dst_offset, size});
    }
  });
  if (result != success) return result;
  return lpf_multicast(ctx, src_slot, src_offset, pid_count, dst_slot, dst_offset, size);
}

lpf_err_t lpf_debug_sync(const char* file, int line, lpf_t ctx, lpf_sync_attr_t attr) {
  const SourceLocation location{file, line, "lpf_sync"};
  std::optional<bool> is_delivered;
  if (Section::is_live(ctx)) set_call_site(ctx, __builtin_return_address(0));
  const lpf_err_t result =
      run_check(location, ctx, [&](auto& validator) { is_delivered = validator.sync(location); });
  if (result != success) return result;
  if (!is_delivered) return lpf_sync(ctx, attr);
  return *is_delivered ? success : fatal;
}

lpf_err_t lpf_debug_probe(const char* file, int line, lpf_t ctx, lpf_machine_t* params) {
  const lpf_err_t result = check_arguments({file, line, "lpf_probe"}, ctx,
                                           params == nullptr ? "params is NULL" : nullptr);
  return result != success ? result : lpf_probe(ctx, params);
}

lpf_err_t lpf_debug_resize_memory_register(const char* file, int line, lpf_t ctx, size_t max_regs) {
  return resize_capacity({file, line, "lpf_resize_memory_register"}, lpf_resize_memory_register,
                         DebugValidator::slots, ctx, max_regs);
}

lpf_err_t lpf_debug_resize_message_queue(const char* file, int line, lpf_t ctx, size_t max_msgs) {
  return resize_capacity({file, line, "lpf_resize_message_queue"}, lpf_resize_message_queue,
                         DebugValidator::messages, ctx, max_msgs);
}

lpf_err_t lpf_debug_abort(const char* file, int line, lpf_t ctx) {
  check_arguments({file, line, "lpf_abort"}, ctx);
  log_error("{}:{}: the program called lpf_abort", file, line);
  return lpf_abort(ctx);
}
