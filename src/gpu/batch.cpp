#include "gpu/batch.hpp"

#include <algorithm>

#include "support/copy.hpp"
#include "support/disjoint_ranges.hpp"

namespace lpf::gpu {
namespace {

/// From this size on, the runtime's own copy is as fast as the kernel, which needs a chunk list.
constexpr std::size_t min_engine_copy_size = 16 * mebibyte;

std::uintptr_t get_destination(const Copy& copy) {
  return reinterpret_cast<std::uintptr_t>(copy.to);
}

int get_executing_device(const DeviceCopy& copy) {
  return copy.to_device != no_device ? copy.to_device : copy.from_device;
}

/// `is_single`: no other copy would share a kernel with it.
void append_copy(CopyLists& lists, const DeviceCopy& copy, bool is_single) {
  if (copy.size == 0) return;
  if (copy.to_device != copy.from_device || copy.size >= min_engine_copy_size ||
      (is_single && copy.size > max_chunk_size)) {
    lists.engine_copies.push_back(copy);
  } else if (copy.size <= max_thread_copy_size) {
    lists.thread_copies.push_back(copy);
  } else {
    for (std::size_t offset = 0; offset < copy.size; offset += max_chunk_size) {
      lists.chunks.push_back(
          {copy.to + offset, copy.from + offset, std::min(copy.size - offset, max_chunk_size)});
    }
  }
}

}  // namespace

void CopyBatch::trim_overlaps() {
  const auto get_range = [](const Copy& copy) { return Bytes(copy.to, copy.size); };
  if (is_disjoint_fast(copies_, get_range, written_bitmap_)) return;
  std::ranges::sort(copies_, {}, get_destination);
  OverlapTrimmer trimmer;
  for (Copy& copy : copies_) {
    const std::size_t trim_offset = trimmer.get_trim_offset(copy.to, copy.size);
    copy.to += trim_offset;
    copy.from += trim_offset;
    copy.size -= trim_offset;
  }
}

void CopyBatch::start_copies(StreamPool& streams) {
  trim_overlaps();
  while (!copies_.empty()) {
    const int device = get_executing_device(copies_.front());
    lists_.thread_copies.clear();
    lists_.chunks.clear();
    lists_.engine_copies.clear();
    const bool is_single = copies_.size() == 1;
    std::erase_if(copies_, [&](const DeviceCopy& copy) {
      if (get_executing_device(copy) != device) return false;
      append_copy(lists_, copy, is_single);
      return true;
    });
    streams[device].start_copies(lists_);
  }
}

ResidentBatch::ResidentBatch(StreamPool& streams, int device, std::span<const DeviceCopy> copies) {
  for (const DeviceCopy& copy : copies) append_copy(lists_, copy, copies.size() == 1);
  if (lists_.get_kernel_copy_count() == 0) return;
  std::vector<Copy> list(lists_.get_kernel_copy_count());
  lists_.write_kernel_list(list.data());
  const Bytes bytes = std::as_bytes(std::span(list));
  kernel_list_ = streams.runtime.allocate_on_device(device, bytes.size());
  streams[device].run_copy({kernel_list_.get(), bytes.data(), bytes.size()});
}

std::byte* PinnedArena::allocate(int device, const std::byte* device_address, std::size_t size) {
  const std::size_t unit = size <= max_thread_copy_size ? 8 : 16;
  if (size + unit > block_size_ - used_size_) {
    const std::size_t growth = blocks_.empty() ? total_size_ : std::min(total_size_, 64 * mebibyte);
    const std::size_t next_size = std::max({size + unit, growth, 256 * kibibyte});
    blocks_.push_back(runtime_.allocate_pinned(device, next_size));
    total_size_ = blocks_.size() == 1 ? next_size : total_size_ + next_size;
    block_size_ = next_size;
    used_size_ = 0;
  }
  used_size_ +=
      ((reinterpret_cast<std::uintptr_t>(device_address) - used_size_) & (unit - 1)) + size;
  return blocks_.back().get() + used_size_ - size;
}

void PinnedArena::reset() {
  // The next block is as large as all of these, and alone serves the same allocations.
  if (blocks_.size() > 1) {
    blocks_.clear();
    block_size_ = 0;
  }
  used_size_ = 0;
}

}  // namespace lpf::gpu
