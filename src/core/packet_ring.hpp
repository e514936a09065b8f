#pragma once

#include <array>
#include <new>

#include "support/copy.hpp"
#include "transport/transport.hpp"

namespace lpf {

/// The memory of the packets to one peer, each of one segment. The peer may read them in place, so
/// they are released in order as it acknowledges them.
class PacketRing {
 public:
  static constexpr std::uint32_t max_packet_count = 64;
  static constexpr std::size_t min_size = 32 * kibibyte;

  /// `memory` is a power of two of cache lines. No packet exceeds a quarter of it.
  explicit PacketRing(std::span<std::byte> memory) : memory_(memory) {}

  /// Whether a receiver that has taken this much must acknowledge it. A full ring holds more.
  [[nodiscard]] bool needs_ack(std::uint32_t packet_count, std::size_t byte_count) const {
    return packet_count >= max_packet_count / 4 || byte_count >= memory_.size() / 4;
  }

  /// A packet of `size` bytes; null if the ring is full.
  [[nodiscard]] Segment* try_add_packet(std::size_t size) {
    if (added_count_ - released_count_ == max_packet_count) return nullptr;
    if (added_count_ == released_count_ && head_ >= restart_position) tail_ = head_ = 0;
    std::uint64_t start = round_up(head_, cache_line);
    if ((start & (memory_.size() - 1)) + cache_line + size > memory_.size())
      start = round_up(start, memory_.size());
    if (start + cache_line + size - tail_ > memory_.size()) return nullptr;
    ends_[added_count_++ % max_packet_count] = head_ = start + cache_line + size;
    // The bytes start on a cache line.
    return new (&memory_[(start & (memory_.size() - 1)) + cache_line - sizeof(Segment)])
        Segment{nullptr, size};
  }

  /// Adds `size` bytes to `packet`, which is the last one. Returns whether they fit.
  [[nodiscard]] bool try_extend_packet(Segment& packet, std::size_t size) {
    if (packet.data() + packet.size + size > memory_.data() + memory_.size() ||
        head_ + size - tail_ > memory_.size())
      return false;
    packet.size += size;
    ends_[(added_count_ - 1) % max_packet_count] = head_ += size;
    return true;
  }

  /// Fetches the cache lines that a short packet is likely to use next. The peer has read them
  /// last.
  void prefetch_next_packet(std::size_t size) const {
    const std::uint64_t start = head_ < restart_position ? round_up(head_, cache_line) : 0;
    prefetch_for_overwrite(&memory_[start], cache_line + std::min(size, max_prefetch_size));
  }

  [[nodiscard]] std::uint32_t get_added_count() const { return added_count_; }

  /// `count` is of all packets so far, modulo 2^32.
  void release_packets(std::uint32_t count) {
    if (std::exchange(released_count_, count) != count)
      tail_ = ends_[(count - 1) % max_packet_count];
  }

 private:
  /// From here on an empty ring starts over, which keeps few of its pages in use.
  static constexpr std::uint64_t restart_position = 8 * kibibyte;
  static constexpr std::size_t max_prefetch_size = 2 * kibibyte;

  static std::uint64_t round_up(std::uint64_t position, std::size_t alignment) {
    return (position + alignment - 1) & ~std::uint64_t{alignment - 1};
  }

  std::span<std::byte> memory_;
  /// Positions, which exceed the size after a wrap.
  std::uint64_t head_ = 0;
  std::uint64_t tail_ = 0;
  std::uint32_t added_count_ = 0;
  std::uint32_t released_count_ = 0;
  std::array<std::uint64_t, max_packet_count> ends_{};
};

}  // namespace lpf
