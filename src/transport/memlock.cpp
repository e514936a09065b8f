#include "transport/memlock.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include "support/raii.hpp"

namespace lpf {
namespace {

/// Containers often have a low limit and CAP_IPC_LOCK, which lifts it, unless it was granted in a
/// user namespace. This asks the kernel without touching a page.
bool can_lock(std::size_t size) {
  const MappedMemory pages = map_pages(size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
  return pages && mlock2(pages.get(), size, MLOCK_ONFAULT) == 0;
}

}  // namespace

std::optional<std::size_t> get_memlock_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_cur == RLIM_INFINITY || can_lock(limit.rlim_cur + getpagesize())) return {};
  return limit.rlim_cur;
}

}  // namespace lpf
