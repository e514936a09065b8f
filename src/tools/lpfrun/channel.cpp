#include "tools/lpfrun/channel.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "support/sockets.hpp"
#include "tools/common/child_process.hpp"

namespace lpf::tools {
namespace {

/// For a firewall that drops packets. It allows three retransmissions of a SYN.
constexpr std::chrono::seconds connect_timeout{10};

std::string generate_random_id() {
  return fmt::format("{:016x}{:016x}", generate_random_value<std::uint64_t>(),
                     generate_random_value<std::uint64_t>());
}

sockaddr_un get_local_address(const std::string& job_id) {
  return get_abstract_address("lpfrun-" + job_id);
}

void set_socket_option(const FileDescriptor& socket, int level, int name, size_t value) {
  const int number = static_cast<int>(value);
  setsockopt(socket.get(), level, name, &number, sizeof number);
}

/// Empty on failure.
FileDescriptor create_listener(const void* address, socklen_t size) {
  const auto* generic = static_cast<const sockaddr*>(address);
  FileDescriptor listener(
      socket(generic->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (bind(listener.get(), generic, size) != 0 || listen(listener.get(), SOMAXCONN) != 0) {
    return FileDescriptor();
  }
  return listener;
}

bool is_routable(const ifaddrs& interface) {
  if (interface.ifa_addr == nullptr || (interface.ifa_flags & IFF_UP) == 0 ||
      (interface.ifa_flags & IFF_LOOPBACK) != 0) {
    return false;
  }
  if (interface.ifa_addr->sa_family != AF_INET6) return interface.ifa_addr->sa_family == AF_INET;
  return !IN6_IS_ADDR_LINKLOCAL(&reinterpret_cast<sockaddr_in6*>(interface.ifa_addr)->sin6_addr);
}

/// "host,port"
std::string format_address(const FileDescriptor& listener) {
  sockaddr_in6 address{};  // Large enough for IPv4, which has the port at the same offset.
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  getsockname(listener.get(), generic, &size);
  return fmt::format("{},{}", format_numeric_host(generic, size), ntohs(address.sin6_port));
}

FileDescriptor connect_locally(const std::string& job_id) {
  FileDescriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_un address = get_local_address(job_id);
  if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return FileDescriptor();
  }
  return connection;
}

/// Does not wait for the connection. Empty if it fails at once.
FileDescriptor start_connection(const std::string& host, const std::string& port) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), port.c_str(), &hints, &found) != 0) return FileDescriptor();
  const Handle<addrinfo, freeaddrinfo> address(found);
  FileDescriptor connection(
      socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (connect(connection.get(), address->ai_addr, address->ai_addrlen) != 0 &&
      errno != EINPROGRESS) {
    return FileDescriptor();
  }
  return connection;
}

/// Tries all listeners at once. A private address of lpfrun's host may belong to another host from
/// here, so the connection is used only if the server sends the job's identifier.
FileDescriptor connect_remotely(const Arguments& address) {
  const std::string& job_id = address.front();
  std::vector<FileDescriptor> attempts;
  for (size_t i = 1; i + 1 < address.size(); i += 2) {
    attempts.push_back(start_connection(address[i], address[i + 1]));
    set_socket_option(attempts.back(), SOL_SOCKET, SO_RCVLOWAT, job_id.size());
  }
  const auto deadline = Clock::now() + connect_timeout;
  for (;;) {
    std::erase_if(attempts, [](const FileDescriptor& attempt) { return !attempt; });
    std::vector<pollfd> requests;
    requests.reserve(attempts.size());
    for (const FileDescriptor& attempt : attempts) requests.push_back({attempt.get(), POLLIN, 0});
    if (requests.empty() || poll(requests.data(), requests.size(), get_poll_timeout(deadline)) <= 0)
      return FileDescriptor();
    for (size_t i = 0; i < attempts.size(); ++i) {
      if (requests[i].revents == 0) continue;
      FileDescriptor connection = std::move(attempts[i]);
      std::string received_id(job_id.size(), '\0');
      recv(connection.get(), received_id.data(), received_id.size(), 0);
      if (received_id != job_id) continue;
      fcntl(connection.get(), F_SETFL, 0);
      set_socket_option(connection, SOL_SOCKET, SO_RCVLOWAT, 1);
      set_socket_option(connection, IPPROTO_TCP, TCP_NODELAY, 1);
      return connection;
    }
  }
}

}  // namespace

void send_message(const FileDescriptor& socket, Message message, int attachment) {
  if (!SocketMessage(message).send_to(socket, attachment)) shutdown(socket.get(), SHUT_WR);
}

std::optional<Message> receive_message(const FileDescriptor& socket, FileDescriptor* attachment) {
  Message message{};
  FileDescriptor ignored;
  if (!SocketMessage(message).receive_from(socket, attachment != nullptr ? *attachment : ignored))
    return std::nullopt;
  return message;
}

ChannelServer::ChannelServer(bool has_remote_ranks)
    : job_id_(generate_random_id()), token_(generate_random_id()), address_(job_id_) {
  const sockaddr_un local_address = get_local_address(job_id_);
  listeners_.push_back(create_listener(&local_address, sizeof local_address));
  if (!listeners_.front()) raise_errno("cannot listen on a Unix socket");

  ifaddrs* first = nullptr;
  if (!has_remote_ranks || getifaddrs(&first) != 0) return;
  const Handle<ifaddrs, freeifaddrs> interfaces(first);
  for (const ifaddrs* interface = first; interface != nullptr; interface = interface->ifa_next) {
    if (!is_routable(*interface)) continue;
    const bool is_ipv4 = interface->ifa_addr->sa_family == AF_INET;
    FileDescriptor listener =
        create_listener(interface->ifa_addr, is_ipv4 ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
    if (!listener) continue;
    address_ += "," + format_address(listener);
    listeners_.push_back(std::move(listener));
  }
}

ChannelServer::Connection ChannelServer::accept_connection(size_t listener_index) const {
  Connection connection{
      FileDescriptor(accept4(listeners_[listener_index].get(), nullptr, nullptr, SOCK_CLOEXEC)),
      listener_index == 0};
  if (!connection.socket && (errno == EMFILE || errno == ENFILE)) {
    raise_errno("cannot accept a rank's connection");
  }
  if (connection.socket && !connection.is_local) {
    // With SO_RCVLOWAT, poll reports the connection only when the whole Hello has arrived.
    set_socket_option(connection.socket, SOL_SOCKET, SO_RCVLOWAT, sizeof(Hello));
    set_socket_option(connection.socket, IPPROTO_TCP, TCP_NODELAY, 1);
    send(connection.socket.get(), job_id_.data(), job_id_.size(), MSG_NOSIGNAL);
  }
  return connection;
}

std::optional<Hello> ChannelServer::receive_hello(const Connection& connection) const {
  Hello hello;
  if (recv(connection.socket.get(), &hello, sizeof hello, MSG_DONTWAIT) != sizeof hello) {
    return std::nullopt;
  }
  set_socket_option(connection.socket, SOL_SOCKET, SO_RCVLOWAT, 1);
  const bool is_authentic =
      connection.is_local ? is_peer_same_user(connection.socket)
                          : std::string_view(hello.token.data(), hello.token.size()) == token_;
  return is_authentic ? std::optional(hello) : std::nullopt;
}

FileDescriptor ChannelClient::open_connection(int stream) const {
  const Arguments fields = split(address, ",");
  if (fields.empty()) return FileDescriptor();
  FileDescriptor connection = connect_locally(fields.front());
  if (!connection && !token.empty()) connection = connect_remotely(fields);
  Hello hello{.rank = rank, .stream = stream};
  token.copy(hello.token.data(), hello.token.size());
  if (connection) send(connection.get(), &hello, sizeof hello, MSG_NOSIGNAL);
  return connection;
}

}  // namespace lpf::tools
