#pragma once

#include <cstddef>
#include <optional>

namespace lpf {

/// How many bytes this process may register; empty if no limit applies to it.
[[nodiscard]] std::optional<std::size_t> get_memlock_limit();

}  // namespace lpf
