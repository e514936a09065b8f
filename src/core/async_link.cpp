#include "core/async_link.hpp"

namespace lpf {
namespace {

using wire::Opcode;

/// Within a host, the receiver copies one chunk while the sender copies the next.
constexpr std::size_t local_chunk_size = 16 * kibibyte;

template <typename Enum>
Enum add_offset(Enum first, unsigned offset) {
  return static_cast<Enum>(static_cast<unsigned>(first) + offset);
}

template <typename Enum>
unsigned get_offset(Enum first, Enum value) {
  return static_cast<unsigned>(value) - static_cast<unsigned>(first);
}

SlotRange get_local_range(const Message& message) {
  return {message.local_slot, message.local_offset, message.size};
}

const char* get_call_name(Opcode opcode) {
  if (opcode == Opcode::lock) return "lpf_lock_slot";
  if (opcode == Opcode::unlock) return "lpf_unlock_slot";
  return opcode == Opcode::get || opcode == Opcode::rts_get ? "lpf_get" : "lpf_put";
}

}  // namespace

AsyncLink::AsyncLink(AsyncState& state, Pid peer_pid, std::span<std::byte> ring_memory)
    : peer(peer_pid),
      state_(state),
      ring_(ring_memory),
      attributes_(state.endpoint.transport.get_attributes(peer)),
      chunk_size_(
          std::min({ring_memory.size() / 4, state.endpoint.transport.limits.max_fragment_size,
                    attributes_.locality == Locality::remote_host ? SIZE_MAX : local_chunk_size})) {
}

// Sending.

[[gnu::always_inline]] inline std::byte* AsyncLink::append_bytes(PacketOpcode opcode,
                                                                 std::size_t size) {
  if (open_packet_ != nullptr) {
    if (opcode == open_opcode_ && open_packet_->size + size <= chunk_size_ &&
        ring_.try_extend_packet(*open_packet_, size))
      return open_packet_->data() + open_packet_->size - size;
    send_open_packet();
  }
  if (sends_.is_done()) ring_.release_packets(acknowledged_count_);
  open_packet_ = ring_.try_add_packet(size);
  open_opcode_ = opcode;
  if (open_packet_ == nullptr) return nullptr;
  if (size > 2 * kibibyte && attributes_.has_shared_heap)
    prefetch_for_overwrite(open_packet_->data(), size);
  return open_packet_->data();
}

inline void AsyncLink::send_open_packet() {
  if (open_packet_ == nullptr) return;
  state_.endpoint.send_unsolicited(peer, open_opcode_, std::exchange(open_packet_, nullptr),
                                   received_count_, sends_);
  reported_count_ = received_count_;
  unreported_size_ = 0;
  has_unconfirmed_packets_ = true;
}

void AsyncLink::send_header(PacketOpcode opcode, std::uint32_t immediate) {
  send_open_packet();
  state_.endpoint.send_unsolicited(peer, opcode, nullptr, immediate, sends_);
}

void AsyncLink::send_signal(AsyncSignal signal) {
  send_header(PacketOpcode::async_signal, static_cast<std::uint32_t>(signal));
  has_unconfirmed_packets_ |= signal < AsyncSignal::confirm;
}

void AsyncLink::send_ack() {
  send_header(PacketOpcode::async_ack, reported_count_ = received_count_);
  unreported_size_ = 0;
}

void AsyncLink::send_token(std::uint32_t token) { send_header(PacketOpcode::async_token, token); }

void AsyncLink::announce_held_puts() {
  if (!is_closed() && !std::exchange(awaits_answer_, true)) send_signal(AsyncSignal::holding);
}

void AsyncLink::request_confirmation() {
  if ((!has_unconfirmed_packets_ && !has_unconfirmed_puts_) || has_peer_closed_) return;
  send_signal(AsyncSignal::confirm);
  has_unconfirmed_packets_ = false;
  ++awaited_confirmation_count_;
  if (std::exchange(has_unconfirmed_puts_, false))
    put_confirmation_count_ = awaited_confirmation_count_;
}

/// Sets the state of the put stream if the bytes have to follow.
[[gnu::always_inline]] inline bool AsyncLink::write_record(const Message& message) {
  const auto& [opcode, local_slot, local_offset, target, slot, offset, size] = message;
  // The target may still be reading the source of a get.
  if (!message.is_get() && !pending_gets_.empty()) return false;
  constexpr std::size_t header_size = 2 * sizeof(wire::Word);
  const bool is_inline =
      opcode == Opcode::put && size - 1 < mapped_eager_threshold && wire::fits_eager_offset(offset);
  std::byte* record = append_bytes(PacketOpcode::async_records,
                                   is_inline ? header_size + size : wire::extended_record_size);
  if (record == nullptr) return false;
  if (is_inline) {
    record = wire::encode_record(record, {.opcode = Opcode::select_slot, .argument = slot});
    state_.slots.read_bytes(wire::encode_record(record, {Opcode::put, offset, size}),
                            get_local_range(message));
  } else {
    const Opcode extended_opcode = opcode == Opcode::put   ? Opcode::rts_put
                                   : opcode == Opcode::get ? Opcode::rts_get
                                                           : opcode;
    wire::encode_record(record, {extended_opcode, offset, size, slot});
  }
  if (opcode == Opcode::put) {
    has_unconfirmed_puts_ = true;
    sent_size += size;
    if (!is_inline && size > 0) {
      outbound_put_ = get_local_range(message);
      send_states_[put_stream] = SendState::started;
    }
  }
  awaits_lock_ |= opcode >= Opcode::lock;
  return true;
}

bool AsyncLink::try_send_request(const AsyncRequest& request) {
  const Message& message = request.message;
  if (message.opcode != Opcode::put || message.size > mapped_eager_threshold ||
      !wire::fits_eager_offset(message.remote_offset) || !requests_.empty() || is_closed() ||
      !write_record(message))
    return false;
  send_open_packet();
  if (attributes_.has_shared_heap && message.size > cache_line / 2)
    ring_.prefetch_next_packet(message.size + 2 * sizeof(wire::Word));
  unflushed_puts_.push_back(request);
  return true;
}

/// Returns false if the ring is full. Otherwise the stream is offered, or is to be copied.
bool AsyncLink::try_offer(Stream stream, const SlotRange& source) {
  MessageQueue& queue = state_.slots.queue;
  Slot& slot = state_.slots.get_slot(source.slot);
  const Bytes bytes(slot.base + source.offset, source.size);
  const bool is_mapped = attributes_.has_shared_heap && queue.heap->contains_range(bytes);
  // Two CPUs that copy chunks are faster than one that has to use cross-memory attach.
  const bool prefers_rma = attributes_.locality == Locality::remote_host
                               ? source.size > attributes_.eager_threshold
                               : is_mapped && source.size > mapped_eager_threshold;
  RemoteDescriptor descriptor;
  if (prefers_rma && slot.device == no_device) {
    descriptor = queue.transport.get_remote_descriptor(peer, queue.get_memory_handle(slot, peer),
                                                       bytes, Access::read);
  }
  if (!descriptor.is_rma_accessible()) return send_states_[stream] = SendState::copying, true;
  std::byte* offer =
      append_bytes(add_offset(PacketOpcode::async_put_offer, stream), sizeof descriptor);
  if (offer == nullptr) return false;
  write_unaligned(offer, descriptor);
  send_open_packet();
  send_states_[stream] = SendState::offered;
  return true;
}

bool AsyncLink::send_stream(Stream stream, SlotRange& source) {
  SendState& send_state = send_states_[stream];
  if (send_state == SendState::started && !try_offer(stream, source)) return false;
  if (send_state == SendState::offered) return false;
  while (send_state == SendState::copying && source.size > 0) {
    const std::size_t size = std::min(source.size, chunk_size_);
    std::byte* chunk = append_bytes(add_offset(PacketOpcode::async_put_data, stream), size);
    if (chunk == nullptr) return false;
    state_.slots.read_bytes(chunk, source.take_prefix(size));
  }
  send_state = SendState::idle;
  return true;
}

void AsyncLink::send_requests() {
  for (; !requests_.empty(); requests_.pop_front()) {
    const AsyncRequest& request = requests_.front();
    if (send_states_[put_stream] == SendState::idle && !write_record(request.message)) return;
    if (send_states_[put_stream] != SendState::idle && !send_stream(put_stream, outbound_put_))
      return;
    if (request.message.is_get()) pending_gets_.push_back(request);
    if (request.message.opcode != Opcode::put) continue;
    // A confirmation may have been requested between its chunks.
    has_unconfirmed_puts_ = true;
    unflushed_puts_.push_back(request);
  }
}

void AsyncLink::send_responses() {
  for (; !responses_.empty(); responses_.pop_front()) {
    if (send_states_[get_stream] == SendState::idle) send_states_[get_stream] = SendState::started;
    if (!send_stream(get_stream, responses_.front())) return;
    --state_.slots.get_counters(responses_.front().slot).served_count;
  }
}

void AsyncLink::finish_flushed_puts() {
  if (!sends_.is_done() || state_.close_signal) return;
  for (const AsyncRequest& put : unflushed_puts_) state_.finish_request(put);
  unflushed_puts_.clear();
}

// Receiving.

bool AsyncLink::handle_packet(const Fragment& fragment) {
  const auto opcode = static_cast<PacketOpcode>(fragment.header.opcode);
  if (opcode == PacketOpcode::async_signal)
    return handle_signal(static_cast<AsyncSignal>(fragment.header.immediate)), true;
  acknowledged_count_ = fragment.header.immediate;
  ++state_.activity_count;
  if (opcode == PacketOpcode::async_ack || is_discarding()) return true;
  ++received_count_;
  unreported_size_ += fragment.bytes.size();
  if (opcode == PacketOpcode::async_records) [[likely]] {
    handle_records(fragment.bytes);
    return !responses_.empty() || needs_ack();
  }
  if (opcode < PacketOpcode::async_put_offer) {
    receive_chunk(static_cast<Stream>(get_offset(PacketOpcode::async_put_data, opcode)),
                  fragment.bytes);
    return needs_ack();
  }
  InboundOffer& offer = offers_[get_offset(PacketOpcode::async_put_offer, opcode)];
  const std::byte* cursor = fragment.bytes.data();
  offer.transfer.remote = read_unaligned<RemoteDescriptor>(cursor);
  offer.state = InboundOffer::received;
  return true;
}

inline bool AsyncLink::check_message(const SlotRange& range, const char* call) {
  if (auto reason = state_.slots.check_message(range, peer, call)) [[unlikely]]
    state_.set_error(std::move(*reason));
  return state_.error.empty();
}

void AsyncLink::handle_records(Bytes records) {
  AsyncSlots& slots = state_.slots;
  lpf_memslot_t selected_slot = 0;
  wire::decode_records(
      peer, records, [&](const wire::Record& record) __attribute__((always_inline)) {
        const auto& [opcode, offset, size, argument, payload] = record;
        if (opcode == Opcode::select_slot) {
          selected_slot = argument;
          return;
        }
        const SlotRange range{opcode == Opcode::put ? selected_slot : argument, offset, size};
        if (size == 0) {
          // An empty message is valid whatever it names.
          if (slots.queue.slots.find(range.slot) != nullptr) slots.count_received(range.slot);
          return;
        }
        if (!check_message(range, get_call_name(opcode))) return;
        if (opcode == Opcode::put) {
          slots.write_bytes(range, payload);
          state_.received_size += size;
          return slots.count_received(range.slot);
        }
        if (opcode >= Opcode::lock)
          return state_.locks.add_request({peer, range, opcode == Opcode::unlock});
        ++slots.get_counters(range.slot).served_count;
        if (opcode == Opcode::rts_put) {
          inbound_put_ = range;
        } else {
          responses_.push_back(range);
          sent_size += size;
        }
      });
}

void AsyncLink::handle_signal(AsyncSignal signal) {
  if (signal < AsyncSignal::confirm) ++state_.activity_count;
  switch (signal) {
    case AsyncSignal::put_read:
    case AsyncSignal::get_read:
      send_states_[get_offset(AsyncSignal::put_read, signal)] = SendState::read;
      return;
    case AsyncSignal::put_declined:
    case AsyncSignal::get_declined:
      send_states_[get_offset(AsyncSignal::put_declined, signal)] = SendState::copying;
      return;
    case AsyncSignal::lock_granted:
    case AsyncSignal::lock_refused:
      awaits_lock_ = false;
      state_.is_lock_granted = signal == AsyncSignal::lock_granted;
      return;
    case AsyncSignal::failed:
      if (!state_.failed_peer) state_.failed_peer = peer;
      [[fallthrough]];
    case AsyncSignal::left:
      has_peer_closed_ = true;
      return;
    case AsyncSignal::confirm:
      ++owed_confirmation_count_;
      return;
    case AsyncSignal::confirmed:
      --awaited_confirmation_count_;
      if (put_confirmation_count_ > 0) --put_confirmation_count_;
      return;
    case AsyncSignal::holding:
      owes_answer_ = true;
      return;
    case AsyncSignal::start_held:
      must_start_held = true;
      [[fallthrough]];
    case AsyncSignal::commit_held:
      awaits_answer_ = false;
      return;
    case AsyncSignal::fence:
      has_fence = true;
      return;
  }
}

SlotRange AsyncLink::get_destination(Stream stream) const {
  const SlotRange range = stream == put_stream    ? inbound_put_
                          : pending_gets_.empty() ? SlotRange{}
                                                  : get_local_range(pending_gets_.front().message);
  if (range.size == 0) raise_error("protocol error: unexpected data from process {}", peer);
  return range;
}

void AsyncLink::advance_destination(Stream stream, std::size_t size) {
  state_.received_size += size;
  if (stream == put_stream) {
    inbound_put_.take_prefix(size);
    if (inbound_put_.size > 0) return;
    --state_.slots.get_counters(inbound_put_.slot).served_count;
    return state_.slots.count_received(inbound_put_.slot);
  }
  Message& get = pending_gets_.front().message;
  get.local_offset += size;
  get.size -= size;
  if (get.size > 0) return;
  state_.finish_request(pending_gets_.front());
  pending_gets_.pop_front();
}

void AsyncLink::receive_chunk(Stream stream, Bytes bytes) {
  while (!bytes.empty()) {
    const SlotRange part = get_destination(stream).take_prefix(bytes.size());
    state_.slots.write_bytes(part, bytes.data());
    bytes = bytes.subspan(part.size);
    advance_destination(stream, part.size);
  }
}

void AsyncLink::advance_offer(Stream stream) {
  auto& [offer_state, transfer, completion] = offers_[stream];
  if (offer_state == InboundOffer::received) {
    const SlotRange range = get_destination(stream);
    Slot& slot = state_.slots.get_slot(range.slot);
    if (is_closed() || slot.device != no_device) {
      offer_state = InboundOffer::none;
      return send_signal(add_offset(AsyncSignal::put_declined, stream));
    }
    transfer = {nullptr, slot.base + range.offset, range.size,
                state_.slots.queue.get_memory_handle(slot, peer), transfer.remote};
    annotate_defined({transfer.local, transfer.size});
    order_stores();
    state_.endpoint.transport.start_rma(peer, Direction::inbound, &transfer, completion);
    offer_state = InboundOffer::reading;
  }
  if (!completion.is_done()) return;
  offer_state = InboundOffer::none;
  ++state_.activity_count;
  send_signal(add_offset(AsyncSignal::put_read, stream));
  advance_destination(stream, transfer.size);
}

// Both directions.

/// Once either side has closed, and this one reads nothing.
void AsyncLink::drop_messages() {
  // The peer may have closed right after it has read the last message.
  if (send_states_[put_stream] == SendState::read && !requests_.empty()) {
    unflushed_puts_.push_back(requests_.front());
    requests_.pop_front();
  }
  const bool has_lost_puts = (has_unconfirmed_puts_ || put_confirmation_count_ > 0) &&
                             acknowledged_count_ != ring_.get_added_count();
  if (!state_.close_signal && !state_.failed_peer &&
      (has_lost_puts || !requests_.empty() || !pending_gets_.empty() || awaits_lock_)) {
    const Opcode opcode = !pending_gets_.empty() ? Opcode::get
                          : awaits_lock_         ? Opcode::lock
                          : requests_.empty()    ? Opcode::put
                                                 : requests_.front().message.opcode;
    state_.set_error(fmt::format("an {} needs process {}, which has left the section",
                                 get_call_name(opcode), peer));
  }
  if (inbound_put_.size > 0) responses_.push_back(std::exchange(inbound_put_, {}));
  for (const SlotRange& range : responses_) --state_.slots.get_counters(range.slot).served_count;
  responses_.clear();
  requests_.clear();
  pending_gets_.clear();
  awaits_lock_ = owes_answer_ = false;
  for (SendState& send_state : send_states_) {
    if (send_state != SendState::offered || has_peer_closed_) send_state = SendState::idle;
  }
  if (!state_.close_signal) return;
  unflushed_puts_.clear();
  if (std::exchange(has_sent_close_, true)) return;
  // It tells the peer whether its last puts were applied.
  send_ack();
  send_signal(*state_.close_signal);
}

bool AsyncLink::advance() {
  bool is_reading = false;
  for (const Stream stream : {put_stream, get_stream}) {
    if (offers_[stream].state == InboundOffer::none) continue;
    advance_offer(stream);
    is_reading |= offers_[stream].state != InboundOffer::none;
  }
  if (!is_closed()) [[likely]] {
    if (!responses_.empty()) send_responses();
    if (!requests_.empty()) send_requests();
    send_open_packet();
    if (owes_answer_ && state_.holding_answer) [[unlikely]] {
      owes_answer_ = false;
      send_signal(*state_.holding_answer);
    }
  } else if (!is_reading) {
    drop_messages();
  }
  // Otherwise the signal that closes the link takes their place.
  for (; owed_confirmation_count_ > 0 && !is_discarding(); --owed_confirmation_count_)
    send_signal(AsyncSignal::confirmed);
  if (needs_ack()) send_ack();
  const bool has_waited_for_sends = !sends_.is_done();
  if (has_waited_for_sends || is_reading) state_.endpoint.transport.progress();
  if (!unflushed_puts_.empty()) finish_flushed_puts();
  return has_waited_for_sends || is_reading || !requests_.empty() || !responses_.empty() ||
         owes_answer_;
}

bool AsyncLink::is_transferring() const {
  return !sends_.is_done() || std::ranges::count(send_states_, SendState::offered) > 0 ||
         std::ranges::any_of(offers_,
                             [](auto& offer) { return offer.state != InboundOffer::none; });
}

}  // namespace lpf
