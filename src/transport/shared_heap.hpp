#pragma once

#include <unistd.h>

#include <array>
#include <vector>

#include "support/types.hpp"

namespace lpf {

/// Allocates in one process's range of a sparse file that the other processes of its host map too.
/// The range starts without access and without pages. Blocks have a power of two as their size and
/// alignment, which wastes only address space.
class SharedHeap {
 public:
  explicit SharedHeap(std::span<std::byte> range) : range_(range) {}

  /// Makes at least the first `size` bytes of a mapped range accessible. Returns how many are, or 0
  /// with errno set. The rest stays inaccessible, or mlockall and leak checkers would populate it.
  [[nodiscard]] static std::size_t enable_access(std::span<std::byte> range, std::size_t size);

  /// Null if the range is exhausted. A block that the caller is going to commit is zeroed, and
  /// is part of a core dump.
  [[nodiscard]] std::byte* allocate_block(std::size_t size, bool is_committed);

  /// Unless the block was committed, some pages may stay resident for the next allocation.
  void release_block(std::byte* block, std::size_t size, bool is_committed) noexcept;

  [[nodiscard]] bool contains_address(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) -
               reinterpret_cast<std::uintptr_t>(range_.data()) <
           used_size_;
  }
  [[nodiscard]] bool contains_range(Bytes bytes) const {
    return contains_address(bytes.data()) &&
           bytes.size() <= static_cast<std::size_t>(range_.data() + used_size_ - bytes.data());
  }

 private:
  struct FreeBlock {
    std::byte* start;
    /// The leading bytes that may have pages.
    std::size_t resident_size;
  };

  struct SizeClass {
    /// It has capacity for all blocks of the class, so that a release cannot fail.
    std::vector<FreeBlock> free_blocks;
    std::size_t block_count = 0;
  };

  std::byte* append_block(std::size_t block_size, SizeClass& size_class);

  /// Fails for locked pages, and in a child of fork, which would erase its parent's data.
  [[nodiscard]] bool try_remove_pages(std::byte* start, std::size_t size) const;

  std::span<std::byte> range_;
  const pid_t owner_ = getpid();
  std::size_t used_size_ = 0;
  std::size_t accessible_size_ = 0;
  /// Of all free blocks.
  std::size_t resident_size_ = 0;
  /// By the logarithm of the block size.
  std::array<SizeClass, 64> size_classes_;
};

}  // namespace lpf
