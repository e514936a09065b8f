#pragma once

#include <cstddef>
#include <cstdint>

namespace ofi_shim {

inline constexpr std::size_t long_name_size = 1024;

struct State {
  /// Of the latest fi_getinfo.
  std::uint32_t api_version = 0;
  int endpoint_count = 0;
  int bound_region_count = 0;
};

extern State state;

}  // namespace ofi_shim
