#pragma once

#include "core/side_channel.hpp"

namespace lpf::bsplib {

/// The messages of bsp_send. Each is encoded as its payload's size, the tag and the payload, all
/// padded to words. They are read in place from the side channel's receive buffer.
class Messages {
 public:
  struct View {
    Bytes tag;
    Bytes payload;
  };

  struct Totals {
    std::size_t count = 0;
    std::size_t payload_size = 0;
  };

  explicit Messages(MessageQueue& queue)
      : channel(queue, {'B' << 8 | 'm', wire::SideChannelId::payload}) {}

  /// The fast path, which calls no function. Returns false, having done nothing, if it needs
  /// send().
  [[gnu::always_inline]] bool try_send(Pid peer, Bytes tag, Bytes payload) {
    const std::size_t size = get_encoded_size(tag.size(), payload.size());
    if ((tag.size() | payload.size()) > max_tiny_size || !channel.has_capacity(peer, size))
      return false;
    std::byte* cursor = write_unaligned(channel.advance_cursor(peer, size), payload.size());
    if (!tag.empty()) copy_tiny(cursor, tag.data(), tag.size());
    if (!payload.empty())
      copy_tiny(cursor + wire::pad_to_word(tag.size()), payload.data(), payload.size());
    ++sent_count;
    return true;
  }

  void send(Pid peer, Bytes tag, Bytes payload) {
    const std::size_t size = payload.size();
    channel.append_buffers(peer, {std::as_bytes(std::span(&size, 1)), tag, payload});
    ++sent_count;
  }

  /// Before a superstep.
  void drop_received() {
    if (std::exchange(is_referenced_, false)) channel.swap_receive_buffer(referenced_buffer_);
    cursor_ = end_ = nullptr;
    has_totals_ = false;
  }

  /// After a superstep whose messages were sent with tags of `tag_size` bytes.
  void load_received(std::size_t tag_size) {
    const Bytes received = channel.get_received_bytes();
    cursor_ = received.data();
    end_ = cursor_ + received.size();
    tag_size_ = tag_size;
  }

  [[nodiscard]] bool empty() const { return cursor_ == end_; }

  [[nodiscard]] View front() const {
    const std::byte* cursor = cursor_;
    const auto size = read_unaligned<std::size_t>(cursor);
    return {{cursor, tag_size_}, {cursor + wire::pad_to_word(tag_size_), size}};
  }

  View pop() {
    const View message = front();
    cursor_ += get_encoded_size(tag_size_, message.payload.size());
    --totals_.count;
    totals_.payload_size -= message.payload.size();
    return message;
  }

  /// Like pop(), but the message stays valid during the next sync, whose unbuffered transfers may
  /// read it while new messages arrive.
  View pop_by_reference() {
    is_referenced_ = true;
    return pop();
  }

  /// Of the unread messages.
  Totals get_totals() {
    if (std::exchange(has_totals_, true)) return totals_;
    totals_ = {};
    for (const std::byte* cursor = cursor_; cursor != end_; ++totals_.count) {
      const auto size = read_unaligned<std::size_t>(cursor);
      cursor += get_encoded_size(tag_size_, size) - sizeof size;
      totals_.payload_size += size;
    }
    return totals_;
  }

  SideChannel channel;
  /// In this superstep.
  std::size_t sent_count = 0;

 private:
  static std::size_t get_encoded_size(std::size_t tag_size, std::size_t payload_size) {
    return sizeof payload_size + wire::pad_to_word(tag_size) + wire::pad_to_word(payload_size);
  }

  ByteBuffer referenced_buffer_;
  bool is_referenced_ = false;
  const std::byte* cursor_ = nullptr;
  const std::byte* end_ = nullptr;
  std::size_t tag_size_ = 0;
  bool has_totals_ = false;
  Totals totals_;
};

}  // namespace lpf::bsplib
