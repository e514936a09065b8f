#pragma once

#include <gtest/gtest.h>
#include <netinet/in.h>

#include <string>

#include "support/raii.hpp"

namespace lpf::test {

/// A TCP socket on the loopback interface.
struct LoopbackSocket {
  FileDescriptor descriptor{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  sockaddr_in address{
      .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};

  sockaddr* get_sockaddr() { return reinterpret_cast<sockaddr*>(&address); }

  /// Returns the port.
  std::string listen_on_free_port() {
    socklen_t size = sizeof address;
    EXPECT_EQ(bind(descriptor.get(), get_sockaddr(), size), 0);
    EXPECT_EQ(listen(descriptor.get(), 8), 0);
    EXPECT_EQ(getsockname(descriptor.get(), get_sockaddr(), &size), 0);
    return std::to_string(ntohs(address.sin_port));
  }

  void connect_to_port(const std::string& port) {
    address.sin_port = htons(std::stoi(port));
    for (int i = 0; i < 2000 && connect(descriptor.get(), get_sockaddr(), sizeof address) != 0; ++i)
      usleep(5000);
  }
};

}  // namespace lpf::test
