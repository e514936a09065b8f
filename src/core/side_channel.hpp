#pragma once

#include <vector>

#include "core/message_queue.hpp"

namespace lpf {

/// A channel on which a library sends its own bytes to any process. They are piggybacked on the
/// send buffers of a superstep, and so cost no round.
class SideChannel {
 public:
  /// All that one process has sent, as offsets in get_received_bytes().
  struct ReceivedBlock {
    Pid source;
    std::size_t begin;
    std::size_t end;
  };

  SideChannel(MessageQueue& queue, wire::SideChannelId id);

  [[nodiscard]] bool has_capacity(Pid peer, std::size_t size) const {
    return packets_[peer].has_capacity(size);
  }

  /// The address for an item. Needs capacity.
  [[nodiscard, gnu::always_inline]] std::byte* advance_cursor(Pid peer, std::size_t size) {
    return packets_[peer].advance_cursor(size);
  }

  /// For an item of at most an eager message and a few words.
  [[nodiscard]] std::byte* append_bytes(Pid peer, std::size_t size);

  /// Appends buffers of any size, each padded to whole words: all of them, or none if it throws.
  void append_buffers(Pid peer, std::initializer_list<Bytes> buffers);

  /// Adds what was appended to the superstep that is about to run, and drops the received blocks.
  /// Returns about how many bytes are sent.
  std::size_t append_to_send_buffers() noexcept;

  /// Exchanges the memory of the received blocks with `other`. Call it before the above.
  void swap_receive_buffer(ByteBuffer& other) noexcept { std::swap(receive_buffer_, other); }

  /// Stores `fragment` if it is for this channel.
  bool try_receive_fragment(Pid source, Bytes fragment) noexcept;

  [[nodiscard]] const std::vector<ReceivedBlock>& get_received_blocks() const { return blocks_; }

  [[nodiscard]] Bytes get_received_bytes() const {
    return {receive_buffer_.data(), receive_buffer_.size()};
  }
  [[nodiscard]] Bytes get_received_bytes(const ReceivedBlock& block) const {
    return get_received_bytes().subspan(block.begin, block.end - block.begin);
  }

  /// Whether the receive buffer could not grow. Some blocks are then missing or truncated.
  [[nodiscard]] bool has_overflowed() const { return has_overflowed_; }

 private:
  MessageQueue& queue_;
  wire::SideChannelId id_;
  SegmentAllocator allocator_;
  std::vector<PacketBuilder> packets_;
  std::vector<Pid> active_pids_;
  std::size_t allocated_size_ = 0;
  ByteBuffer receive_buffer_;
  std::vector<ReceivedBlock> blocks_;
  bool has_overflowed_ = false;
};

}  // namespace lpf
