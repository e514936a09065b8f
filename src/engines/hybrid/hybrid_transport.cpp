#include "engines/hybrid/hybrid_transport.hpp"

#include "support/affinity.hpp"

namespace lpf::hybrid {
namespace {

/// Every transport in the job can carry the fragments, since relayed packets cross several.
TransportLimits combine_limits(const NodeContext& node, const Transport* network) {
  const TransportLimits& local = node.has_shared_hosts ? shm::shm_limits : thread_limits;
  if (network == nullptr) return local;
  TransportLimits limits = network->limits;
  limits.max_fragment_size = std::min(limits.max_fragment_size, local.max_fragment_size);
  limits.max_eager_size =
      std::min(std::max(limits.max_eager_size, local.max_eager_size), limits.max_fragment_size / 2);
  return limits;
}

}  // namespace

HybridTransport::HybridTransport(std::shared_ptr<NodeContext> node, Pid thread_index,
                                 std::unique_ptr<Transport> network)
    : Transport(node->first_pid + thread_index, static_cast<Pid>(node->locations.size()),
                combine_limits(*node, network.get())),
      node_(std::move(node)),
      network_(std::move(network)),
      first_pid_(node_->first_pid),
      local_wait_policy_(get_mailbox_wait_policy(node_->is_oversubscribed)),
      threads_(*node_->mailbox_region, thread_index) {
  if (node_->segment)
    shm_.emplace(*node_->segment, node_->partition_indices[pid], node_->is_oversubscribed);
}

template <typename Self, typename Call>
auto HybridTransport::select_transport(Self& self, Pid peer, Call&& call) {
  if (const Pid thread = peer - self.first_pid_; thread < self.threads_.nprocs)
    return call(self.threads_, thread);
  if (const Pid partition = self.node_->partition_indices[peer]; partition != no_peer)
    return call(*self.shm_, partition);
  return call(*self.network_, peer);
}

template <typename Call>
void HybridTransport::start_operation(Pid peer, Call&& call) {
  select_transport(*this, peer, [&]<typename Selected>(Selected& transport, Pid index) {
    if (std::is_same_v<Selected, Transport>) is_network_busy_ = true;
    call(transport, index);
  });
}

PeerAttributes HybridTransport::get_attributes(Pid peer) const {
  PeerAttributes attributes = select_transport(
      *this, peer,
      [](const Transport& transport, Pid index) { return transport.get_attributes(index); });
  attributes.eager_threshold = std::min(attributes.eager_threshold, limits.max_eager_size);
  attributes.location = node_->locations[peer];
  return attributes;
}

void HybridTransport::send_packet(Pid peer, PacketHeader header, Segment* segments,
                                  Completion& completion) {
  start_operation(peer, [&](auto& transport, Pid index) {
    transport.send_packet(index, header, segments, completion);
  });
}

PollResult HybridTransport::poll(Pid peer, Fragment& fragment) {
  return select_transport(*this, peer, [&]<typename Selected>(Selected& transport, Pid index) {
    // The packet may depend on this process's operations on the other transports.
    if (!std::is_same_v<Selected, shm::ShmTransport> && shm_) shm_->progress();
    if (!std::is_same_v<Selected, Transport> && is_network_busy_)
      is_network_busy_ = network_->progress();
    return transport.poll(index, fragment);
  });
}

std::byte* HybridTransport::map_remote_range(Pid peer, std::uintptr_t address, std::size_t size) {
  return select_transport(*this, peer, [&](auto& transport, Pid index) {
    return transport.map_remote_range(index, address, size);
  });
}

RemoteDescriptor HybridTransport::get_remote_descriptor(Pid peer, MemoryHandle* memory, Bytes part,
                                                        Access access) {
  return select_transport(*this, peer, [&](auto& transport, Pid index) {
    return transport.get_remote_descriptor(index, memory, part, access);
  });
}

void HybridTransport::start_rma(Pid peer, Direction direction, const TransferDescriptor* transfers,
                                Completion& completion) {
  start_operation(peer, [&](auto& transport, Pid index) {
    transport.start_rma(index, direction, transfers, completion);
  });
}

void HybridTransport::start_two_sided(Pid peer, Direction direction,
                                      const TransferDescriptor* transfers, Completion& completion) {
  start_operation(peer, [&](auto& transport, Pid index) {
    transport.start_two_sided(index, direction, transfers, completion);
  });
}

bool HybridTransport::progress() {
  const bool is_shm_busy = shm_ && shm_->progress();
  is_network_busy_ = network_ && network_->progress();
  return threads_.progress() || is_shm_busy || is_network_busy_;
}

bool HybridTransport::poll_libraries() {
  // A request for a staged copy does not end a sleep in another transport, so those are timed.
  return (network_ && network_->poll_libraries()) || shm_;
}

bool HybridTransport::awaits_network(Pid peer) const {
  if (!network_) return false;
  return peer == no_peer ? is_network_busy_ : node_->partition_indices[peer] == no_peer;
}

WaitPolicy HybridTransport::get_wait_policy(Pid peer) const {
  return awaits_network(peer) ? network_->get_wait_policy(peer) : local_wait_policy_;
}

void HybridTransport::wait_for_event(Pid peer, const Backoff::SleepLimits& sleep_limits) {
  if (awaits_network(peer)) return network_->wait_for_event(peer, sleep_limits);
  if (peer == no_peer) return Transport::wait_for_event(peer, sleep_limits);
  select_transport(*this, peer, [&](auto& transport, Pid index) {
    transport.wait_for_event(index, sleep_limits);
  });
}

void HybridTransport::attach_thread() {
  if (!node_->bindings.empty()) set_affinity({node_->bindings[threads_.pid].cpu});
  if (network_) network_->attach_thread();
}

}  // namespace lpf::hybrid
