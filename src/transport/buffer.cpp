#include "transport/buffer.hpp"

#include <bit>
#include <cerrno>
#include <cstdlib>
#include <new>

#include "support/clock.hpp"
#include "support/limits.hpp"
#include "support/raii.hpp"

namespace lpf {
namespace {

constexpr std::size_t huge_page_size = 2 * mebibyte;

/// Small sparse buffers are created often, and an mmap takes as long as 50 reductions.
constexpr std::size_t min_sparse_mapping_size = 4 * mebibyte;

/// At a cgroup's limit the kernel kills a process rather than fail its call. So each thread commits
/// only a share of the available memory, and only for a short time, before it reads that again.
constexpr std::size_t max_concurrent_thread_count = 256;
constexpr std::size_t min_share_size = 64 * kibibyte;
constexpr std::size_t max_share_size = 16 * mebibyte;
constexpr std::chrono::milliseconds share_lifetime{10};

/// MADV_POPULATE_WRITE, which older headers lack.
constexpr int populate_advice = 23;

void populate_pages(std::span<std::byte> pages) {
  if (madvise(pages.data(), pages.size(), populate_advice) == 0) return;
  if (errno != EINVAL) throw std::bad_alloc();
  // Before Linux 5.14.
  for (std::size_t offset = 0; offset < pages.size(); offset += getpagesize())
    *static_cast<volatile std::byte*>(&pages[offset]) = {};
}

/// Throws std::bad_alloc unless `remaining_size` more bytes are available.
std::size_t get_memory_share(std::size_t remaining_size) {
  const std::size_t available_size = get_available_memory();
  if (remaining_size + max_concurrent_thread_count * min_share_size > available_size)
    throw std::bad_alloc();
  return std::clamp(std::bit_floor(available_size / max_concurrent_thread_count), min_share_size,
                    max_share_size);
}

void commit_pages(std::span<std::byte> pages) {
  thread_local std::size_t share_size = 0;
  thread_local Clock::time_point share_end;
  const auto renew_share = [&] {
    share_size = get_memory_share(pages.size());
    share_end = Clock::now() + share_lifetime;
  };
  if (share_size < pages.size() || Clock::now() > share_end) renew_share();
  if (std::min(pages.size(), share_size) >= huge_page_size)
    madvise(pages.data(), pages.size(), MADV_HUGEPAGE);
  for (;; renew_share()) {
    const std::size_t size = std::min(pages.size(), share_size);
    populate_pages(pages.first(size));
    share_size -= size;
    pages = pages.subspan(size);
    if (pages.empty()) return;
  }
}

}  // namespace

Buffer::Buffer(SharedHeap* heap, std::size_t size, Kind kind) {
  if (size == 0) return;
  if (size > PTRDIFF_MAX) throw std::bad_alloc();
  const bool is_committed = kind == Kind::committed;
  // The kernel limits the size of a private allocation, but not that of a sparse file.
  if (heap != nullptr && (kind == Kind::sparse || size <= get_memory_limit()))
    bytes_ = {heap->allocate_block(size, is_committed), {heap, size, kind}};
  if (const Deleter deleter{nullptr, size, kind}; !bytes_ && deleter.is_private_mapping()) {
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | (is_committed ? 0 : MAP_NORESERVE);
    bytes_ = {map_pages(size, flags).release(), deleter};
  } else if (!bytes_) {
    const std::size_t padded_size = (size + cache_line - 1) / cache_line * cache_line;
    bytes_ = {static_cast<std::byte*>(std::aligned_alloc(cache_line, padded_size)), deleter};
  }
  if (!bytes_) throw std::bad_alloc();
  if (is_committed) commit_pages({data(), round_up_to_page(size)});
}

bool Buffer::Deleter::is_private_mapping() const {
  return kind == Kind::committed || (kind == Kind::sparse && size >= min_sparse_mapping_size);
}

void Buffer::Deleter::operator()(std::byte* start) const noexcept {
  if (heap != nullptr) return heap->release_block(start, size, kind == Kind::committed);
  if (is_private_mapping()) return Unmapper{size}(start);
  std::free(start);
}

void ByteBuffer::grow(std::size_t extra_size) {
  if (extra_size > PTRDIFF_MAX / 2 - size_) throw std::bad_alloc();
  Buffer grown(heap_, std::max({size_ + extra_size, 2 * capacity(), cache_line}));
  std::copy_n(data(), size_, grown.data());
  buffer_ = std::move(grown);
}

}  // namespace lpf
