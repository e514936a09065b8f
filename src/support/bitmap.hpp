#pragma once

#include <bit>
#include <cstdint>
#include <span>

namespace lpf {

inline void set_bit(std::uint64_t* words, std::size_t bit) {
  words[bit / 64] |= std::uint64_t{1} << bit % 64;
}

/// Calls `visit(bit)` for each bit that is set, in ascending order.
void for_each_bit(std::span<const std::uint64_t> words, auto&& visit) {
  for (std::size_t index = 0; index < words.size(); ++index) {
    for (std::uint64_t word = words[index]; word != 0; word &= word - 1)
      visit(64 * index + std::countr_zero(word));
  }
}

}  // namespace lpf
