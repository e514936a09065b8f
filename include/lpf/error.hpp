/**
 * @file
 * Exceptions. Part of lpf/lpf.hpp.
 */
#ifndef LPF_ERROR_HPP
#define LPF_ERROR_HPP

#include <lpf/core.h>

#include <new>
#include <stdexcept>
#include <string>

// So that profiles and error messages name the program's line, not a header's.
#define LPF_INLINE [[gnu::always_inline]] inline

namespace lpf {
inline namespace v2 {

/** A call has failed; what() says why. After a failed put, get or sync, run() throws too. */
struct Error : std::runtime_error {
  using runtime_error::runtime_error;
};

/**
 * Thrown by all processes in the same superstep, for example on invalid input. The section ends
 * without a failure, so LPF prints nothing, and run() rethrows the exception of process 0.
 */
struct CollectiveError : std::runtime_error {
  using runtime_error::runtime_error;
};

namespace detail {

[[noreturn, gnu::cold]] inline void throw_error(lpf_err_t result) {
  if (result == LPF_ERR_OUT_OF_MEMORY) throw std::bad_alloc();
  throw Error(lpf_last_error());
}

LPF_INLINE void check_result(lpf_err_t result) {
  if (result != 0) throw_error(result);
}

inline void append_text(std::string& text, const char* part) { text += part; }
inline void append_text(std::string& text, std::size_t part) { text += std::to_string(part); }

/** Throws Error with the concatenated strings and numbers. */
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void throw_invalid_argument(Parts... parts) {
  std::string text;
  (append_text(text, parts), ...);
  throw Error(text);
}

}  // namespace detail

}  // namespace v2
}  // namespace lpf

#endif
