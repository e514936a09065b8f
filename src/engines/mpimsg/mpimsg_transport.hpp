#pragma once

#include <deque>
#include <vector>

#include "MPI/endpoint.hpp"

namespace lpf::mpi {

/// Each fragment is one MPI message, or a few. Receives are posted early, so that MPI need not
/// buffer and copy unexpected messages.
class MpimsgTransport final : public Transport {
 public:
  MpimsgTransport(const EngineContext& context, std::shared_ptr<Communicator> communicator,
                  Pid thread_index);
  ~MpimsgTransport() override { cancel_receives(); }

  [[nodiscard]] PeerAttributes get_attributes(Pid /*peer*/) const override {
    return {.eager_threshold = limits.max_eager_size};
  }
  void send_packet(Pid peer, PacketHeader header, Segment* segments,
                   Completion& completion) override;
  PollResult poll(Pid peer, Fragment& fragment) override;
  void start_two_sided(Pid peer, Direction direction, const TransferDescriptor* transfers,
                       Completion& completion) override {
    endpoint_.start_two_sided(peer, direction, transfers, completion);
  }
  [[nodiscard]] WaitPolicy get_wait_policy(Pid /*peer*/) const override {
    return endpoint_.get_wait_policy();
  }
  bool progress() override;
  bool poll_libraries() override { return endpoint_.poll_mpi(), true; }
  void close() override;

 private:
  using Buffer = std::unique_ptr<std::byte[]>;

  /// The next fragment from one peer. `request` is posted whenever there is a buffer.
  struct PendingReceive {
    Buffer buffer;
    MPI_Request request = MPI_REQUEST_NULL;
    /// Where in `buffer` the posted piece goes.
    std::size_t offset = 0;
  };

  /// The size of each MPI message, for a fragment of `size` bytes with its header.
  [[nodiscard]] std::size_t get_piece_size(std::size_t size) const;
  void post_first_piece(Pid peer);
  void post_piece(Pid peer, std::size_t offset);
  void cancel_receives() noexcept;

  Endpoint endpoint_;
  bool splits_messages_;
  std::vector<PendingReceive> receives_;
  unsigned posted_count_ = 0;
  std::vector<Buffer> free_buffers_;
  /// Holds the last fragment until the next poll().
  Buffer delivered_buffer_;
  /// The headers of empty packets, until they are sent.
  std::deque<Segment> empty_segments_;
};

}  // namespace lpf::mpi
