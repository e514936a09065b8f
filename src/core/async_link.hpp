#pragma once

#include <deque>

#include "core/endpoint.hpp"
#include "core/lock_table.hpp"
#include "core/packet_ring.hpp"

namespace lpf {

/// A put, get, lock or unlock that the program has issued.
struct AsyncRequest {
  /// With the target's handle of the remote slot.
  Message message;
  /// The program's handle of it.
  lpf_memslot_t named_slot;
};

/// The immediate data of PacketOpcode::async_signal.
enum class AsyncSignal : std::uint32_t {
  // These two pairs answer an offer, and are indexed by AsyncLink::Stream.
  put_read,
  get_read,
  put_declined,
  get_declined,
  lock_granted,
  lock_refused,
  /// The sender no longer accesses the receiver's memory, and drops its requests.
  left,
  failed,
  /// Asks for `confirmed`, once all before it is handled.
  confirm,
  confirmed,
  /// The sender is in a sync, and holds puts for the receiver. One of the next two answers it.
  holding,
  start_held,
  commit_held,
  /// The sender's last packet before another context uses the transport.
  fence,
};

/// What the links of a process have in common.
struct AsyncState {
  AsyncState(Endpoint& context_endpoint, MessageQueue& queue)
      : endpoint(context_endpoint), slots(queue) {}

  /// Keeps the first.
  void set_error(std::string reason) {
    if (error.empty()) error = std::move(reason);
  }
  /// For a request that has started.
  void finish_request(const AsyncRequest& request) {
    slots.count_message(request.message);
    --slots.get_counters(request.message.local_slot).started_count;
    --slots.get_counters(request.named_slot).started_count;
  }

  Endpoint& endpoint;
  AsyncSlots slots;
  LockTable locks;
  /// Why this process has failed.
  std::string error;
  std::optional<Pid> failed_peer;
  /// Set once this process has left or failed.
  std::optional<AsyncSignal> close_signal;
  /// Its answer to `holding`: none unless a call of the program looks for puts, or is collective.
  std::optional<AsyncSignal> holding_answer;
  /// The answer to its lock or unlock.
  std::optional<bool> is_lock_granted;
  /// Counts the events that may end a wait here or at a peer.
  std::uint64_t activity_count = 0;
  /// Since an observer last took them.
  std::uint64_t received_size = 0;
};

/// The asynchronous messages between this process and one other, in both directions.
///
/// Requests leave in order, as records; a short put carries its bytes. The bytes of any other
/// message follow in one of two *streams*, for puts and for the responses to gets: either in
/// chunks, or as an *offer* of a descriptor, which the receiver reads by RMA. A request waits until
/// the target has finished all that it could overtake, so a receiver never has to hold a packet
/// back.
class AsyncLink {
 public:
  AsyncLink(AsyncState& state, Pid peer_pid, std::span<std::byte> ring_memory);

  /// advance() sends it.
  void add_request(const AsyncRequest& request) { requests_.push_back(request); }
  /// Sends a request that nothing precedes. Returns false, having done nothing, if it has to wait.
  bool try_send_request(const AsyncRequest& request);
  void send_signal(AsyncSignal signal);
  void send_token(std::uint32_t token);

  /// Sends nothing. Returns whether advance() has to follow.
  bool handle_packet(const Fragment& fragment);
  /// Returns whether it has to be called again even if no packet arrives.
  bool advance();

  /// Sends `holding`, unless it has been sent.
  void announce_held_puts();
  [[nodiscard]] bool awaits_answer() const { return awaits_answer_ && !is_closed(); }

  /// Asks the peer to confirm all that was sent, unless it has been asked.
  void request_confirmation();
  /// Whether the peer has handled all that was sent, as far as it ever will.
  [[nodiscard]] bool is_confirmed() const {
    return has_peer_closed() || (!has_unconfirmed_packets_ && awaited_confirmation_count_ == 0);
  }
  /// Whether the messages of this process are complete here, and whether at the peer too.
  [[nodiscard]] bool has_finished_requests() const {
    return requests_.empty() && pending_gets_.empty() && unflushed_puts_.empty();
  }
  [[nodiscard]] bool has_applied_requests() const {
    return has_finished_requests() &&
           ((!has_unconfirmed_puts_ && put_confirmation_count_ == 0) || has_peer_closed());
  }
  /// Whether either side may be accessing the other's memory, or a send needs this process.
  [[nodiscard]] bool is_transferring() const;
  [[nodiscard]] bool is_idle() const {
    return has_finished_requests() && responses_.empty() && !is_transferring() && is_confirmed() &&
           !awaits_answer();
  }
  [[nodiscard]] bool has_peer_closed() const { return has_peer_closed_; }

  const Pid peer;
  /// For the owner: whether it is in the list of those that need advance().
  bool is_active = false;
  bool has_fence = false;
  /// The peer has answered `start_held`.
  bool must_start_held = false;
  /// Since an observer last took it.
  std::uint64_t sent_size = 0;

 private:
  enum Stream : std::uint8_t { put_stream, get_stream };
  /// Of the first message of a stream.
  enum class SendState : std::uint8_t { idle, started, copying, offered, read };

  struct InboundOffer {
    enum : std::uint8_t { none, received, reading } state = none;
    TransferDescriptor transfer{};
    Completion completion;
  };

  [[nodiscard]] bool is_closed() const { return has_peer_closed_ || state_.close_signal; }
  [[nodiscard]] bool is_discarding() const { return state_.close_signal || !state_.error.empty(); }

  /// Null if the ring is full.
  std::byte* append_bytes(PacketOpcode opcode, std::size_t size);
  void send_open_packet();
  void send_header(PacketOpcode opcode, std::uint32_t immediate);
  [[nodiscard]] bool needs_ack() const {
    return ring_.needs_ack(received_count_ - reported_count_, unreported_size_);
  }
  void send_ack();
  /// These return false if they have to wait.
  bool write_record(const Message& message);
  bool send_stream(Stream stream, SlotRange& source);
  bool try_offer(Stream stream, const SlotRange& source);
  void send_requests();
  void send_responses();
  void finish_flushed_puts();

  void handle_records(Bytes records);
  void handle_signal(AsyncSignal signal);
  /// Returns whether the message is valid.
  bool check_message(const SlotRange& range, const char* call);
  /// What is left of the stream's first message.
  [[nodiscard]] SlotRange get_destination(Stream stream) const;
  void advance_destination(Stream stream, std::size_t size);
  void receive_chunk(Stream stream, Bytes bytes);
  void advance_offer(Stream stream);
  void drop_messages();

  AsyncState& state_;
  PacketRing ring_;
  const PeerAttributes attributes_;
  const std::size_t chunk_size_;
  Segment* open_packet_ = nullptr;
  PacketOpcode open_opcode_{};
  Completion sends_;

  /// The first may be partly sent.
  std::deque<AsyncRequest> requests_;
  /// Sent, but their packets may still need this process.
  std::vector<AsyncRequest> unflushed_puts_;
  /// The local range of the first shrinks as its bytes arrive.
  std::deque<AsyncRequest> pending_gets_;
  std::deque<SlotRange> responses_;
  SlotRange outbound_put_;
  SlotRange inbound_put_;
  std::array<SendState, 2> send_states_{};
  std::array<InboundOffer, 2> offers_;

  /// Of the packets in the peer's ring and in this one, modulo 2^32.
  std::uint32_t received_count_ = 0;
  std::uint32_t reported_count_ = 0;
  std::uint32_t acknowledged_count_ = 0;
  std::size_t unreported_size_ = 0;

  unsigned awaited_confirmation_count_ = 0;
  /// How many of these are needed until one covers the last put.
  unsigned put_confirmation_count_ = 0;
  unsigned owed_confirmation_count_ = 0;
  bool has_unconfirmed_packets_ = false;
  bool has_unconfirmed_puts_ = false;
  bool awaits_lock_ = false;
  bool awaits_answer_ = false;
  bool owes_answer_ = false;
  bool has_peer_closed_ = false;
  bool has_sent_close_ = false;
};

}  // namespace lpf
