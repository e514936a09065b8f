#include "transport/shared_heap.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>

namespace lpf {
namespace {

constexpr std::size_t min_accessible_size = 4 * mebibyte;

/// A section or a resized queue soon writes the start of a block again, which would cost page
/// faults in every process that reads it.
constexpr std::size_t max_resident_size_per_block = 256 * kibibyte;
constexpr std::size_t max_resident_size = 2 * mebibyte;

std::size_t get_block_size(std::size_t size) {
  return std::bit_ceil(std::max<std::size_t>(size, getpagesize()));
}

}  // namespace

std::size_t SharedHeap::enable_access(std::span<std::byte> range, std::size_t size) {
  size = std::min(std::bit_ceil(std::max(size, min_accessible_size)), range.size());
  return mprotect(range.data(), size, PROT_READ | PROT_WRITE) == 0 ? size : 0;
}

std::byte* SharedHeap::allocate_block(std::size_t size, bool is_committed) {
  if (size > range_.size()) return nullptr;
  const std::size_t block_size = get_block_size(size);
  SizeClass& size_class = size_classes_[std::countr_zero(block_size)];
  FreeBlock block{nullptr, 0};
  if (size_class.free_blocks.empty()) {
    block.start = append_block(block_size, size_class);
  } else {
    block = size_class.free_blocks.back();
    size_class.free_blocks.pop_back();
    resident_size_ -= block.resident_size;
  }
  if (block.start == nullptr || !is_committed) return block.start;
  if (!try_remove_pages(block.start, block.resident_size))
    std::fill_n(block.start, std::min(size, block.resident_size), std::byte{});
  madvise(block.start, block_size, MADV_DODUMP);
  return block.start;
}

bool SharedHeap::try_remove_pages(std::byte* start, std::size_t size) const {
  return size == 0 || (getpid() == owner_ && madvise(start, size, MADV_REMOVE) == 0);
}

std::byte* SharedHeap::append_block(std::size_t block_size, SizeClass& size_class) {
  const std::size_t end = (used_size_ + block_size - 1) / block_size * block_size + block_size;
  if (end > range_.size()) return nullptr;
  size_class.free_blocks.reserve(std::bit_ceil(size_class.block_count + 1));
  if (end > accessible_size_) accessible_size_ = enable_access(range_, end);
  if (end > accessible_size_) return nullptr;
  ++size_class.block_count;
  used_size_ = end;
  return range_.data() + end - block_size;
}

void SharedHeap::release_block(std::byte* block, std::size_t size, bool is_committed) noexcept {
  const std::size_t block_size = get_block_size(size);
  std::size_t resident_size = std::min(block_size, max_resident_size_per_block);
  if (is_committed || resident_size_ + resident_size > max_resident_size) resident_size = 0;
  if (is_committed) {
    madvise(block, block_size, MADV_DONTDUMP);
    // As munmap would.
    munlock(block, block_size);
  }
  if (!try_remove_pages(block + resident_size, block_size - resident_size))
    resident_size = block_size;
  resident_size_ += resident_size;
  size_classes_[std::countr_zero(block_size)].free_blocks.push_back({block, resident_size});
}

}  // namespace lpf
