#include "transport/ring_channel.hpp"

#include <algorithm>
#include <utility>

#include "support/error.hpp"
#include "support/serialize.hpp"

namespace lpf {

RingChannel::RingChannel(RingBackend& backend, Pid nprocs, std::size_t ring_size,
                         std::size_t max_fragment_size)
    : backend_(backend),
      ring_size_(ring_size),
      max_fragment_size_(max_fragment_size),
      rings_(nprocs),
      spare_reassembly_buffer_(std::make_unique_for_overwrite<std::byte[]>(max_fragment_size)) {
  sends_.reserve(nprocs);
  receives_.reserve(nprocs);
}

void RingChannel::enqueue_packet(Pid peer, PacketHeader header, Segment* segments,
                                 Completion& completion) {
  sends_.push_back({peer, &completion, TransferCursor(), header, segments, segments == nullptr});
  completion.add_operation();
}

void RingChannel::start_two_sided(Pid peer, Direction direction,
                                  const TransferDescriptor* transfers, Completion& completion) {
  if (direction == Direction::outbound) {
    sends_.push_back({peer, &completion, TransferCursor(transfers)});
  } else {
    return_credits();
    receives_.push_back({peer, &completion, TransferCursor(transfers)});
  }
  completion.add_operation();
}

void RingChannel::write_pending_sends() {
  // All writes start before the first publication waits for its own.
  for (PendingSend& send : sends_) {
    if (rings_[send.peer].is_blocked) continue;
    write_send(send);
    rings_[send.peer].is_blocked = !send.is_written();
  }
  for (const PendingSend& send : sends_) {
    PeerRings& rings = rings_[send.peer];
    if (std::exchange(rings.published_index, rings.written_index) != rings.written_index)
      backend_.publish_producer_index(send.peer, rings.written_index);
    rings.is_blocked = false;
    if (send.is_written()) backend_.finish_send(send.peer, *send.completion);
  }
  std::erase_if(sends_, [](const PendingSend& send) { return send.is_written(); });
}

void RingChannel::write_send(PendingSend& send) {
  while (send.is_empty_packet || send.segment != nullptr) {
    Segment& segment = send.is_empty_packet ? send.empty_segment : *send.segment;
    const Bytes unwritten = segment.prepend_header(send.header).subspan(send.written_size);
    const std::size_t size = get_capacity(send.peer, unwritten.size());
    write_bytes(send.peer, unwritten.first(size));
    send.written_size += size;
    if (size < unwritten.size()) return;
    send.written_size = 0;
    send.segment = segment.next;
    send.is_empty_packet = false;
  }
  while (!send.transfers.is_at_end()) {
    const std::size_t capacity = get_capacity(send.peer, send.transfers.get_transfer().size);
    if (capacity == 0) return;
    const TransferDescriptor chunk = send.transfers.take_chunk(capacity);
    write_bytes(send.peer, {chunk.local, chunk.size},
                chunk.memory != nullptr ? chunk.memory->range.device : nullptr);
  }
}

std::size_t RingChannel::get_capacity(Pid peer, std::size_t size) {
  PeerRings& rings = rings_[peer];
  const auto get_free_size = [&] {
    return ring_size_ - (rings.written_index - rings.credited_index);
  };
  if (get_free_size() < size)
    rings.credited_index = backend_.get_consumer_index(peer, rings.credited_index);
  return std::min(get_free_size(), size);
}

void RingChannel::write_bytes(Pid peer, Bytes bytes, DeviceAccess* device) {
  std::uint64_t& index = rings_[peer].written_index;
  const std::size_t offset = index & (ring_size_ - 1);
  const std::size_t head_size = std::min(bytes.size(), ring_size_ - offset);
  const auto write_part = [&](std::size_t part_offset, Bytes part) {
    if (part.empty()) return;
    device == nullptr ? backend_.write_ring(peer, part_offset, part)
                      : backend_.write_ring_from_device(peer, part_offset, part, *device);
  };
  write_part(offset, bytes.first(head_size));
  write_part(0, bytes.subspan(head_size));
  index += bytes.size();
}

PollResult RingChannel::poll(Pid peer, Fragment& fragment) {
  return_credits();
  if (!receives_.empty()) [[unlikely]] {
    // The bytes of the transfers precede the packet in the ring.
    progress_receives();
    if (std::ranges::count(receives_, peer, &PendingReceive::peer) > 0)
      return PollResult::in_progress;
  }
  std::optional<FragmentHeader>& header = rings_[peer].header;
  if (!header) {
    const std::byte* bytes = try_read(peer, sizeof(FragmentHeader));
    if (bytes == nullptr) return PollResult::empty;
    header = read_unaligned<FragmentHeader>(bytes);
    if (header->size > max_fragment_size_) {
      raise_error("protocol error: a fragment from process {} has {} bytes, above the limit of {}",
                  peer, std::size_t{header->size}, max_fragment_size_);
    }
  }
  const std::byte* bytes = try_read(peer, header->size);
  if (bytes == nullptr) return PollResult::in_progress;
  fragment = header->make_fragment(bytes);
  header.reset();
  return PollResult::received;
}

const std::byte* RingChannel::try_read(Pid peer, std::size_t size) {
  PeerRings& rings = rings_[peer];
  if (rings.arrived_index - rings.read_index < size - rings.reassembled_size)
    rings.arrived_index = backend_.get_producer_index(peer, rings.arrived_index);
  last_read_peer_ = peer;
  do {
    const std::size_t offset = rings.read_index & (ring_size_ - 1);
    const std::size_t part_size =
        std::min({size - rings.reassembled_size, rings.arrived_index - rings.read_index,
                  ring_size_ - offset});
    if (part_size == 0 && size > 0) return nullptr;
    const std::byte* part = backend_.get_receive_ring(peer) + offset;
    rings.read_index += part_size;
    if (part_size == size) return part;
    if (!rings.reassembly_buffer) {
      rings.reassembly_buffer =
          spare_reassembly_buffer_
              ? std::move(spare_reassembly_buffer_)
              : std::make_unique_for_overwrite<std::byte[]>(max_fragment_size_);
    }
    std::memcpy(&rings.reassembly_buffer[rings.reassembled_size], part, part_size);
    rings.reassembled_size += part_size;
  } while (rings.reassembled_size < size);
  rings.reassembled_size = 0;
  spare_reassembly_buffer_ = std::move(rings.reassembly_buffer);
  return spare_reassembly_buffer_.get();
}

void RingChannel::progress_receives() {
  for (auto& [peer, completion, transfers] : receives_) {
    PeerRings& rings = rings_[peer];
    if (rings.is_receive_blocked) continue;
    while (!transfers.is_at_end()) {
      if (rings.arrived_index == rings.read_index)
        rings.arrived_index = backend_.get_producer_index(peer, rings.arrived_index);
      const std::size_t offset = rings.read_index & (ring_size_ - 1);
      // A quarter at a time, so that the sender refills the ring meanwhile.
      const std::size_t size =
          std::min({rings.arrived_index - rings.read_index, ring_size_ - offset, ring_size_ / 4});
      if (size == 0) break;
      const TransferDescriptor chunk = transfers.take_chunk(size);
      copy_bounce_buffer(chunk.memory, chunk.local,
                         {backend_.get_receive_ring(peer) + offset, chunk.size});
      rings.read_index += chunk.size;
      const Pid fragment_peer = std::exchange(last_read_peer_, peer);
      return_credits();
      last_read_peer_ = fragment_peer;
      progress_sends();
    }
    rings.is_receive_blocked = !transfers.is_at_end();
    if (transfers.is_at_end()) completion->finish_operation();
  }
  for (const PendingReceive& receive : receives_) rings_[receive.peer].is_receive_blocked = false;
  std::erase_if(receives_, [](const PendingReceive& each) { return each.transfers.is_at_end(); });
}

void RingChannel::return_credits() {
  const Pid peer = std::exchange(last_read_peer_, no_peer);
  if (peer == no_peer) return;
  // A sender stops only at a full ring, so it never waits for less than a quarter.
  PeerRings& rings = rings_[peer];
  if (rings.read_index - rings.returned_index < ring_size_ / 4) return;
  rings.returned_index = rings.read_index;
  backend_.publish_consumer_index(peer, rings.read_index);
}

}  // namespace lpf
