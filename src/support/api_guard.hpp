#pragma once

#include <lpf/core.h>

#include <new>
#include <type_traits>

#include "support/error.hpp"

namespace lpf {

inline constexpr lpf_err_t success = 0;
inline constexpr lpf_err_t out_of_memory = 1;
inline constexpr lpf_err_t fatal = 2;

/// The one place where exceptions become error codes. `body` returns nothing, or whether it
/// succeeded. The unwinding of pthread_exit is no std::exception, and passes through.
template <typename Body>
lpf_err_t translate_exceptions(const char* call, Body&& body) {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return success;
    } else {
      return body() ? success : fatal;
    }
  } catch (const std::bad_alloc&) {
    return out_of_memory;
  } catch (const AlreadyReportedError& error) {
    set_last_error(error.what());
    return fatal;
  } catch (const std::exception& error) {
    log_error("{}: {}", call, error.what());
    return fatal;
  }
}

/// What a pointer or handle argument points to.
template <typename Value>
Value& require_non_null(Value* pointer, const char* name) {
  if (pointer == nullptr) raise_error("{} is NULL", name);
  return *pointer;
}

}  // namespace lpf
