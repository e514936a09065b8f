// Sections as lambdas. An expectation that fails on any process, in any address space, fails the
// current test.
#pragma once

#include <gtest/gtest.h>
#include <lpf/core.h>
#include <lpf/plan.h>

#include <cstring>
#include <span>
#include <type_traits>

#include "bytes.hpp"

#define EXPECT_BYTES(actual, expected) \
  EXPECT_EQ(::lpf::test::format_difference(actual, expected), "")

namespace lpf::test {

/// Message sizes below, between and above the protocol thresholds of all engines.
inline constexpr std::size_t eager_size = 8;
inline constexpr std::size_t rendezvous_size = (1 << 20) + 4099;
inline constexpr std::size_t message_sizes[] = {eager_size, 1001, 70'001, rendezvous_size};

enum class Operation { put, get };
inline constexpr Operation operations[] = {Operation::put, Operation::get};

/// The source location in the test that called a helper.
struct CallSite {
  CallSite(const char* file_name = __builtin_FILE(), int line_number = __builtin_LINE())
      : file(file_name), line(line_number) {}
  const char* file;
  int line;
};

void expect_code(lpf_err_t actual, lpf_err_t expected, CallSite caller = {});
/// Expects LPF_ERR_FATAL, and `text` in lpf_last_error().
void expect_error(lpf_err_t result, std::string_view text, CallSite caller = {});

/// Redirects registered buffers to memory other than the host's; see tests/gpu.
class MemoryBackend {
 public:
  /// Called before a vector is registered.
  virtual void add_buffer(lpf_pid_t pid, ByteView buffer) = 0;
  virtual void* translate_address(const void* address, std::size_t size) = 0;
  virtual void before_sync() = 0;
  virtual void after_sync() = 0;

 protected:
  ~MemoryBackend() = default;
};
inline MemoryBackend* memory_backend = nullptr;

/// A position in a slot.
struct SlotOffset {
  SlotOffset(lpf_memslot_t handle, std::size_t byte_offset = 0)
      : slot(handle), offset(byte_offset) {}
  lpf_memslot_t slot;
  std::size_t offset;
};

struct Allocation {
  lpf_memslot_t slot;
  std::span<std::uint8_t> bytes;
};

/// One process of a section. Calls without "try" in their name expect LPF_SUCCESS.
struct TestProcess {
  lpf_t ctx = LPF_ROOT;
  lpf_pid_t pid = 0;
  lpf_pid_t nprocs = 1;

  [[nodiscard]] lpf_pid_t get_last_pid() const { return nprocs - 1; }
  [[nodiscard]] lpf_pid_t get_next_pid() const { return (pid + 1) % nprocs; }
  [[nodiscard]] lpf_pid_t get_previous_pid() const { return (pid + get_last_pid()) % nprocs; }

  void resize(std::size_t slots, std::size_t messages, CallSite caller = {}) const;
  /// Resizes and syncs.
  void reserve(std::size_t slots, std::size_t messages, CallSite caller = {}) const;

  lpf_memslot_t register_global(const void* buffer, std::size_t size, CallSite caller = {}) const;
  lpf_memslot_t register_local(const void* buffer, std::size_t size, CallSite caller = {}) const;
  template <typename T>
  lpf_memslot_t register_global(const std::vector<T>& buffer, CallSite caller = {}) const {
    return register_global(add_to_backend(buffer), buffer.size() * sizeof(T), caller);
  }
  template <typename T>
  lpf_memslot_t register_local(const std::vector<T>& buffer, CallSite caller = {}) const {
    return register_local(add_to_backend(buffer), buffer.size() * sizeof(T), caller);
  }
  template <typename T>
  const void* add_to_backend(const std::vector<T>& buffer) const {
    const ByteView bytes(reinterpret_cast<const std::uint8_t*>(buffer.data()),
                         buffer.size() * sizeof(T));
    if (memory_backend != nullptr) memory_backend->add_buffer(pid, bytes);
    return buffer.data();
  }
  Allocation allocate_global(std::size_t size, CallSite caller = {}) const;
  void deregister(lpf_memslot_t slot, CallSite caller = {}) const;

  /// A put to `peer`, or a get from it.
  [[nodiscard]] lpf_err_t try_transfer(Operation operation, lpf_pid_t peer, SlotOffset from,
                                       SlotOffset to, std::size_t size) const;
  void transfer(Operation operation, lpf_pid_t peer, SlotOffset from, SlotOffset to,
                std::size_t size, CallSite caller = {}) const;
  /// Collective. Transfers `size` bytes from each process to the next.
  void transfer_to_next(Operation operation, SlotOffset from, SlotOffset to, std::size_t size,
                        CallSite caller = {}) const;

  void sync(CallSite caller = {}) const;
  void expect_sync_failure(CallSite caller = {}) const;

  void begin_capture(CallSite caller = {}) const;
  [[nodiscard]] lpf_plan_t end_capture(CallSite caller = {}) const;
  void start_plan(lpf_plan_t plan, CallSite caller = {}) const;
  void wait_for_plan(lpf_plan_t plan, CallSite caller = {}) const;
  /// Starts and waits.
  void run_plan(lpf_plan_t plan, CallSite caller = {}) const;
  void destroy_plan(lpf_plan_t plan, CallSite caller = {}) const;
  /// Collective. The plan of transfer_to_next().
  [[nodiscard]] lpf_plan_t capture_ring(Operation operation, SlotOffset from, SlotOffset to,
                                        std::size_t size, CallSite caller = {}) const;

  [[nodiscard]] lpf_machine_t probe(CallSite caller = {}) const;

  /// Collective. Copies process 0's bytes to all, leaving this context as it was.
  void broadcast(void* bytes, std::size_t size) const;

  /// Collective. Checks the context with a put and a get around the ring.
  void expect_usable(CallSite caller = {}) const;

  /// Runs `body(TestProcess)` in a new section. The other processes get a bytewise copy of `body`,
  /// so it must capture by value, and no pointers.
  template <typename Body>
  [[nodiscard]] lpf_err_t try_exec(lpf_pid_t count, const Body& body) const {
    static_assert(std::is_trivially_copyable_v<Body>);
    const lpf_spmd_t spmd = [](lpf_t inner, lpf_pid_t inner_pid, lpf_pid_t inner_nprocs,
                               lpf_args_t args) {
      const TestProcess self{inner, inner_pid, inner_nprocs};
      alignas(Body) std::byte copy[sizeof(Body)]{};
      if constexpr (!std::is_empty_v<Body>) {
        if (inner_pid == 0) std::memcpy(copy, args.input, sizeof copy);
        self.broadcast(copy, sizeof copy);
      }
      (*reinterpret_cast<const Body*>(copy))(self);
    };
    return lpf_exec(ctx, count, spmd, {&body, sizeof body, nullptr, 0, nullptr, 0});
  }

  /// Each process runs its own `body(TestProcess)`, which may capture anything.
  template <typename Body>
  [[nodiscard]] lpf_err_t try_rehook(const Body& body) const {
    return lpf_rehook(ctx, invoke_input<Body>, {&body, sizeof body, nullptr, 0, nullptr, 0});
  }

  template <typename Body>
  static void invoke_input(lpf_t inner, lpf_pid_t inner_pid, lpf_pid_t inner_nprocs,
                           lpf_args_t args) {
    (*static_cast<const Body*>(args.input))(TestProcess{inner, inner_pid, inner_nprocs});
  }
};

/// The process count of the job.
[[nodiscard]] lpf_pid_t get_machine_size();

/// Runs `body(TestProcess)` on the whole machine, as TestProcess::try_exec() does.
template <typename Body>
void run_section(const Body& body, CallSite caller = {}) {
  expect_code(TestProcess{}.try_exec(LPF_MAX_P, body), LPF_SUCCESS, caller);
}

/// Checks that LPF_ROOT can still run a section.
void expect_machine_usable(CallSite caller = {});

/// The section must return LPF_ERR_FATAL, and the next one must succeed.
template <typename Body>
void expect_section_failure(const Body& body, CallSite caller = {}) {
  expect_code(TestProcess{}.try_exec(LPF_MAX_P, body), LPF_ERR_FATAL, caller);
  expect_machine_usable(caller);
}

/// Calls `test(operation, size)` for puts and gets of each of `test_sizes`, naming the case in
/// failures.
template <typename Test>
void for_each_operation_and_size(const Test& test,
                                 std::span<const std::size_t> test_sizes = message_sizes) {
  for (const Operation operation : operations) {
    for (const std::size_t size : test_sizes) {
      SCOPED_TRACE((operation == Operation::put ? "put of " : "get of ") + std::to_string(size));
      test(operation, size);
    }
  }
}

}  // namespace lpf::test
