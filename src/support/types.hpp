#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace lpf {

/// The index of a process in its section, or of a rank in its job.
using Pid = unsigned;

using Bytes = std::span<const std::byte>;

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;
inline constexpr std::size_t cache_line = 64;

enum class Access { read, write };

/// The GPU index of host memory.
inline constexpr int no_device = -1;

}  // namespace lpf
