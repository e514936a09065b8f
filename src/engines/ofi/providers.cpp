#include "engines/ofi/providers.hpp"

#include <arpa/inet.h>
#include <rdma/providers/fi_prov.h>

#include <net/if_arp.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <tuple>

#include "engines/ofi/message_streams.hpp"
#include "support/sockets.hpp"

namespace lpf::ofi {
namespace {

/// Below 1.18, efa does not use the RDMA of its older devices.
std::uint32_t get_api_version() {
  return std::min<std::uint32_t>(
      {FI_VERSION(1, 18), FI_VERSION(FI_MAJOR_VERSION, FI_MINOR_VERSION), fi_version()});
}

Info query_info(std::uint64_t capabilities) {
  const Info hints(fi_allocinfo());
  if (!hints) throw std::bad_alloc();
  hints->caps = capabilities;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  hints->domain_attr->mr_mode =
      FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  fi_info* list = nullptr;
  const int result = fi_getinfo(get_api_version(), nullptr, nullptr, 0, hints.get(), &list);
  if (result != -FI_ENODATA) check_result(result, "fi_getinfo");
  return Info(list);
}

/// These emulate in software what tcp does in the kernel.
bool is_slow(const ProviderInfo& provider) {
  return provider.name.starts_with("sockets") || provider.name.find("ofi_rxd") != std::string::npos;
}

/// In libfabric 1.17, the provider net does the same without a layer, and is a third faster.
bool is_layered_tcp(const ProviderInfo& provider) {
  return provider.name.starts_with("tcp;") || provider.name.starts_with("net;");
}

// With this buffer, a send to a full socket completes at once, but leaves only when we next poll.
constexpr std::array staging_variables{"FI_TCP_STAGING_SBUF_SIZE", "FI_NET_STAGING_SBUF_SIZE"};

/// Before LPF's first call of libfabric, which defines its parameters when it reads them.
bool is_staging_disabled() {
  char* value = nullptr;
  return fi_param_get_str(nullptr, "provider", &value) == -FI_ENOENT &&
         std::ranges::all_of(staging_variables, [](const char* name) {
           const char* size = std::getenv(name);
           return size != nullptr && std::string_view(size) == "0";
         });
}

/// By default a send may complete while its bytes, or their retransmission, need this process to
/// poll (fi_cq(3)). Where they do not, FI_TRANSMIT_COMPLETE would only add an acknowledgement.
bool needs_transmit_completion(std::string_view name, bool has_staging) {
  const std::string_view core_name = name.substr(0, name.find(';'));
  const bool is_tcp = (core_name == "tcp" || core_name == "net") && !name.ends_with("ofi_rxd");
  return is_tcp ? has_staging : core_name != "shm";
}

/// It does not exist for a virtual interface.
std::string get_sysfs_directory(const ProviderInfo& provider) {
  const fid_nic* nic = provider.info->nic;
  if (nic != nullptr && nic->bus_attr != nullptr && nic->bus_attr->bus_type == FI_BUS_PCI) {
    const fi_pci_attr& pci = nic->bus_attr->attr.pci;
    return fmt::format("/sys/bus/pci/devices/{:04x}:{:02x}:{:02x}.{:x}", pci.domain_id, pci.bus_id,
                       pci.device_id, pci.function_id);
  }
  return fmt::format("/sys/class/{}/{}/device",
                     provider.name.starts_with("verbs") ? "infiniband" : "net",
                     provider.info->domain_attr->name);
}

/// As of a VPN. It has no link of its own, and so adds no bandwidth.
bool is_tunnel(const ProviderInfo& provider) {
  int type = 0;
  std::ifstream(fmt::format("/sys/class/net/{}/type", provider.info->domain_attr->name)) >> type;
  return type == ARPHRD_NONE;
}

/// Empty unless `text` is an IP address.
std::string parse_address(const std::string& text) {
  std::string bytes(sizeof(in6_addr), '\0');
  const int family = text.find(':') == std::string::npos ? AF_INET : AF_INET6;
  return inet_pton(family, text.c_str(), bytes.data()) == 1 ? bytes : "";
}

}  // namespace

ProviderEnvironment::ProviderEnvironment() {
  const auto add_variable = [&](const char* name, const char* value) {
    if (std::getenv(name) == nullptr && setenv(name, value, 0) == 0) added_names_.push_back(name);
  };
  // That cache hooks the allocator, and may outlive its pages. Our registrations end with the slot.
  // Its monitor stays enabled, since opx does not open without one.
  add_variable("FI_MR_CACHE_MAX_COUNT", "0");
  for (const char* name : staging_variables) add_variable(name, "0");
  // By default ofi_rxm uses a rendezvous above 128 KiB, which a full fragment's headers exceed.
  add_variable("FI_OFI_RXM_SAR_LIMIT", "147456");
}

ProviderEnvironment::~ProviderEnvironment() {
  for (const char* name : added_names_) unsetenv(name);
}

std::vector<ProviderInfo> query_providers() {
  static const bool has_staging = !is_staging_disabled();
  std::vector<ProviderInfo> providers;
  for (const std::uint64_t capabilities : std::array<std::uint64_t, 2>{FI_MSG | FI_RMA, FI_MSG}) {
    const Info list = query_info(capabilities);
    for (const fi_info* each = list.get(); each != nullptr; each = each->next) {
      const std::string_view name = each->fabric_attr->prov_name;
      ProviderInfo provider{
          Info(fi_dupinfo(each)),
          fmt::format("{}, {}", name, fi_tostr(&each->addr_format, FI_TYPE_ADDR_FORMAT)),
          each->fabric_attr->name, "", name == "shm"};
      if (!provider.info) throw std::bad_alloc();
      if (needs_transmit_completion(name, has_staging))
        provider.info->tx_attr->op_flags |= FI_TRANSMIT_COMPLETE;
      if (each->src_addr != nullptr &&
          (each->addr_format == FI_SOCKADDR_IN || each->addr_format == FI_SOCKADDR_IN6)) {
        provider.address =
            format_numeric_host(static_cast<const sockaddr*>(each->src_addr), each->src_addrlen);
        provider.is_host_local = is_loopback(provider.address);
      }
      const auto is_duplicate = [&](const ProviderInfo& other) {
        return other.name == provider.name && other.fabric == provider.fabric &&
               other.address == provider.address &&
               (!provider.address.empty() ||
                std::string_view(other.info->domain_attr->name) == each->domain_attr->name);
      };
      // Its max_msg_size is that of an RMA; a send is limited to one MTU (fi_efa(7)).
      if (provider.fabric == "efa-direct") continue;
      // A link-local address contains an interface index, which is invalid on other hosts.
      if (!provider.address.starts_with("fe80") && std::ranges::none_of(providers, is_duplicate) &&
          each->ep_attr->max_msg_size >= max_message_size)
        providers.push_back(std::move(provider));
    }
  }
  std::ranges::stable_sort(providers, {}, [](const ProviderInfo& provider) {
    return std::tuple(is_slow(provider), provider.is_host_local, is_layered_tcp(provider),
                      is_tunnel(provider));
  });
  for (ProviderInfo& provider : providers) {
    const auto is_same_kind = [&](const ProviderInfo& other) {
      return other.name == provider.name && other.is_host_local == provider.is_host_local;
    };
    provider.priority = std::ranges::find_if(providers, is_same_kind) - providers.begin();
  }
  return providers;
}

std::vector<NetworkDevice> to_network_devices(const std::vector<ProviderInfo>& providers) {
  std::vector<NetworkDevice> devices;
  for (const ProviderInfo& provider : providers) {
    const fi_info& info = *provider.info;
    const bool has_link = info.nic != nullptr && info.nic->link_attr != nullptr;
    devices.push_back({.kind = provider.name + (provider.is_host_local ? " on " + get_host_name()
                                                : is_tunnel(provider)  ? " in a tunnel"
                                                                       : ""),
                       .port = info.domain_attr->name,
                       .subnet = provider.fabric,
                       .address = parse_address(provider.address),
                       .rate = has_link ? info.nic->link_attr->speed / 1'000'000 : 0,
                       .priority = provider.priority,
                       .description = fmt::format("{}, {} {}", provider.name,
                                                  info.domain_attr->name, provider.address),
                       .sysfs_directory = get_sysfs_directory(provider),
                       .locks_memory = (info.domain_attr->mr_mode & FI_MR_LOCAL) != 0});
  }
  return devices;
}

}  // namespace lpf::ofi
