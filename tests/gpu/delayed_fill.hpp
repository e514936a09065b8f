#pragma once

#include <cstddef>
#include <cstdint>

namespace lpf::test {

/// Launches a kernel on `stream` that spins for about 20 ms, and then copies `source` to
/// `destination`.
void launch_delayed_fill(std::uint8_t* destination, const std::uint8_t* source, std::size_t size,
                         void* stream);

}  // namespace lpf::test
