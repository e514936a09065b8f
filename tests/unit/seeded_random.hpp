#pragma once

#include <cstddef>
#include <random>
#include <vector>

namespace lpf::test {

using ByteVector = std::vector<std::byte>;

/// The same numbers in every run.
class SeededRandom {
 public:
  std::size_t generate_between(std::size_t min, std::size_t max) {
    return min + engine_() % (max - min + 1);
  }

  ByteVector generate_bytes(std::size_t size) {
    ByteVector result(size);
    for (std::byte& byte : result) byte = static_cast<std::byte>(engine_());
    return result;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace lpf::test
