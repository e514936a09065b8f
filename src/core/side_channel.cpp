#include "core/side_channel.hpp"

#include <algorithm>

namespace lpf {

SideChannel::SideChannel(MessageQueue& queue, wire::SideChannelId id)
    : queue_(queue),
      id_(id),
      allocator_{queue.get_max_first_segment_size(), queue.transport.limits.max_fragment_size,
                 queue.heap},
      packets_(queue.transport.nprocs) {
  active_pids_.reserve(queue.transport.nprocs);
  blocks_.reserve(queue.transport.nprocs);
}

std::byte* SideChannel::append_bytes(Pid peer, std::size_t size) {
  PacketBuilder& packet = packets_[peer];
  if (!packet.has_capacity(size)) {
    const bool was_empty = packet.empty();
    packet.grow(allocator_, sizeof(wire::Word) + size);
    if (was_empty) active_pids_.push_back(peer);
    if (packet.is_at_segment_start()) {
      write_unaligned(packet.advance_cursor(sizeof(wire::Word)), id_.encode_marker());
      allocated_size_ += packet.get_segment_capacity();
    }
  }
  return packet.advance_cursor(size);
}

void SideChannel::append_buffers(Pid peer, std::initializer_list<Bytes> buffers) {
  // Four chunks nearly fill a segment.
  const std::size_t max_chunk_size =
      (allocator_.max_segment_size / 4 - cache_line) & ~(sizeof(wire::Word) - 1);
  const auto checkpoint = packets_[peer].save_checkpoint();
  const std::size_t active_count = active_pids_.size();
  try {
    for (Bytes remaining : buffers) {
      while (!remaining.empty()) {
        const std::size_t size = std::min(remaining.size(), max_chunk_size);
        std::memcpy(append_bytes(peer, wire::pad_to_word(size)), remaining.data(), size);
        remaining = remaining.subspan(size);
      }
    }
  } catch (const std::bad_alloc&) {
    packets_[peer].roll_back(checkpoint);
    active_pids_.resize(active_count);
    throw;
  }
}

std::size_t SideChannel::append_to_send_buffers() noexcept {
  receive_buffer_.clear();
  blocks_.clear();
  has_overflowed_ = false;
  if (active_pids_.empty()) return 0;
  for (const Pid peer : active_pids_)
    queue_.activate_peer(peer).send_buffer.append_packet(std::exchange(packets_[peer], {}));
  active_pids_.clear();
  allocator_.swap_arenas();
  return std::exchange(allocated_size_, 0);
}

bool SideChannel::try_receive_fragment(Pid source, Bytes fragment) noexcept {
  const auto id = wire::decode_marker(fragment);
  if (!id || id->number != id_.number) return false;
  try {
    const std::size_t begin = receive_buffer_.append(fragment.subspan(sizeof(wire::Word)));
    if (blocks_.empty() || blocks_.back().source != source)
      blocks_.push_back({source, begin, begin});
    blocks_.back().end = receive_buffer_.size();
  } catch (const std::bad_alloc&) {
    has_overflowed_ = true;
  }
  return true;
}

}  // namespace lpf
