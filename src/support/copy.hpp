#pragma once

#include <algorithm>
#include <cstring>

#include "support/types.hpp"

namespace lpf {

/// Asks for a cache line in order to write it, so that other CPUs give up their copies early.
[[gnu::always_inline]] inline void prefetch_for_write(const void* line) {
#if defined(__x86_64__)
  // The builtin gives a plain prefetch unless the whole build targets a newer CPU.
  asm volatile("prefetchw (%0)" : : "r"(line));
#else
  __builtin_prefetch(line, 1);
#endif
}

/// Whether a long string store gets whole lines without fetching them: 1.6 ns a line between
/// distant cores of a Zen 5, against 8 ns for a prefetch. On a Zen 3 it is the slower way.
#if defined(__x86_64__)
inline const bool string_stores_skip_fetch = [] {
  __builtin_cpu_init();
  return !__builtin_cpu_is("amdfam17h") && !__builtin_cpu_is("amdfam19h");
}();
#else
inline constexpr bool string_stores_skip_fetch = false;
#endif

/// Gets exclusive ownership of cache lines that are about to be written; ordinary stores
/// would wait for each in turn. Their contents may be lost.
inline void prefetch_for_overwrite(std::byte* start, std::size_t size) {
#if defined(__x86_64__)
  if (size >= 4 * kibibyte && string_stores_skip_fetch) {
    // Newer C libraries avoid this instruction in memset.
    asm volatile("rep stosb" : "+D"(start), "+c"(size) : "a"(0) : "memory");
    return;
  }
#endif
  for (std::size_t offset = 0; offset < size; offset += cache_line)
    prefetch_for_write(start + offset);
}

/// The largest size for copy_tiny.
inline constexpr std::size_t max_tiny_size = 32;

/// memcpy without the call, for 1 to max_tiny_size bytes: the first and the last few, overlapping.
[[gnu::always_inline]] inline void copy_tiny(std::byte* to, const std::byte* from,
                                             std::size_t size) {
  const auto copy_ends = [&]<std::size_t width>() __attribute__((always_inline)) {
    std::memcpy(to, from, width);
    std::memcpy(to + size - width, from + size - width, width);
  };
  if (size == 8) [[likely]] {
    std::memcpy(to, from, 8);
  } else if (size >= 16) {
    copy_ends.operator()<16>();
  } else if (size > 8) {
    copy_ends.operator()<8>();
  } else if (size >= 4) {
    copy_ends.operator()<4>();
  } else {
    to[size / 2] = from[size / 2];
    copy_ends.operator()<1>();
  }
}

/// memcpy for at least one byte, quick when there are few.
[[gnu::always_inline]] inline void copy_bytes(std::byte* to, const std::byte* from,
                                              std::size_t size) {
  if (size <= max_tiny_size) [[likely]] {
    copy_tiny(to, from, size);
  } else {
    std::memcpy(to, from, size);
  }
}

/// Is given writes in the order of their addresses, and returns how many leading bytes of each an
/// earlier one covers.
class OverlapTrimmer {
 public:
  std::size_t get_trim_offset(const std::byte* address, std::size_t size) {
    const auto start = reinterpret_cast<std::uintptr_t>(address);
    const std::size_t offset = covered_end_ > start ? std::min(covered_end_ - start, size) : 0;
    covered_end_ = std::max(covered_end_, start + size);
    return offset;
  }

 private:
  std::uintptr_t covered_end_ = 0;
};

}  // namespace lpf
