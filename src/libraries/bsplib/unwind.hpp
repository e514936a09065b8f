#pragma once

// A non-local exit that runs destructors, but that the program's handlers cannot intercept.

namespace lpf::bsplib {

/// Calls `function`. Returns true if it called unwind_to_caller(), and false if it returned.
[[nodiscard]] bool call_until_unwound(void (*function)());

/// Leaves the `function` of this thread's call_until_unwound(). Destructors run up to the first
/// enclosing `catch (...)` or `noexcept` function; the frames from there on are discarded.
[[noreturn]] void unwind_to_caller();

}  // namespace lpf::bsplib
