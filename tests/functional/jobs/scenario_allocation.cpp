// Scenarios with allocated slots.
#include <lpf/memory.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "scenario.hpp"
#include "support/system_call_filter.h"

namespace lpf::test {

/// allocate SIZE COUNT: each process writes to up to COUNT allocations, and prints how many it got.
void allocate_until_failure(const TestProcess& self) {
  const std::size_t size = get_integer_argument(1);
  std::size_t count = 0;
  self.sync();
  for (; count < get_integer_argument(2); ++count) {
    void* pointer = nullptr;
    lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
    const lpf_err_t result = lpf_allocate_global(self.ctx, size, &pointer, &slot);
    if (result == LPF_ERR_OUT_OF_MEMORY) break;
    SUCCEED(result);
    std::fill_n(static_cast<char*>(pointer), size, 1);
  }
  self.sync();
  print_line("%zu", count);
}

/// Moves large messages in an allocation, and in a slot inside it. Cross-memory attach would kill.
void transfer_without_cma(const TestProcess& self) {
  constexpr std::size_t size = 1 << 20;
  void* pointer = nullptr;
  lpf_memslot_t allocated = LPF_INVALID_MEMSLOT;
  SUCCEED(lpf_allocate_global(self.ctx, 2 * size, &pointer, &allocated));
  const std::span bytes(static_cast<char*>(pointer), 2 * size);
  const lpf_memslot_t inner = self.register_global(pointer, 2 * size);
  // A child that frees its copy must leave the parent's contents.
  bytes.back() = 1;
  const pid_t child = fork();
  if (child == 0) _exit(lpf_free_global(self.ctx, allocated));
  REQUIRE(waitpid(child, nullptr, 0) == child && bytes.back() == 1);
  REQUIRE(filter_system_call(SYS_process_vm_readv, SECCOMP_RET_KILL_PROCESS) &&
          filter_system_call(SYS_process_vm_writev, SECCOMP_RET_KILL_PROCESS));
  for (const lpf_memslot_t slot : {allocated, inner}) {
    for (const bool is_put : {true, false}) {
      std::ranges::fill(bytes, self.pid);
      self.transfer_to_next(is_put, slot, 0, size, size);
      self.sync();
      REQUIRE(std::ranges::count(bytes.last(size), self.get_previous_pid()) == size);
    }
  }
}

}  // namespace lpf::test
