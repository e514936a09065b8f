#pragma once

#include <infiniband/verbs.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/error.hpp"
#include "support/raii.hpp"
#include "support/settings.hpp"
#include "transport/memlock.hpp"
#include "transport/rail_plan.hpp"

// The RDMA ports of this host, their addresses, and the limit on locked memory.

namespace lpf::verbs {

using Context = Handle<ibv_context, ibv_close_device>;
using ProtectionDomain = Handle<ibv_pd, ibv_dealloc_pd>;

[[nodiscard]] inline std::string format_errno(int error_number = errno) {
  return std::generic_category().message(error_number);
}

/// For the calls that return 0, an error number, or -1 with errno set.
inline void check_status(int status, const char* call) {
  if (status != 0) raise_error("{} failed: {}", call, format_errno(status < 0 ? errno : status));
}

/// For the calls that return null with errno set.
template <typename Object>
Object* check_not_null(Object* object, const char* call) {
  check_status(object == nullptr ? -1 : 0, call);
  return object;
}

/// In order of preference. Two processes can communicate only with GIDs of the same type.
enum class GidType { infiniband, ipv4, ipv6, ipv4_link_local, ipv6_link_local, roce_v1, count };

struct Gid {
  unsigned index;
  ibv_gid value;
  GidType type;
};

/// A P_Key without its membership bit; also the mask for that.
inline constexpr unsigned default_partition = 0x7fff;

struct Partition {
  unsigned pkey_index;
  unsigned number = default_partition;
};

struct Port {
  std::string device_name;
  /// As in "mlx5_0 port 1"; only the device's name if `number` is 0.
  std::string name;
  /// 0 for a whole device that is unusable.
  unsigned number = 0;
  /// Empty if the port is usable.
  std::string error_message;
  /// In Mbit/s; 0 if it is unknown.
  std::uint64_t rate = 0;
  /// Those to try, best first.
  std::vector<Partition> partitions;
  ibv_device_attr device_attributes{};
  ibv_port_attr attributes{};
  std::vector<Gid> gids;
};

struct PortSelection {
  Port port;
  Gid gid;
  ibv_mtu mtu;
  Partition partition;
  unsigned service_level;
  unsigned traffic_class;
};

[[nodiscard]] std::string_view to_string(GidType type);
[[nodiscard]] std::string to_string(const ibv_gid& gid);
[[nodiscard]] std::string to_string(const PortSelection& selection);

[[nodiscard]] constexpr unsigned get_mtu_size(ibv_mtu mtu) { return 128U << mtu; }

/// Every port of every device, usable or not.
[[nodiscard]] std::vector<Port> query_ports();

/// Throws if there is no such device, or it does not open.
[[nodiscard]] Context open_device(const std::string& name);

/// The selections that `overrides` allow, best first.
[[nodiscard]] std::vector<PortSelection> find_candidates(const std::vector<Port>& ports,
                                                         const PortOverrides& overrides);

/// In the same order.
[[nodiscard]] std::vector<NetworkDevice> to_network_devices(
    const std::vector<PortSelection>& candidates);

/// Why there is no candidate, with a hint.
[[nodiscard]] std::string format_no_port_error(const std::vector<Port>& ports,
                                               const PortOverrides& overrides);

/// For an error message: the current errno, the limit, and how to raise it.
[[nodiscard]] std::string format_memlock_error();

}  // namespace lpf::verbs
