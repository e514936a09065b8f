#pragma once

#include <optional>
#include <vector>

#include "engines/pthread/thread_transport.hpp"
#include "engines/shm/shared_segment.hpp"
#include "support/topology.hpp"
#include "transport/engine.hpp"

namespace lpf::hybrid {

/// What the threads of one rank share. A *host* is a set of ranks that share a segment, and is
/// identified by its lowest rank; a rank that cannot share memory is a host of its own.
struct NodeContext {
  /// Collective.
  explicit NodeContext(const EngineContext& context);

  const Pid first_pid;
  const Pid thread_count;
  const bool is_oversubscribed;
  /// By thread; empty unless they are pinned.
  std::vector<CpuBinding> bindings;
  /// By pid.
  std::vector<TopologyLocation> locations;
  /// By pid: the partition in `segment`, or no_peer on other hosts.
  std::vector<Pid> partition_indices;
  /// Empty if no other rank is on this host.
  std::optional<shm::SharedSegment> segment;
  std::optional<MailboxRegion> mailbox_region;
  /// To every other rank of this host.
  bool has_cma = true;
  /// These two describe the whole job.
  bool has_shared_hosts = false;
  bool has_several_hosts = false;
};

}  // namespace lpf::hybrid
