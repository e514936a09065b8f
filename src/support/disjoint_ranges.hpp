#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "support/types.hpp"

namespace lpf {

/// Whether a linear-time test shows that no two of the ranges overlap. `get_range` returns the
/// Bytes of an item, and `bitmap` is scratch memory.
template <typename Item, typename GetRange>
bool is_disjoint_fast(const std::vector<Item>& items, GetRange get_range,
                      std::vector<std::uint64_t>& bitmap) {
  const auto get_address = [&](const Item& item) {
    return reinterpret_cast<std::uintptr_t>(get_range(item).data());
  };
  std::uintptr_t low = UINTPTR_MAX;
  std::uintptr_t high = 0;
  std::uintptr_t alignment_mask = 0;
  std::size_t total_size = 0;
  bool is_ascending = true;
  for (const Item& item : items) {
    const std::uintptr_t address = get_address(item);
    is_ascending &= address >= high;
    low = std::min(low, address);
    high = std::max(high, address + get_range(item).size());
    alignment_mask |= (address - get_address(items.front())) | get_range(item).size();
    total_size += get_range(item).size();
  }
  if (is_ascending || total_size == 0) return true;
  // One bit per aligned unit, if that is quicker than sorting.
  const int shift = std::countr_zero(alignment_mask);
  const std::size_t word_count = ((high - low) >> shift) / 64 + 1;
  if (word_count > 32 * items.size()) return false;
  bitmap.assign(word_count, 0);
  for (const Item& item : items) {
    std::size_t bit = (get_address(item) - low) >> shift;
    for (const std::size_t end = bit + (get_range(item).size() >> shift); bit < end;) {
      const std::size_t bit_count = std::min(64 - bit % 64, end - bit);
      const std::uint64_t mask = ~std::uint64_t{0} >> (64 - bit_count) << bit % 64;
      if ((bitmap[bit / 64] & mask) != 0) return false;
      bitmap[bit / 64] |= mask;
      bit += bit_count;
    }
  }
  return true;
}

}  // namespace lpf
