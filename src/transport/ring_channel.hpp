#pragma once

#include <optional>
#include <vector>

#include "transport/transport.hpp"

namespace lpf {

/// Memory in which each process has one receive ring per peer. The producer and consumer indices
/// count all bytes that one process has written to, or read from, another.
class RingBackend {
 public:
  /// Starts a write to the ring at `peer`. `bytes` are valid until publish_producer_index().
  virtual void write_ring(Pid peer, std::size_t offset, Bytes bytes) = 0;

  /// The same from GPU memory, for a transport that registers it.
  virtual void write_ring_from_device(Pid /*peer*/, std::size_t /*offset*/, Bytes /*bytes*/,
                                      DeviceAccess& /*device*/) {
    assert(false && "the transport has registered no device memory");
  }

  /// `peer` must not see `index` before the written bytes.
  virtual void publish_producer_index(Pid peer, std::uint64_t index) = 0;

  /// Returns credits: `peer` may overwrite the bytes up to `index`.
  virtual void publish_consumer_index(Pid peer, std::uint64_t index) = 0;

  /// The latest that `peer` has published; `last_index` is the result of the previous call.
  virtual std::uint64_t get_producer_index(Pid peer, std::uint64_t last_index) = 0;
  virtual std::uint64_t get_consumer_index(Pid peer, std::uint64_t last_index) = 0;

  [[nodiscard]] virtual const std::byte* get_receive_ring(Pid peer) const = 0;

  /// A send is written and published. A backend that queues its writes finishes it later.
  virtual void finish_send(Pid /*peer*/, Completion& completion) { completion.finish_operation(); }

 protected:
  ~RingBackend() = default;
};

/// Packets and two-sided transfers through rings, which may be smaller than a fragment. The calls
/// are those of Transport; sends are written by progress_sends().
class RingChannel {
 public:
  /// `ring_size` is a power of two.
  RingChannel(RingBackend& backend, Pid nprocs, std::size_t ring_size,
              std::size_t max_fragment_size);

  void enqueue_packet(Pid peer, PacketHeader header, Segment* segments, Completion& completion);
  void start_two_sided(Pid peer, Direction direction, const TransferDescriptor* transfers,
                       Completion& completion);
  PollResult poll(Pid peer, Fragment& fragment);

  /// Invalidates the last fragment, so that its sender may reuse the space. poll() calls it.
  void return_credits();

  /// Writes as much as the rings have capacity for.
  void progress_sends() {
    if (!sends_.empty()) write_pending_sends();
  }

  /// Returns is_busy().
  bool progress() {
    progress_sends();
    if (!receives_.empty()) progress_receives();
    return is_busy();
  }

  [[nodiscard]] bool is_busy() const { return !sends_.empty() || !receives_.empty(); }

 private:
  struct PeerRings {
    // The ring at the peer.
    std::uint64_t written_index = 0;
    std::uint64_t published_index = 0;
    std::uint64_t credited_index = 0;
    /// In write_pending_sends(): an earlier send is incomplete.
    bool is_blocked = false;

    // The local ring.
    std::uint64_t arrived_index = 0;
    std::uint64_t read_index = 0;
    std::uint64_t returned_index = 0;
    /// In progress_receives(): an earlier receive is incomplete.
    bool is_receive_blocked = false;
    std::optional<FragmentHeader> header;
    /// For a fragment that wraps around or arrives in parts.
    std::unique_ptr<std::byte[]> reassembly_buffer;
    std::size_t reassembled_size = 0;
  };

  /// A packet, or else `transfers`.
  struct PendingSend {
    Pid peer;
    Completion* completion;
    TransferCursor transfers;
    PacketHeader header = {};
    Segment* segment = nullptr;
    bool is_empty_packet = false;
    std::size_t written_size = 0;
    /// Holds the header of an empty packet.
    Segment empty_segment = {};

    [[nodiscard]] bool is_written() const {
      return segment == nullptr && !is_empty_packet && transfers.is_at_end();
    }
  };

  struct PendingReceive {
    Pid peer;
    Completion* completion;
    TransferCursor transfers;
  };

  void write_pending_sends();
  void write_send(PendingSend& send);
  /// At most `size`; reads the consumer index only if the known credits are fewer.
  std::size_t get_capacity(Pid peer, std::size_t size);
  /// Needs capacity. `device` is null for host memory.
  void write_bytes(Pid peer, Bytes bytes, DeviceAccess* device = nullptr);

  void progress_receives();
  /// Null until `size` bytes have arrived.
  const std::byte* try_read(Pid peer, std::size_t size);

  RingBackend& backend_;
  std::size_t ring_size_;
  std::size_t max_fragment_size_;
  std::vector<PeerRings> rings_;
  std::vector<PendingSend> sends_;
  std::vector<PendingReceive> receives_;
  /// Moved to the peer that needs it. Another is allocated only if two peers do at once.
  std::unique_ptr<std::byte[]> spare_reassembly_buffer_;
  Pid last_read_peer_ = no_peer;
};

}  // namespace lpf
