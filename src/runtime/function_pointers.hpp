#pragma once

#include <lpf/core.h>

#include <cstddef>
#include <string>
#include <vector>

#include "transport/engine.hpp"

// A function is sent between address spaces as the name of its loaded object and an offset. That
// needs no symbols, so it works for static functions and stripped programs. A library's fingerprint
// is sent with it, so that no process runs another version.

namespace lpf {

/// The task's spmd and f_symbols. Throws if one of them is in no loaded object.
[[nodiscard]] std::string pack_functions(const SpmdTask& task);

/// This process's addresses of the same functions, spmd first. It loads libraries that are missing
/// or that process `sender` has replaced, and throws if it cannot get the sender's version.
[[nodiscard]] std::vector<lpf_func_t> unpack_functions(std::string_view packed, Pid sender);

/// Equal for processes in whose executables an offset means the same.
[[nodiscard]] std::size_t get_executable_fingerprint();

}  // namespace lpf
