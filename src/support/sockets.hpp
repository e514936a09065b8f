#pragma once

#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>
#include <array>
#include <cstring>
#include <string>
#include <string_view>

#include "support/error.hpp"
#include "support/raii.hpp"

namespace lpf {

/// Empty unless it is an IP address.
[[nodiscard]] inline std::string format_numeric_host(const sockaddr* address, std::size_t size) {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(address, static_cast<socklen_t>(size), text.data(), text.size(), nullptr, 0,
              NI_NUMERICHOST);
  return text.data();
}

[[nodiscard]] inline bool is_loopback(std::string_view host) {
  return host.starts_with("127.") || host == "::1" || host == "localhost";
}

[[nodiscard]] inline std::string get_host_name() {
  std::array<char, NI_MAXHOST> text{};
  gethostname(text.data(), text.size() - 1);
  return text.data();
}

/// From the kernel, and so good for secrets.
template <typename Value>
[[nodiscard]] Value generate_random_value() {
  Value value{};
  if (getentropy(&value, sizeof value) != 0) raise_errno("getentropy");
  return value;
}

/// The abstract namespace needs no writable directory, and leaves no file.
[[nodiscard]] inline sockaddr_un get_abstract_address(const std::string& name) {
  sockaddr_un address{AF_UNIX, {}};
  name.copy(address.sun_path + 1, sizeof address.sun_path - 1);
  return address;
}

[[nodiscard]] inline bool is_peer_same_user(const FileDescriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

/// One value and at most one descriptor, for sendmsg or recvmsg.
template <typename Value>
class SocketMessage {
 public:
  explicit SocketMessage(Value& value) : data_{&value, sizeof value} {
    header_.msg_iov = &data_;
    header_.msg_iovlen = 1;
    header_.msg_control = control_.data();
    header_.msg_controllen = control_.size();
  }
  SocketMessage(const SocketMessage&) = delete;
  SocketMessage& operator=(const SocketMessage&) = delete;

  /// A negative `descriptor` sends none. Returns whether the call succeeded.
  bool send_to(const FileDescriptor& socket, int descriptor) {
    cmsghdr* control = CMSG_FIRSTHDR(&header_);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof descriptor);
    std::memcpy(CMSG_DATA(control), &descriptor, sizeof descriptor);
    if (descriptor < 0) header_.msg_controllen = 0;
    return sendmsg(socket.get(), &header_, MSG_NOSIGNAL) >= 0;
  }

  /// Returns whether the whole value has arrived. Sets `descriptor` if one came with it.
  bool receive_from(const FileDescriptor& socket, FileDescriptor& descriptor) {
    if (recvmsg(socket.get(), &header_, MSG_WAITALL | MSG_CMSG_CLOEXEC) != sizeof(Value))
      return false;
    if (const cmsghdr* control = CMSG_FIRSTHDR(&header_)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(control), sizeof number);
      descriptor = FileDescriptor(number);
    }
    return true;
  }

 private:
  iovec data_;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
  msghdr header_{};
};

}  // namespace lpf
