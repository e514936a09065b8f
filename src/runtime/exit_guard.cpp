#include "runtime/exit_guard.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <mutex>

#include "support/error.hpp"

namespace lpf {
namespace {

/// Sharded by pid, so that the threads of a section do not share a cache line.
struct alignas(2 * cache_line) ProcessCount {
  std::atomic<int> value = 0;
};
constinit std::array<ProcessCount, 64> running_counts;
thread_local constinit Pid innermost_pid = 0;

std::atomic<int>& get_running_count(Pid pid) {
  return running_counts[pid % running_counts.size()].value;
}

/// Threads that call exit together each pop handlers off one list, and the first to find it empty
/// ends the process with its own status. So there are several copies, and each replaces itself.
constexpr int exit_handler_copies = 32;

void fail_exit_in_section(int status, void* /*unused*/) {
  if (std::ranges::none_of(running_counts, [](const auto& count) { return count.value > 0; }))
    return;
  on_exit(fail_exit_in_section, nullptr);
  std::_Exit(report_exit_in_section(status));
}

/// Registered this early, the handler runs after the program's own and its static destructors.
[[gnu::constructor]] void register_exit_handler() {
  for (int copy = 0; copy < exit_handler_copies; ++copy) on_exit(fail_exit_in_section, nullptr);
  // A child of fork is in none of its parent's sections.
  pthread_atfork(nullptr, nullptr, [] {
    for (ProcessCount& count : running_counts) count.value = 0;
  });
}

}  // namespace

RunningSection::RunningSection(Pid pid) : pid_(innermost_pid, pid) { ++get_running_count(pid); }
RunningSection::~RunningSection() { --get_running_count(innermost_pid); }

int report_exit_in_section(int status) {
  static std::mutex first_caller;
  first_caller.lock();
  log_error("process {} called exit({}) inside a section", innermost_pid, status);
  flush_stdio_at_exit();
  return status % 256 != 0 ? status : EXIT_FAILURE;
}

}  // namespace lpf
