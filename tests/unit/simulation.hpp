// The real exchange among any number of processes, on a transport that only queues and counts.
#pragma once

#include <functional>
#include <vector>

#include "support/thresholds.hpp"
#include "transport/transport.hpp"

namespace lpf::test {

/// How many bytes of records one process has for another; 0 for none.
using Traffic = std::function<std::size_t(Pid from, Pid to)>;

struct Counts {
  /// The longest chain of messages, each sent after the one before had arrived.
  unsigned round_count = 0;
  std::size_t max_sent_count = 0;
  /// The most processes that one sent to or received from.
  std::size_t max_peer_count = 0;
  /// The most that the processes of one host sent to other hosts, together and singly.
  std::size_t max_remote_count_per_host = 0;
  std::size_t max_remote_count_per_process = 0;
  /// Within hosts, in all: the cache lines that another process reads, and those from another
  /// domain.
  std::size_t line_count = 0;
  std::size_t cross_domain_line_count = 0;
  /// The most for one host: the mailbox pages that are touched, and the pairs of a local and a
  /// remote process that communicate.
  std::size_t max_mailbox_size_per_host = 0;
  std::size_t max_connection_count_per_host = 0;
  /// Whether every send buffer arrived once, whole and in order, and all got the reduced SyncFlags.
  bool is_correct = true;
};

struct SimulationOptions {
  Thresholds thresholds = {};
  /// If it is one of the processes, it exits instead of sending.
  Pid exiting_pid = no_peer;
  /// Whether a process sends the same bytes to each target.
  bool has_equal_contents = false;
  /// Small, so that relay packets have several segments and all-to-all fits in memory.
  std::size_t first_segment_size = 32;
};

/// One exchange, with a process at each of `locations`.
[[nodiscard]] Counts simulate_exchange(const std::vector<TopologyLocation>& locations,
                                       const Traffic& traffic,
                                       const SimulationOptions& options = {});

/// One run of a plan that puts a word to each of six neighbours, on a periodic grid of `extent`
/// cubed hosts. It sets `max_sent_count` and `is_correct`.
[[nodiscard]] Counts simulate_grid_plan(Pid extent);

/// What one process's queue and exchange hold before any message.
[[nodiscard]] std::size_t measure_idle_size(const std::vector<TopologyLocation>& locations);

/// Numbered host by host.
[[nodiscard]] std::vector<TopologyLocation> make_hosts(Pid hosts, Pid processes_each);

}  // namespace lpf::test
