#include "slow_destructor.hpp"

#include <unistd.h>

#include <cstdio>
#include <mutex>
#include <set>
#include <string>

namespace {

struct PendingWrites {
  ~PendingWrites() {
    // Longer than the second that Open MPI waits before it sends SIGTERM.
    if (!pids.empty() && !pids.contains(0)) usleep(1'500'000);
    for (const unsigned pid : pids)
      std::fputs("complete", std::fopen(("log." + std::to_string(pid)).c_str(), "w"));
  }

  std::mutex mutex;
  std::set<unsigned> pids;
} pending_writes;

}  // namespace

void write_log_at_exit(unsigned pid) {
  const std::lock_guard lock(pending_writes.mutex);
  pending_writes.pids.insert(pid);
}
