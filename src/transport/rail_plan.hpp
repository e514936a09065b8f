#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "support/types.hpp"

// A *rail* is a transport between all processes of a job, on one network device of each rank. This
// file selects the devices of the rails, and the rails of each process. It does no I/O.

namespace lpf {

/// One address of a network port.
struct NetworkDevice {
  /// Devices can communicate only if it is equal.
  std::string kind;
  /// Equal for the addresses of one port.
  std::string port;
  /// Devices with an equal subnet need no router.
  std::string subnet;
  /// The bytes of the IP address; empty if there is none.
  std::string address;
  /// In Mbit/s; 0 if the hardware reports none.
  std::uint64_t rate = 0;
  /// A kind with a lower value is tried first, whatever its rate.
  unsigned priority = 0;

  // Other ranks are not sent these.
  std::string description = {};
  std::string sysfs_directory = {};
  /// Whether its buffers count against the limit on locked memory.
  bool locks_memory = false;
};

/// Of one rank, or of all that have the same host and devices.
struct RankDevices {
  std::string host_name;
  /// Best first, in an order that does not depend on the rank's CPUs.
  std::vector<NetworkDevice> devices;
  Pid first_rank = 0;
};

/// For each RankDevices: the index of its device.
using RailDevices = std::vector<unsigned>;

/// Rails of one kind and rate, which are tested and used together.
using RailGroup = std::vector<RailDevices>;

/// The groups to try, best first. `ranks` each have a device. Throws a CollectiveError if no kind
/// is common to all.
[[nodiscard]] std::vector<RailGroup> plan_rails(const std::vector<RankDevices>& ranks,
                                                std::size_t max_rail_count);

/// Each stripe costs a registration and a connection.
inline constexpr std::size_t max_stripe_count = 4;

/// The rails over which large transfers to and from a process are striped. The first is its
/// *primary* rail.
struct RailAssignment {
  std::array<std::uint8_t, max_stripe_count> rails;
  std::uint8_t count;
};

struct ProcessLocality {
  /// Less than the number of processes.
  Pid host;
  /// Bit i is set if the device of rail i is local to the process's CPUs.
  std::uint32_t local_rails;
};

/// By pid. A primary rail is the local one that is primary for the fewest processes of the host.
/// Stripes use the other local rails, and then those that are primary for none of them.
[[nodiscard]] std::vector<RailAssignment> assign_rails(
    const std::vector<ProcessLocality>& processes, unsigned rail_count);

/// Of two different processes, the one whose primary rail carries their packets. The choice is
/// symmetric, so that one connection serves both directions, and credits are piggybacked.
[[nodiscard]] inline Pid select_route_owner(Pid first, Pid second) {
  return (first + second) % 2 == (first < second ? 1U : 0U) ? first : second;
}

}  // namespace lpf
