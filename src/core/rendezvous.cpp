#include "core/rendezvous.hpp"

#include <algorithm>

#include "core/device_rendezvous.hpp"
#include "support/annotations.hpp"

namespace lpf {
namespace {

void mark_complete(std::initializer_list<RequestList> lists) {
  for (const RequestList& list : lists) {
    for (RendezvousRequest& request : list) request.mark_complete();
  }
}

/// For Memcheck, which sees no write by another process.
void annotate_written(const RendezvousRequest& request) {
  annotate_defined({request.local + request.trim_offset, request.size - request.trim_offset});
}

}  // namespace

void SuperstepErrors::record_nak(Pid source) {
  has_received_nak = true;
  if (is_rejecting) return;
  set_last_error(
      fmt::format("lpf_sync: process {} rejected a message with an invalid slot or range", source));
}

void trim_overlaps(std::span<RendezvousRequest*> writes) {
  const auto get_address = [](const RendezvousRequest* write) { return write->local; };
  if (!std::ranges::is_sorted(writes, {}, get_address)) std::ranges::sort(writes, {}, get_address);
  OverlapTrimmer trimmer;
  for (RendezvousRequest* write : writes)
    write->trim_offset = trimmer.get_trim_offset(write->local, write->size);
}

Rendezvous::Rendezvous(Endpoint& endpoint, MessageQueue& queue)
    : endpoint_(endpoint), queue_(queue) {}

Rendezvous::~Rendezvous() = default;

DeviceRendezvous& Rendezvous::get_device_rendezvous() {
  if (!device_rendezvous_)
    device_rendezvous_ = std::make_unique<DeviceRendezvous>(endpoint_, queue_);
  return *device_rendezvous_;
}

void Rendezvous::handle_rts(Pid origin, const wire::Record& rts, Slot* slot, std::size_t offset) {
  PeerState& peer = queue_.activate_peer(origin);
  PeerRendezvous& state = peer.rendezvous;
  const bool is_get = rts.opcode == wire::Opcode::rts_get;
  const bool is_pulled = rts.argument > wire::origin_on_device;
  // No other process may make this one read an arbitrary address. A heap's transport checks it.
  if (is_pulled && (is_get || !queue_.is_mapped(origin)))
    raise_error("protocol error: an RTS from process {} has a source address", origin);
  peer.has_rendezvous = true;
  (is_pulled ? state.must_pull : state.must_send_cts) = true;
  state.expects_cts |= is_get;
  if (slot == nullptr) return;
  RendezvousRequest& request =
      queue_.create_request(*slot, offset, rts.size, origin, slot->handle, rts.offset);
  if (is_pulled) request.remote.address = rts.argument;
  if (slot->device != no_device || rts.argument == wire::origin_on_device)
    request.route = DeviceRoute::transport;
  (is_pulled ? state.pulled_puts
   : is_get  ? state.target_gets
             : state.target_puts)
      .push_back(request);
}

void Rendezvous::start(SuperstepErrors& errors) {
  errors_ = &errors;
  resolve_conflicts();
  bool has_sent_cts = false;
  for (const Pid pid : queue_.get_active_pids()) {
    PeerState& peer = queue_.get_peer(pid);
    PeerRendezvous& state = peer.rendezvous;
    if (errors.is_rejecting) {
      mark_complete({state.origin_gets, state.target_puts, state.target_gets, state.pulled_puts});
    }
    // The receiver of a two-sided transfer must have received all earlier packets.
    state.expects_pause = (state.must_send_cts || state.expects_cts) &&
                          endpoint_.is_listening_to(pid) && !queue_.is_in_same_process(pid);
    if (state.expects_pause) endpoint_.send_packet(pid, PacketOpcode::pause, nullptr);
    if (state.must_send_cts) send_cts(pid, peer);
    has_sent_cts |= state.must_send_cts || state.expects_pause;
  }
  // A transport may only have queued the packets, and the copies that follow can take long.
  if (has_sent_cts) endpoint_.transport.progress();
  state_ = State::cts;
  peer_index_ = 0;
}

bool Rendezvous::test() {
  if (state_ == State::cts) {
    if (!receive_cts()) return false;
    if (queue_.devices || device_rendezvous_) [[unlikely]]
      get_device_rendezvous().start();
    state_ = State::device_routes;
  }
  if (state_ == State::device_routes) {
    if (device_rendezvous_ && !device_rendezvous_->test()) return false;
    device_rendezvous_.reset();
    // All sends start first: a transport may spend a while in a receive whose sender is ready.
    for (const Direction direction : {Direction::outbound, Direction::inbound}) {
      for (const Pid pid : queue_.get_active_pids()) start_transfers(pid, direction);
    }
    state_ = State::transfers;
  }
  if (state_ == State::transfers) {
    if (!endpoint_.is_flushed()) return false;
    send_fins();
    state_ = State::fin;
  }
  return receive_fins();
}

void Rendezvous::resolve_conflicts() {
  // Pulled puts alone are copied one after another by this process, and so may overlap.
  const auto has_concurrent_writes = [&](Pid pid) {
    const PeerRendezvous& state = queue_.get_peer(pid).rendezvous;
    return !state.target_puts.empty() || !state.origin_gets.empty();
  };
  if (!queue_.devices && std::ranges::none_of(queue_.get_active_pids(), has_concurrent_writes))
    return;
  auto& writes = queue_.get_sort_buffer();
  for (const Pid pid : queue_.get_active_pids()) {
    const PeerRendezvous& state = queue_.get_peer(pid).rendezvous;
    for (const RequestList& list : {state.target_puts, state.pulled_puts, state.origin_gets}) {
      for (RendezvousRequest& request : list) writes.push_back(&request);
    }
  }
  trim_overlaps(writes);
}

void Rendezvous::send_cts(Pid pid, PeerState& peer) {
  if (errors_->is_rejecting) return endpoint_.send_packet(pid, PacketOpcode::nak, nullptr);
  PacketBuilder cts;
  SegmentAllocator& allocator = queue_.send_allocator;
  const auto append_entry = [&](RendezvousRequest& request, Access access) {
    const bool has_offer = request.route != DeviceRoute::none;
    if (!request.is_complete() &&
        !(has_offer && get_device_rendezvous().needs_staging(request, pid))) {
      request.remote = pid == endpoint_.pid
                           ? RemoteDescriptor::from_pointer(request.local)
                           : endpoint_.transport.get_remote_descriptor(
                                 pid, request.memory, {request.local, request.size}, access);
    }
    const bool is_accessible = request.remote.is_rma_accessible();
    const RemoteDescriptor base{request.remote.address - request.target_offset, request.remote.key};
    RemoteDescriptor& cached = peer.sent_keys.entries[request.key_index];
    const bool is_miss = is_accessible && std::exchange(cached, base) != base;
    // An entry and its parts stay in one segment.
    cts.reserve(allocator, sizeof(wire::CtsEntry) + sizeof base +
                               (has_offer ? DeviceRendezvous::max_offer_size : 0));
    cts.append_value(allocator,
                     wire::CtsEntry{request.trim_offset, is_accessible, is_miss, has_offer});
    if (is_miss) cts.append_value(allocator, base);
    if (has_offer) get_device_rendezvous().append_offer(cts, pid, request);
  };
  for (RendezvousRequest& get : peer.rendezvous.target_gets) append_entry(get, Access::read);
  for (RendezvousRequest& put : peer.rendezvous.target_puts) {
    annotate_written(put);
    append_entry(put, Access::write);
  }
  for (const RendezvousRequest& get : peer.rendezvous.origin_gets) {
    annotate_written(get);
    cts.append_value(allocator, wire::CtsEntry{get.trim_offset, 0, 0, 0});
  }
  endpoint_.send_packet(pid, PacketOpcode::cts, cts.finalize(),
                        device_rendezvous_ ? device_rendezvous_->window_size : 0);
}

bool Rendezvous::receive_cts() {
  for (; peer_index_ < queue_.get_active_pids().size(); ++peer_index_) {
    const Pid pid = queue_.get_active_pids()[peer_index_];
    PeerState& peer = queue_.get_peer(pid);
    PeerRendezvous& state = peer.rendezvous;
    if (state.expects_pause && endpoint_.poll(pid, PacketOpcode::pause) == nullptr) return false;
    state.expects_pause = false;
    while (state.expects_cts) {
      const Fragment* fragment = endpoint_.poll(pid, PacketOpcode::cts);
      if (fragment == nullptr) return false;
      state.expects_cts = !fragment->is_last;
      if (Endpoint::is_nak(*fragment)) {
        errors_->record_nak(pid);
        mark_complete({state.origin_gets, state.origin_puts, state.target_gets});
      } else {
        read_cts_fragment(pid, peer, *fragment);
      }
    }
  }
  return true;
}

void Rendezvous::read_cts_fragment(Pid pid, PeerState& peer, const Fragment& fragment) {
  auto& [gets, puts, target_gets] = requests_awaiting_cts_;
  if (!std::exchange(is_cts_partial_, !fragment.is_last)) {
    const PeerRendezvous& state = peer.rendezvous;
    requests_awaiting_cts_ = {state.origin_gets, state.origin_puts, state.target_gets};
  }
  for (FragmentReader reader(fragment.bytes); reader.has_next();) {
    const auto entry = reader.read_value<wire::CtsEntry>();
    if (gets.empty() && puts.empty()) {
      // A rejecting process has dropped the peer's gets.
      if (!errors_->is_rejecting) target_gets.pop_front().trim_offset = entry.trim_offset;
      continue;
    }
    const Direction direction = gets.empty() ? Direction::outbound : Direction::inbound;
    RendezvousRequest& request = (gets.empty() ? puts : gets).pop_front();
    if (direction == Direction::outbound) request.trim_offset = entry.trim_offset;
    RemoteDescriptor& cached = peer.received_keys.entries[request.key_index];
    if (entry.has_descriptor) cached = reader.read_value<RemoteDescriptor>();
    if (entry.is_rma_accessible)
      request.remote = {cached.address + request.target_offset, cached.key};
    if (entry.has_device_offer)
      get_device_rendezvous().read_offer(reader, pid, fragment.header.immediate, request,
                                         direction);
  }
  assert(!fragment.is_last ||
         (gets.empty() && puts.empty() && (target_gets.empty() || errors_->is_rejecting)));
}

void Rendezvous::start_transfers(Pid pid, Direction direction) {
  PeerRendezvous& state = queue_.get_peer(pid).rendezvous;
  RequestList rma;
  RequestList two_sided;
  // Each request is relinked into the list for its protocol. Both ends get the same order.
  const auto select_protocol = [&](RequestList& requests, bool is_initiator) {
    while (!requests.empty()) {
      RendezvousRequest& request = requests.pop_front();
      if (request.is_complete()) continue;
      const bool is_rma = request.remote.is_rma_accessible();
      if (is_rma) (is_initiator ? state.must_send_fin : state.expects_fin) = true;
      if (is_rma && !is_initiator) continue;
      request.local += request.trim_offset;
      request.size -= request.trim_offset;
      request.remote.address += is_rma ? request.trim_offset : 0;
      (is_rma ? rma : two_sided).push_back(request);
    }
  };
  if (direction == Direction::outbound) {
    select_protocol(state.origin_puts, true);
    select_protocol(state.target_gets, false);
  } else {
    select_protocol(state.target_puts, false);
    select_protocol(state.origin_gets, true);
    select_protocol(state.pulled_puts, true);
  }
  Transport& transport = endpoint_.transport;
  if (!two_sided.empty())
    transport.start_two_sided(pid, direction, &*two_sided.begin(), endpoint_.completion);
  if (rma.empty()) return;
  pid == endpoint_.pid ? copy_in_address_space(direction, &*rma.begin())
                       : transport.start_rma(pid, direction, &*rma.begin(), endpoint_.completion);
}

void Rendezvous::send_fins() {
  for (const Pid pid : queue_.get_active_pids()) {
    const PeerRendezvous& state = queue_.get_peer(pid).rendezvous;
    if (!state.must_send_fin && !state.must_pull) continue;
    const bool is_nak = state.must_pull && errors_->is_rejecting;
    endpoint_.send_packet(pid, is_nak ? PacketOpcode::nak : PacketOpcode::fin, nullptr);
  }
  peer_index_ = 0;
}

bool Rendezvous::receive_fins() {
  for (; peer_index_ < queue_.get_active_pids().size(); ++peer_index_) {
    const Pid pid = queue_.get_active_pids()[peer_index_];
    if (!queue_.get_peer(pid).rendezvous.expects_fin) continue;
    const Fragment* fin = endpoint_.poll(pid, PacketOpcode::fin);
    if (fin == nullptr) return false;
    if (Endpoint::is_nak(*fin)) errors_->record_nak(pid);
  }
  return true;
}

}  // namespace lpf
