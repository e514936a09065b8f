#pragma once

#include <array>
#include <utility>
#include <vector>

#include "support/serialize.hpp"
#include "transport/buffer.hpp"
#include "transport/transport.hpp"

namespace lpf {

/// Memory that is allocated in sequence and released all at once. It starts with a reserved block,
/// and keeps the overflow blocks that it has needed.
class Arena {
 public:
  explicit Arena(SharedHeap* heap = nullptr) : heap_(heap) {}

  /// `alignment` is a power of two.
  [[nodiscard]] std::byte* allocate(std::size_t size, std::size_t alignment);

  /// Releases all allocations.
  void reset() noexcept {
    if (has_next_block_) [[unlikely]]
      swap_block();
    used_block_count_ = 0;
    free_ = reserved_block_.data();
    free_size_ = reserved_block_.size();
  }

  /// `block` replaces all blocks at the next reset().
  void set_next_block(Buffer block) noexcept {
    next_block_ = std::move(block);
    has_next_block_ = true;
  }

 private:
  void swap_block() noexcept;

  void* free_ = nullptr;
  std::size_t free_size_ = 0;
  std::size_t used_block_count_ = 0;
  bool has_next_block_ = false;
  Buffer reserved_block_;
  Buffer next_block_;
  std::vector<Buffer> overflow_blocks_;
  /// For overflow blocks.
  SharedHeap* heap_;
};

/// The memory of packets. Peers may read a superstep's segments until the next exchange completes,
/// so two arenas alternate.
struct SegmentAllocator {
  SegmentAllocator(std::size_t first_size, std::size_t max_size, SharedHeap* heap = nullptr)
      : first_segment_size(first_size),
        max_segment_size(max_size),
        arenas{Arena(heap), Arena(heap)} {}

  [[nodiscard]] Arena& get_arena() { return arenas[arena_index]; }

  /// Releases the segments from before the previous call.
  void swap_arenas() noexcept {
    arena_index ^= 1;
    get_arena().reset();
  }

  /// An upper bound on the arena that `packet_count` packets need for `size` bytes in all.
  [[nodiscard]] std::size_t get_max_arena_size(std::size_t size, std::size_t packet_count) const;

  /// A packet's segments double in size from the first to the second of these.
  std::size_t first_segment_size;
  std::size_t max_segment_size;
  unsigned arena_index = 0;
  std::array<Arena, 2> arenas;
};

/// Builds a packet out of items, none of which straddles two segments.
class PacketBuilder {
 public:
  [[nodiscard]] bool empty() const { return first_ == nullptr; }

  [[nodiscard]] bool has_capacity(std::size_t size) const {
    return size <= static_cast<std::size_t>(end_ - cursor_);
  }

  /// The address for an item. Needs capacity.
  [[nodiscard, gnu::always_inline]] std::byte* advance_cursor(std::size_t size) {
    return std::exchange(cursor_, cursor_ + size);
  }

  /// Adds capacity for `size` bytes, at most max_segment_size, perhaps in a new segment.
  void grow(SegmentAllocator& allocator, std::size_t size);

  void reserve(SegmentAllocator& allocator, std::size_t size) {
    if (!has_capacity(size)) [[unlikely]]
      grow(allocator, size);
  }

  [[nodiscard]] std::byte* append_bytes(SegmentAllocator& allocator, std::size_t size) {
    reserve(allocator, size);
    return advance_cursor(size);
  }

  template <typename Value>
  void append_value(SegmentAllocator& allocator, const Value& value) {
    write_unaligned(append_bytes(allocator, sizeof value), value);
  }

  /// Links the segments of a non-empty packet after these. Later items follow those of `tail`.
  void append_packet(const PacketBuilder& tail) {
    Segment* first = empty() ? tail.first_ : finalize();
    if (!empty()) last_->next = tail.first_;
    *this = tail;
    first_ = first;
  }

  /// The next item starts a new segment.
  void close_segment() {
    finalize();
    end_ = cursor_;
  }

  [[nodiscard]] bool is_at_segment_start() const { return cursor_ == last_->data(); }
  [[nodiscard]] std::size_t get_segment_capacity() const { return last_->size; }

  /// Returns the segments; null if there are none. Add no items afterwards.
  Segment* finalize() {
    if (last_ != nullptr) last_->size = cursor_ - last_->data();
    return first_;
  }

  /// For undoing later appends and finalize().
  struct Checkpoint;
  [[nodiscard]] Checkpoint save_checkpoint() const;
  void roll_back(const Checkpoint& checkpoint);

 private:
  void start_segment(SegmentAllocator& allocator, std::size_t size);

  std::byte* cursor_ = nullptr;
  /// Of the prefetched part of the last segment.
  std::byte* end_ = nullptr;
  Segment* first_ = nullptr;
  /// Until finalize(), its size is its capacity.
  Segment* last_ = nullptr;
};

struct PacketBuilder::Checkpoint {
  PacketBuilder builder;
  std::size_t segment_capacity;
};

inline PacketBuilder::Checkpoint PacketBuilder::save_checkpoint() const {
  return {*this, empty() ? 0 : last_->size};
}

inline void PacketBuilder::roll_back(const Checkpoint& checkpoint) {
  *this = checkpoint.builder;
  if (!empty()) *last_ = {.size = checkpoint.segment_capacity};
}

}  // namespace lpf
