#include "engines/ofi/message_streams.hpp"

#include <algorithm>

#include "support/serialize.hpp"

namespace lpf::ofi {

MessageStreams::MessageStreams(Pid pid, Pid nprocs, std::uint64_t token,
                               BufferReleaser release_buffer)
    : pid_(pid), token_(token), release_buffer_(std::move(release_buffer)), peers_(nprocs) {
  credit_candidates_.reserve(nprocs);
}

MessageHeader MessageStreams::make_header(Pid peer, std::size_t payload_size) {
  PeerStreams& streams = peers_[peer];
  const MessageHeader header{token_, pid_, streams.sent_position, streams.consumed_position, 0};
  streams.sent_position += payload_size;
  streams.returned_position = streams.consumed_position;
  return header;
}

Pid MessageStreams::find_peer_awaiting_credits() {
  for (; !credit_candidates_.empty(); credit_candidates_.pop_back()) {
    if (peers_[credit_candidates_.back()].is_awaiting_credits()) return credit_candidates_.back();
  }
  return no_peer;
}

bool MessageStreams::accept_message(Bytes message) {
  if (message.size() < sizeof(MessageHeader)) return false;
  const std::byte* cursor = message.data();
  const auto header = read_unaligned<MessageHeader>(cursor);
  if (header.token != token_ || header.source >= peers_.size()) return false;
  PeerStreams& streams = peers_[header.source];
  // A message that was overtaken has an older position, which is outside this interval.
  if (header.consumed_position - streams.credited_position <=
      streams.sent_position - streams.credited_position) {
    streams.credited_position = header.consumed_position;
  }

  const Bytes payload = message.subspan(sizeof header);
  const StreamPosition offset = header.position - streams.consumed_position;
  if (payload.empty() || offset + payload.size() > window_size) return false;
  if (free_messages_.empty()) free_messages_.emplace_back();
  Message& entry = free_messages_.front();
  const bool is_retained = retained_count_ < max_retained_count;
  if (!is_retained) entry.copy.assign(payload.begin(), payload.end());
  retained_count_ += is_retained ? 1 : 0;
  entry.position = header.position;
  entry.unconsumed = is_retained ? payload : entry.copy;
  entry.retained_buffer = is_retained ? message.data() : nullptr;
  const auto successor = std::ranges::find_if(streams.messages, [&](const Message& other) {
    return other.position - streams.consumed_position > offset;
  });
  streams.messages.splice(successor, free_messages_, free_messages_.begin());
  return is_retained;
}

Bytes MessageStreams::peek_bytes(Pid peer) const {
  const PeerStreams& streams = peers_[peer];
  const bool has_arrived =
      !streams.messages.empty() && streams.messages.front().position == streams.consumed_position;
  return has_arrived ? streams.messages.front().unconsumed : Bytes{};
}

void MessageStreams::consume_bytes(Pid peer, std::size_t size) {
  PeerStreams& streams = peers_[peer];
  const bool was_awaiting_credits = streams.is_awaiting_credits();
  Message& message = streams.messages.front();
  message.position = streams.consumed_position += size;
  message.unconsumed = message.unconsumed.subspan(size);
  if (!was_awaiting_credits && streams.is_awaiting_credits()) credit_candidates_.push_back(peer);
  if (message.unconsumed.empty())
    consumed_messages_.splice(consumed_messages_.end(), streams.messages, streams.messages.begin());
}

void MessageStreams::release_consumed() {
  for (const Message& message : consumed_messages_) {
    if (message.retained_buffer == nullptr) continue;
    --retained_count_;
    release_buffer_(message.retained_buffer);
  }
  free_messages_.splice(free_messages_.begin(), consumed_messages_);
}

}  // namespace lpf::ofi
