#pragma once

#include <lpf/bsplib.h>

#include <chrono>

#include "core/context.hpp"
#include "libraries/bsplib/messages.hpp"
#include "libraries/bsplib/registrations.hpp"
#include "libraries/bsplib/transfers.hpp"
#include "support/api_guard.hpp"

/// What a bsplib_t points to. Its context owns it.
struct BSPlib final : lpf::Observer {
 public:
  BSPlib(lpf::Context& context, bool is_safe, std::size_t max_unbuffered_count);

  /// A put or a get. `ident` is the local base address of the remote area's registration.
  [[gnu::always_inline]] bsplib_err_t add_transfer(lpf::wire::Opcode opcode, bool is_buffered,
                                                   lpf::Pid peer, const void* ident,
                                                   std::size_t offset, const void* local,
                                                   std::size_t size) {
    if (size == 0) return BSPLIB_SUCCESS;
    if (ident == nullptr || local == nullptr) return BSPLIB_ERR_NULL_POINTER;
    const lpf::bsplib::Registration* area = registrations.find(ident);
    if (area == nullptr) return BSPLIB_ERR_MEMORY_NOT_REGISTERED;
    if (peer >= nprocs) return BSPLIB_ERR_PID_OUT_OF_RANGE;
    if (is_safe_ && (size > area->sizes[peer] || offset > area->sizes[peer] - size))
      return BSPLIB_ERR_MEMORY_ACCESS_OUT_OF_RANGE;
    auto* bytes = static_cast<std::byte*>(const_cast<void*>(local));
    if (transfers_.try_add({opcode, peer, area->slot, offset, bytes, size})) return BSPLIB_SUCCESS;
    return add_slow({opcode, peer, area->slot, offset, bytes, size}, is_buffered);
  }

  [[gnu::always_inline]] bsplib_err_t send_message(lpf::Pid peer, const void* tag,
                                                   const void* payload, std::size_t size) {
    const lpf::Bytes tag_bytes(static_cast<const std::byte*>(tag), registrations.get_tag_size());
    const lpf::Bytes bytes(static_cast<const std::byte*>(payload), size);
    if ((tag == nullptr && !tag_bytes.empty()) || (payload == nullptr && size > 0))
      return BSPLIB_ERR_NULL_POINTER;
    if (peer >= nprocs) return BSPLIB_ERR_PID_OUT_OF_RANGE;
    if (messages.try_send(peer, tag_bytes, bytes)) return BSPLIB_SUCCESS;
    return send_slow(peer, tag_bytes, bytes);
  }

  [[gnu::always_inline]] bsplib_err_t move_message(void* payload, std::size_t capacity) {
    if (messages.empty()) return BSPLIB_ERR_EMPTY_MESSAGE_QUEUE;
    if (payload == nullptr && capacity > 0) return BSPLIB_ERR_NULL_POINTER;
    const lpf::Bytes bytes = messages.pop().payload;
    if (const std::size_t size = std::min(capacity, bytes.size()); size > 0)
      lpf::copy_bytes(static_cast<std::byte*>(payload), bytes.data(), size);
    return BSPLIB_SUCCESS;
  }

  /// `call_site` is the return address into the program.
  bsplib_err_t sync(const void* call_site);

  /// Collective. The object must not be used afterwards.
  bsplib_err_t destroy();

  /// Strictly increasing.
  [[nodiscard]] double get_elapsed_seconds();

 private:
  /// BSPlib changes the slots and the queue without a Context::CallScope.
  const lpf::ProgressThread::Pause pause_;

 public:
  const lpf::Pid pid;
  const lpf::Pid nprocs;
  lpf::bsplib::Registrations registrations;
  lpf::bsplib::Messages messages;

 private:
  void handle_fragment(lpf::Pid origin, lpf::Bytes fragment) override;
  bsplib_err_t add_slow(const lpf::bsplib::Request& request, bool is_buffered);
  bsplib_err_t send_slow(lpf::Pid peer, lpf::Bytes tag, lpf::Bytes payload);
  bsplib_err_t run_phases(const void* call_site);

  lpf::Context& context_;
  const bool is_safe_;
  lpf::bsplib::Transfers transfers_;
  /// No collective call can succeed: the section has failed, or a peer has destroyed its handle.
  bool is_terminated_ = false;
  std::chrono::steady_clock::time_point start_time_ = std::chrono::steady_clock::now();
  double elapsed_seconds_ = 0;
};

namespace lpf::bsplib {

/// lpf::translate_exceptions, with BSPlib's error codes.
template <typename Body>
bsplib_err_t translate_exceptions(const char* call, Body&& body) {
  const lpf_err_t result = lpf::translate_exceptions(call, body);
  if (result == success) return BSPLIB_SUCCESS;
  return result == out_of_memory ? BSPLIB_ERR_OUT_OF_MEMORY : BSPLIB_ERR_FATAL;
}

}  // namespace lpf::bsplib
