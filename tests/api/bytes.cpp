#include "bytes.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace lpf::test {

Bytes make_random_bytes(std::uint64_t seed, std::size_t size) {
  Bytes bytes(size + sizeof seed);
  std::uint64_t state = seed * 0x9e3779b97f4a7c15 + 1;
  for (std::size_t offset = 0; offset < size; offset += sizeof state) {
    state = state * 6364136223846793005 + 1442695040888963407;
    const std::uint64_t word = state ^ (state >> 29);
    std::memcpy(&bytes[offset], &word, sizeof word);
  }
  // An exact allocation, so that AddressSanitizer detects an access past the end.
  return {bytes.data(), bytes.data() + size};
}

std::string format_difference(ByteView actual, ByteView expected) {
  if (actual.size() != expected.size()) return "the sizes differ";
  if (std::equal(actual.data(), actual.data() + actual.size(), expected.data())) return "";
  const auto [actual_byte, expected_byte] =
      std::mismatch(actual.begin(), actual.end(), expected.begin());
  return "byte " + std::to_string(actual_byte - actual.begin()) + " of " +
         std::to_string(actual.size()) + " is " + std::to_string(*actual_byte) + ", expected " +
         std::to_string(*expected_byte);
}

namespace {

/// Extends the prefix of `write` that matches `after` from `matched`, skipping overwritten bytes.
std::size_t get_matching_size(const Write& write, std::size_t matched, ByteView after,
                              const Bytes& overwritten) {
  if (format_difference(write.bytes.subspan(matched),
                        after.subspan(write.offset + matched, write.bytes.size() - matched))
          .empty()) {
    return write.bytes.size();
  }
  while (matched < write.bytes.size() && (overwritten[write.offset + matched] != 0 ||
                                          write.bytes[matched] == after[write.offset + matched])) {
    ++matched;
  }
  return matched;
}

}  // namespace

// The order is built backwards. A write can be the last of the unordered ones if each of its bytes
// matches `after` or is overwritten by a later write. Ordering one only overwrites more bytes, so
// it never disqualifies another, and the greedy choice finds an order if one exists.
std::string find_order_violation(ByteView before, std::span<const Write> writes, ByteView after) {
  Bytes overwritten(after.size());
  std::vector<std::size_t> matched(writes.size());
  std::vector<std::size_t> unordered(writes.size());
  std::iota(unordered.begin(), unordered.end(), 0);
  Bytes expected(before.begin(), before.end());

  const auto try_order_last = [&](std::size_t index) {
    const Write& write = writes[index];
    matched[index] = get_matching_size(write, matched[index], after, overwritten);
    if (matched[index] < write.bytes.size()) return false;
    std::fill_n(overwritten.data() + write.offset, write.bytes.size(), std::uint8_t{1});
    std::copy_n(after.data() + write.offset, write.bytes.size(), expected.data() + write.offset);
    return true;
  };
  while (!unordered.empty()) {
    if (std::erase_if(unordered, try_order_last) == 0) {
      const Write& write = writes[unordered.front()];
      return "no order explains the write of " + std::to_string(write.bytes.size()) + " bytes at " +
             std::to_string(write.offset) + ", from its byte " +
             std::to_string(matched[unordered.front()]);
    }
  }
  const std::string mismatch = format_difference(after, expected);
  return mismatch.empty() ? "" : "outside every write, " + mismatch;
}

}  // namespace lpf::test
