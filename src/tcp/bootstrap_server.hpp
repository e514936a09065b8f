#pragma once

#include <list>

#include "tcp/connection.hpp"

namespace lpf::tcp {

/// Runs on a thread of process 0 while the group exists. It authenticates the clients, serves their
/// allgathers, relays their messages and reports a failed one. Process 0 is a client too.
class BootstrapServer {
 public:
  BootstrapServer(std::vector<FileDescriptor> listeners, FileDescriptor local_client,
                  const Key& key, Pid nprocs);

  /// Returns when process 0 has disconnected.
  void run() noexcept;

 private:
  struct ClientState {
    Connection connection;
    std::string challenge;
    /// Set by authentication.
    std::optional<Pid> pid{};
    std::optional<std::string> allgather_input{};
    bool is_rejected = false;

    [[nodiscard]] bool is_disconnected() const { return connection.is_broken() || is_rejected; }
  };

  void accept_client(FileDescriptor socket);
  void poll_once();
  void flush_clients();
  void handle_frame(ClientState& client, const Frame& frame);
  void authenticate_client(ClientState& client, const Frame& frame);
  /// Returns the error, or an empty string.
  [[nodiscard]] std::string validate_request(const std::optional<JoinRequest>& request) const;
  static void reject_client(ClientState& client, const std::string& reason);
  void finish_allgather();
  void remove_member(const ClientState& client);
  void broadcast_frame(const Frame& frame);
  [[nodiscard]] std::string format_timeout_error() const;

  std::vector<FileDescriptor> listeners_;
  Key key_;
  /// The first is process 0.
  std::list<ClientState> clients_;
  /// The authenticated clients, by pid.
  std::vector<ClientState*> members_;
  std::size_t allgather_input_count_ = 0;
  /// Whether the first allgather has finished.
  bool is_group_complete_ = false;
  bool has_reported_failure_ = false;
  std::string last_rejection_;
};

}  // namespace lpf::tcp
