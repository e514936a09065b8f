#include "delayed_fill.hpp"
#include "gpu/vendor.hpp"

namespace lpf::test {
namespace {

__global__ void fill_after_delay(std::uint8_t* destination, const std::uint8_t* source,
                                 std::size_t size) {
  constexpr long long delay_cycles = 30'000'000;
  for (const long long start = clock64(); clock64() - start < delay_cycles;) {
  }
  for (std::size_t i = threadIdx.x; i < size; i += blockDim.x) destination[i] = source[i];
}

}  // namespace

void launch_delayed_fill(std::uint8_t* destination, const std::uint8_t* source, std::size_t size,
                         void* stream) {
  LPF_GPU_LAUNCH(fill_after_delay, 1, 1024, static_cast<GPU(Stream_t)>(stream), destination, source,
                 size);
}

}  // namespace lpf::test
