#include "engines/ibverbs/ibverbs_transport.hpp"

#include <algorithm>
#include <utility>

namespace lpf::verbs {
namespace {

using namespace std::chrono_literals;

constexpr unsigned spin_count = 64;

/// Polling the bootstrap costs several polls of a completion queue.
constexpr Clock::duration bootstrap_poll_interval = 20us;

/// Without keep-alives, a process that only waits would not detect a failed peer or link.
constexpr Clock::duration keepalive_interval = 2s;

/// The rest of a longer gap between polls is computation, not waiting.
constexpr Clock::duration max_idle_gap = 100ms;

}  // namespace

VerbsTransport::VerbsTransport(const EngineContext& context, Pid local_pid,
                               std::shared_ptr<Device> device, const BufferConfig& config)
    : Transport(local_pid, context.layout.get_process_count(), transport_limits),
      bootstrap_(context.bootstrap),
      layout_(context.layout),
      device_(std::move(device)),
      config_(config),
      bounce_buffers_(*device_, config),
      completion_queues_(*device_, nprocs - 1, config.queue_depth),
      channel_(*this, nprocs, config.ring_size, limits.max_fragment_size),
      connections_(nprocs) {}

PollResult VerbsTransport::poll(Pid peer, Fragment& fragment) {
  progress();
  const PollResult result = channel_.poll(peer, fragment);
  if (result != PollResult::received) send_keepalives_if_idle();
  return result;
}

bool VerbsTransport::progress() {
  channel_.progress_sends();
  completion_queues_.poll([&](const ibv_wc& completion) {
    connections_[Connection::get_peer(completion)]->handle_completion(completion);
    idle_time_ = {};
  });
  if (const auto now = Clock::now(); now - last_bootstrap_poll_ > bootstrap_poll_interval) {
    idle_time_ += std::min(now - std::exchange(last_bootstrap_poll_, now), max_idle_gap);
    poll_bootstrap();
  }
  // Credits may have arrived, and no further event would signal them.
  const bool is_channel_busy = channel_.progress();
  std::erase_if(pending_connections_, [](Connection* connection) {
    connection->is_pending = connection->progress();
    return !connection->is_pending;
  });
  if (!is_channel_busy && pending_connections_.empty()) return is_bootstrap_busy_;
  send_keepalives_if_idle();
  return true;
}

bool VerbsTransport::poll_libraries() {
  bootstrap_.poll_libraries();
  // A connection request may arrive at any time.
  return true;
}

RemoteDescriptor VerbsTransport::get_remote_descriptor(Pid /*peer*/, MemoryHandle* memory,
                                                       Bytes part, Access access) {
  const ibv_mr* region = SlotRegistrationCache::find_region(memory, part, access);
  if (region == nullptr) return {};
  return {reinterpret_cast<std::uintptr_t>(part.data()), region->rkey};
}

void VerbsTransport::start_rma(Pid peer, Direction direction, const TransferDescriptor* transfers,
                               Completion& completion) {
  // Peers wait for the queued CTS packets, which should not be delayed by registration and data.
  channel_.progress_sends();
  Connection& connection = get_connection(peer);
  connection.enqueue_rma(direction, transfers, completion);
  progress_connection(connection);
}

void VerbsTransport::start_two_sided(Pid peer, Direction direction,
                                     const TransferDescriptor* transfers, Completion& completion) {
  channel_.progress_sends();
  channel_.start_two_sided(peer, direction, transfers, completion);
}

WaitPolicy VerbsTransport::get_wait_policy(Pid /*peer*/) const {
  return {.spin_count = layout_.is_oversubscribed ? 0 : spin_count};
}

void VerbsTransport::wait_for_event(Pid /*peer*/, const Backoff::SleepLimits& sleep_limits) {
  // Connect messages raise no event, so the sleep is limited to the backoff.
  completion_queues_.wait_for_event(std::max(sleep_limits.backoff, bootstrap_poll_interval));
}

void VerbsTransport::abort() {
  // The rings stay, since the last fragment may point into one.
  for (const auto& connection : connections_) {
    if (connection) connection->destroy_queue_pair();
  }
}

Connection& VerbsTransport::get_connection(Pid peer) {
  if (!connections_[peer]) [[unlikely]] {
    add_connection(peer);
    send_connect_message(peer, /*is_reply=*/false);
  }
  return *connections_[peer];
}

void VerbsTransport::add_connection(Pid peer) {
  connections_[peer] =
      std::make_unique<Connection>(*device_, config_, completion_queues_, bounce_buffers_, peer);
}

BootstrapTag VerbsTransport::get_connect_tag(Pid process) const {
  return {BootstrapTag::connection_setup, device_->tag_offset + layout_.get_thread_index(process)};
}

void VerbsTransport::send_connect_message(Pid peer, bool is_reply) {
  bootstrap_.send(layout_.get_rank(peer), get_connect_tag(peer),
                  to_bytes(connections_[peer]->make_connect_message(pid, is_reply)));
  is_bootstrap_busy_ = true;
}

void VerbsTransport::poll_bootstrap() {
  while (const auto blob = bootstrap_.try_receive(get_connect_tag(pid)))
    connect_messages_.push_back(from_bytes<ConnectMessage>(*blob));
  std::erase_if(connect_messages_, [&](const ConnectMessage& message) {
    if (!connections_.at(message.source)) add_connection(message.source);
    if (!connections_[message.source]->try_handle_connect_message(message)) return false;
    if (message.is_reply == 0) send_connect_message(message.source, /*is_reply=*/true);
    return true;
  });
  if (is_bootstrap_busy_) is_bootstrap_busy_ = bootstrap_.progress();
}

void VerbsTransport::progress_connection(Connection& connection) {
  if (connection.progress() && !std::exchange(connection.is_pending, true))
    pending_connections_.push_back(&connection);
}

void VerbsTransport::send_keepalives_if_idle() {
  if (idle_time_ < keepalive_interval) [[likely]]
    return;
  idle_time_ = {};
  for (const auto& connection : connections_) {
    if (connection) connection->send_keepalive();
  }
}

}  // namespace lpf::verbs
