#include "tcp/connection.hpp"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/socket.h>

#include <algorithm>
#include <climits>
#include <mutex>
#include <set>

#include "support/error.hpp"
#include "support/sockets.hpp"
#include "support/text.hpp"

namespace lpf::tcp {
namespace {

constexpr std::chrono::seconds connect_timeout{2};

std::mutex open_sockets_mutex;
/// Never destroyed: a server thread may run during exit.
std::set<int>& open_sockets = *new std::set<int>;

/// The descriptors stay allocated, since the child may still destroy their owners.
void close_sockets_in_child() {
  const FileDescriptor null_device(open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int socket : open_sockets) dup3(null_device.get(), socket, O_CLOEXEC);
  open_sockets_mutex.unlock();
}

[[gnu::constructor]] void register_fork_handlers() {
  pthread_atfork([] { open_sockets_mutex.lock(); }, [] { open_sockets_mutex.unlock(); },
                 close_sockets_in_child);
}

void set_option(const FileDescriptor& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

/// If it fails, errno is set.
FileDescriptor open_socket(const addrinfo& address) {
  FileDescriptor result(socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (result) set_option(result, SOL_SOCKET, SO_REUSEADDR, 1);
  return result;
}

/// A null `host` means every local address.
Handle<addrinfo, freeaddrinfo> resolve_address(const char* host, std::string port) {
  if (const auto number = parse_number<unsigned long>(port)) {
    // Some resolvers wrap a large number, and scripts have come to rely on it.
    port = std::to_string(*number % 65536);
    if (port == "0") raise_error("the port is 0, which the other processes cannot know");
  }
  addrinfo hints{};
  hints.ai_flags = AI_PASSIVE;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  const int result = getaddrinfo(host, port.c_str(), &hints, &list);
  if (result == EAI_SERVICE || port.empty())
    raise_error("the port '{}' is neither a number nor a service name", port);
  if (result != 0)
    raise_error("the host '{}' is unknown: {}", host != nullptr ? host : "", gai_strerror(result));
  return Handle<addrinfo, freeaddrinfo>(list);
}

/// A sockaddr, from getsockname or getpeername.
std::string query_address(const FileDescriptor& socket, int (*query)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  query(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return {reinterpret_cast<const char*>(&address), size};
}

}  // namespace

Connection::Connection(FileDescriptor socket) : socket_(std::move(socket)) {
  set_option(socket_, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket_, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket_, IPPROTO_TCP, TCP_KEEPIDLE, 1);
  set_option(socket_, IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set_option(socket_, IPPROTO_TCP, TCP_USER_TIMEOUT, 3000);
  const std::lock_guard lock(open_sockets_mutex);
  open_sockets.insert(socket_.get());
}

Connection::~Connection() {
  if (!socket_) return;
  // Closing alone would not end it while a child that has not run the fork handler has a copy.
  shutdown_socket();
  const std::lock_guard lock(open_sockets_mutex);
  open_sockets.erase(socket_.get());
}

void Connection::send_frame(const Frame& frame) {
  unsent_ += frame.encode();
  flush();
}

void Connection::flush() {
  if (unsent_.empty()) return;
  const ssize_t size =
      send(socket_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  if (size >= 0) {
    unsent_.erase(0, size);
  } else if (errno != EAGAIN) {
    shutdown_socket();
  }
}

void Connection::shutdown_socket() {
  unsent_.clear();
  shutdown(socket_.get(), SHUT_RDWR);
}

std::optional<Frame> Connection::try_receive_frame(std::size_t max_size) try {
  std::array<char, 16 * kibibyte> buffer;
  while (!is_broken_) {
    if (auto frame = parser_.try_parse(max_size)) return frame;
    const ssize_t size = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) break;
    is_broken_ = size <= 0;
    if (size > 0) parser_.append_bytes({buffer.data(), static_cast<std::size_t>(size)});
  }
  return std::nullopt;
} catch (const std::runtime_error&) {
  is_broken_ = true;
  return std::nullopt;
}

std::string Connection::get_local_address() const {
  const std::string address = query_address(socket_, getsockname);
  return format_numeric_host(reinterpret_cast<const sockaddr*>(address.data()), address.size());
}

void poll_until(std::span<pollfd> events, Clock::time_point deadline) {
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  poll(events.data(), events.size(),
       static_cast<int>(std::clamp<long>(timeout.count(), 0, INT_MAX)));
}

bool wait_for_socket(pollfd events, Clock::time_point deadline) {
  Backoff().wait_until(
      0, WaitHint::unbounded, [&] { return poll(&events, 1, 0) > 0 || Clock::now() >= deadline; },
      [&](const Backoff::SleepLimits& limits) {
        poll_until({&events, 1},
                   limits.timeout ? std::min(deadline, Clock::now() + *limits.timeout) : deadline);
      });
  return events.revents != 0;
}

std::vector<FileDescriptor> open_listeners(const BootstrapConfig& config) {
  auto addresses = resolve_address(config.server.c_str(), config.port);
  // A host's name often resolves to loopback there, and to another address on other hosts.
  if (!is_loopback(config.server)) addresses = resolve_address(nullptr, config.port);
  std::vector<FileDescriptor> listeners;
  std::string error;
  for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
    FileDescriptor listener = open_socket(*address);
    if (listener) set_option(listener, IPPROTO_IPV6, IPV6_V6ONLY, 1);
    if (listener && bind(listener.get(), address->ai_addr, address->ai_addrlen) == 0 &&
        listen(listener.get(), SOMAXCONN) == 0) {
      listeners.push_back(std::move(listener));
    } else if (errno == EADDRINUSE && listeners.empty()) {
      raise_error("port {} is in use on {}; stop the program that listens on it, or choose another",
                  config.port, get_host_name());
    } else {
      error = std::generic_category().message(errno);
    }
  }
  if (listeners.empty()) raise_error("cannot listen on port {}: {}", config.port, error);
  return listeners;
}

std::optional<Connection> try_connect(const BootstrapConfig& config, Clock::time_point deadline,
                                      std::string& error) {
  const auto addresses = resolve_address(config.server.c_str(), config.port);
  for (const addrinfo* address = addresses.get(); address != nullptr; address = address->ai_next) {
    FileDescriptor socket = open_socket(*address);
    int status =
        socket && connect(socket.get(), address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
    if (status == EINPROGRESS) {
      status = ETIMEDOUT;
      socklen_t size = sizeof status;
      if (wait_for_socket({socket.get(), POLLOUT, 0},
                          std::min(deadline, Clock::now() + connect_timeout)))
        getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &status, &size);
    }
    // While nothing listens, the kernel may choose the server's port as the local one, and connect
    // the socket to itself.
    if (status == 0 && query_address(socket, getsockname) != query_address(socket, getpeername))
      return Connection(std::move(socket));
    error = std::generic_category().message(status != 0 ? status : ECONNREFUSED);
  }
  return std::nullopt;
}

}  // namespace lpf::tcp
