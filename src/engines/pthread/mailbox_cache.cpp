#include "engines/pthread/mailbox_cache.hpp"

#include <pthread.h>

#include <algorithm>
#include <mutex>

#include "support/annotations.hpp"

namespace lpf {
namespace {

/// Bounds the sum of `nprocs` over all entries, and so their address space to 160 MiB.
constexpr Pid max_cached_transport_count = 512;

struct MailboxCache {
  std::mutex mutex;
  /// The most recently used comes first.
  std::list<CachedMailboxes::Entry> entries;
  Pid transport_count = 0;
};

MailboxCache& get_cache() {
  static const NeverDestroyed cache([] {
    // No other thread may hold the lock during a fork.
    const auto unlock_cache = [] { get_cache().mutex.unlock(); };
    pthread_atfork([] { get_cache().mutex.lock(); }, unlock_cache, unlock_cache);
    return new MailboxCache;
  }());
  return cache.get();
}

}  // namespace

CachedMailboxes::Entry::Entry(Pid nprocs) : region(nprocs) {
  for (Pid pid = 0; pid < nprocs; ++pid) transports.emplace_back(region, pid);
}

CachedMailboxes::CachedMailboxes(Pid nprocs) {
  MailboxCache& cache = get_cache();
  std::unique_lock lock(cache.mutex);
  const auto found = std::ranges::find(cache.entries, nprocs,
                                       [](const Entry& entry) { return entry.region.nprocs; });
  if (found == cache.entries.end()) {
    lock.unlock();
    entry_.emplace_back(nprocs);
    return;
  }
  entry_.splice(entry_.end(), cache.entries, found);
  cache.transport_count -= nprocs;
  get_entry().region.set_active(true);
}

CachedMailboxes::~CachedMailboxes() {
  MailboxRegion& region = get_entry().region;
  if (region.nprocs > max_cached_transport_count) return;
  region.set_active(false);
  MailboxCache& cache = get_cache();
  const std::lock_guard lock(cache.mutex);
  cache.entries.splice(cache.entries.begin(), entry_);
  cache.transport_count += region.nprocs;
  while (cache.transport_count > max_cached_transport_count) {
    cache.transport_count -= cache.entries.back().region.nprocs;
    cache.entries.pop_back();
  }
}

}  // namespace lpf
