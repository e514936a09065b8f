// Helpers of the tests of lpf.hpp.
#pragma once

#include <gtest/gtest.h>

#include <lpf/lpf.hpp>

namespace lpf::test {

/// All processes derive the same numbers from the same keys, so each knows what the others send.
inline std::size_t hash_keys(std::initializer_list<std::size_t> keys) {
  std::uint64_t hash = 1;
  for (const std::size_t key : keys) {
    hash = (hash + key) * 0x9e3779b97f4a7c15;
    hash ^= hash >> 29;
  }
  return hash >> 8;
}

/// A quarter are 0; the others are uniform in their logarithm, and below 2^`max_exponent`.
inline std::size_t derive_count(std::size_t hash, unsigned max_exponent) {
  return hash % 4 == 0 ? 0 : (hash >> 16) % (std::size_t{2} << (hash >> 2) % max_exponent);
}

template <typename Exception = Error, typename Function>
void expect_exception(Function function, std::string_view expected) try {
  function();
  ADD_FAILURE() << "no exception; expected: " << expected;
} catch (const Exception& error) {
  EXPECT_NE(std::string_view(error.what()).find(expected), std::string_view::npos) << error.what();
}

}  // namespace lpf::test
