// The ibverbs engine: RDMA over InfiniBand or RoCE.

#include <algorithm>

#include "engines/ibverbs/ibverbs_transport.hpp"
#include "transport/rails.hpp"
#include "transport/shared_endpoint.hpp"

namespace lpf::verbs {
namespace {

/// Longer than the retries of a queue pair, whose error names both addresses.
constexpr std::chrono::seconds connectivity_timeout{10};

/// Collective. One for each thread of this rank in `context.layout`.
Transports create_transports(const EngineContext& context, const std::shared_ptr<Device>& device) {
  const Pid first_pid = context.layout.get_first_pid(context.bootstrap.rank);
  const Pid thread_count = context.layout.get_thread_count(context.bootstrap.rank);
  const auto budgets = allgather_values(context.bootstrap, device->buffer_budget / thread_count);
  const BufferConfig config(context.layout.get_process_count(), std::ranges::min(budgets));
  Transports created;
  run_collectively(context.bootstrap, [&] {
    for (Pid pid = first_pid; pid < first_pid + thread_count; ++pid)
      created.push_back(std::make_unique<VerbsTransport>(context, pid, device, config));
  });
  return created;
}

/// Collective.
Transports open_rail(const EngineContext& context, const PortSelection& selection,
                     const RailRequest& request) {
  Bootstrap& bootstrap = context.bootstrap;
  Pid max_thread_count = 0;
  for (Pid rank = 0; rank < bootstrap.rank_count; ++rank)
    max_thread_count = std::max(max_thread_count, context.layout.get_thread_count(rank));
  std::shared_ptr<Device> device;
  run_collectively(bootstrap, [&] {
    device = std::make_shared<Device>(selection, request.rail_count,
                                      request.sequence_number * max_thread_count,
                                      context.settings.log_level > 0);
  });
  const Pid thread_count = context.layout.get_thread_count(bootstrap.rank);
  // The limit is per port, since each device has its own cache of queue pair contexts.
  const std::size_t pair_count =
      request.port_rail_count * thread_count * (context.layout.get_process_count() - thread_count);
  if (bootstrap.allreduce_and(thread_count == 1 ||
                              pair_count <= context.settings.max_queue_pair_count)) {
    return create_transports(context, device);
  }
  if (device->is_verbose) {
    log_info("the threads of rank {} share their queue pairs on {}", bootstrap.rank,
             selection.port.name);
  }
  return create_shared_transports(
      context, [&](const EngineContext& ranks) { return create_transports(ranks, device); });
}

}  // namespace
}  // namespace lpf::verbs

void lpf_create_transports(const lpf::EngineContext& context, lpf::Transports& transports) {
  using namespace lpf;
  using namespace lpf::verbs;
  std::vector<PortSelection> candidates;
  const auto query_devices = [&] {
    const std::vector<Port> ports = query_ports();
    candidates = find_candidates(ports, context.settings.infiniband);
    if (candidates.empty())
      throw std::runtime_error(format_no_port_error(ports, context.settings.infiniband));
    return to_network_devices(candidates);
  };
  const auto open_candidate = [&](const RailRequest& request) {
    return open_rail(context, candidates[request.device_index], request);
  };
  transports = connect_rails(context, {query_devices, open_candidate, connectivity_timeout});
}
