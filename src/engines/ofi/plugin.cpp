// The ofi engine: libfabric's reliable endpoints.

#include <algorithm>

#include "engines/ofi/ofi_transport.hpp"
#include "support/sockets.hpp"
#include "transport/rails.hpp"
#include "transport/shared_endpoint.hpp"

namespace lpf::ofi {
namespace {

using Blobs = std::vector<std::string>;

/// A provider may wait for an unreachable peer without an error, exactly as for a slow one.
constexpr std::chrono::seconds retry_timeout{60};

/// Collective. One for each thread of this rank in `context.layout`.
Transports create_transports(const EngineContext& context, const ProviderInfo& provider) {
  Bootstrap& bootstrap = context.bootstrap;
  std::vector<Endpoint> endpoints;
  const Blobs rank_infos = allgather_results(bootstrap, [&] {
    Blobs fields{to_bytes(generate_random_value<std::uint64_t>())};
    while (endpoints.size() < context.layout.get_thread_count(bootstrap.rank))
      fields.push_back(endpoints.emplace_back(*provider.info).get_address());
    return pack_blobs(fields);
  });
  const auto table = std::make_shared<AddressTable>();
  for (const std::string& rank_info : rank_infos) {
    const Blobs fields = unpack_blobs(rank_info);
    table->token ^= from_bytes<std::uint64_t>(fields.at(0));
    table->addresses.insert(table->addresses.end(), fields.begin() + 1, fields.end());
  }
  Transports transports;
  run_collectively(bootstrap, [&] {
    for (Pid pid = 0; pid < table->addresses.size(); ++pid)
      endpoints.front().check_address(pid, table->addresses[pid]);
    Pid pid = context.layout.get_first_pid(bootstrap.rank);
    for (Endpoint& endpoint : endpoints) {
      transports.push_back(std::make_unique<OfiTransport>(pid++, std::move(endpoint), table,
                                                          context.layout.is_oversubscribed));
    }
  });
  return transports;
}

/// Collective.
Transports open_rail(const EngineContext& context, const ProviderInfo& provider) try {
  return create_transports(context, provider);
} catch (const CollectiveError& error) {
  if (context.layout.get_process_count() == context.bootstrap.rank_count) throw;
  // An endpoint may take a hardware context, and a device can have fewer than the host has threads.
  Transports transports = create_shared_transports(
      context, [&](const EngineContext& ranks) { return create_transports(ranks, provider); });
  if (context.settings.log_level > 0) {
    log_info("the threads of rank {} share an endpoint on {}, since {}", context.bootstrap.rank,
             provider.info->domain_attr->name, error.what());
  }
  return transports;
}

}  // namespace
}  // namespace lpf::ofi

void lpf_create_transports(const lpf::EngineContext& context, lpf::Transports& transports) {
  using namespace lpf;
  using namespace lpf::ofi;
  const ProviderEnvironment environment;
  std::vector<ProviderInfo> providers;
  const auto query_devices = [&] {
    providers = query_providers();
    if (providers.empty()) {
      raise_error(
          "libfabric has no provider with reliable endpoints and messages of {} bytes; check "
          "FI_PROVIDER and fi_info",
          max_message_size);
    }
    std::stable_partition(providers.begin(), providers.end(), [&](const ProviderInfo& provider) {
      return !provider.address.empty() &&
             provider.address == context.bootstrap.get_routable_address();
    });
    return to_network_devices(providers);
  };
  const auto open_provider = [&](const RailRequest& request) {
    return open_rail(context, providers[request.device_index]);
  };
  transports = connect_rails(
      context,
      {.query_devices = query_devices, .open_rail = open_provider, .retry_timeout = retry_timeout});
}
