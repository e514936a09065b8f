#pragma once

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <filesystem>
#include <set>

#include "support/error.hpp"
#include "support/raii.hpp"

namespace lpf::tools {

/// The default capacity of a pipe in bytes, and so the maximum that one read returns.
inline constexpr size_t pipe_capacity = size_t{64} << 10;

struct Pipe {
  FileDescriptor read_end;
  FileDescriptor write_end;
};

[[nodiscard]] inline Pipe create_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) raise_errno("cannot create a pipe");
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

[[nodiscard]] inline FileDescriptor open_null_input() {
  FileDescriptor device(open("/dev/null", O_RDONLY | O_CLOEXEC));
  if (!device) raise_errno("cannot open /dev/null");
  return device;
}

[[nodiscard]] inline bool is_closed(int descriptor) { return fcntl(descriptor, F_GETFD) < 0; }

[[nodiscard]] inline bool is_controlling_terminal(int descriptor) {
  return tcgetsid(descriptor) == getsid(0);
}

[[nodiscard]] inline std::set<int> list_open_descriptors() {
  std::set<int> descriptors;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    descriptors.insert(std::stoi(entry.path().filename()));
  }
  std::erase_if(descriptors, is_closed);  // That of the iterator.
  return descriptors;
}

/// `descriptor`, or a duplicate of it if its number is a key of `targets`. `command` is F_DUPFD or
/// F_DUPFD_CLOEXEC. Duplicates that fall on other keys stay open, to be overwritten.
[[nodiscard]] int avoid_collision(int descriptor, const auto& targets, int command) {
  while (targets.contains(descriptor)) descriptor = fcntl(descriptor, command, 0);
  return descriptor;
}

/// The bytes in a pipe or a socket; 0 on failure.
[[nodiscard]] inline size_t get_unread_size(int descriptor) {
  int size = 0;
  ioctl(descriptor, FIONREAD, &size);
  return static_cast<size_t>(size);
}

/// Blocks until poll reports one of `events`, or an error.
inline void wait_for_descriptor(int descriptor, short events) {
  pollfd request{descriptor, events, 0};
  poll(&request, 1, -1);
}

/// Blocks, also on a descriptor with O_NONBLOCK. Returns false with errno set on failure.
inline bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t size = write(descriptor, bytes.data(), bytes.size());
    if (size < 0 && errno != EAGAIN) return false;
    size < 0 ? wait_for_descriptor(descriptor, POLLOUT)
             : bytes.remove_prefix(static_cast<size_t>(size));
  }
  return true;
}

}  // namespace lpf::tools
