// Lists libfabric's providers for lpfinfo, best first.

#include "engines/ofi/providers.hpp"
#include "transport/local_rails.hpp"

int main() try {
  const lpf::ofi::ProviderEnvironment environment;
  const auto providers = lpf::ofi::query_providers();
  for (const lpf::ofi::ProviderInfo& provider : providers) {
    fmt::print("{}: {} {}{}{}\n", provider.name, provider.info->domain_attr->name, provider.address,
               (provider.info->caps & FI_RMA) != 0 ? "" : " (no RMA)",
               provider.is_host_local ? " (this host only)" : "");
  }
  lpf::print_device_choice(lpf::ofi::to_network_devices(providers), lpf::read_settings());
} catch (const std::exception& error) {
  std::puts(error.what());
}
