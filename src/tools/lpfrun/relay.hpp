#pragma once

#include <sys/socket.h>
#include <sys/stat.h>

#include <climits>
#include <csignal>
#include <thread>

#include "tools/common/descriptors.hpp"
#include "tools/lpfrun/channel.hpp"

// The streams of a rank on another host. There each has a relay process between a pipe and a
// connection. It is outside the rank's process group, so it delivers the last output of a rank that
// the launcher kills.

namespace lpf::tools {

struct Relay {
  FileDescriptor program_end;  ///< Of the pipe. The process ends when this is closed everywhere.
  pid_t pid;
};

inline void relay_output(int pipe, const FileDescriptor& connection) {
  std::array<char, pipe_capacity> buffer{};
  for (ssize_t size = 0; (size = read(pipe, buffer.data(), buffer.size())) > 0;) {
    if (!write_all(connection.get(), {buffer.data(), static_cast<size_t>(size)})) return;
  }
  shutdown(connection.get(), SHUT_WR);
  wait_for_descriptor(connection.get(), POLLIN);
}

/// Returns how many of `bytes` were read before the program closed the pipe.
inline size_t write_until_closed(int pipe, std::string_view bytes) {
  size_t consumed = 0;
  while (consumed < bytes.size()) {
    const std::string_view block = bytes.substr(consumed, PIPE_BUF);
    if (!write_all(pipe, block)) break;
    wait_for_descriptor(pipe, POLLOUT);
    const size_t unread_size = get_unread_size(pipe);
    consumed += block.size() - unread_size;
    if (unread_size > 0) break;
  }
  return consumed;
}

inline void relay_input(int pipe, const FileDescriptor& connection) {
  // A pipe of one page is writable only when it is empty.
  fcntl(pipe, F_SETPIPE_SZ, PIPE_BUF);
  for (;;) {
    std::array<pollfd, 2> requests{{{connection.get(), POLLIN, 0}, {pipe, 0, 0}}};
    poll(requests.data(), requests.size(), -1);
    if (requests[1].revents != 0) return;
    const auto header = receive_message(connection);
    if (!header) return;
    std::string bytes(static_cast<size_t>(header->value), '\0');
    if (recv(connection.get(), bytes.data(), bytes.size(), MSG_WAITALL) != header->value) return;
    send_message(connection, {Message::Kind::input_consumed,
                              static_cast<int>(write_until_closed(pipe, bytes))});
  }
}

/// A terminal's input is for its foreground process group. No event reports a change of that group.
inline void wait_for_input(int source) {
  for (;;) {
    wait_for_descriptor(source, POLLIN);
    if (!is_controlling_terminal(source) || tcgetpgrp(source) == getpgrp()) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

/// An output relay ends only after lpfrun has read all data.
[[nodiscard]] inline Relay start_relay(const FileDescriptor& connection, bool is_input) {
  Pipe pipe = create_pipe();
  const int relay_end = (is_input ? pipe.write_end : pipe.read_end).get();
  const auto descriptors = list_open_descriptors();
  const pid_t pid = fork();
  if (pid < 0) raise_errno("cannot fork");
  if (pid > 0) return {std::move(is_input ? pipe.read_end : pipe.write_end), pid};
  setsid();
  std::signal(SIGPIPE, SIG_IGN);
  for (const int number : descriptors) {
    if (number != relay_end && number != connection.get()) close(number);
  }
  (is_input ? relay_input : relay_output)(relay_end, connection);
  _exit(0);
}

/// lpfrun's side of an input relay; returns at the end of `source` or of the connection. From a
/// file or a pipe it consumes only the bytes that the program has read.
inline void send_input(int source, const FileDescriptor& connection) {
  struct stat file {};
  fstat(source, &file);
  const bool can_peek = S_ISREG(file.st_mode) || S_ISFIFO(file.st_mode);
  const Pipe copy = create_pipe();
  std::string buffer(pipe_capacity, '\0');
  const auto peek_block = [&]() -> ssize_t {
    wait_for_input(source);
    if (!can_peek) return read(source, buffer.data(), buffer.size());
    if (S_ISREG(file.st_mode)) {
      return pread(source, buffer.data(), buffer.size(), lseek(source, 0, SEEK_CUR));
    }
    if (tee(source, copy.write_end.get(), buffer.size(), 0) <= 0) return 0;
    return read(copy.read_end.get(), buffer.data(), buffer.size());
  };
  for (ssize_t size = 0; (size = peek_block()) > 0;) {
    send_message(connection, {Message::Kind::input_data, static_cast<int>(size)});
    write_all(connection.get(), {buffer.data(), static_cast<size_t>(size)});
    const auto reply = receive_message(connection);
    if (!reply) return;
    const auto consumed = static_cast<size_t>(std::clamp<ssize_t>(reply->value, 0, size));
    if (can_peek && read(source, buffer.data(), consumed) != size) return;
  }
}

}  // namespace lpf::tools
