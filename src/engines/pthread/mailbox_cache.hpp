#pragma once

#include <deque>
#include <list>

#include "engines/pthread/thread_transport.hpp"

namespace lpf {

/// The mailboxes and transports of one section, from a process-wide cache. A section ends with no
/// packet in flight, so the next one with the same `nprocs` can continue on its transports.
class CachedMailboxes {
 public:
  struct Entry {
    explicit Entry(Pid nprocs);

    MailboxRegion region;
    std::deque<ThreadTransport> transports;
  };

  /// Throws std::bad_alloc.
  explicit CachedMailboxes(Pid nprocs);
  CachedMailboxes(const CachedMailboxes&) = delete;
  CachedMailboxes& operator=(const CachedMailboxes&) = delete;
  ~CachedMailboxes();

  [[nodiscard]] Entry& get_entry() { return entry_.front(); }

 private:
  /// One node, which moves to and from the cache without an allocation.
  std::list<Entry> entry_;
};

}  // namespace lpf
