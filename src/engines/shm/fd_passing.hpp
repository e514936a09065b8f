#pragma once

#include <array>
#include <cstdint>

#include "support/raii.hpp"

// How the processes of a host find each other and pass a file descriptor. A process that can
// connect to a server is on its host, whatever the host names are. No call here blocks: the job's
// collectives order them, so an unauthenticated client delays nothing.

namespace lpf::shm {

/// Random, and sent only to the processes of the job.
struct SocketCredentials {
  using Value = std::array<std::uint64_t, 2>;

  /// Visible to the other users of the host.
  Value name;
  Value secret;
};

/// A Unix socket in the abstract namespace.
class FdServer {
 public:
  /// Where sockets are denied, no client can connect.
  FdServer();

  [[nodiscard]] const SocketCredentials& get_credentials() const { return credentials_; }

  /// Sends `file` to every client that has connected with the credentials.
  void send_fd(const FileDescriptor& file) const;

 private:
  SocketCredentials credentials_{};
  FileDescriptor socket_;
};

/// False if the server is on another host, or belongs to another user.
[[nodiscard]] FileDescriptor connect_to_server(const SocketCredentials& credentials);

/// False if the server has sent none.
[[nodiscard]] FileDescriptor receive_fd(const FileDescriptor& connection);

}  // namespace lpf::shm
