#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace verbs_mock {

/// One device, with one port. VERBS_MOCK is a space-separated list of devices, each as
/// NAME,KEY=VALUE,FLAG,... with the members below as keys and flags; or "none".
struct DeviceConfig {
  /// A device named "far" is local to none of the process's CPUs.
  std::string name;
  /// Separated by ";": an address, "v1/" and an address, "-" for a gap, or "!" for an unreadable
  /// entry. A link-local address has no route.
  std::string gids = "fe80::1;::ffff:10.0.0.1";
  /// Hexadecimal, and separated by ";". A limited member reaches no peer.
  std::string pkeys = "ffff";
  /// Otherwise a limited member of a partition reaches no peer.
  bool has_full_member_peers = false;
  bool no_access = false;
  bool down = false;
  bool iwarp = false;
  bool infiniband = false;
  bool old_kernel = false;        ///< Requires ibv_fork_init.
  bool drops_keepalives = false;  ///< Writes without data or immediate data fail.
  bool delays_writes =
      false;                  ///< A write is visible only after the next request on its queue pair.
  bool is_silent = false;     ///< Its requests never complete.
  bool requires_grh = false;  ///< Sets IBV_QPF_GRH_REQUIRED, and drops packets without a GRH.
  bool prints_counts = false;  ///< On closing: the bytes of its RMA to relaxed-ordering regions.
  std::size_t network = 0;     ///< Devices reach only those with an equal value.
  std::size_t speed = 32;      ///< As active_speed, on four lanes.
  // Any other value in an address vector is an error.
  std::size_t service_level = 0;
  std::size_t traffic_class = 0;
  std::size_t arp_timeouts = 0;  ///< The transitions to RTR that fail first, on each queue pair.
  std::size_t mtu = 4096;
  std::size_t max_message_size = std::size_t{1} << 31;
  // ibv_query_device does not report these three.
  std::size_t max_queue_depth = 1024;
  std::size_t max_cq_entries = 32767;
  std::size_t max_inline_size = 220;
  std::size_t link_down_at = 0;  ///< The number of the first work request that fails.
  std::size_t memlock = 0;       ///< On the first device: RLIMIT_MEMLOCK, enforced even for root.
};

[[nodiscard]] const std::vector<DeviceConfig>& get_device_configs();

[[nodiscard]] std::vector<std::string> split_string(const std::string& text, char separator);

}  // namespace verbs_mock
