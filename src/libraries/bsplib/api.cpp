// The C functions of lpf/bsplib.h.

#include <cstdint>

#include "gpu/vendors.hpp"
#include "libraries/bsplib/bsplib.hpp"
#include "runtime/section.hpp"

using namespace lpf;

bsplib_err_t bsplib_create(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, int safemode,
                           size_t max_hp_regs, bsplib_t* bsplib) {
  return bsplib::translate_exceptions(__func__, [&] {
    bsplib_t& handle = require_non_null(bsplib, "bsplib");
    Context& context = get_section(ctx);
    const Transport& transport = context.queue.transport;
    if (pid != transport.pid || nprocs != transport.nprocs) {
      raise_error("the context has pid {} and nprocs {}, but the arguments are {} and {}",
                  transport.pid, transport.nprocs, pid, nprocs);
    }
    if (context.has_failed()) return false;
    handle = &context.add_observer<BSPlib>(context, safemode != 0, max_hp_regs);
    return true;
  });
}

bsplib_err_t bsplib_destroy(bsplib_t bsplib) { return bsplib->destroy(); }
double bsplib_time(bsplib_t bsplib) { return bsplib->get_elapsed_seconds(); }
lpf_pid_t bsplib_nprocs(bsplib_t bsplib) { return bsplib->nprocs; }
lpf_pid_t bsplib_pid(bsplib_t bsplib) { return bsplib->pid; }
bsplib_err_t bsplib_sync(bsplib_t bsplib) { return bsplib->sync(__builtin_return_address(0)); }

bsplib_err_t bsplib_push_reg(bsplib_t bsplib, const void* ident, size_t size) {
  if (ident == nullptr && size > 0) return BSPLIB_ERR_NULL_POINTER;
  return bsplib::translate_exceptions(__func__, [&] {
    if (size > 0 && gpu::query_pointer(ident).device != no_device)
      raise_error(
          "ident {} is device memory, which BSPlib does not support; use lpf_put and lpf_get",
          ident);
    bsplib->registrations.push(ident, size);
  });
}

bsplib_err_t bsplib_pop_reg(bsplib_t bsplib, const void* ident) {
  bool is_registered = true;
  const bsplib_err_t result = bsplib::translate_exceptions(
      __func__, [&] { is_registered = bsplib->registrations.pop(ident); });
  return is_registered ? result : BSPLIB_ERR_MEMORY_NOT_REGISTERED;
}

bsplib_err_t bsplib_put(bsplib_t bsplib, lpf_pid_t dst_pid, const void* src, void* dst,
                        size_t offset, size_t nbytes) {
  return bsplib->add_transfer(wire::Opcode::put, true, dst_pid, dst, offset, src, nbytes);
}

bsplib_err_t bsplib_hpput(bsplib_t bsplib, lpf_pid_t dst_pid, const void* src, void* dst,
                          size_t offset, size_t nbytes) {
  return bsplib->add_transfer(wire::Opcode::put, false, dst_pid, dst, offset, src, nbytes);
}

bsplib_err_t bsplib_get(bsplib_t bsplib, lpf_pid_t src_pid, const void* src, size_t offset,
                        void* dst, size_t nbytes) {
  return bsplib->add_transfer(wire::Opcode::get, true, src_pid, src, offset, dst, nbytes);
}

bsplib_err_t bsplib_hpget(bsplib_t bsplib, lpf_pid_t src_pid, const void* src, size_t offset,
                          void* dst, size_t nbytes) {
  return bsplib->add_transfer(wire::Opcode::get, false, src_pid, src, offset, dst, nbytes);
}

size_t bsplib_set_tagsize(bsplib_t bsplib, size_t tagsize) {
  bsplib->registrations.set_next_tag_size(tagsize);
  return bsplib->registrations.get_tag_size();
}

bsplib_err_t bsplib_send(bsplib_t bsplib, lpf_pid_t dst_pid, const void* tag, const void* payload,
                         size_t nbytes) {
  return bsplib->send_message(dst_pid, tag, payload, nbytes);
}

bsplib_err_t bsplib_hpsend(bsplib_t bsplib, lpf_pid_t dst_pid, const void* tag, const void* payload,
                           size_t nbytes) {
  return bsplib_send(bsplib, dst_pid, tag, payload, nbytes);
}

bsplib_err_t bsplib_qsize(bsplib_t bsplib, size_t* nmessages, size_t* accum_bytes) {
  const auto [count, bytes] = bsplib->messages.get_totals();
  if (nmessages != nullptr) *nmessages = count;
  if (accum_bytes != nullptr) *accum_bytes = bytes;
  return BSPLIB_SUCCESS;
}

bsplib_err_t bsplib_get_tag(bsplib_t bsplib, size_t* status, void* tag) {
  size_t size = SIZE_MAX;
  if (!bsplib->messages.empty()) {
    const auto message = bsplib->messages.front();
    size = message.payload.size();
    if (tag != nullptr && !message.tag.empty()) {
      copy_bytes(static_cast<std::byte*>(tag), message.tag.data(), message.tag.size());
    }
  }
  if (status != nullptr) *status = size;
  return BSPLIB_SUCCESS;
}

bsplib_err_t bsplib_move(bsplib_t bsplib, void* payload, size_t reception_bytes) {
  return bsplib->move_message(payload, reception_bytes);
}

size_t bsplib_hpmove(bsplib_t bsplib, const void** tag_ptr, const void** payload_ptr) {
  if (bsplib->messages.empty()) return SIZE_MAX;
  const auto [tag, payload] = bsplib->messages.pop_by_reference();
  if (tag_ptr != nullptr) *tag_ptr = tag.empty() ? nullptr : tag.data();
  if (payload_ptr != nullptr) *payload_ptr = payload.data();
  return payload.size();
}
