#pragma once

#include <memory>
#include <optional>

#include "engines/hybrid/node_context.hpp"
#include "engines/shm/shm_transport.hpp"

namespace lpf::hybrid {

/// Forwards each call to the most local transport that reaches the peer.
class HybridTransport final : public Transport {
 public:
  /// `network` is null if the job has one host.
  HybridTransport(std::shared_ptr<NodeContext> node, Pid thread_index,
                  std::unique_ptr<Transport> network);

  [[nodiscard]] PeerAttributes get_attributes(Pid peer) const override;
  void send_packet(Pid peer, PacketHeader header, Segment* segments,
                   Completion& completion) override;
  PollResult poll(Pid peer, Fragment& fragment) override;
  [[nodiscard]] SharedHeap* get_shared_heap() override {
    return shm_ ? shm_->get_shared_heap() : nullptr;
  }
  [[nodiscard]] std::byte* map_remote_range(Pid peer, std::uintptr_t address,
                                            std::size_t size) override;
  std::unique_ptr<MemoryHandle> register_memory(const MemoryRange& range) override {
    return network_ ? network_->register_memory(range) : nullptr;
  }
  RemoteDescriptor get_remote_descriptor(Pid peer, MemoryHandle* memory, Bytes part,
                                         Access access) override;
  void start_rma(Pid peer, Direction direction, const TransferDescriptor* transfers,
                 Completion& completion) override;
  void start_two_sided(Pid peer, Direction direction, const TransferDescriptor* transfers,
                       Completion& completion) override;
  bool progress() override;
  bool poll_libraries() override;
  [[nodiscard]] WaitPolicy get_wait_policy(Pid peer) const override;
  void wait_for_event(Pid peer, const Backoff::SleepLimits& sleep_limits) override;
  void attach_thread() override;
  void close() override {
    if (network_) network_->close();
  }
  /// Without cross-memory attach, no other rank of the host accesses the program's memory.
  void abort() override {
    if (network_) network_->abort();
  }

 private:
  /// Returns `call(transport, index)`, where `index` is the pid of `peer` on its transport.
  template <typename Self, typename Call>
  static auto select_transport(Self& self, Pid peer, Call&& call);

  /// The same for a call that starts an operation.
  template <typename Call>
  void start_operation(Pid peer, Call&& call);

  /// Whether a wait for `peer`, which may be no_peer, is a wait for the network.
  [[nodiscard]] bool awaits_network(Pid peer) const;

  std::shared_ptr<NodeContext> node_;
  std::unique_ptr<Transport> network_;
  const Pid first_pid_;
  const WaitPolicy local_wait_policy_;
  /// False only if the network has no incomplete operation.
  bool is_network_busy_ = false;
  ThreadTransport threads_;
  std::optional<shm::ShmTransport> shm_;
};

}  // namespace lpf::hybrid
