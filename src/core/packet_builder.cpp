#include "core/packet_builder.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>

#include "support/copy.hpp"

namespace lpf {
namespace {

constexpr std::size_t min_block_size = 16 * kibibyte;
constexpr std::size_t max_block_size = 16 * mebibyte;

/// How many bytes a builder prefetches at a time. Long steps are faster, as long as they stay in
/// the first-level cache, but a short packet should not pay for them.
constexpr std::size_t min_prefetch_step = 1536;
constexpr std::size_t max_prefetch_step = 32 * kibibyte;
constexpr std::size_t prefetch_distance = kibibyte;
constexpr std::size_t max_prefetch_size = 4 * kibibyte;

/// A packet this short is copied into a mailbox, so no peer reads its cache lines.
constexpr std::size_t inline_packet_size = 48;

/// Segments start on a cache line, so that two readers never share one.
constexpr std::size_t segment_overhead = sizeof(Segment) + cache_line;

/// The start of a block is likely to be written again soon, which would cost page faults.
constexpr std::size_t kept_resident_size = 256 * kibibyte;

/// malloc keeps freed pages resident, and blocks of changing sizes start at ever new addresses.
void release_pages(const Buffer& block) {
  if (block.is_shared() || block.size() <= kept_resident_size) return;
  const auto page_size = static_cast<std::size_t>(getpagesize());
  void* start = block.data() + kept_resident_size;
  std::size_t size = block.size() - kept_resident_size;
  if (std::align(page_size, page_size, start, size) != nullptr)
    madvise(start, size - size % page_size, MADV_DONTNEED);
}

}  // namespace

std::byte* Arena::allocate(std::size_t size, std::size_t alignment) {
  while (std::align(alignment, size, free_, free_size_) == nullptr) {
    if (used_block_count_ == overflow_blocks_.size()) {
      const std::size_t last_size = overflow_blocks_.empty() ? 0 : overflow_blocks_.back().size();
      overflow_blocks_.emplace_back(
          heap_,
          std::max(size + alignment, std::clamp(2 * last_size, min_block_size, max_block_size)));
    }
    const Buffer& block = overflow_blocks_[used_block_count_++];
    free_ = block.data();
    free_size_ = block.size();
  }
  auto* address = static_cast<std::byte*>(free_);
  free_ = address + size;
  free_size_ -= size;
  return address;
}

void Arena::swap_block() noexcept {
  release_pages(reserved_block_);
  for (const Buffer& block : overflow_blocks_) release_pages(block);
  reserved_block_ = std::move(next_block_);
  overflow_blocks_.clear();
  has_next_block_ = false;
}

std::size_t SegmentAllocator::get_max_arena_size(std::size_t size, std::size_t packet_count) const {
  // A segment is closed only for an item that does not fit, so closed ones are at least half used.
  const std::size_t closed_size = 2 * size;
  const std::size_t open_size = std::min(packet_count * first_segment_size + 2 * closed_size,
                                         packet_count * max_segment_size);
  const std::size_t segment_count = packet_count + closed_size / first_segment_size;
  return closed_size + open_size + segment_count * segment_overhead;
}

void PacketBuilder::grow(SegmentAllocator& allocator, std::size_t size) {
  if (empty() || size > last_->size - (cursor_ - last_->data())) start_segment(allocator, size);
  const std::size_t used_size = end_ - last_->data();
  const std::size_t free_size = last_->size - used_size;
  if (used_size == 0 && last_ == first_ && size <= inline_packet_size) {
    end_ += std::min(inline_packet_size, free_size);
    return;
  }
  const std::size_t long_step =
      last_ == first_ ? std::clamp(4 * used_size, min_prefetch_step, max_prefetch_step)
                      : max_prefetch_step;
  const std::size_t step =
      std::min(std::max(size, string_stores_skip_fetch ? long_step : min_prefetch_step), free_size);
  if (string_stores_skip_fetch) {
    prefetch_for_overwrite(end_, step);
  } else {
    // Prefetches run ahead of the writes, and so overlap with them.
    const std::size_t start =
        used_size <= inline_packet_size ? 0 : std::min(prefetch_distance, free_size);
    prefetch_for_overwrite(
        end_ + start, std::min({step + prefetch_distance, free_size, max_prefetch_size}) - start);
  }
  end_ += step;
}

void PacketBuilder::start_segment(SegmentAllocator& allocator, std::size_t size) {
  const std::size_t planned_size = empty() ? allocator.first_segment_size : 2 * last_->size;
  const std::size_t capacity = std::max(size, std::min(planned_size, allocator.max_segment_size));
  auto* segment = new (allocator.get_arena().allocate(sizeof(Segment) + capacity, cache_line))
      Segment{.size = capacity};
  finalize();
  (empty() ? first_ : last_->next) = segment;
  last_ = segment;
  cursor_ = end_ = segment->data();
}

}  // namespace lpf
