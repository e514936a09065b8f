#pragma once

#include <poll.h>

#include <vector>

#include "support/raii.hpp"
#include "tcp/protocol.hpp"
#include "tcp/tcp_bootstrap_api.hpp"

namespace lpf::tcp {

/// A stream socket that carries frames and never blocks. It detects an unreachable host within four
/// seconds. No child of fork keeps it open, so the peer learns when this process dies.
class Connection {
 public:
  explicit Connection(FileDescriptor socket);
  Connection(Connection&&) noexcept = default;
  Connection& operator=(Connection&&) noexcept = default;
  ~Connection();

  /// Writes what the socket accepts, and buffers the rest for flush().
  void send_frame(const Frame& frame);
  void flush();
  [[nodiscard]] bool has_unsent_bytes() const { return !unsent_.empty(); }

  /// The next frame, if it has arrived. Its payload may have `max_size` bytes.
  [[nodiscard]] std::optional<Frame> try_receive_frame(std::size_t max_size);

  /// Whether try_receive_frame() has found the end of the stream, or a protocol error.
  [[nodiscard]] bool is_broken() const { return is_broken_; }

  /// What has arrived can still be read; then both sides find the end of the stream.
  void shutdown_socket();

  [[nodiscard]] pollfd get_poll_events() const {
    return {socket_.get(), static_cast<short>(POLLIN | (has_unsent_bytes() ? POLLOUT : 0)), 0};
  }

  /// Empty unless it is an IP address.
  [[nodiscard]] std::string get_local_address() const;

 private:
  FileDescriptor socket_;
  FrameParser parser_;
  std::string unsent_;
  bool is_broken_ = false;
};

/// Blocks in poll(), and may return early.
void poll_until(std::span<pollfd> events, Clock::time_point deadline);

/// Progresses the thread's transports meanwhile. Returns whether one of `events` has occurred.
bool wait_for_socket(pollfd events, Clock::time_point deadline);

/// These two throw for an invalid host or port.
[[nodiscard]] std::vector<FileDescriptor> open_listeners(const BootstrapConfig& config);

/// Tries each address of the server once. If none accepts, sets `error`.
[[nodiscard]] std::optional<Connection> try_connect(const BootstrapConfig& config,
                                                    Clock::time_point deadline, std::string& error);

}  // namespace lpf::tcp
