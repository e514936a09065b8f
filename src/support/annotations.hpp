#pragma once

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#endif

#include <atomic>

#include "support/types.hpp"

// What the program's checkers cannot observe in the library.

#if defined(__SANITIZE_THREAD__)
#define LPF_IS_INSTRUMENTED true
#elif defined(__has_feature)
#define LPF_IS_INSTRUMENTED __has_feature(thread_sanitizer)
#else
#define LPF_IS_INSTRUMENTED false
#endif

// Null unless the program has ThreadSanitizer's runtime.
extern "C" [[gnu::weak]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak]] void __tsan_release(void* address);

// Null unless it has LeakSanitizer's.
extern "C" [[gnu::weak]] void __lsan_disable();
extern "C" [[gnu::weak]] void __lsan_enable();

namespace lpf {

/// For ThreadSanitizer, all before annotate_release(address) happens before all after a later
/// annotate_acquire(address). In an instrumented library they would hide a missing ordering.
inline void annotate_release(const void* address) {
  if (!LPF_IS_INSTRUMENTED && __tsan_release != nullptr) [[unlikely]]
    __tsan_release(const_cast<void*>(address));
}

inline void annotate_acquire(const void* address) {
  if (!LPF_IS_INSTRUMENTED && __tsan_acquire != nullptr) [[unlikely]]
    __tsan_acquire(const_cast<void*>(address));
}

/// A release fence, which ThreadSanitizer does not support.
inline void order_stores() {
  if constexpr (!LPF_IS_INSTRUMENTED) std::atomic_thread_fence(std::memory_order_release);
}

/// For Memcheck, which sees no write by another process or by a device.
inline void annotate_defined([[maybe_unused]] Bytes bytes) {
#ifdef VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE
  VALGRIND_MAKE_MEM_DEFINED_IF_ADDRESSABLE(bytes.data(), bytes.size());
#endif
}

/// For a function's static object that threads may still use at exit. The compiler tests the guard
/// of a static inline, so the program's ThreadSanitizer would not see the construction come first.
template <typename Object>
class NeverDestroyed {
 public:
  explicit NeverDestroyed(Object* object) : object_(object) { annotate_release(this); }

  [[nodiscard]] Object& get() const {
    annotate_acquire(this);
    return *object_;
  }

 private:
  Object* object_;
};

}  // namespace lpf
