#include "engines/ibverbs/ports.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>

#include "support/serialize.hpp"

namespace lpf::verbs {
namespace {

void for_each_device(auto&& visit) {
  // Without RDMA in the kernel the call fails, which is equivalent to an empty list.
  const Handle<ibv_device*, ibv_free_device_list> list(ibv_get_device_list(nullptr));
  for (ibv_device** device = list.get(); device != nullptr && *device != nullptr; ++device)
    visit(*device);
}

GidType get_gid_type(const ibv_gid_entry& entry, const ibv_port_attr& attributes) {
  if (attributes.link_layer != IBV_LINK_LAYER_ETHERNET) return GidType::infiniband;
  if (entry.gid_type != IBV_GID_TYPE_ROCE_V2) return GidType::roce_v1;
  const auto address = std::bit_cast<in6_addr>(entry.gid);
  if (IN6_IS_ADDR_V4MAPPED(&address)) {
    const bool is_link_local = entry.gid.raw[12] == 169 && entry.gid.raw[13] == 254;
    return is_link_local ? GidType::ipv4_link_local : GidType::ipv4;
  }
  return IN6_IS_ADDR_LINKLOCAL(&address) ? GidType::ipv6_link_local : GidType::ipv6;
}

/// The encodings are those of PortInfo in the InfiniBand specification.
std::uint64_t get_rate(const ibv_port_attr& attributes) {
  // By the index of the bit that is set.
  constexpr std::array<std::uint64_t, 8> lane_counts{1, 4, 8, 12, 2};
  constexpr std::array<std::uint64_t, 8> lane_rates{2'500,  5'000,  10'000, 10'000,
                                                    14'000, 25'000, 50'000, 100'000};
  if (attributes.active_width == 0 || attributes.active_speed == 0) return 0;
  return lane_counts.at(std::countr_zero(attributes.active_width)) *
         lane_rates.at(std::countr_zero(attributes.active_speed));
}

/// Two limited members of a partition cannot communicate, so the first with full membership is the
/// best. Index 0 follows, for peers that are full members only there.
std::vector<Partition> find_partitions(ibv_context* context, const Port& port) {
  constexpr std::uint16_t full_member_bit = 0x8000;
  const auto query_pkey = [&](int index) -> std::uint16_t {
    __be16 pkey = 0;
    return ibv_query_pkey(context, port.number, index, &pkey) == 0 ? ntohs(pkey) : 0;
  };
  std::vector<Partition> partitions{{0, query_pkey(0) & default_partition}};
  for (int index = 0; index < port.attributes.pkey_tbl_len; ++index) {
    const std::uint16_t pkey = query_pkey(index);
    if (pkey <= full_member_bit) continue;
    if (index > 0)
      partitions.insert(partitions.begin(),
                        {static_cast<unsigned>(index), pkey & default_partition});
    break;
  }
  return partitions;
}

/// These kinds of address are the same on every network, and are not routed.
bool is_last_resort(GidType type) { return type >= GidType::ipv4_link_local; }

void query_port(ibv_context* context, Port& port) {
  port.name = fmt::format("{} port {}", port.device_name, port.number);
  if (const int error = ibv_query_port(context, port.number, &port.attributes); error != 0) {
    port.error_message = "cannot be queried: " + format_errno(error);
    return;
  }
  port.rate = get_rate(port.attributes);
  port.partitions = find_partitions(context, port);
  // An address vector has 8 bits for the index.
  const unsigned gid_count = std::min(port.attributes.gid_tbl_len, 256);
  for (unsigned index = 0; index < gid_count; ++index) {
    // The table has gaps, and in a container the entries of other namespaces cannot be read.
    ibv_gid_entry entry{};
    if (ibv_query_gid_ex(context, port.number, index, &entry, 0) != 0) continue;
    if (entry.gid.global.interface_id == 0) continue;
    port.gids.push_back({index, entry.gid, get_gid_type(entry, port.attributes)});
  }
  if (port.attributes.state != IBV_PORT_ACTIVE) {
    port.error_message =
        fmt::format("is not active ({}); check its cable, interface or subnet manager",
                    ibv_port_state_str(port.attributes.state));
  } else if (port.gids.empty()) {
    port.error_message = "has no GID; give its network interface an address";
  } else if (port.attributes.max_msg_sz == 0) {
    port.error_message = "reports a maximum message size of 0";
  }
}

void append_ports(ibv_device* device, std::vector<Port>& ports) {
  Port port;
  port.device_name = port.name = device->name;
  if (device->transport_type != IBV_TRANSPORT_IB) {
    ports.emplace_back(port).error_message = "is neither InfiniBand nor RoCE";
    return;
  }
  const Context context(ibv_open_device(device));
  if (!context || !ProtectionDomain(ibv_alloc_pd(context.get())) ||
      ibv_query_device(context.get(), &port.device_attributes) != 0) {
    ports.emplace_back(port).error_message =
        fmt::format("does not open ({}); check access to /dev/infiniband/{}", format_errno(),
                    static_cast<const char*>(device->dev_name));
    return;
  }
  for (port.number = 1; port.number <= port.device_attributes.phys_port_cnt; ++port.number)
    query_port(context.get(), ports.emplace_back(port));
}

/// Empty if `port` is usable and `overrides` allow it.
std::string get_rejection_reason(const Port& port, const PortOverrides& overrides) {
  if (!overrides.device.empty() && overrides.device != port.device_name)
    return fmt::format("is ruled out by {}={}", env::infiniband_device, overrides.device);
  if (port.number != 0 && overrides.port && *overrides.port != port.number)
    return fmt::format("is ruled out by {}={}", env::infiniband_port, *overrides.port);
  if (port.error_message.empty() && overrides.gid_index &&
      std::ranges::count(port.gids, *overrides.gid_index, &Gid::index) == 0) {
    return fmt::format("has no GID at {}={}", env::infiniband_gid_index, *overrides.gid_index);
  }
  if (port.error_message.empty() && overrides.pkey_index &&
      *overrides.pkey_index >= port.attributes.pkey_tbl_len) {
    return fmt::format("has no P_Key at {}={}", env::infiniband_pkey_index, *overrides.pkey_index);
  }
  return port.error_message;
}

}  // namespace

std::string_view to_string(GidType type) {
  constexpr std::array names{"InfiniBand",
                             "RoCE v2 on IPv4",
                             "RoCE v2 on IPv6",
                             "RoCE v2 on link-local IPv4",
                             "RoCE v2 on link-local IPv6",
                             "RoCE v1"};
  return names.at(static_cast<std::size_t>(type));
}

std::string to_string(const ibv_gid& gid) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET6, gid.raw, text.data(), text.size());
}

std::string to_string(const PortSelection& selection) {
  const Gid& gid = selection.gid;
  return fmt::format("{}, GID {} ({}, {}), MTU {}, P_Key index {}, {:g} Gbit/s",
                     selection.port.name, gid.index, to_string(gid.value), to_string(gid.type),
                     get_mtu_size(selection.mtu), selection.partition.pkey_index,
                     static_cast<double>(selection.port.rate) / 1000);
}

std::vector<Port> query_ports() {
  std::vector<Port> ports;
  for_each_device([&](ibv_device* device) { append_ports(device, ports); });
  return ports;
}

Context open_device(const std::string& name) {
  Context context;
  for_each_device([&](ibv_device* device) {
    if (name == device->name)
      context.reset(check_not_null(ibv_open_device(device), "ibv_open_device"));
  });
  if (!context) raise_error("the RDMA device {} no longer exists", name);
  return context;
}

std::vector<PortSelection> find_candidates(const std::vector<Port>& ports,
                                           const PortOverrides& overrides) {
  std::vector<PortSelection> candidates;
  for (const Port& port : ports) {
    if (!get_rejection_reason(port, overrides).empty()) continue;
    ibv_mtu mtu = port.attributes.active_mtu;
    while (overrides.mtu && get_mtu_size(mtu) > *overrides.mtu) mtu = static_cast<ibv_mtu>(mtu - 1);
    for (const Gid& gid : port.gids) {
      if (overrides.gid_index.value_or(gid.index) != gid.index) continue;
      for (const Partition& partition :
           overrides.pkey_index ? std::vector<Partition>{{*overrides.pkey_index}} : port.partitions)
        candidates.push_back(
            {port, gid, mtu, partition, overrides.service_level, overrides.traffic_class});
    }
  }
  std::ranges::stable_sort(candidates, {}, [](const PortSelection& candidate) {
    return std::pair(candidate.gid.type, UINT64_MAX - candidate.port.rate);
  });
  return candidates;
}

std::vector<NetworkDevice> to_network_devices(const std::vector<PortSelection>& candidates) {
  std::vector<NetworkDevice> devices;
  for (const PortSelection& candidate : candidates) {
    const GidType type = candidate.gid.type;
    const unsigned partition = candidate.partition.number;
    const std::string gid = to_bytes(candidate.gid.value);
    // A GID has no netmask, so the usual ones are assumed: /24 on IPv4, and else /64.
    devices.push_back({.kind = partition == default_partition
                                   ? std::string(to_string(type))
                                   : fmt::format("{}, partition {:#x}", to_string(type), partition),
                       .port = candidate.port.name,
                       .subnet = gid.substr(0, type == GidType::ipv4 ? 15 : 8),
                       .address = type == GidType::ipv4 || type == GidType::ipv6 ? gid : "",
                       .rate = candidate.port.rate,
                       .priority = is_last_resort(type) ? 1U : 0U,
                       .description = to_string(candidate),
                       .sysfs_directory = fmt::format("/sys/class/infiniband/{}/device",
                                                      candidate.port.device_name),
                       .locks_memory = true});
  }
  return devices;
}

std::string format_no_port_error(const std::vector<Port>& ports, const PortOverrides& overrides) {
  if (ports.empty()) {
    return "there is no RDMA device; load its kernel driver, install ibverbs-providers, and give a "
           "container /dev/infiniband";
  }
  std::vector<std::string> reasons;
  reasons.reserve(ports.size());
  for (const Port& port : ports)
    reasons.push_back(fmt::format("{} {}", port.name, get_rejection_reason(port, overrides)));
  return fmt::format("no RDMA port is usable: {}", fmt::join(reasons, "; "));
}

std::string format_memlock_error() {
  const std::string reason = format_errno();
  const auto limit = get_memlock_limit();
  if (!limit) return reason + "; there is no limit on locked memory";
  return fmt::format(
      "{}; the limit on locked memory is {} KiB; raise it with `ulimit -l unlimited`, in "
      "/etc/security/limits.conf, or in the settings of the batch system or container",
      reason, *limit / kibibyte);
}

}  // namespace lpf::verbs
