/**
 * @file
 * Owners of slot handles and buffers. Part of lpf/lpf.hpp.
 */
#ifndef LPF_REGISTRATION_HPP
#define LPF_REGISTRATION_HPP

#include <lpf/core.h>
#include <lpf/memory.h>

#include <lpf/error.hpp>
#include <lpf/traits.hpp>
#include <memory>
#include <new>
#include <utility>

namespace lpf {
inline namespace v2 {

namespace detail {

#ifdef LPF_DEBUG_CORE_H
constexpr bool has_debug_layer = true;
#else
constexpr bool has_debug_layer = false;
#endif

/** Owns a slot, and its memory if LPF has allocated that. Sizes are in bytes. */
class Registration {
 public:
  Registration() = default;
  Registration(Registration&& other) noexcept { *this = std::move(other); }
  Registration& operator=(Registration&& other) noexcept {
    std::swap(ctx_, other.ctx_);
    std::swap(handle_, other.handle_);
    std::swap(data_, other.data_);
    std::swap(is_allocated_, other.is_allocated_);
    return *this;
  }
  ~Registration() {
    if (ctx_ == nullptr) return;
    is_allocated_ ? lpf_free_global(ctx_, handle_) : lpf_deregister(ctx_, handle_);
  }

  static Registration register_local(lpf_t ctx, const void* data, std::size_t size) {
    lpf_memslot_t handle = 0;
    check_result(lpf_register_local(ctx, const_cast<void*>(data), size, &handle));
    return {ctx, handle, const_cast<void*>(data), false};
  }

  static Registration register_global(lpf_t ctx, const void* data, std::size_t size) {
    lpf_memslot_t handle = 0;
    check_result(lpf_register_global(ctx, const_cast<void*>(data), size, &handle));
    return {ctx, handle, const_cast<void*>(data), false};
  }

  static Registration allocate_zeroed(lpf_t ctx, std::size_t size) {
    void* data = nullptr;
    lpf_memslot_t handle = 0;
    check_result(lpf_allocate_global(ctx, size, &data, &handle));
    return {ctx, handle, data, true};
  }

  static Registration allocate_uninitialized(lpf_t ctx, std::size_t size) {
    void* data = nullptr;
    lpf_memslot_t handle = 0;
    check_result(lpf_allocate_buffer(ctx, size, 0, &data, &handle));
    return {ctx, handle, data, true};
  }

  [[nodiscard]] lpf_memslot_t handle() const { return handle_; }
  [[nodiscard]] char* data() const { return static_cast<char*>(data_); }

 private:
  Registration(lpf_t ctx, lpf_memslot_t handle, void* data, bool is_allocated)
      : ctx_(ctx), handle_(handle), data_(data), is_allocated_(is_allocated) {}

  lpf_t ctx_ = nullptr;
  lpf_memslot_t handle_ = 0;
  void* data_ = nullptr;
  bool is_allocated_ = false;
};

struct AlignedDeleter {
  void operator()(char* data) const { ::operator delete(data, std::align_val_t(max_alignment)); }
};
using AlignedBytes = std::unique_ptr<char, AlignedDeleter>;

/** The bytes are uninitialised, so their pages become resident only as they are used. */
inline AlignedBytes allocate_aligned_bytes(std::size_t size) {
  return AlignedBytes(static_cast<char*>(::operator new(size, std::align_val_t(max_alignment))));
}

constexpr std::size_t round_up_to_alignment(std::size_t size) {
  return (size + max_alignment - 1) / max_alignment * max_alignment;
}

/** A range of bytes or elements. */
struct Extent {
  std::size_t offset, size;
};

}  // namespace detail

}  // namespace v2
}  // namespace lpf

#endif
