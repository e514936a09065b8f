#pragma once

#include <cstddef>

namespace lpf::gpu {

struct Copy {
  std::byte* to;
  const std::byte* from;
  std::size_t size;
};

/// One thread of the kernel does a copy of up to this many bytes.
inline constexpr std::size_t max_thread_copy_size = 64;

/// A thread group does a chunk of up to this many bytes.
inline constexpr std::size_t max_chunk_size = 16384;

/// Launches the copy kernel. The device can read `copies`: the per-thread copies, then the chunks.
void launch_copies(const Copy* copies, std::size_t thread_copy_count, std::size_t chunk_count,
                   void* stream);

}  // namespace lpf::gpu
