#pragma once

#include <future>
#include <vector>

#include "engines/ibverbs/completion_queue_pool.hpp"

namespace lpf::verbs {

/// Sent through the bootstrap. The receiver of a request connects its queue pair and replies.
struct ConnectMessage {
  Pid source;
  std::uint32_t is_reply;
  ibv_gid gid;
  std::uint32_t lid;
  std::uint32_t is_grh_required;
  std::uint32_t qp_num;
  std::uint32_t psn;
  std::uint32_t max_message_size;
  std::uint32_t max_dest_rd_atomic;
  ibv_mtu mtu;
  RemoteDescriptor ring;
};

/// The reliable queue pair to one peer, its rings, and its RMA operations. It accepts operations at
/// once, and posts them when the peer's queue pair is ready, which would otherwise drop them.
///
/// Outgoing bytes are gathered in a registered mirror of the peer's ring, so that one RDMA write
/// carries many fragments. Its immediate data has the byte count and the returned credits. Only
/// that completion shows that the bytes have arrived, since the device may write them in any order
/// (ibv_query_qp_data_in_order(3)).
class Connection {
 public:
  Connection(const Device& device, const BufferConfig& config,
             CompletionQueuePool& completion_queues, BounceBufferPool& bounce_buffers, Pid peer);

  /// `source` is the local pid.
  [[nodiscard]] ConnectMessage make_connect_message(Pid source, bool is_reply);
  /// Returns false if the peer's address is not resolved yet; the caller tries again later.
  [[nodiscard]] bool try_handle_connect_message(const ConnectMessage& message);

  // See RingBackend.
  [[nodiscard]] const std::byte* get_receive_ring() const { return rings_.pages.get(); }
  [[nodiscard]] std::byte* get_mirror_ring() const { return rings_.pages.get() + ring_size_; }
  void publish_producer_index(std::uint64_t index) { published_index_ = index; }
  void publish_consumer_index(std::uint64_t index) { consumed_index_ = index; }
  [[nodiscard]] std::uint64_t get_producer_index() const { return arrived_index_; }
  [[nodiscard]] std::uint64_t get_consumer_index() const {
    return std::min(credited_index_, completed_index_);
  }

  /// Finishes an operation of `completion` once the published bytes are posted.
  void finish_send_when_posted(Completion& completion);

  void enqueue_rma(Direction direction, const TransferDescriptor* transfers,
                   Completion& completion);

  /// Posts what the send queue has capacity for, with one doorbell. Returns whether an operation is
  /// incomplete.
  bool progress();

  /// Writes 0 bytes. The request fails unless the peer's device acknowledges it.
  void send_keepalive();

  [[nodiscard]] static Pid get_peer(const ibv_wc& completion) { return completion.wr_id >> 32; }

  /// Throws if `completion` reports an error.
  void handle_completion(const ibv_wc& completion);

  /// Stops the device's accesses in both directions.
  void destroy_queue_pair() {
    rtr_result_ = {};
    queue_pair_.reset();
  }

  /// Whether it is in the transport's list of connections to progress.
  bool is_pending = false;

 private:
  struct SendEntry {
    ibv_send_wr request;
    ibv_sge local;
  };

  /// What to do when the work request `id` has completed.
  struct CompletionAction {
    std::uint64_t id;
    /// The mirror ring is reusable up to here.
    std::uint64_t ring_index = 0;
    std::byte* bounce_buffer = nullptr;
    /// Of a read through `bounce_buffer`.
    TransferDescriptor destination = {};
    Completion* completion = nullptr;
  };

  struct PendingRma {
    Direction direction;
    TransferCursor transfers;
    Completion* completion;
  };

  void create_queue_pair(CompletionQueuePool& completion_queues);
  [[nodiscard]] int try_modify_queue_pair(ibv_qp_attr& attributes, int mask);
  void check_transition(int error) const;
  void start_rtr_transition();
  [[nodiscard]] bool try_connect_queue_pair();
  void post_receives();

  [[nodiscard]] bool has_capacity() const {
    return is_peer_ready_ && last_id_ - completed_id_ < queue_depth_;
  }
  [[nodiscard]] bool needs_ring_write() const;
  void add_ring_write();
  /// Returns false if it needs a bounce buffer and none is free.
  bool try_add_rma_chunk(PendingRma& rma);
  /// Needs capacity. `local` is in use until the request has completed.
  ibv_send_wr& add_request(ibv_wr_opcode opcode, Bytes local, std::uint32_t local_key,
                           RemoteDescriptor remote);
  void post_requests();

  const Device& device_;
  BounceBufferPool& bounce_buffers_;
  Pid peer_;
  std::size_t ring_size_;
  RegisteredBuffer rings_;
  Handle<ibv_qp, ibv_destroy_qp> queue_pair_;
  /// Valid during the transition to RTR. Releasing it joins the thread that uses `queue_pair_`.
  std::future<int> rtr_result_;
  unsigned queue_depth_ = 0;
  unsigned max_inline_size_ = 0;
  unsigned missing_receive_count_ = 0;
  std::uint32_t psn_;
  std::size_t max_message_size_;
  ConnectMessage remote_{};
  Clock::time_point next_connect_time_;
  unsigned connect_attempt_count_ = 0;
  bool is_connected_ = false;
  bool has_sent_request_ = false;
  bool is_peer_ready_ = false;

  // Work requests are numbered from 1, and complete in order.
  std::uint64_t last_id_ = 0;
  std::uint64_t signaled_id_ = 0;
  std::uint64_t completed_id_ = 0;
  std::vector<SendEntry> unposted_requests_;
  std::vector<CompletionAction> completion_actions_;

  // The ring at the peer.
  std::uint64_t published_index_ = 0;
  std::uint64_t posted_index_ = 0;
  std::uint64_t signaled_index_ = 0;
  std::uint64_t completed_index_ = 0;
  std::uint64_t credited_index_ = 0;
  /// With the index at which each ends.
  std::vector<std::pair<std::uint64_t, Completion*>> unposted_sends_;

  // The local ring.
  std::uint64_t arrived_index_ = 0;
  std::uint64_t consumed_index_ = 0;
  std::uint64_t returned_index_ = 0;

  std::vector<PendingRma> pending_rmas_;
  std::uint64_t last_rma_id_ = 0;
  std::byte flush_byte_{};
  TransferDescriptor flush_read_{nullptr, &flush_byte_, 1, nullptr, {}};
};

}  // namespace lpf::verbs
