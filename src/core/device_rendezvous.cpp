#include "core/device_rendezvous.hpp"

#include <algorithm>

#include "gpu/vendors.hpp"

namespace lpf {
namespace {

/// A transport that fails to register device memory calls the runtime once per message, so the
/// kernel packs messages below this size.
constexpr std::size_t min_rdma_size = 256 * kibibyte;

/// Calls `visit(request, direction)` for the requests with an end on a GPU.
template <typename Visit>
void for_each_device_request(const RequestList& requests, Direction direction, Visit&& visit) {
  for (RendezvousRequest& request : requests) {
    if (request.route != DeviceRoute::none) visit(request, direction);
  }
}

template <typename Visit>
void for_each_origin_request(const PeerRendezvous& state, Visit&& visit) {
  for_each_device_request(state.origin_puts, Direction::outbound, visit);
  for_each_device_request(state.origin_gets, Direction::inbound, visit);
}

template <typename Visit>
void for_each_target_request(const PeerRendezvous& state, Visit&& visit) {
  for_each_device_request(state.target_puts, Direction::inbound, visit);
  for_each_device_request(state.target_gets, Direction::outbound, visit);
}

/// Marks the requests as complete. Both ends of a flow list the puts first.
std::vector<StagingPipeline::Range> take_staged_ranges(const RequestList& puts,
                                                       const RequestList& gets) {
  std::vector<StagingPipeline::Range> ranges;
  for (const RequestList* requests : {&puts, &gets}) {
    for (RendezvousRequest& request : *requests) {
      if (request.route != DeviceRoute::staged) continue;
      ranges.push_back({request.local + request.trim_offset, request.size - request.trim_offset,
                        request.device});
      request.mark_complete();
    }
  }
  return ranges;
}

std::uint32_t get_window_size(MessageQueue& queue) {
  return StagingPipeline::get_window_size(std::ranges::count_if(
      queue.get_active_pids(), [&](Pid pid) { return queue.get_peer(pid).has_rendezvous; }));
}

}  // namespace

DeviceRendezvous::DeviceRendezvous(Endpoint& endpoint, MessageQueue& queue)
    : window_size(get_window_size(queue)), endpoint_(endpoint), queue_(queue) {
  // An offer allows the origin to access the slot at once.
  if (queue.devices) queue.devices->wait_for_user_work();
}

bool DeviceRendezvous::needs_staging(const RendezvousRequest& request, Pid peer) const {
  return request.device != no_device &&
         (request.memory == nullptr || request.size < min_rdma_size ||
          get_locality(queue_, peer) != Locality::remote_host);
}

void DeviceRendezvous::append_offer(PacketBuilder& cts, Pid origin,
                                    const RendezvousRequest& request) {
  queue_.get_peer(origin).rendezvous.expects_routes = true;
  const Slot& slot = *queue_.slots.find(request.local_slot);
  const std::pair offered(origin, slot.handle);
  const bool starts_slot = std::exchange(last_offered_, offered) != offered;
  const Locality locality = get_locality(queue_, origin);
  const bool accepts_delegation =
      locality == Locality::same_host && slot.device == no_device && queue_.devices;
  cts.append_value(queue_.send_allocator,
                   Offer{static_cast<std::size_t>(request.local - slot.base),
                         needs_staging(request, origin), accepts_delegation, starts_slot});
  if (starts_slot) cts.append_value(queue_.send_allocator, describe_slot(queue_, slot, locality));
}

void DeviceRendezvous::read_offer(FragmentReader& cts, Pid target, std::uint32_t target_window_size,
                                  RendezvousRequest& request, Direction direction) {
  PeerRendezvous& state = queue_.get_peer(target).rendezvous;
  state.must_send_routes = true;
  state.staging_window_size = std::min(window_size, target_window_size);
  const auto offer = cts.read_value<Offer>();
  if (offer.starts_slot)
    mapped_slot_ = map_offered_slot(target, cts.read_value<SlotOffer>(), request.device);

  DeviceRoute route = DeviceRoute::completed;
  if (!request.is_complete() && mapped_slot_.base != nullptr) {
    add_direct_copy(request, direction,
                    {mapped_slot_.base + offer.slot_offset, mapped_slot_.device});
  } else if (!request.is_complete() && offer.accepts_delegation && can_delegate(request)) {
    route = DeviceRoute::delegated;
    state.expects_final_routes = true;
  } else if (!request.is_complete()) {
    const bool is_staged = offer.needs_staging || needs_staging(request, target);
    route = is_staged ? DeviceRoute::staged : DeviceRoute::transport;
  }
  apply_route(request, direction, route);
}

bool DeviceRendezvous::can_delegate(const RendezvousRequest& request) const {
  const Slot& slot = *queue_.slots.find(request.local_slot);
  return describe_unnamed_slot(queue_, slot, Locality::same_host).is_exported != 0;
}

MappedSlot DeviceRendezvous::map_offered_slot(Pid target, const SlotOffer& offer,
                                              int local_device) {
  if (offer.is_exported == 0) return {};
  const Locality locality = get_locality(queue_, target);
  if (!queue_.devices) {
    // A process without device slots of its own initialises no GPU for those of another.
    if (locality != Locality::same_process) return {};
    queue_.require_devices(gpu::query_pointer(reinterpret_cast<void*>(offer.address)).runtime);
  }
  return map_slot(queue_.devices->ipc_cache, offer, locality,
                  local_device != no_device ? local_device : queue_.devices->default_device);
}

void DeviceRendezvous::add_direct_copy(RendezvousRequest& request, Direction direction,
                                       MappedSlot remote) {
  MappedSlot source{request.local, request.device};
  MappedSlot destination = remote;
  if (direction == Direction::inbound) std::swap(source, destination);
  const std::size_t offset = request.trim_offset;
  queue_.devices->direct_copies.add_copy(
      {{destination.base + offset, source.base + offset, request.size - offset},
       destination.device,
       source.device});
}

void DeviceRendezvous::apply_route(RendezvousRequest& request, Direction direction,
                                   DeviceRoute route) {
  request.route = route;
  if (route == DeviceRoute::completed) request.mark_complete();
  if (route == DeviceRoute::transport && direction == Direction::inbound &&
      request.device != no_device) {
    queue_.devices->record_remote_write(request.device, request.local);
  }
}

void DeviceRendezvous::start() {
  for (const Pid pid : queue_.get_active_pids()) {
    for_each_device_request(queue_.get_peer(pid).rendezvous.pulled_puts, Direction::inbound,
                            [&](RendezvousRequest& put, Direction direction) {
                              if (put.is_complete()) return;
                              std::byte* source =
                                  pid == endpoint_.pid
                                      ? reinterpret_cast<std::byte*>(put.remote.address)
                                      : endpoint_.transport.map_remote_range(
                                            pid, put.remote.address, put.size);
                              add_direct_copy(put, direction, {source, no_device});
                              put.mark_complete();
                            });
  }
  if (queue_.devices) queue_.devices->direct_copies.run_copies(queue_.devices->streams);
  for (const Pid pid : queue_.get_active_pids()) {
    if (queue_.get_peer(pid).rendezvous.must_send_routes) send_routes(pid);
  }
}

void DeviceRendezvous::send_routes(Pid target) {
  PacketBuilder routes;
  for_each_origin_request(queue_.get_peer(target).rendezvous, [&](const RendezvousRequest& request,
                                                                  Direction /*direction*/) {
    routes.append_value(queue_.send_allocator, request.route);
    if (request.route != DeviceRoute::delegated) return;
    const Slot& slot = *queue_.slots.find(request.local_slot);
    routes.append_value(queue_.send_allocator,
                        describe_unnamed_slot(queue_, slot, Locality::same_host));
    routes.append_value(queue_.send_allocator, request.local - slot.base);
  });
  endpoint_.send_packet(target, PacketOpcode::device_routes, routes.finalize(), window_size);
}

bool DeviceRendezvous::test() {
  if (!receive_route_packets(peer_index_, &PeerRendezvous::expects_routes,
                             &DeviceRendezvous::read_routes) ||
      !receive_route_packets(final_peer_index_, &PeerRendezvous::expects_final_routes,
                             &DeviceRendezvous::read_final_routes)) {
    return false;
  }
  if (!pipeline_) start_pipeline();
  return pipeline_ && pipeline_->test();
}

template <typename Value>
Value DeviceRendezvous::read_route_value(Pid peer) {
  if (routes_.size() - routes_offset_ < sizeof(Value))
    raise_error("the device routes from process {} end after {} bytes", peer, routes_.size());
  const std::byte* cursor = routes_.data() + routes_offset_;
  routes_offset_ += sizeof(Value);
  return read_unaligned<Value>(cursor);
}

bool DeviceRendezvous::receive_route_packets(std::size_t& peer_index,
                                             bool PeerRendezvous::*is_expected,
                                             void (DeviceRendezvous::*read_packet)(Pid)) {
  for (; peer_index < queue_.get_active_pids().size(); ++peer_index) {
    const Pid pid = queue_.get_active_pids()[peer_index];
    PeerRendezvous& state = queue_.get_peer(pid).rendezvous;
    if (!(state.*is_expected)) continue;
    for (bool is_complete = false; !is_complete;) {
      const Fragment* fragment = endpoint_.poll(pid, PacketOpcode::device_routes);
      if (fragment == nullptr) return false;
      state.staging_window_size = std::min(window_size, fragment->header.immediate);
      routes_.insert(routes_.end(), fragment->bytes.begin(), fragment->bytes.end());
      is_complete = fragment->is_last;
    }
    (this->*read_packet)(pid);
    routes_.clear();
    routes_offset_ = 0;
  }
  return true;
}

DeviceRoute DeviceRendezvous::add_delegated_copy(Pid origin, RendezvousRequest& request,
                                                 Direction direction) {
  const auto [base, device] =
      map_offered_slot(origin, read_route_value<SlotOffer>(origin), no_device);
  const auto offset = read_route_value<std::ptrdiff_t>(origin);
  if (base == nullptr) return DeviceRoute::staged;
  add_direct_copy(request, direction, {base + offset, device});
  return DeviceRoute::completed;
}

void DeviceRendezvous::read_routes(Pid origin) {
  PacketBuilder final_routes;
  const auto read_route = [&](RendezvousRequest& request, Direction direction) {
    auto route = read_route_value<DeviceRoute>(origin);
    if (route == DeviceRoute::delegated) {
      route = add_delegated_copy(origin, request, direction);
      final_routes.append_value(queue_.send_allocator, route);
    }
    apply_route(request, direction, route);
  };
  for_each_target_request(queue_.get_peer(origin).rendezvous, read_route);
  if (Segment* packet = final_routes.finalize()) {
    queue_.devices->direct_copies.run_copies(queue_.devices->streams);
    endpoint_.send_packet(origin, PacketOpcode::device_routes, packet, window_size);
  }
}

void DeviceRendezvous::read_final_routes(Pid target) {
  const auto read_route = [&](RendezvousRequest& request, Direction direction) {
    if (request.route == DeviceRoute::delegated)
      apply_route(request, direction, read_route_value<DeviceRoute>(target));
  };
  for_each_origin_request(queue_.get_peer(target).rendezvous, read_route);
}

void DeviceRendezvous::start_pipeline() {
  StagingPipeline& pipeline = pipeline_.emplace(endpoint_, queue_.devices.get());
  for (const Pid pid : queue_.get_active_pids()) {
    const PeerRendezvous& state = queue_.get_peer(pid).rendezvous;
    pipeline.add_flow(pid, Direction::outbound, state.staging_window_size,
                      take_staged_ranges(state.origin_puts, state.target_gets));
    pipeline.add_flow(pid, Direction::inbound, state.staging_window_size,
                      take_staged_ranges(state.target_puts, state.origin_gets));
  }
}

}  // namespace lpf
