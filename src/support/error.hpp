#pragma once

#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

/// Sets the calling thread's last error. Plug-ins reach liblpf's through this export.
extern "C" void lpf_set_last_error(const char* reason, std::size_t length) noexcept;

namespace lpf {

/// Why this thread's latest call has failed. Only liblpf defines it.
/// An array, since threads report after their destructors have run, and short, since the library's
/// thread-local data must fit in what the C library keeps spare for dlopen.
extern thread_local constinit std::array<char, 400> last_error;

inline void set_last_error(std::string_view reason) noexcept {
  lpf_set_last_error(reason.data(), reason.size());
}

/// Prints one line on standard error, in one write so that processes do not interleave.
template <bool is_error = false, typename... Values>
void log_info(fmt::format_string<Values...> format, Values&&... values) noexcept {
  try {
    const std::string text = fmt::format(format, std::forward<Values>(values)...);
    std::fputs(("LPF: " + text + "\n").c_str(), stderr);
    if (is_error) set_last_error(text);
  } catch (const std::exception&) {
    std::fputs("LPF: out of memory\n", stderr);
  }
}

/// Also sets the calling thread's last error.
template <typename... Values>
void log_error(fmt::format_string<Values...> format, Values&&... values) noexcept {
  log_info<true, Values...>(format, std::forward<Values>(values)...);
}

/// Flushes all streams as exit does, and leaves them open and unbuffered. Unlike fflush(NULL), it
/// does not wait for a thread that is blocked in reading one.
inline void flush_stdio_at_exit() { fcloseall(); }

template <typename... Values>
[[noreturn]] void raise_error(fmt::format_string<Values...> format, Values&&... values) {
  throw std::runtime_error(fmt::format(format, std::forward<Values>(values)...));
}

/// After a system call has failed: "WHAT: the system's reason".
[[noreturn]] inline void raise_errno(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

/// The failure of a collective operation. All processes throw it, with the same message.
struct CollectiveError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// A transport has lost a peer, and no longer accesses the program's memory. It throws this from
/// every later call.
struct PeerFailureError : std::runtime_error {
  using runtime_error::runtime_error;
};

/// A failure whose reason has been printed, by this process or by another on behalf of all.
struct AlreadyReportedError : std::runtime_error {
  using runtime_error::runtime_error;
};

}  // namespace lpf
