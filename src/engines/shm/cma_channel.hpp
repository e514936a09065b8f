#pragma once

#include <sys/types.h>

#include <deque>

#include "engines/shm/mailbox.hpp"
#include "engines/shm/shared_segment.hpp"

namespace lpf::shm {

/// A word of one process, on which the others test cross-memory attach (CMA).
struct CmaProbeTarget {
  pid_t process_id;
  const std::uint64_t* address;
  /// Random, since `process_id` is a different process in another PID namespace.
  std::uint64_t value;
};

/// Whether the kernel lets this process read and write that one.
[[nodiscard]] bool probe_cma(const CmaProbeTarget& target);

/// RMA between the address spaces of a host, in one copy by the kernel.
///
/// Even after probe_cma() a copy fails if the target is no longer dumpable (EPERM), or if the pages
/// are a driver's (EFAULT). The target then expects nothing in its rings, but it progresses until
/// the origin's FIN. So the origin requests it to copy one chunk at a time, to or from the origin's
/// staging buffer.
class CmaChannel {
 public:
  CmaChannel(const SharedSegment& segment, MailboxEndpoint& mailboxes, Pid pid)
      : segment_(segment),
        mailboxes_(mailboxes),
        pid_(pid),
        control_(segment.get_partition_control(pid)) {}

  /// The key of a remote descriptor is the target's process id.
  void start_copy(Pid target, Direction direction, const TransferDescriptor& transfer,
                  Completion& completion);

  /// Serves a peer's request, and advances the staged copies. Returns whether any is incomplete.
  /// Throws if a chunk is not accessible to its own process either.
  bool progress() {
    if (has_request()) serve_request();
    while (!staged_copies_.empty() && advance_copy(staged_copies_.front()))
      staged_copies_.pop_front();
    return !staged_copies_.empty();
  }

  /// Sequentially consistent, so that a request is either seen here or wakes this process.
  [[nodiscard]] bool has_request() const { return control_.requester.load() != 0; }

 private:
  struct StagedCopy {
    Pid target;
    /// To the memory of `target`.
    Access access;
    std::span<std::byte> remaining;
    std::uint64_t remote_address;
    Completion* completion;
    enum { unprepared, prepared, requested } state = unprepared;
  };

  void serve_request();
  /// Returns whether `copy` is complete.
  bool advance_copy(StagedCopy& copy);

  const SharedSegment& segment_;
  MailboxEndpoint& mailboxes_;
  const Pid pid_;
  PartitionControl& control_;
  std::deque<StagedCopy> staged_copies_;
};

}  // namespace lpf::shm
