#include "tcp/bootstrap_server.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/socket.h>

#include <algorithm>
#include <utility>

#include "support/error.hpp"
#include "support/sockets.hpp"

namespace lpf::tcp {
namespace {

/// Connections beyond nprocs. The oldest unauthenticated one is then closed, and may reconnect.
constexpr std::size_t max_extra_client_count = 256;

constexpr std::size_t max_listed_pid_count = 32;

constexpr std::chrono::seconds flush_timeout{3};

}  // namespace

BootstrapServer::BootstrapServer(std::vector<FileDescriptor> listeners, FileDescriptor local_client,
                                 const Key& key, Pid nprocs)
    : listeners_(std::move(listeners)), key_(key), members_(nprocs) {
  accept_client(std::move(local_client));
}

void BootstrapServer::run() noexcept {
  try {
    while (!clients_.front().is_disconnected()) poll_once();
    flush_clients();
  } catch (const std::exception& error) {
    log_error("process 0: the bootstrap server has failed: {}", error.what());
  }
  clients_.clear();
  listeners_.clear();
}

void BootstrapServer::accept_client(FileDescriptor socket) {
  if (clients_.size() > members_.size() + max_extra_client_count) {
    clients_.erase(std::find_if(std::next(clients_.begin()), clients_.end(),
                                [](const ClientState& client) { return !client.pid; }));
  }
  clients_.push_back({Connection(std::move(socket)), to_bytes(generate_random_value<Nonce>())});
  clients_.back().connection.send_frame({Frame::challenge, clients_.back().challenge});
}

void BootstrapServer::poll_once() {
  std::vector<pollfd> events;
  for (const ClientState& client : clients_) events.push_back(client.connection.get_poll_events());
  for (const FileDescriptor& listener : listeners_) events.push_back({listener.get(), POLLIN, 0});
  poll(events.data(), events.size(), -1);

  auto event = events.begin();
  for (ClientState& client : clients_) {
    if ((event++)->revents == 0) continue;
    client.connection.flush();
    while (!client.is_rejected) {
      const auto frame =
          client.connection.try_receive_frame(client.pid ? max_frame_size : max_handshake_size);
      if (!frame) break;
      handle_frame(client, *frame);
    }
  }
  for (auto client = std::next(clients_.begin()); client != clients_.end();) {
    const bool must_close = client->is_disconnected() || (is_group_complete_ && !client->pid);
    if (must_close) remove_member(*client);
    client = must_close ? clients_.erase(client) : std::next(client);
  }
  for (const FileDescriptor& listener : listeners_) {
    if (FileDescriptor socket{accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      accept_client(std::move(socket));
    } else if (errno == EMFILE || errno == ENFILE) {
      raise_error("too many open files; raise `ulimit -n` above nprocs {}", members_.size());
    }
  }
}

/// Process 0 may disconnect before the last allgather's result has been written to the others.
void BootstrapServer::flush_clients() {
  const auto deadline = Clock::now() + flush_timeout;
  while (Clock::now() < deadline) {
    std::vector<pollfd> events;
    for (ClientState& client : clients_) {
      client.connection.flush();
      if (client.connection.has_unsent_bytes())
        events.push_back({client.connection.get_poll_events().fd, POLLOUT, 0});
    }
    if (events.empty()) return;
    poll_until(events, deadline);
  }
}

void BootstrapServer::handle_frame(ClientState& client, const Frame& frame) {
  if (!client.pid) {
    authenticate_client(client, frame);
  } else if (frame.kind == Frame::allgather_input && !client.allgather_input) {
    client.allgather_input = frame.payload;
    if (++allgather_input_count_ == members_.size()) finish_allgather();
  } else if (frame.kind == Frame::message) {
    const Pid destination = from_bytes<MessageHeader>(frame.payload).destination;
    if (ClientState* member = members_.at(destination)) member->connection.send_frame(frame);
  } else if (frame.kind == Frame::timeout && !is_group_complete_) {
    const std::string reason = format_timeout_error();
    for (ClientState* member : members_) {
      if (member == &client || (member != nullptr && *client.pid == 0))
        reject_client(*member, reason);
    }
  }
}

std::string BootstrapServer::validate_request(const std::optional<JoinRequest>& request) const {
  if (!request) {
    return fmt::format(
        "a process has another key than process 0; all need the same ~/.lpf/join-key, or the "
        "same {}",
        env::join_key);
  }
  const auto [pid, nprocs] = *request;
  if (nprocs != members_.size() || pid >= nprocs) {
    return fmt::format("process {} expects {} processes, but process 0 expects {}", pid, nprocs,
                       members_.size());
  }
  return members_[pid] == nullptr ? "" : fmt::format("two processes give the pid {}", pid);
}

void BootstrapServer::authenticate_client(ClientState& client, const Frame& frame) {
  const std::optional<JoinRequest> request = verify_request(key_, client.challenge, frame);
  const std::string error = validate_request(request);
  if (!request || !error.empty()) {
    last_rejection_ = error;
    return reject_client(client, error);
  }
  client.pid = request->pid;
  members_[request->pid] = &client;
  client.connection.send_frame(make_acceptance(key_, frame));
}

void BootstrapServer::reject_client(ClientState& client, const std::string& reason) {
  client.connection.send_frame({Frame::rejected, reason});
  client.is_rejected = true;
}

void BootstrapServer::finish_allgather() {
  // The port must be free before any process can proceed to use it again.
  listeners_.clear();
  is_group_complete_ = true;
  allgather_input_count_ = 0;
  std::vector<std::string> inputs;
  inputs.reserve(members_.size());
  for (ClientState* member : members_)
    inputs.push_back(std::exchange(member->allgather_input, std::nullopt).value_or(""));
  broadcast_frame({Frame::allgather_result, pack_blobs(inputs)});
}

void BootstrapServer::remove_member(const ClientState& client) {
  if (!client.pid) return;
  members_[*client.pid] = nullptr;
  if (client.allgather_input) --allgather_input_count_;
  // Until the group is complete, another process may join with that pid.
  if (is_group_complete_ && !std::exchange(has_reported_failure_, true))
    broadcast_frame({Frame::peer_failed, to_bytes(*client.pid)});
}

void BootstrapServer::broadcast_frame(const Frame& frame) {
  // Process 0 last, since it may exit next.
  for (auto member = members_.rbegin(); member != members_.rend(); ++member) {
    if (*member != nullptr) (*member)->connection.send_frame(frame);
  }
}

std::string BootstrapServer::format_timeout_error() const {
  std::vector<Pid> missing;
  for (Pid pid = 0; pid < members_.size(); ++pid) {
    if (members_[pid] == nullptr) missing.push_back(pid);
  }
  const std::size_t listed_count = std::min(missing.size(), max_listed_pid_count);
  return fmt::format("timed out with {} of {} processes missing: {}{}{}{}", missing.size(),
                     members_.size(), fmt::join(std::span(missing).first(listed_count), ", "),
                     listed_count < missing.size() ? ", ..." : "",
                     last_rejection_.empty() ? "" : "; a request was rejected: ", last_rejection_);
}

}  // namespace lpf::tcp
