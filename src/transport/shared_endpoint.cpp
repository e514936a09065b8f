#include "transport/shared_endpoint.hpp"

#include "support/error.hpp"

namespace lpf {
namespace {

/// Removes the oldest item for `peer`.
template <typename Item>
std::optional<Item> pop_item(std::multimap<Pid, Item>& queues, Pid peer) {
  const auto first = queues.lower_bound(peer);
  if (first == queues.end() || first->first != peer) return std::nullopt;
  return std::move(queues.extract(first).mapped());
}

/// A deregistration is a call of the shared transport too, and needs its lock.
struct LockedMemoryHandle final : MemoryHandle {
  LockedMemoryHandle(std::unique_ptr<MemoryHandle> handle, std::shared_ptr<std::mutex> shared_mutex)
      : MemoryHandle(handle->range), inner(std::move(handle)), mutex(std::move(shared_mutex)) {}
  ~LockedMemoryHandle() override {
    const std::lock_guard lock(*mutex);
    inner.reset();
  }

  std::unique_ptr<MemoryHandle> inner;
  std::shared_ptr<std::mutex> mutex;
};

MemoryHandle* get_inner_handle(MemoryHandle* memory) {
  return memory == nullptr ? nullptr : static_cast<LockedMemoryHandle*>(memory)->inner.get();
}

}  // namespace

SharedEndpoint::SharedEndpoint(Bootstrap& bootstrap, const JobLayout& job_layout)
    : rank_layout(bootstrap, 1),
      layout_(job_layout),
      threads_(job_layout.get_thread_count(bootstrap.rank)),
      open_routes_(bootstrap.rank_count) {
  rank_layout.is_oversubscribed = job_layout.is_oversubscribed;
}

void SharedEndpoint::send_route(Pid peer, Route::Kind kind, Operation& operation,
                                PacketHeader header, Segment* segments) {
  static_assert(offsetof(Operation, route) == sizeof(Segment));
  operation.route_segment = {segments, sizeof(Route)};
  operation.route = {operation.route.source, layout_.get_thread_index(peer), kind};
  transport->send_packet(layout_.get_rank(peer), header, &operation.route_segment,
                         operation.completion);
}

void SharedEndpoint::start_send(Pid peer, Operation& operation) {
  send_route(peer, Route::transfer, operation);
  transport->start_two_sided(layout_.get_rank(peer), Direction::outbound,
                             std::exchange(operation.waiting_transfers, nullptr),
                             operation.completion);
}

bool SharedEndpoint::receive_fragments(Pid rank) {
  std::optional<Route>& route = open_routes_[rank];
  for (Fragment fragment{};;) {
    const PollResult result = transport->poll(rank, fragment);
    if (result != PollResult::received) return result == PollResult::in_progress || route;
    if (!route) {
      const std::byte* cursor = fragment.bytes.data();
      route = read_unaligned<Route>(cursor);
      if (!fragment.is_last) continue;
      fragment.bytes = {};
    }
    if (route->kind == Route::packet) {
      ThreadState& target = threads_.at(route->target_thread);
      StoredFragment copy{
          {fragment.bytes.begin(), fragment.bytes.end()}, fragment.header, fragment.is_last};
      const std::lock_guard lock(target.inbox_mutex);
      target.inbox.emplace(route->source, std::move(copy));
    } else {
      handle_notice(*route);
    }
    if (fragment.is_last) route.reset();
  }
}

void SharedEndpoint::handle_notice(const Route& route) {
  ThreadState& target = threads_.at(route.target_thread);
  if (route.kind == Route::transfer) {
    const auto receive = pop_item(target.waiting_receives, route.source);
    if (!receive)
      raise_error("protocol error: an unexpected transfer from process {}", route.source);
    transport->start_two_sided(layout_.get_rank(route.source), Direction::inbound,
                               std::exchange((*receive)->waiting_transfers, nullptr),
                               (*receive)->completion);
  } else if (const auto send = pop_item(target.waiting_sends, route.source)) {
    start_send(route.source, **send);
  } else {
    target.ready_receivers.emplace(route.source, true);
  }
}

SharedEndpointTransport::SharedEndpointTransport(std::shared_ptr<SharedEndpoint> endpoint,
                                                 Pid local_pid)
    : Transport(local_pid, endpoint->layout_.get_process_count(), endpoint->transport->limits),
      endpoint_(std::move(endpoint)),
      shared_(*endpoint_->transport),
      state_(endpoint_->threads_[endpoint_->layout_.get_thread_index(pid)]) {}

SharedEndpointTransport::Operation& SharedEndpointTransport::add_operation(Completion& completion) {
  Operation& operation = operations_.emplace_back();
  operation.route.source = pid;
  operation.user_completion = &completion;
  completion.add_operation();
  return operation;
}

void SharedEndpointTransport::send_packet(Pid peer, PacketHeader header, Segment* segments,
                                          Completion& completion) {
  const std::lock_guard lock(*endpoint_->mutex_);
  endpoint_->send_route(peer, SharedEndpoint::Route::packet, add_operation(completion), header,
                        segments);
}

bool SharedEndpointTransport::try_take_fragment(Pid peer, Fragment& fragment) {
  const std::lock_guard lock(state_.inbox_mutex);
  auto stored = pop_item(state_.inbox, peer);
  if (!stored) return false;
  fragment_bytes_ = std::move(stored->bytes);
  fragment = {fragment_bytes_, stored->header, stored->is_last};
  return true;
}

PollResult SharedEndpointTransport::poll(Pid peer, Fragment& fragment) {
  if (!operations_.empty()) progress();
  if (try_take_fragment(peer, fragment)) return PollResult::received;
  std::unique_lock lock(*endpoint_->mutex_);
  const bool is_arriving = endpoint_->receive_fragments(get_rank(peer));
  lock.unlock();
  if (try_take_fragment(peer, fragment)) return PollResult::received;
  return is_arriving ? PollResult::in_progress : PollResult::empty;
}

bool SharedEndpointTransport::progress() {
  std::unique_lock lock(*endpoint_->mutex_, std::try_to_lock);
  if (!lock && operations_.empty()) return false;
  if (!lock) lock.lock();
  // The notices for these transfers arrive only if their ranks are polled.
  for (const auto* waiting : {&state_.waiting_sends, &state_.waiting_receives}) {
    for (auto next = waiting->begin(); next != waiting->end();) {
      const Pid peer = next->first;
      endpoint_->receive_fragments(get_rank(peer));
      next = waiting->upper_bound(peer);
    }
  }
  const bool is_busy = shared_.progress();
  operations_.remove_if([](const Operation& operation) {
    const bool is_done = operation.waiting_transfers == nullptr && operation.completion.is_done();
    if (is_done) operation.user_completion->finish_operation();
    return is_done;
  });
  return is_busy || !operations_.empty();
}

bool SharedEndpointTransport::poll_libraries() {
  const std::lock_guard lock(*endpoint_->mutex_);
  return shared_.poll_libraries();
}

std::unique_ptr<MemoryHandle> SharedEndpointTransport::register_memory(const MemoryRange& range) {
  const std::lock_guard lock(*endpoint_->mutex_);
  auto handle = range.device == nullptr ? shared_.register_memory(range) : nullptr;
  if (!handle) return nullptr;
  return std::make_unique<LockedMemoryHandle>(std::move(handle), endpoint_->mutex_);
}

RemoteDescriptor SharedEndpointTransport::get_remote_descriptor(Pid peer, MemoryHandle* memory,
                                                                Bytes part, Access access) {
  const std::lock_guard lock(*endpoint_->mutex_);
  return shared_.get_remote_descriptor(get_rank(peer), get_inner_handle(memory), part, access);
}

void SharedEndpointTransport::start_rma(Pid peer, Direction direction,
                                        const TransferDescriptor* transfers,
                                        Completion& completion) {
  const std::lock_guard lock(*endpoint_->mutex_);
  Operation& operation = add_operation(completion);
  std::vector<TransferDescriptor>& copies = operation.transfers;
  for (; transfers != nullptr; transfers = transfers->next)
    copies.emplace_back(*transfers).memory = get_inner_handle(transfers->memory);
  for (std::size_t index = 1; index < copies.size(); ++index)
    copies[index - 1].next = &copies[index];
  shared_.start_rma(get_rank(peer), direction, copies.data(), operation.completion);
}

void SharedEndpointTransport::start_two_sided(Pid peer, Direction direction,
                                              const TransferDescriptor* transfers,
                                              Completion& completion) {
  const std::lock_guard lock(*endpoint_->mutex_);
  Operation& operation = add_operation(completion);
  operation.waiting_transfers = transfers;
  if (direction == Direction::inbound) {
    state_.waiting_receives.emplace(peer, &operation);
    endpoint_->send_route(peer, SharedEndpoint::Route::receiver_ready, operation);
  } else if (pop_item(state_.ready_receivers, peer)) {
    endpoint_->start_send(peer, operation);
  } else {
    state_.waiting_sends.emplace(peer, &operation);
  }
}

Transports create_shared_transports(
    const EngineContext& context,
    const std::function<Transports(const EngineContext&)>& open_transport) {
  Bootstrap& bootstrap = context.bootstrap;
  const auto endpoint = std::make_shared<SharedEndpoint>(bootstrap, context.layout);
  endpoint->transport =
      std::move(open_transport({bootstrap, endpoint->rank_layout, context.settings}).front());
  Transports transports;
  for (Pid thread = 0; thread < context.layout.get_thread_count(bootstrap.rank); ++thread) {
    transports.push_back(std::make_unique<SharedEndpointTransport>(
        endpoint, context.layout.get_first_pid(bootstrap.rank) + thread));
  }
  return transports;
}

}  // namespace lpf
