#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "support/types.hpp"

namespace lpf {

/// Writes `value` at an address of any alignment, and returns the address after it.
template <typename Value>
std::byte* write_unaligned(std::byte* cursor, const Value& value) {
  std::memcpy(cursor, &value, sizeof value);
  return cursor + sizeof value;
}

/// Reads a value from an address of any alignment, and steps over it.
template <typename Value>
Value read_unaligned(const std::byte*& cursor) {
  Value value;
  std::memcpy(&value, cursor, sizeof value);
  cursor += sizeof value;
  return value;
}

// A blob is a std::string of arbitrary bytes. Start-up and control messages are blobs.

template <typename Value>
[[nodiscard]] std::string to_bytes(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// From the start of `blob`; missing bytes are zero.
template <typename Value>
[[nodiscard]] Value from_bytes(std::string_view blob) {
  Value value{};
  blob.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

template <typename Value>
[[nodiscard]] std::string vector_to_bytes(const std::vector<Value>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Value)};
}

template <typename Value>
[[nodiscard]] std::vector<Value> vector_from_bytes(std::string_view blob) {
  std::vector<Value> values(blob.size() / sizeof(Value));
  blob.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(Value));
  return values;
}

[[nodiscard]] inline std::string pack_blobs(const std::vector<std::string>& blobs) {
  std::string packed;
  for (const std::string& blob : blobs) packed.append(to_bytes(blob.size())).append(blob);
  return packed;
}

/// Accepts malformed input.
[[nodiscard]] inline std::vector<std::string> unpack_blobs(std::string_view packed) {
  std::vector<std::string> blobs;
  while (packed.size() >= sizeof(std::size_t)) {
    blobs.emplace_back(packed.substr(sizeof(std::size_t), from_bytes<std::size_t>(packed)));
    packed.remove_prefix(sizeof(std::size_t) + blobs.back().size());
  }
  return blobs;
}

}  // namespace lpf
