#include "core/copy_list.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "support/copy.hpp"

namespace lpf {
namespace {

using Copy = CopyList::Copy;

/// A shorter run is quicker as elements of a loop than as a call of memcpy.
constexpr std::size_t min_run_size = 128;

/// Copies up to this size are grouped by size, wherever they are in the list.
constexpr std::size_t max_grouped_size = 256;

/// A source may be in another CPU's cache. See FragmentReader.
constexpr std::size_t prefetch_distance = kibibyte;
constexpr std::size_t prefetch_stride = 256;

bool are_adjacent(const Copy& first, const Copy& second) {
  return first.to + first.size == second.to && first.from + first.size == second.from;
}

void merge_runs(std::vector<Copy>& copies) {
  auto output = copies.begin();
  for (auto first = copies.begin(); first != copies.end();) {
    auto end = first + 1;
    while (end != copies.end() && are_adjacent(end[-1], *end)) ++end;
    const std::size_t size = end[-1].to + end[-1].size - first->to;
    if (size >= min_run_size || (first == copies.begin() && end == copies.end())) {
      *output++ = {first->to, first->from, size};
      first = end;
    }
    while (first != end) *output++ = *first++;
  }
  copies.erase(output, copies.end());
}

/// Short copies of several sizes become elements of one, if that is at least 4 bytes.
void split_into_elements(std::vector<Copy>& copies) {
  std::size_t element_size = 0;
  std::size_t max_size = 0;
  for (const Copy& copy : copies) {
    if (copy.size >= min_run_size || copy.size == element_size) continue;
    element_size = std::gcd(element_size, copy.size);
    max_size = std::max(max_size, copy.size);
  }
  if (element_size == max_size || element_size < sizeof(float)) return;
  for (const Copy& copy : std::exchange(copies, {})) {
    const std::size_t size = copy.size < min_run_size ? element_size : copy.size;
    for (std::size_t offset = 0; offset < copy.size; offset += size)
      copies.push_back({copy.to + offset, copy.from + offset, size});
  }
}

/// How many leading copies have one size, and offsets of 32 bits from their lowest addresses.
std::size_t get_loop_length(std::span<const Copy> copies) {
  Copy low = copies.front();
  Copy high = low;
  const auto end = std::ranges::find_if(copies, [&](const Copy& copy) {
    low = {std::min(low.to, copy.to), std::min(low.from, copy.from), low.size};
    high = {std::max(high.to, copy.to), std::max(high.from, copy.from), low.size};
    return copy.size != low.size || std::max(high.to - low.to, high.from - low.from) > UINT32_MAX;
  });
  return end - copies.begin();
}

}  // namespace

CopyList::CopyList(std::vector<Copy> copies) {
  merge_runs(copies);
  split_into_elements(copies);
  const auto get_group = [](const Copy& copy) { return std::min(copy.size, max_grouped_size + 1); };
  if (!std::ranges::is_sorted(copies, {}, get_group))
    std::ranges::stable_sort(copies, {}, get_group);
  for (std::span<const Copy> remaining = copies; !remaining.empty();) {
    const std::size_t length = get_loop_length(remaining);
    add_loop(remaining.first(length));
    remaining = remaining.subspan(length);
  }
}

CopyList::Operand CopyList::make_operand(std::span<const Copy> copies, std::uintptr_t Copy::*end) {
  const std::uintptr_t start = std::ranges::min(copies, {}, end).*end;
  const std::size_t stride = copies.size() == 1 ? copies[0].size : copies[1].*end - start;
  Operand operand{start, stride, {}};
  std::size_t index = 0;
  while (index < copies.size() && copies[index].*end == start + index * stride) ++index;
  if (index == copies.size()) return operand;
  operand.offsets.reserve(copies.size());
  for (const Copy& copy : copies) operand.offsets.push_back(copy.*end - start);
  return operand;
}

template <std::size_t fixed_size, bool has_to_offsets, bool has_from_offsets>
void CopyList::run_loop(const Loop& loop, std::byte* to, const std::byte* from) {
  // Local copies, since a store of bytes may alias the loop.
  const std::size_t count = loop.count;
  const std::size_t size = fixed_size != 0 ? fixed_size : loop.element_size;
  const std::size_t to_stride = loop.to.stride;
  const std::size_t from_stride = loop.from.stride;
  const std::uint32_t* to_offsets = loop.to.offsets.data();
  const std::uint32_t* from_offsets = loop.from.offsets.data();
  const bool is_dense = !has_from_offsets && size <= prefetch_distance &&
                        from_stride - size <= std::max(size, cache_line);
  const std::size_t block_length = !is_dense ? count : fixed_size != 0 ? prefetch_stride / size : 1;
  std::size_t prefetched_size = 0;
  for (std::size_t index = 0; index < count;) {
    const std::size_t block_end = std::min(index + block_length, count);
    if (is_dense) {
      const std::size_t end =
          std::min(block_end * from_stride + prefetch_distance, (count - 1) * from_stride + size);
      for (; prefetched_size < end; prefetched_size += cache_line)
        __builtin_prefetch(from + prefetched_size);
    }
#pragma GCC unroll 4
    for (; index < block_end; ++index) {
      std::byte* destination = to + (has_to_offsets ? to_offsets[index] : index * to_stride);
      const std::byte* source =
          from + (has_from_offsets ? from_offsets[index] : index * from_stride);
      if constexpr (fixed_size != 0) {
        std::memcpy(destination, source, fixed_size);
      } else {
        copy_bytes(destination, source, size);
      }
    }
  }
}

template <std::size_t fixed_size>
CopyList::Kernel CopyList::select_kernel(const Loop& loop) {
  const bool has_from_offsets = !loop.from.offsets.empty();
  if (loop.to.offsets.empty())
    return has_from_offsets ? run_loop<fixed_size, false, true>
                            : run_loop<fixed_size, false, false>;
  return has_from_offsets ? run_loop<fixed_size, true, true> : run_loop<fixed_size, true, false>;
}

void CopyList::add_loop(std::span<const Copy> copies) {
  const std::size_t size = copies.front().size;
  Loop loop{nullptr, copies.size(), size, make_operand(copies, &Copy::to),
            make_operand(copies, &Copy::from)};
  const Kernel copy_one = [](const Loop& each, std::byte* to, const std::byte* from) {
    copy_bytes(to, from, each.element_size);
  };
  loop.kernel = copies.size() == 1 ? copy_one
                : size == 4        ? select_kernel<4>(loop)
                : size == 8        ? select_kernel<8>(loop)
                : size == 16       ? select_kernel<16>(loop)
                                   : select_kernel<0>(loop);
  loops_.push_back(std::move(loop));
}

}  // namespace lpf
