// The C functions of lpf/noc.h.

#include <lpf/noc.h>

#include <cstdlib>

#include "runtime/section.hpp"

using namespace lpf;

lpf_err_t lpf_noc_resize_memory_register(lpf_t ctx, size_t max_regs) {
  return call_section(__func__, ctx, [&](Section& section) {
    section.queue.slots.reserve(SlotKind::non_collective, max_regs);
  });
}

lpf_err_t lpf_noc_register(lpf_t ctx, void* pointer, size_t size, lpf_memslot_t* memslot) {
  return change_section(__func__, ctx, [&](Context& context) {
    lpf_memslot_t& handle = require_non_null(memslot, "memslot");
    handle = context.queue.register_slot(pointer, size, SlotKind::non_collective);
  });
}

lpf_err_t lpf_noc_deregister(lpf_t ctx, lpf_memslot_t memslot) {
  return change_section(__func__, ctx, [&](Context& context) {
    if (context.queue.slots.find(memslot) != nullptr) context.queue.require_non_collective(memslot);
    context.deregister_slot(memslot);
  });
}

lpf_err_t lpf_noc_serialize_slot(lpf_t ctx, lpf_memslot_t slot, char** buff, size_t* buff_size) {
  SlotDescription description{};
  const lpf_err_t result = change_section(__func__, ctx, [&](Context& context) {
    require_non_null(buff, "buff");
    require_non_null(buff_size, "buff_size");
    description = SlotDescription::create(context.endpoint.pid, slot,
                                          context.queue.require_non_collective(slot).size);
  });
  if (result != success) return result;
  void* bytes = std::malloc(sizeof description);
  if (bytes == nullptr) return out_of_memory;
  *buff = static_cast<char*>(std::memcpy(bytes, &description, sizeof description));
  *buff_size = sizeof description;
  return success;
}

lpf_err_t lpf_noc_deserialize_slot(lpf_t ctx, char* buff, lpf_memslot_t slot) {
  return change_section(__func__, ctx, [&](Context& context) {
    SlotDescription description{};
    std::memcpy(&description, &require_non_null(buff, "buff"), sizeof description);
    if (!description.is_valid() || description.owner >= context.endpoint.nprocs)
      raise_error("buff does not hold a description from lpf_noc_serialize_slot in this section");
    context.queue.require_non_collective(slot);
    context.queue.remote_slots.set_description(slot, description);
  });
}

lpf_err_t lpf_noc_put(lpf_t ctx, lpf_memslot_t src_slot, size_t src_offset, lpf_pid_t dst_pid,
                      lpf_memslot_t dst_slot, size_t dst_offset, size_t size, lpf_msg_attr_t attr) {
  return lpf_put(ctx, src_slot, src_offset, dst_pid, dst_slot, dst_offset, size, attr);
}

lpf_err_t lpf_noc_get(lpf_t ctx, lpf_pid_t src_pid, lpf_memslot_t src_slot, size_t src_offset,
                      lpf_memslot_t dst_slot, size_t dst_offset, size_t size, lpf_msg_attr_t attr) {
  return lpf_get(ctx, src_pid, src_slot, src_offset, dst_slot, dst_offset, size, attr);
}
