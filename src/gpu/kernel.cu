// The gather and scatter kernel, for hipcc and for nvcc.

#include <cstdint>

#include "gpu/copy.hpp"
#include "gpu/vendor.hpp"

namespace lpf::gpu {
namespace {

constexpr std::size_t group_size = 64;
constexpr unsigned block_size = 256;

struct alignas(16) Vector16 {
  std::uint64_t low, high;
};

/// Thread `rank` of `thread_count` does its part, in units to which both addresses can be aligned.
template <typename Unit>
__device__ void copy_units(const Copy& copy, std::size_t rank, std::size_t thread_count) {
  const std::size_t to_boundary = (0 - reinterpret_cast<std::uintptr_t>(copy.to)) % sizeof(Unit);
  const std::size_t head_size = to_boundary < copy.size ? to_boundary : copy.size;
  const std::size_t unit_count = (copy.size - head_size) / sizeof(Unit);
  auto* to = reinterpret_cast<Unit*>(copy.to + head_size);
  const auto* from = reinterpret_cast<const Unit*>(copy.from + head_size);
  for (std::size_t i = rank; i < head_size; i += thread_count) copy.to[i] = copy.from[i];
  // The compiler must assume that the ranges overlap, and would wait for each load in turn.
  constexpr std::size_t load_count = 4;
  std::size_t index = rank;
  for (; index + (load_count - 1) * thread_count < unit_count; index += load_count * thread_count) {
    Unit values[load_count];
    for (std::size_t i = 0; i < load_count; ++i) values[i] = from[index + i * thread_count];
    for (std::size_t i = 0; i < load_count; ++i) to[index + i * thread_count] = values[i];
  }
  for (; index < unit_count; index += thread_count) to[index] = from[index];
  for (std::size_t i = head_size + unit_count * sizeof(Unit) + rank; i < copy.size;
       i += thread_count) {
    copy.to[i] = copy.from[i];
  }
}

__global__ void run_copies(const Copy* copies, std::size_t thread_copy_count,
                           std::size_t chunk_count) {
  const std::size_t thread = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const std::size_t grouped_count = chunk_count * group_size;
  const bool is_grouped = thread < grouped_count;
  if (thread >= grouped_count + thread_copy_count) return;
  const Copy copy =
      copies[is_grouped ? thread_copy_count + thread / group_size : thread - grouped_count];
  const std::size_t thread_count = is_grouped ? group_size : 1;
  const std::size_t rank = is_grouped ? thread % group_size : 0;
  const auto distance =
      reinterpret_cast<std::uintptr_t>(copy.to) - reinterpret_cast<std::uintptr_t>(copy.from);
  if (distance % sizeof(Vector16) == 0 && is_grouped) {
    copy_units<Vector16>(copy, rank, thread_count);
  } else if (distance % 8 == 0) {
    copy_units<std::uint64_t>(copy, rank, thread_count);
  } else if (distance % 4 == 0) {
    copy_units<std::uint32_t>(copy, rank, thread_count);
  } else {
    copy_units<std::byte>(copy, rank, thread_count);
  }
}

}  // namespace

void launch_copies(const Copy* copies, std::size_t thread_copy_count, std::size_t chunk_count,
                   void* stream) {
  const auto block_count = static_cast<unsigned>(
      (chunk_count * group_size + thread_copy_count + block_size - 1) / block_size);
  LPF_GPU_LAUNCH(run_copies, block_count, block_size, static_cast<GPU(Stream_t)>(stream), copies,
                 thread_copy_count, chunk_count);
}

}  // namespace lpf::gpu
