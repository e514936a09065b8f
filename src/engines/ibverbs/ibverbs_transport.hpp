#pragma once

#include <memory>
#include <vector>

#include "engines/ibverbs/connection.hpp"
#include "transport/engine.hpp"
#include "transport/ring_channel.hpp"

namespace lpf::verbs {

/// Packets and two-sided transfers by RDMA writes into rings, and RMA between registered slots. Two
/// processes connect through the bootstrap when one first sends to the other.
///
/// Construction is local. Destruction must follow a barrier of all processes, since the last writes
/// in either direction may still be in flight.
class VerbsTransport final : public Transport, private RingBackend {
 public:
  VerbsTransport(const EngineContext& context, Pid local_pid, std::shared_ptr<Device> device,
                 const BufferConfig& config);

  [[nodiscard]] PeerAttributes get_attributes(Pid /*peer*/) const override {
    return {.eager_threshold = limits.max_eager_size};
  }
  void send_packet(Pid peer, PacketHeader header, Segment* segments,
                   Completion& completion) override {
    channel_.enqueue_packet(peer, header, segments, completion);
  }
  PollResult poll(Pid peer, Fragment& fragment) override;
  bool progress() override;
  bool poll_libraries() override;

  std::unique_ptr<MemoryHandle> register_memory(const MemoryRange& range) override {
    return std::make_unique<SlotRegistrationCache>(device_, range);
  }
  RemoteDescriptor get_remote_descriptor(Pid peer, MemoryHandle* memory, Bytes part,
                                         Access access) override;
  void start_rma(Pid peer, Direction direction, const TransferDescriptor* transfers,
                 Completion& completion) override;
  void start_two_sided(Pid peer, Direction direction, const TransferDescriptor* transfers,
                       Completion& completion) override;

  [[nodiscard]] WaitPolicy get_wait_policy(Pid peer) const override;
  void wait_for_event(Pid peer, const Backoff::SleepLimits& sleep_limits) override;
  void abort() override;

 private:
  void write_ring(Pid peer, std::size_t offset, Bytes bytes) override {
    std::memcpy(get_connection(peer).get_mirror_ring() + offset, bytes.data(), bytes.size());
  }
  void write_ring_from_device(Pid peer, std::size_t offset, Bytes bytes,
                              DeviceAccess& gpu) override {
    gpu.copy_bytes(get_connection(peer).get_mirror_ring() + offset, bytes);
  }
  void publish_producer_index(Pid peer, std::uint64_t index) override {
    connections_[peer]->publish_producer_index(index);
    progress_connection(*connections_[peer]);
  }
  void publish_consumer_index(Pid peer, std::uint64_t index) override {
    connections_[peer]->publish_consumer_index(index);
    progress_connection(*connections_[peer]);
  }
  std::uint64_t get_producer_index(Pid peer, std::uint64_t last_index) override {
    return connections_[peer] ? connections_[peer]->get_producer_index() : last_index;
  }
  std::uint64_t get_consumer_index(Pid peer, std::uint64_t last_index) override {
    return connections_[peer] ? connections_[peer]->get_consumer_index() : last_index;
  }
  [[nodiscard]] const std::byte* get_receive_ring(Pid peer) const override {
    return connections_[peer]->get_receive_ring();
  }
  void finish_send(Pid peer, Completion& completion) override {
    connections_[peer]->finish_send_when_posted(completion);
  }

  /// Requests one if there is none.
  Connection& get_connection(Pid peer);
  void add_connection(Pid peer);
  [[nodiscard]] BootstrapTag get_connect_tag(Pid process) const;
  void send_connect_message(Pid peer, bool is_reply);
  void poll_bootstrap();

  /// Adds `connection` to the pending ones if an operation remains incomplete.
  void progress_connection(Connection& connection);
  void send_keepalives_if_idle();

  Bootstrap& bootstrap_;
  const JobLayout& layout_;
  const std::shared_ptr<Device> device_;
  const BufferConfig config_;
  BounceBufferPool bounce_buffers_;
  CompletionQueuePool completion_queues_;
  RingChannel channel_;
  /// By pid; null until the first use.
  std::vector<std::unique_ptr<Connection>> connections_;
  std::vector<Connection*> pending_connections_;
  /// Received and not yet handled.
  std::vector<ConnectMessage> connect_messages_;
  Clock::time_point last_bootstrap_poll_;
  bool is_bootstrap_busy_ = false;
  /// The time spent polling since the last work completion or keep-alive.
  Clock::duration idle_time_{};
};

}  // namespace lpf::verbs
