#pragma once

#include "engines/ofi/request_pool.hpp"

namespace lpf::ofi {

/// Packets and two-sided transfers travel in messages, and a fragment is read in its receive
/// buffer. Large transfers use RMA, if the provider has it and the target can register the memory.
class OfiTransport final : public Transport {
 public:
  OfiTransport(Pid local_pid, Endpoint endpoint,
               const std::shared_ptr<const AddressTable>& address_table, bool is_oversubscribed);

  [[nodiscard]] PeerAttributes get_attributes(Pid /*peer*/) const override {
    return {limits.max_eager_size};
  }
  [[nodiscard]] WaitPolicy get_wait_policy(Pid /*peer*/) const override { return {spin_count_}; }

  void send_packet(Pid peer, PacketHeader header, Segment* segments,
                   Completion& completion) override;
  PollResult poll(Pid peer, Fragment& fragment) override;
  std::unique_ptr<MemoryHandle> register_memory(const MemoryRange& range) override;
  RemoteDescriptor get_remote_descriptor(Pid peer, MemoryHandle* memory, Bytes part,
                                         Access access) override;
  void start_rma(Pid peer, Direction direction, const TransferDescriptor* transfers,
                 Completion& completion) override;
  void start_two_sided(Pid peer, Direction direction, const TransferDescriptor* transfers,
                       Completion& completion) override;
  bool progress() override;

  /// progress() also serves the peers' RMA, so it is needed even without local operations.
  bool poll_libraries() override { return true; }
  void abort() override { requests_.get_endpoint().close(); }

 private:
  /// What remains to be posted or received: of a packet, or else of `transfers`.
  struct PendingOperation {
    Pid peer;
    Completion* completion;
    TransferCursor transfers;
    Direction direction = Direction::outbound;
    PacketHeader header = {};
    Segment* segment = nullptr;

    [[nodiscard]] bool is_at_end() const { return segment == nullptr && transfers.is_at_end(); }
  };

  /// Calls `step` for each of `operations`, and finishes those that reach their end.
  void advance_operations(std::vector<PendingOperation>& operations,
                          void (OfiTransport::*step)(PendingOperation&));
  void post_sends();
  void post_messages(PendingOperation& send);
  void post_rma(PendingOperation& rma);
  void receive_transfers(PendingOperation& receive);

  RequestPool requests_;
  MessageStreams streams_;
  unsigned spin_count_;
  /// 1 if every byte of a message has to be copied to its request's buffer.
  std::size_t max_range_count_;
  Segment empty_segment_;
  /// The caller may still read the result of the last poll().
  bool is_fragment_in_use_ = false;
  std::vector<PendingOperation> sends_;
  std::vector<PendingOperation> receives_;
  std::vector<PendingOperation> rma_operations_;
};

}  // namespace lpf::ofi
