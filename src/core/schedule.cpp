#include "core/schedule.hpp"

#include <utility>

#include "support/copy.hpp"

namespace lpf {

void PackedStream::compile_fragments(Direction direction, std::size_t max_fragment_size,
                                     std::size_t copy_count, SharedHeap* heap) {
  // Whole cache lines, so that few elements straddle two fragments.
  max_fragment_size -= max_fragment_size % cache_line;
  std::vector<CopyList::Copy> copies;
  copies.reserve(ranges_.size());
  std::size_t size = 0;
  const auto finish_fragment = [&] {
    fragments_.push_back({packet_size_ + cache_line, size, CopyList(std::exchange(copies, {}))});
    packet_size_ += cache_line + (size + 2 * cache_line - 1) / cache_line * cache_line;
    size = 0;
  };
  for (std::span<std::byte> range : std::exchange(ranges_, {})) {
    while (!range.empty()) {
      const std::size_t part_size = std::min(range.size(), max_fragment_size - size);
      const auto address = reinterpret_cast<std::uintptr_t>(range.data());
      copies.push_back(direction == Direction::outbound ? CopyList::Copy{size, address, part_size}
                                                        : CopyList::Copy{address, size, part_size});
      range = range.subspan(part_size);
      size += part_size;
      if (size == max_fragment_size) finish_fragment();
    }
  }
  if (size > 0) finish_fragment();
  if (fragments_.empty()) return;
  buffer_ = Buffer(heap, copy_count * packet_size_);
  if (direction == Direction::inbound) return;
  for (std::size_t copy_index = 0; copy_index < copy_count; ++copy_index) {
    Segment* next = nullptr;
    for (std::size_t index = fragments_.size(); index-- > 0;)
      next = new (&get_segment(copy_index, index)) Segment{next, fragments_[index].size};
  }
}

Segment* PackedStream::pack_packet(std::size_t copy_index, bool is_read_in_place) const {
  for (std::size_t index = 0; index < fragments_.size(); ++index) {
    std::byte* data = get_segment(copy_index, index).data();
    if (is_read_in_place && fragments_[index].size > cache_line)
      prefetch_for_overwrite(data, fragments_[index].size);
    fragments_[index].copies.run_copies(data, nullptr);
  }
  return fragments_.empty() ? nullptr : &get_segment(copy_index, 0);
}

std::byte* DeviceMirror::add_range(Direction direction, int device, std::byte* address,
                                   std::size_t size) {
  std::byte* pinned = arena_.allocate(device, address, size);
  copies_[static_cast<std::size_t>(direction)][device].push_back(
      direction == Direction::outbound ? gpu::Copy{pinned, address, size}
                                       : gpu::Copy{address, pinned, size});
  return pinned;
}

void DeviceMirror::copy_ranges(Direction direction, void* user_stream) {
  batch_.clear();
  for (const auto& [device, copies] : copies_[static_cast<std::size_t>(direction)]) {
    streams_[device].wait_for_user_work(user_stream);
    for (const gpu::Copy& copy : copies) batch_.add_copy(copy, device);
  }
  if (!batch_.empty()) batch_.run_copies(streams_);
}

}  // namespace lpf
