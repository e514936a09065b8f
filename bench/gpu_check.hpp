#pragma once

#include <stdexcept>
#include <string>

#include "gpu/vendor.hpp"

namespace bench {

/// For the results of LPF, the GPU runtime and NCCL.
template <typename Code>
void check_result(Code code) {
  if (code != 0) throw std::runtime_error("a call returned " + std::to_string(code));
}

}  // namespace bench
