// The C functions behind bsp/bsp.h: BSPlib without a handle. A section begins and ends within one
// function, and every error aborts the program.

#include <bsp/bsp.h>
#include <ucontext.h>

#include <array>
#include <climits>
#include <cstdarg>
#include <cstdlib>
#include <mutex>

#include "libraries/bsplib/bsplib.hpp"
#include "libraries/bsplib/unwind.hpp"
#include "runtime/runtime.hpp"
#include "support/process_state.hpp"
#include "support/process_thread.hpp"

using namespace lpf;

namespace {

/// bsp_begin must return into the section, but lpf_exec returns only after it. So process 0 calls
/// lpf_exec in a fiber, which is suspended between bsp_begin and bsp_end.
struct Fiber {
  static constexpr std::size_t stack_size = 8 * mebibyte;

  MappedMemory stack =
      map_pages(stack_size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK);
  ucontext_t program_context{};
  ucontext_t exec_context{};
  Pid max_nprocs = 0;
  /// Empty until lpf_exec has returned.
  std::optional<lpf_err_t> result;
};

/// An entry of a thread's stack of nested sections.
struct SectionFrame {
  lpf_t ctx = nullptr;
  BSPlib* bsplib = nullptr;
  /// On the processes other than 0: the section's function runs, but has not called bsp_begin.
  bool awaits_begin = false;
  /// Of bsp_init, for the sections nested in this one.
  void (*spmd_function)() = nullptr;
  SectionFrame* parent = nullptr;
  /// Only on process 0.
  Fiber* fiber = nullptr;
};

/// Represents the program outside all sections.
thread_local constinit SectionFrame sequential_frame;
thread_local constinit SectionFrame* top_frame = nullptr;

/// Of the innermost section that this thread has begun; null outside.
[[gnu::tls_model("initial-exec")]] thread_local constinit BSPlib* current_bsplib = nullptr;

[[gnu::constructor]] void register_thread_state_reset() {
  reset_library_thread_state = [] {
    sequential_frame = {};
    top_frame = nullptr;
    current_bsplib = nullptr;
  };
}

SectionFrame& get_frame() { return top_frame != nullptr ? *top_frame : sequential_frame; }
lpf_t get_context(const SectionFrame& frame) { return frame.ctx != nullptr ? frame.ctx : LPF_ROOT; }

void pop_frame() {
  top_frame = top_frame->parent;
  current_bsplib = get_frame().bsplib;
}

[[noreturn, gnu::noinline]] void abort_program(std::string_view call, std::string_view reason) {
  std::fflush(stdout);
  log_error("{}{}: {}",
            current_bsplib != nullptr ? fmt::format("process {}: ", current_bsplib->pid) : "", call,
            reason);
  std::abort();
}

[[noreturn, gnu::noinline]] void abort_with_code(const char* call, bsplib_err_t code) {
  constexpr std::array reasons{"out of memory",
                               "the address is not registered; a bsp_push_reg needs a bsp_sync",
                               "the processes differ in their number of bsp_push_reg calls",
                               "the processes differ in their bsp_pop_reg calls",
                               "the processes differ in their tag size",
                               "a pointer is NULL",
                               "pid is not less than bsp_nprocs()",
                               "the range of offset and nbytes exceeds the remote area",
                               "the message queue is empty",
                               "a process has failed, or has ended the section"};
  abort_program(call, reasons.at(code - 1));
}

[[gnu::always_inline]] inline void require_success(const char* call, bsplib_err_t result) {
  if (result != BSPLIB_SUCCESS) [[unlikely]]
    abort_with_code(call, result);
}

[[gnu::always_inline]] inline void require_non_negative(const char* call, ptrdiff_t bitwise_or) {
  if (bitwise_or < 0) [[unlikely]]
    abort_program(call, "a pid, offset or size is negative");
}

[[gnu::always_inline]] inline BSPlib& get_bsplib(const char* call) {
  if (current_bsplib == nullptr) [[unlikely]]
    abort_program(call, "called outside bsp_begin and bsp_end");
  return *current_bsplib;
}

[[gnu::always_inline]] inline void add_transfer(const char* call, wire::Opcode opcode,
                                                bool is_buffered, ptrdiff_t pid, const void* ident,
                                                ptrdiff_t offset, const void* local,
                                                ptrdiff_t size) {
  BSPlib& bsplib = get_bsplib(call);
  if (size == 0) return;
  require_non_negative(call, pid | offset | size);
  require_success(call, bsplib.add_transfer(opcode, is_buffered, pid, ident, offset, local, size));
}

void run_process(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  SectionFrame worker_frame{.awaits_begin = true, .parent = top_frame};
  SectionFrame& frame = pid == 0 ? *top_frame : worker_frame;
  top_frame = &frame;
  frame.ctx = ctx;
  require_success("bsp_begin",
                  bsplib_create(ctx, pid, nprocs, get_settings().bsplib_is_safe ? 1 : 0,
                                get_settings().bsplib_max_unbuffered_count, &frame.bsplib));
  frame.bsplib->registrations.rejects_shared_statics = true;
  if (pid == 0) {
    swapcontext(&frame.fiber->exec_context, &frame.fiber->program_context);
    return;
  }
  try {
    if (bsplib::call_until_unwound(args.f_size > 0 ? args.f_symbols[0] : run_main))
      return pop_frame();
  } catch (const std::exception& error) {
    abort_program("an exception left the section", error.what());
  }
  abort_program("bsp_begin", fmt::format("process {} returned without calling bsp_end", pid));
}

void run_fiber() {
  const SectionFrame& parent = top_frame->parent != nullptr ? *top_frame->parent : sequential_frame;
  const std::size_t function_count = parent.spmd_function != nullptr ? 1 : 0;
  Fiber& fiber = *top_frame->fiber;
  fiber.result = lpf_exec(get_context(parent), fiber.max_nprocs, run_process,
                          {nullptr, 0, nullptr, 0, &parent.spmd_function, function_count});
}

void check_exit_status(int status, void* /*unused*/) {
  if (status == 0 && top_frame != nullptr && !is_forked_child())
    abort_program("bsp_begin", "the program ended without bsp_end");
}

void start_processes(Pid max_nprocs) {
  static std::once_flag once;
  std::call_once(once, [] { on_exit(check_exit_status, nullptr); });
  top_frame = new SectionFrame{.parent = top_frame, .fiber = new Fiber};
  Fiber& fiber = *top_frame->fiber;
  if (!fiber.stack) throw std::bad_alloc();
  fiber.max_nprocs = max_nprocs;
  getcontext(&fiber.exec_context);
  fiber.exec_context.uc_stack = {
      .ss_sp = fiber.stack.get(), .ss_flags = 0, .ss_size = Fiber::stack_size};
  fiber.exec_context.uc_link = &fiber.program_context;
  makecontext(&fiber.exec_context, run_fiber, 0);
  swapcontext(&fiber.program_context, &fiber.exec_context);
  if (fiber.result) abort_program("bsp_begin", "the processes could not be started");
}

}  // namespace

void lpf_bsp_init(void (*spmd_part)(void)) {
  if (spmd_part == nullptr) abort_program("bsp_init", "spmd_part is NULL");
  get_frame().spmd_function = spmd_part;
}

void lpf_bsp_begin(ptrdiff_t maxprocs) {
  constexpr const char* call = "bsp_begin";
  if (!std::exchange(get_frame().awaits_begin, false)) {
    if (maxprocs < 1)
      abort_program(
          call, fmt::format("maxprocs is {}, but a section needs at least one process", maxprocs));
    if (get_frame().spmd_function == nullptr && top_frame != nullptr)
      abort_program(call, "a nested section needs bsp_init first");
    if (get_frame().spmd_function == nullptr && !has_main_function())
      abort_program(call, "call bsp_init first, or link the executable with lpfcc");
    const auto max_nprocs = static_cast<Pid>(std::min<ptrdiff_t>(maxprocs, UINT_MAX));
    require_success(call, bsplib::translate_exceptions(call, [&] { start_processes(max_nprocs); }));
  }
  current_bsplib = top_frame->bsplib;
}

void lpf_bsp_end(void) {
  if (top_frame == nullptr || top_frame->awaits_begin)
    abort_program("bsp_end", "there was no bsp_begin");
  current_bsplib = nullptr;
  require_success("bsp_end", top_frame->bsplib->destroy());
  if (top_frame->fiber == nullptr) bsplib::unwind_to_caller();
  const std::unique_ptr<SectionFrame> frame(top_frame);
  const std::unique_ptr<Fiber> fiber(frame->fiber);
  swapcontext(&fiber->program_context, &fiber->exec_context);
  pop_frame();
  if (fiber->result != success) abort_with_code("bsp_end", BSPLIB_ERR_FATAL);
}

void lpf_bsp_abort(const char* format, va_list values) {
  std::fflush(stdout);
  if (format != nullptr) std::vfprintf(stderr, format, values);
  std::abort();
}

unsigned lpf_bsp_nprocs(void) {
  if (current_bsplib != nullptr) return current_bsplib->nprocs;
  lpf_machine_t machine{};
  if (lpf_probe(get_context(get_frame()), &machine) != success)
    abort_with_code("bsp_nprocs", BSPLIB_ERR_FATAL);
  return machine.p;
}

unsigned lpf_bsp_pid(void) { return get_bsplib("bsp_pid").pid; }
double lpf_bsp_time(void) { return get_bsplib("bsp_time").get_elapsed_seconds(); }
void lpf_bsp_sync(void) {
  require_success("bsp_sync", get_bsplib("bsp_sync").sync(__builtin_return_address(0)));
}

void lpf_bsp_push_reg(const void* ident, ptrdiff_t size) {
  require_non_negative("bsp_push_reg", size);
  require_success("bsp_push_reg", bsplib_push_reg(&get_bsplib("bsp_push_reg"), ident, size));
}

void lpf_bsp_pop_reg(const void* ident) {
  require_success("bsp_pop_reg", bsplib_pop_reg(&get_bsplib("bsp_pop_reg"), ident));
}

void lpf_bsp_put(ptrdiff_t pid, const void* src, const void* dst, ptrdiff_t offset,
                 ptrdiff_t nbytes) {
  add_transfer("bsp_put", wire::Opcode::put, true, pid, dst, offset, src, nbytes);
}

void lpf_bsp_hpput(ptrdiff_t pid, const void* src, const void* dst, ptrdiff_t offset,
                   ptrdiff_t nbytes) {
  add_transfer("bsp_hpput", wire::Opcode::put, false, pid, dst, offset, src, nbytes);
}

void lpf_bsp_get(ptrdiff_t pid, const void* src, ptrdiff_t offset, void* dst, ptrdiff_t nbytes) {
  add_transfer("bsp_get", wire::Opcode::get, true, pid, src, offset, dst, nbytes);
}

void lpf_bsp_hpget(ptrdiff_t pid, const void* src, ptrdiff_t offset, void* dst, ptrdiff_t nbytes) {
  add_transfer("bsp_hpget", wire::Opcode::get, false, pid, src, offset, dst, nbytes);
}

size_t lpf_bsp_set_tagsize(ptrdiff_t size) {
  require_non_negative("bsp_set_tagsize", size);
  return bsplib_set_tagsize(&get_bsplib("bsp_set_tagsize"), size);
}

void lpf_bsp_send(ptrdiff_t pid, const void* tag, const void* payload, ptrdiff_t nbytes) {
  require_non_negative("bsp_send", pid | nbytes);
  require_success("bsp_send", get_bsplib("bsp_send").send_message(pid, tag, payload, nbytes));
}

void lpf_bsp_qsize(size_t* nmessages, size_t* accum_nbytes) {
  bsplib_qsize(&get_bsplib("bsp_qsize"), nmessages, accum_nbytes);
}

size_t lpf_bsp_get_tag(void* tag) {
  size_t status = 0;
  bsplib_get_tag(&get_bsplib("bsp_get_tag"), &status, tag);
  return status;
}

void lpf_bsp_move(void* payload, ptrdiff_t reception_nbytes) {
  require_non_negative("bsp_move", reception_nbytes);
  require_success("bsp_move", get_bsplib("bsp_move").move_message(payload, reception_nbytes));
}

size_t lpf_bsp_hpmove(const void** tag_ptr, const void** payload_ptr) {
  return bsplib_hpmove(&get_bsplib("bsp_hpmove"), tag_ptr, payload_ptr);
}
