// The hybrid engine: threads in a rank, shared memory in a host, and a network engine between
// hosts.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engines/hybrid/hybrid_transport.hpp"
#include "engines/registry.hpp"
#include "support/error.hpp"
#include "support/plugin_loader.hpp"

namespace lpf::hybrid {
namespace {

bool has_mpi(const EngineContext& context) {
  return context.bootstrap.get_mpi_communicator() != nullptr;
}

/// Whether the bootstrap can carry the network's start-up.
bool is_applicable(const EngineInfo& engine, const EngineContext& context) {
  return has_mpi(context) || !engine.has_mpi_transport;
}

void open_network(const EngineInfo& engine, bool is_requested, const EngineContext& context,
                  Transports& transports) {
  decltype(&lpf_create_transports) create_transports = nullptr;
  run_collectively(context.bootstrap, [&] {
    // Without an RDMA device, MPI's own TCP is better tested, and needs no other library. But a
    // progress thread cannot call most programs' MPI.
    const bool can_use_mpi =
        has_mpi(context) && !find_engine(context.settings.engine)->has_async_messages;
    const bool needs_device =
        engine.requires_rdma_device || (engine.prefers_rdma_device && can_use_mpi);
    if (!is_requested && needs_device && !has_rdma_device()) raise_error("there is no RDMA device");
    const std::string path = get_plugin_path(".", fmt::format("engine-{}.so", engine.name));
    if (!std::filesystem::exists(path))
      raise_error("the engine {} was not built: {}", engine.name, engine.install_hint);
    create_transports =
        &load_function<decltype(lpf_create_transports)>(path, "lpf_create_transports");
  });
  Transports created;
  create_transports(context, created);
  transports = std::move(created);
}

/// Collective. Best first.
std::vector<const EngineInfo*> list_networks(const EngineContext& context) {
  std::vector<const EngineInfo*> networks;
  for (auto engine = engines.rbegin(); engine != engines.rend(); ++engine) {
    if (engine->is_network && is_applicable(*engine, context)) networks.push_back(&*engine);
  }
  if (context.bootstrap.allreduce_and(has_libfabric_device()))
    std::ranges::stable_sort(networks, {}, [](const auto* each) { return each->name != "ofi"; });
  return networks;
}

/// Collective. Opens the network that the user named, or else the first that works on every rank.
/// Returns its name and the reason for it.
std::string select_network(const EngineContext& context, Transports& transports) {
  if (const std::string& name = context.settings.network; !name.empty()) {
    const EngineInfo* engine = find_engine(name);
    if (engine == nullptr || !engine->is_network)
      throw CollectiveError(fmt::format("{}={} is not a network", env::network, name));
    if (is_applicable(*engine, context)) {
      open_network(*engine, true, context, transports);
      return name + " (as requested)";
    }
  }
  std::string rejection_reasons;
  for (const EngineInfo* engine : list_networks(context)) {
    try {
      open_network(*engine, false, context, transports);
      return fmt::format("{} (the first that works{})", engine->name, rejection_reasons);
    } catch (const CollectiveError& error) {
      rejection_reasons += fmt::format("; not {}: {}", engine->name, error.what());
    }
  }
  throw CollectiveError("no network works" + rejection_reasons);
}

void log_routes(const Bootstrap& bootstrap, const NodeContext& node, const std::string& network) {
  std::vector<unsigned> cpus;
  for (const CpuBinding& binding : node.bindings) cpus.push_back(binding.cpu);
  std::string routes = node.thread_count > 1 ? "; in this rank: threads" : "";
  if (node.segment) {
    routes += "; on this host: shared memory, and large messages ";
    routes += node.has_cma ? "in one copy" : "through rings";
    if (!node.has_cma && !bootstrap.survives_peer_failure())
      routes += ", since a trial copy failed";
    routes += node.segment->get_heap(0).empty() ? "; allocations are private"
                                                : "; allocations are mapped";
  }
  if (node.has_several_hosts) routes += "; to other hosts: " + network;
  log_info("hybrid: rank {} has processes {} to {}, on the host of rank {}{}{}", bootstrap.rank,
           node.first_pid, node.first_pid + node.thread_count - 1,
           node.locations[node.first_pid].host,
           cpus.empty() ? "" : fmt::format(", CPUs {}", fmt::join(cpus, ",")), routes);
}

}  // namespace
}  // namespace lpf::hybrid

void lpf_create_transports(const lpf::EngineContext& context, lpf::Transports& transports) {
  using namespace lpf::hybrid;
  const auto node = std::make_shared<NodeContext>(context);
  lpf::Transports network(node->thread_count);
  const std::string description = node->has_several_hosts ? select_network(context, network) : "";
  if (context.settings.log_level > 0) log_routes(context.bootstrap, *node, description);
  for (lpf::Pid thread = 0; thread < node->thread_count; ++thread)
    transports.push_back(
        std::make_unique<HybridTransport>(node, thread, std::move(network[thread])));
}
