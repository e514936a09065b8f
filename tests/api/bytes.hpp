// Test data, and a checker for overlapping writes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace lpf::test {

using Bytes = std::vector<std::uint8_t>;
using ByteView = std::span<const std::uint8_t>;

/// Pseudo-random bytes that depend on `seed` and have no period.
[[nodiscard]] Bytes make_random_bytes(std::uint64_t seed, std::size_t size);

/// Returns an empty string if `actual` equals `expected`, else describes the first mismatch.
[[nodiscard]] std::string format_difference(ByteView actual, ByteView expected);

struct Write {
  std::size_t offset;
  ByteView bytes;
};

/// Empty if applying all `writes`, each atomically, to `before` in some order gives `after`; else
/// describes the violation.
[[nodiscard]] std::string find_order_violation(ByteView before, std::span<const Write> writes,
                                               ByteView after);

}  // namespace lpf::test
