/**
 * @file
 * Typed slots. Part of lpf/lpf.hpp.
 */
#ifndef LPF_SLOT_HPP
#define LPF_SLOT_HPP

#include <lpf/registration.hpp>
#include <lpf/traits.hpp>
#include <utility>

namespace lpf {
inline namespace v2 {

class Section;

/** A registered array. Destroy it before its section ends, and while no message is pending. */
template <typename T>
class Slot {
  static_assert(
      detail::is_bitwise_copyable<T>,
      "a slot's elements are copied as bytes, so they cannot be pointers or own resources");

 public:
  /** Moves the registration. */
  Slot(Slot&& other) noexcept = default;
  /** Swaps the registrations. */
  Slot& operator=(Slot&& other) noexcept {
    registration_ = std::move(other.registration_);
    std::swap(size_, other.size_);
    return *this;
  }

  /** In elements. */
  [[nodiscard]] std::size_t size() const { return size_; }
  /** For the C API. */
  [[nodiscard]] lpf_memslot_t handle() const { return registration_.handle(); }

 protected:
  /** Slots are created by Section::share(), Section::allocate() and Section::local(). */
  Slot(detail::Registration registration, std::size_t size)
      : registration_(std::move(registration)), size_(size) {}

  /** The first element. */
  [[nodiscard]] T* get_data() const { return reinterpret_cast<T*>(registration_.data()); }

 private:
  friend class Section;

  detail::Registration registration_;
  std::size_t size_;
};

/** A global slot. All processes create and destroy theirs in the same order. */
template <typename T>
class Shared : public Slot<T> {
  friend class Section;

 protected:
  /** By Section::share() and Section::allocate(). */
  Shared(detail::Registration registration, std::size_t size)
      : Slot<T>(std::move(registration), size) {}
};

/** A global slot that owns its elements, which start as zero bytes; see lpf/memory.h. */
template <typename T>
class Allocated : public Shared<T> {
 public:
  /** The first element; null if there is none. */
  [[nodiscard]] T* data() const { return this->get_data(); }
  /** The same as data(). */
  [[nodiscard]] T* begin() const { return data(); }
  /** Past the last element. */
  [[nodiscard]] T* end() const { return data() + this->size(); }
  /** Unchecked. */
  T& operator[](std::size_t index) const { return data()[index]; }

 private:
  friend class Section;
  Allocated(detail::Registration registration, std::size_t size)
      : Shared<T>(std::move(registration), size) {}
};

}  // namespace v2
}  // namespace lpf

#endif
