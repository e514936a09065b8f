// Scenarios in which a process fails or starts child processes.
#include <lpf/abort.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <vector>

#include "scenario.hpp"

// A child of fork cannot reach what the other threads hold, which LeakSanitizer would call a leak.
static bool is_forked = false;
extern "C" int __lsan_is_turned_off() { return is_forked ? 1 : 0; }

namespace lpf::test {

/// misuse put|get pid|slot|local|remote SIZE: process 2 sends process 1 an invalid message, and
/// prints its slot. The offset on the invalid side is 4321.
void post_invalid_message(const TestProcess& self) {
  const std::string_view error_kind = get_argument(2);
  const std::size_t size = get_integer_argument(3);
  std::vector<char> memory(size + 4321);
  const lpf_memslot_t valid_slot = self.register_global(memory.data(), memory.size());
  const lpf_memslot_t short_slot = self.register_global(memory.data(), memory.size() - 1);
  const lpf_memslot_t stale_slot = self.register_global(memory.data(), memory.size());
  SUCCEED(lpf_deregister(self.ctx, stale_slot));
  self.sync();
  if (self.pid == 2) {
    const lpf_pid_t peer = error_kind == "pid" ? 77 : 1;
    const lpf_memslot_t local = error_kind == "local" ? short_slot : valid_slot;
    const lpf_memslot_t remote = error_kind == "slot"     ? stale_slot
                                 : error_kind == "remote" ? short_slot
                                                          : valid_slot;
    const std::size_t local_offset = error_kind == "local" ? 4321 : 0;
    const std::size_t offset = 4321 - local_offset;
    print_line("slot %zu", error_kind == "local" ? local : remote);
    if (get_argument(1) == "put") {
      lpf_put(self.ctx, local, local_offset, peer, remote, offset, size, LPF_MSG_DEFAULT);
    } else {
      lpf_get(self.ctx, peer, remote, offset, local, local_offset, size, LPF_MSG_DEFAULT);
    }
  }
  // However often it fails, the reason is to be printed once.
  for (int i = 0; i < 3; ++i) static_cast<void>(self.try_sync());
}

/// leave METHOD PID: process PID terminates after one superstep, while the others sync.
void terminate_one_process(const TestProcess& self) {
  run_exchange(self.ctx, self.pid, self.nprocs);
  self.sync();
  if (self.pid != get_integer_argument(2)) {
    REQUIRE(!self.try_sync());
    return;
  }
  const std::string_view method = get_argument(1);
  if (method == "throw") throw std::runtime_error("user exception");
  if (method == "pthread_exit") pthread_exit(nullptr);
  if (method == "exit0") std::exit(0);
  if (method == "exit3") std::exit(3);
  if (method == "_exit0") _exit(0);
  if (method == "crash") raise(SIGSEGV);
  if (method == "kill") raise(SIGKILL);
  if (method == "abort") {
    std::atexit([] { print_line("an exit handler ran"); });
    std::printf("unflushed output");
    lpf_abort(self.ctx);
  }
  REQUIRE(method == "return");
}

/// Prints "running", and syncs until it is stopped.
void sync_forever(const TestProcess& self) {
  self.sync();
  if (self.pid == 0) print_line("running");
  while (self.try_sync()) usleep(1000);
}

/// children COMMAND: with a message pending, the first and the last process fork a child that
/// calls exit, and pass COMMAND to system.
void start_children(const TestProcess& self) {
  constexpr std::size_t size = 2 << 20;
  std::vector<char> memory(2 * size, static_cast<char>(self.pid));
  const lpf_memslot_t slot = self.register_global(memory.data(), memory.size());
  for (const lpf_pid_t parent : {0U, self.nprocs - 1}) {
    memory.back() = -1;
    self.transfer_to_next(true, slot, 0, size, size);
    if (self.pid == parent) {
      const pid_t child = fork();
      if (child == 0) {
        is_forked = true;
        std::exit(memory.front() == static_cast<char>(self.pid) ? 7 : 1);
      }
      int status = 0;
      REQUIRE(waitpid(child, &status, 0) == child);
      REQUIRE(WIFEXITED(status) && WEXITSTATUS(status) == 7);
      REQUIRE(std::system(get_argument(1).data()) == 0);
    }
    self.sync();
    REQUIRE(memory.back() == static_cast<char>(self.get_previous_pid()));
  }
}

}  // namespace lpf::test
