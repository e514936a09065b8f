#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <string>
#include <vector>

#include "support/error.hpp"
#include "support/raii.hpp"
#include "transport/rail_plan.hpp"

#define LPF_OFI(call, ...) ::lpf::ofi::check_result(call(__VA_ARGS__), #call)

namespace lpf::ofi {

inline void check_result(long result, const char* call) {
  if (result < 0) raise_error("{} failed: {}", call, fi_strerror(static_cast<int>(-result)));
}

using Info = Handle<fi_info, fi_freeinfo>;

/// A provider on one of this host's interfaces.
struct ProviderInfo {
  Info info;
  /// With the address format. Processes can communicate only if it is equal.
  std::string name;
  /// Such as the subnet.
  std::string fabric;
  /// The IP address, if the interface has one.
  std::string address;
  bool is_host_local;
  /// The index of the best provider with this name and reach.
  unsigned priority = 0;
};

/// While it exists, the environment has LPF's defaults for libfabric, which reads some at its first
/// call and others when an endpoint opens. The program's MPI and its children do not inherit them.
class ProviderEnvironment {
 public:
  ProviderEnvironment();
  ProviderEnvironment(const ProviderEnvironment&) = delete;
  ProviderEnvironment& operator=(const ProviderEnvironment&) = delete;
  ~ProviderEnvironment();

 private:
  std::vector<const char*> added_names_;
};

/// Those that FI_PROVIDER allows, best first. Needs a ProviderEnvironment.
[[nodiscard]] std::vector<ProviderInfo> query_providers();

/// In the same order.
[[nodiscard]] std::vector<NetworkDevice> to_network_devices(
    const std::vector<ProviderInfo>& providers);

}  // namespace lpf::ofi
