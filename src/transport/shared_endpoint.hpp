#pragma once

#include <deque>
#include <list>
#include <map>
#include <mutex>

#include "transport/engine.hpp"

namespace lpf {

/// Lets the threads of a rank share one transport between ranks, so that connections grow with the
/// ranks and not with the pairs of threads. That transport must have no limit on outstanding
/// packets. The price is a lock, and one more copy of each packet.
///
/// Every packet starts with a Route. Whichever thread polls a rank copies its fragments to the
/// inboxes of their targets. A two-sided transfer would stall the fragments behind it until its
/// receiver is ready, so the sender waits for a notice of that.
class SharedEndpoint {
 public:
  /// Collective. `job_layout` outlives it.
  SharedEndpoint(Bootstrap& bootstrap, const JobLayout& job_layout);

  /// The layout of `transport`, with one process per rank.
  JobLayout rank_layout;
  std::unique_ptr<Transport> transport;

 private:
  friend class SharedEndpointTransport;

  struct Route {
    enum Kind : std::uint32_t { packet, receiver_ready, transfer };

    Pid source;
    Pid target_thread : 30;
    Kind kind : 2;
  };

  struct Operation {
    /// Chained before the segments of a packet; its bytes are `route`.
    Segment route_segment;
    Route route;
    Completion* user_completion;
    /// Of a two-sided transfer that has not started.
    const TransferDescriptor* waiting_transfers = nullptr;
    Completion completion;
    /// Of an RMA, with the memory handles of `transport`.
    std::vector<TransferDescriptor> transfers;
  };

  struct StoredFragment {
    std::vector<std::byte> bytes;
    PacketHeader header;
    bool is_last;
  };

  /// By remote pid. Items with equal keys stay in the order of their insertion.
  template <typename Item>
  using Queues = std::multimap<Pid, Item>;

  struct ThreadState {
    /// Apart from the endpoint's lock, so that a thread gets its fragments while another polls.
    std::mutex inbox_mutex;
    Queues<StoredFragment> inbox;
    Queues<Operation*> waiting_sends;
    Queues<Operation*> waiting_receives;
    /// Notices that have arrived before the send.
    Queues<bool> ready_receivers;
  };

  // These need the lock.
  void send_route(Pid peer, Route::Kind kind, Operation& operation, PacketHeader header = {},
                  Segment* segments = nullptr);
  void start_send(Pid peer, Operation& operation);
  /// Returns whether more data is arriving.
  bool receive_fragments(Pid rank);
  void handle_notice(const Route& route);

  const JobLayout& layout_;
  /// Shared with the memory handles, since a slot may outlive the endpoint.
  const std::shared_ptr<std::mutex> mutex_ = std::make_shared<std::mutex>();
  std::deque<ThreadState> threads_;
  /// By rank: the route of a packet that has partly arrived.
  std::vector<std::optional<Route>> open_routes_;
};

/// One thread's use of a SharedEndpoint.
class SharedEndpointTransport final : public Transport {
 public:
  SharedEndpointTransport(std::shared_ptr<SharedEndpoint> endpoint, Pid local_pid);

  [[nodiscard]] PeerAttributes get_attributes(Pid peer) const override {
    return shared_.get_attributes(get_rank(peer));
  }
  void send_packet(Pid peer, PacketHeader header, Segment* segments,
                   Completion& completion) override;
  PollResult poll(Pid peer, Fragment& fragment) override;
  bool progress() override;
  bool poll_libraries() override;

  /// Device memory is staged, since another thread might do its copies.
  std::unique_ptr<MemoryHandle> register_memory(const MemoryRange& range) override;
  RemoteDescriptor get_remote_descriptor(Pid peer, MemoryHandle* memory, Bytes part,
                                         Access access) override;
  void start_rma(Pid peer, Direction direction, const TransferDescriptor* transfers,
                 Completion& completion) override;
  void start_two_sided(Pid peer, Direction direction, const TransferDescriptor* transfers,
                       Completion& completion) override;

  [[nodiscard]] WaitPolicy get_wait_policy(Pid /*peer*/) const override {
    return shared_.get_wait_policy(no_peer);
  }

 private:
  using Operation = SharedEndpoint::Operation;

  [[nodiscard]] Pid get_rank(Pid peer) const { return endpoint_->layout_.get_rank(peer); }
  Operation& add_operation(Completion& completion);
  bool try_take_fragment(Pid peer, Fragment& fragment);

  const std::shared_ptr<SharedEndpoint> endpoint_;
  Transport& shared_;
  SharedEndpoint::ThreadState& state_;
  /// Any thread may complete them, under the endpoint's lock; only this one adds and removes them.
  std::list<Operation> operations_;
  std::vector<std::byte> fragment_bytes_;
};

/// Collective. One transport for each thread of this rank, all on the one that `open_transport`
/// returns for a layout of one process per rank.
[[nodiscard]] Transports create_shared_transports(
    const EngineContext& context,
    const std::function<Transports(const EngineContext&)>& open_transport);

}  // namespace lpf
