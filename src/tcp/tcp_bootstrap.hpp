#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "tcp/connection.hpp"

namespace lpf::tcp {

/// The client of the BootstrapServer. It stays connected while the group exists, so that a closed
/// connection indicates a failed process.
class TcpBootstrap final : public Bootstrap {
 public:
  /// Returns when all processes have joined. Process 0 starts the server.
  TcpBootstrap(const BootstrapConfig& config, const Settings& settings);

  [[nodiscard]] std::vector<std::string> allgather(std::string_view blob) override;
  void send(Pid destination_rank, BootstrapTag tag, std::string blob) override;
  [[nodiscard]] std::optional<std::string> try_receive(BootstrapTag tag) override;
  bool progress() override;
  [[nodiscard]] std::string get_routable_address() const override { return routable_address_; }
  [[nodiscard]] bool survives_peer_failure() const override { return true; }

  /// A message that names the failed process, if one is known by `deadline`. It progresses no
  /// transport while it blocks.
  [[nodiscard]] std::optional<std::string> poll_peer_failure(Clock::time_point deadline = {});

  /// Makes the other processes see this one as failed.
  void disconnect();

 private:
  void start_server(const BootstrapConfig& config, const Key& key, Clock::time_point deadline);
  void connect_to_server(const BootstrapConfig& config, const Key& key, Clock::time_point deadline);
  bool try_handshake(Connection& connection, const Key& key, Clock::time_point deadline) const;
  void wait_for_group(Clock::time_point deadline);

  void send_frame(const Frame& frame);
  /// Flushes the connection and sorts the frames that have arrived. Needs `mutex_`.
  void receive_frames();
  /// The response to an allgather_input or timeout frame; empty at the deadline.
  [[nodiscard]] std::optional<std::string> wait_for_response(Clock::time_point deadline);

  /// It exits when `connection_` is destroyed.
  std::jthread server_thread_;
  std::string routable_address_;
  /// Guards the members below.
  std::mutex mutex_;
  std::unique_ptr<Connection> connection_;
  std::optional<Frame> response_;
  /// By tag index.
  std::map<unsigned, std::deque<std::string>> messages_;
  std::optional<std::string> peer_failure_;
};

}  // namespace lpf::tcp
