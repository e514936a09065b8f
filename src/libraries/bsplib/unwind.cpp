// A C++ exception would enter the program's `catch (...)`, and longjmp alone would skip its
// destructors. So this is a forced unwind, as in pthread_exit. The C++ runtime cannot catch a
// foreign exception while another exception is being handled: it calls std::terminate before the
// first statement of `catch (...)`, as it does at a `noexcept` function. An exception is kept
// active, and the terminate handler completes the exit.

#include "libraries/bsplib/unwind.hpp"

#include <cxxabi.h>
#include <unwind.h>

#include <atomic>
#include <csetjmp>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <typeinfo>
#include <utility>

namespace lpf::bsplib {
namespace {

struct UnwindTarget {
  std::jmp_buf registers;
  std::uintptr_t frame_address;
  _Unwind_Exception foreign_exception;
};

thread_local constinit UnwindTarget* target = nullptr;

thread_local constinit bool is_unwinding = false;
thread_local constinit bool is_sentinel_active = false;

/// The exception that is active during the unwinding. Leaving a handler of the program ends it,
/// and leaves that handler's exception active instead.
struct Sentinel {
  ~Sentinel() { is_sentinel_active = false; }
};

bool has_destructor_thrown() {
  return std::uncaught_exceptions() > 0 ||
         (is_sentinel_active && *abi::__cxa_current_exception_type() != typeid(Sentinel));
}

std::mutex handler_mutex;
unsigned unwinding_thread_count = 0;
std::atomic<std::terminate_handler> program_handler;

[[noreturn]] void handle_terminate() {
  if (is_unwinding && !has_destructor_thrown()) std::longjmp(target->registers, 1);
  program_handler.load()();
  std::abort();
}

void install_terminate_handler() {
  const std::lock_guard lock(handler_mutex);
  if (unwinding_thread_count++ > 0) return;
  program_handler = std::get_terminate();
  std::set_terminate(handle_terminate);
}

void restore_terminate_handler() {
  const std::lock_guard lock(handler_mutex);
  if (--unwinding_thread_count == 0 && std::get_terminate() == handle_terminate) {
    std::set_terminate(program_handler);
  }
}

/// Enters a handler and never completes it. __cxa_end_catch() undoes this.
void activate_sentinel() {
  std::jmp_buf registers;
  if (setjmp(registers) != 0) return;
  try {
    throw Sentinel();
  } catch (const Sentinel&) {
    is_sentinel_active = true;
    std::longjmp(registers, 1);
  }
}

_Unwind_Reason_Code stop_at_target(int /*version*/, _Unwind_Action actions,
                                   _Unwind_Exception_Class /*exception_class*/,
                                   _Unwind_Exception* /*exception*/, _Unwind_Context* frame,
                                   void* /*argument*/) {
  // The unwinder reports the end of the stack at code without unwind tables.
  if ((actions & _UA_END_OF_STACK) != 0 || _Unwind_GetCFA(frame) > target->frame_address) {
    std::longjmp(target->registers, 1);
  }
  return _URC_NO_REASON;
}

}  // namespace

// It needs a frame of its own, with no destructors, because the unwinding passes through it.
[[gnu::noinline]] bool call_until_unwound(void (*function)()) {
  UnwindTarget local_target{};
  local_target.frame_address = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  target = &local_target;
  if (setjmp(local_target.registers) == 0) {
    function();
  } else {
    abi::__cxa_end_catch();
    restore_terminate_handler();
  }
  target = nullptr;
  return std::exchange(is_unwinding, false);
}

void unwind_to_caller() {
  install_terminate_handler();
  activate_sentinel();
  is_unwinding = true;
  _Unwind_ForcedUnwind(&target->foreign_exception, stop_at_target, nullptr);
  std::abort();
}

}  // namespace lpf::bsplib
