#pragma once

#include <memory>

#include "MPI/endpoint.hpp"
#include "engines/mpirma/dynamic_window.hpp"
#include "engines/mpirma/ring_window.hpp"

namespace lpf::mpi {

/// Packets by MPI_Put into rings, and transfers by MPI_Put and MPI_Get on attached slots.
class MpirmaTransport final : public Transport {
 public:
  /// Without a `dynamic_window`, all transfers are two-sided.
  MpirmaTransport(const EngineContext& context, std::shared_ptr<Communicator> communicator,
                  const RingWindow& ring_window, std::unique_ptr<DynamicWindow> dynamic_window);

  [[nodiscard]] PeerAttributes get_attributes(Pid /*peer*/) const override {
    return {.eager_threshold = limits.max_eager_size};
  }
  void send_packet(Pid peer, PacketHeader header, Segment* segments,
                   Completion& completion) override {
    rings_.enqueue_packet(peer, header, segments, completion);
  }
  PollResult poll(Pid peer, Fragment& fragment) override;
  std::unique_ptr<MemoryHandle> register_memory(const MemoryRange& range) override;
  RemoteDescriptor get_remote_descriptor(Pid peer, MemoryHandle* memory, Bytes part,
                                         Access access) override;
  void start_rma(Pid peer, Direction direction, const TransferDescriptor* transfers,
                 Completion& completion) override;
  void start_two_sided(Pid peer, Direction direction, const TransferDescriptor* transfers,
                       Completion& completion) override;
  [[nodiscard]] WaitPolicy get_wait_policy(Pid /*peer*/) const override {
    return endpoint_.get_wait_policy();
  }
  bool progress() override;
  bool poll_libraries() override { return endpoint_.poll_mpi(), true; }
  void close() override;

 private:
  Endpoint endpoint_;
  RingWindow ring_window_;
  RingChannel rings_;
  std::unique_ptr<DynamicWindow> dynamic_window_;
  /// The RMA operations that the next flush completes.
  std::vector<Completion*> unflushed_completions_;
};

}  // namespace lpf::mpi
