#include "engines/shm/shared_segment.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>

#include "engines/shm/mailbox.hpp"
#include "support/error.hpp"
#include "support/limits.hpp"

namespace lpf::shm {
namespace {

/// The rings shrink as the process count grows, which bounds the memory of a dense pattern.
constexpr std::size_t ring_bytes_per_process = mebibyte;
constexpr std::size_t min_ring_size = 4 * kibibyte;
constexpr std::size_t max_ring_size = 256 * kibibyte;

constexpr std::size_t max_reserved_size = 64 * kibibyte;

/// A sixteenth of the usual address space.
constexpr std::size_t max_total_heap_size = std::size_t{1} << 43;

/// The heaps' offset in the file is a multiple of any huge page's size.
constexpr std::size_t heap_alignment = 1024 * mebibyte;

bool is_limited(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY;
}

}  // namespace

SegmentLayout::SegmentLayout(Pid process_count)
    : SegmentLayout(process_count,
                    std::clamp(std::bit_floor(ring_bytes_per_process / process_count),
                               min_ring_size, max_ring_size)) {}

SegmentLayout::SegmentLayout(Pid process_count, std::size_t bytes_per_ring)
    : nprocs(process_count),
      ring_size(bytes_per_ring),
      control_offset(MailboxEndpoint::get_inbox_size(nprocs)),
      ring_controls_offset(control_offset + sizeof(PartitionControl)),
      rings_offset(ring_controls_offset + nprocs * sizeof(RingControl)),
      partition_size(round_up_to_page(rings_offset + nprocs * ring_size)) {}

std::size_t SegmentLayout::choose_heap_size(std::size_t memory_size) const {
  // Blocks are rounded and aligned.
  return std::min(4 * std::bit_ceil(memory_size), std::bit_floor(max_total_heap_size / nprocs));
}

FileDescriptor SharedSegment::create_file(const SegmentLayout& layout) {
  const std::size_t size = layout.get_total_size();
  // Above this limit, ftruncate raises SIGXFSZ.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur) {
    raise_error("it needs {} bytes, and `ulimit -f` allows {}", size, limit.rlim_cur);
  }
  FileDescriptor file(memfd_create("lpf", MFD_CLOEXEC));
  if (!file) raise_errno("memfd_create");
  if (ftruncate(file.get(), static_cast<off_t>(size)) != 0) raise_errno("ftruncate");
  return file;
}

SharedSegment::SharedSegment(FileDescriptor file, const SegmentLayout& segment_layout)
    : layout(segment_layout),
      file_(std::move(file)),
      pages_(map_pages(layout.get_total_size(), MAP_SHARED, file_.get())) {
  if (!pages_) raise_errno("mmap");
  madvise(pages_.get(), layout.get_total_size(), MADV_DONTFORK);
}

void SharedSegment::reserve_partition(Pid owner) const {
  const auto offset = static_cast<off_t>(owner * layout.partition_size);
  const auto size =
      static_cast<off_t>(is_overcommit_allowed() ? std::min(layout.rings_offset, max_reserved_size)
                                                 : layout.partition_size);
  if (TEMP_FAILURE_RETRY(fallocate(file_.get(), 0, offset, size)) != 0) raise_errno("fallocate");
}

bool SharedSegment::are_heaps_allowed() {
  // The mapping would take the program's share of a limited address space.
  return !is_limited(RLIMIT_AS) && !is_limited(RLIMIT_FSIZE) && is_overcommit_allowed();
}

bool SharedSegment::try_map_heaps(std::size_t heap_size) {
  const auto offset =
      static_cast<off_t>((layout.get_total_size() / heap_alignment + 1) * heap_alignment);
  const std::size_t size = layout.nprocs * heap_size;
  if (ftruncate(file_.get(), offset + static_cast<off_t>(size)) != 0) return false;
  void* start = mmap(nullptr, size, PROT_NONE, MAP_SHARED, file_.get(), offset);
  if (start == MAP_FAILED) return false;
  heaps_ = {static_cast<std::byte*>(start), {size}};
  // A core dump would populate all unused pages. SharedHeap includes the committed blocks.
  madvise(start, size, MADV_DONTDUMP);
  return true;
}

void SharedSegment::copy_staged(Pid origin, Access access, std::span<std::byte> chunk) const {
  // Unlike memcpy, these report a bad address. After a short copy, the next call does.
  for (off_t offset = get_ring(origin, origin) - pages_.get(); !chunk.empty();) {
    const ssize_t size = access == Access::read
                             ? pwrite(file_.get(), chunk.data(), chunk.size(), offset)
                             : pread(file_.get(), chunk.data(), chunk.size(), offset);
    if (size <= 0) {
      raise_errno(fmt::format("a message names registered memory at {} that is not {}",
                              static_cast<void*>(chunk.data()),
                              access == Access::read ? "readable" : "writable"));
    }
    offset += size;
    chunk = chunk.subspan(size);
  }
}

}  // namespace lpf::shm
