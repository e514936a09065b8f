#include "tcp/tcp_bootstrap.hpp"

#include <sys/socket.h>

#include "support/error.hpp"
#include "support/signals.hpp"
#include "support/sockets.hpp"
#include "tcp/bootstrap_server.hpp"

namespace lpf::tcp {
namespace {

using namespace std::chrono_literals;

/// How long the server may take to respond, even after the join's timeout.
constexpr auto response_timeout = 1s;

constexpr auto max_retry_delay = 50ms;

/// Bounds a sleep on the socket, since another thread may read the awaited frame from it.
constexpr auto max_sleep = 20ms;

std::optional<Frame> receive_handshake_frame(Connection& connection, Clock::time_point deadline) {
  for (;;) {
    connection.flush();
    auto frame = connection.try_receive_frame(max_handshake_size);
    if (frame || connection.is_broken() || !wait_for_socket(connection.get_poll_events(), deadline))
      return frame;
  }
}

}  // namespace

TcpBootstrap::TcpBootstrap(const BootstrapConfig& config, const Settings& settings)
    : Bootstrap(config.pid, config.nprocs) {
  const auto deadline = Clock::now() + config.timeout;
  const Key key = load_key(settings);
  rank == 0 ? start_server(config, key, deadline) : connect_to_server(config, key, deadline);
  const std::string address = connection_->get_local_address();
  routable_address_ = address.empty() || is_loopback(address) ? config.server : address;
  wait_for_group(deadline);
}

void TcpBootstrap::start_server(const BootstrapConfig& config, const Key& key,
                                Clock::time_point deadline) {
  std::vector<FileDescriptor> listeners = open_listeners(config);
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0)
    raise_errno("socketpair");
  connection_ = std::make_unique<Connection>(FileDescriptor(sockets[0]));
  auto server = std::make_unique<BootstrapServer>(std::move(listeners), FileDescriptor(sockets[1]),
                                                  key, rank_count);
  server_thread_ = std::jthread([server = std::move(server)] {
    block_all_signals();
    server->run();
  });
  if (!try_handshake(*connection_, key, deadline + response_timeout)) {
    raise_error("the bootstrap server thread (port {}) did not complete the handshake within {} ms",
                config.port, (config.timeout + response_timeout).count());
  }
}

void TcpBootstrap::connect_to_server(const BootstrapConfig& config, const Key& key,
                                     Clock::time_point deadline) {
  std::string error;
  for (auto delay = 1ms;; delay = std::min(2 * delay, max_retry_delay)) {
    if (auto connection = try_connect(config, deadline, error)) {
      connection_ = std::make_unique<Connection>(std::move(*connection));
      if (try_handshake(*connection_, key, deadline)) return;
      error = "the program that listens there does not complete LPF's handshake";
    }
    if (Clock::now() + delay >= deadline) break;
    wait_for_socket({-1, 0, 0}, Clock::now() + delay);
  }
  raise_error("timed out with process 0 missing at {} port {}: {}", config.server, config.port,
              error);
}

bool TcpBootstrap::try_handshake(Connection& connection, const Key& key,
                                 Clock::time_point deadline) const {
  const auto challenge = receive_handshake_frame(connection, deadline);
  if (!challenge || challenge->kind != Frame::challenge) return false;
  const Frame request = make_request(key, challenge->payload, {rank, rank_count});
  connection.send_frame(request);
  auto response = receive_handshake_frame(connection, deadline);
  if (!response) return false;
  if (response->kind == Frame::rejected) {
    // The server is not authenticated, so its text must not control the terminal.
    std::erase_if(response->payload, [](char each) { return each < ' ' || each > '~'; });
    raise_error("process 0 rejected the request: {}", response->payload);
  }
  if (response->payload != make_acceptance(key, request).payload)
    raise_error("the server failed authentication: it does not have this process's key");
  return true;
}

void TcpBootstrap::wait_for_group(Clock::time_point deadline) {
  send_frame({Frame::allgather_input, {}});
  if (wait_for_response(deadline)) return;
  send_frame({Frame::timeout, {}});
  if (!wait_for_response(Clock::now() + response_timeout))
    raise_error("timed out, and process 0 no longer responds");
}

void TcpBootstrap::send_frame(const Frame& frame) {
  const std::lock_guard lock(mutex_);
  connection_->send_frame(frame);
}

void TcpBootstrap::receive_frames() {
  connection_->flush();
  std::optional<Pid> failed_pid;
  while (auto frame = connection_->try_receive_frame(max_frame_size)) {
    if (frame->kind == Frame::message) {
      messages_[from_bytes<MessageHeader>(frame->payload).tag_index].push_back(
          frame->payload.substr(sizeof(MessageHeader)));
    } else if (frame->kind == Frame::peer_failed) {
      failed_pid = from_bytes<Pid>(frame->payload);
    } else {
      response_ = std::move(frame);
    }
  }
  if (!peer_failure_ && (failed_pid || connection_->is_broken()))
    peer_failure_ = fmt::format("process {} has died or left the group", failed_pid.value_or(0));
}

std::optional<std::string> TcpBootstrap::wait_for_response(Clock::time_point deadline) {
  std::optional<Frame> response;
  pollfd events{};
  const auto is_ready = [&] {
    const std::lock_guard lock(mutex_);
    receive_frames();
    // A process may disconnect right after an allgather, so a response precedes a failure.
    response = std::exchange(response_, std::nullopt);
    if (!response && peer_failure_) throw PeerFailureError(*peer_failure_);
    events = connection_->get_poll_events();
    return response || Clock::now() >= deadline;
  };
  Backoff().wait_until(0, WaitHint::unbounded, is_ready, [&](const Backoff::SleepLimits& limits) {
    poll_until({&events, 1}, std::min(deadline, Clock::now() + limits.timeout.value_or(max_sleep)));
  });
  if (!response) return std::nullopt;
  if (response->kind != Frame::allgather_result) raise_error("{}", response->payload);
  return std::move(response->payload);
}

std::vector<std::string> TcpBootstrap::allgather(std::string_view blob) {
  send_frame({Frame::allgather_input, std::string(blob)});
  return unpack_blobs(wait_for_response(Clock::time_point::max()).value_or(""));
}

void TcpBootstrap::send(Pid destination_rank, BootstrapTag tag, std::string blob) {
  send_frame({Frame::message, to_bytes(MessageHeader{destination_rank, tag.get_index()}) + blob});
}

std::optional<std::string> TcpBootstrap::try_receive(BootstrapTag tag) {
  const std::lock_guard lock(mutex_);
  std::deque<std::string>& queue = messages_[tag.get_index()];
  if (queue.empty()) receive_frames();
  if (queue.empty()) return std::nullopt;
  std::string blob = std::move(queue.front());
  queue.pop_front();
  return blob;
}

bool TcpBootstrap::progress() {
  const std::lock_guard lock(mutex_);
  connection_->flush();
  return connection_->has_unsent_bytes();
}

std::optional<std::string> TcpBootstrap::poll_peer_failure(Clock::time_point deadline) {
  for (;;) {
    std::unique_lock lock(mutex_);
    receive_frames();
    if (peer_failure_ || Clock::now() >= deadline) return peer_failure_;
    pollfd events = connection_->get_poll_events();
    lock.unlock();
    poll_until({&events, 1}, std::min(deadline, Clock::now() + max_sleep));
  }
}

void TcpBootstrap::disconnect() {
  const std::lock_guard lock(mutex_);
  if (!peer_failure_) peer_failure_ = fmt::format("process {} has left the group", rank);
  connection_->shutdown_socket();
}

}  // namespace lpf::tcp

lpf::Bootstrap* lpf_create_tcp_bootstrap(const lpf::tcp::BootstrapConfig* config,
                                         const lpf::Settings* settings) {
  return new lpf::tcp::TcpBootstrap(*config, *settings);
}
