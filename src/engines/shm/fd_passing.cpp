#include "engines/shm/fd_passing.hpp"

#include <fmt/core.h>
#include <sys/random.h>

#include "support/sockets.hpp"

namespace lpf::shm {
namespace {

constexpr int socket_flags = SOCK_NONBLOCK | SOCK_CLOEXEC;

/// `attach` is bind or connect. False if it fails.
FileDescriptor open_socket(const SocketCredentials::Value& name,
                           int (*attach)(int, const sockaddr*, socklen_t)) {
  const sockaddr_un address =
      get_abstract_address(fmt::format("lpf-{:016x}{:016x}", name[0], name[1]));
  FileDescriptor result(socket(AF_UNIX, SOCK_SEQPACKET | socket_flags, 0));
  const bool is_attached =
      attach(result.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return is_attached ? std::move(result) : FileDescriptor();
}

}  // namespace

FdServer::FdServer() {
  if (getentropy(&credentials_, sizeof credentials_) != 0) return;
  socket_ = open_socket(credentials_.name, bind);
  listen(socket_.get(), SOMAXCONN);
}

void FdServer::send_fd(const FileDescriptor& file) const {
  while (const FileDescriptor client{accept4(socket_.get(), nullptr, nullptr, socket_flags)}) {
    SocketCredentials::Value secret{};
    if (!is_peer_same_user(client) ||
        recv(client.get(), &secret, sizeof secret, 0) != sizeof secret ||
        secret != credentials_.secret) {
      continue;
    }
    char byte = 0;
    SocketMessage(byte).send_to(client, file.get());
  }
}

FileDescriptor connect_to_server(const SocketCredentials& credentials) {
  const auto& [name, secret] = credentials;
  FileDescriptor connection = open_socket(name, connect);
  const bool is_connected = connection && is_peer_same_user(connection) &&
                            send(connection.get(), &secret, sizeof secret, MSG_NOSIGNAL) > 0;
  return is_connected ? std::move(connection) : FileDescriptor();
}

FileDescriptor receive_fd(const FileDescriptor& connection) {
  char byte = 0;
  FileDescriptor file;
  SocketMessage(byte).receive_from(connection, file);
  return file;
}

}  // namespace lpf::shm
