#pragma once

#include <cstddef>

namespace lpf {

/// The default of Thresholds::direct_peer_count within a host. Two relay rounds are slower than
/// the direct exchange among 8 cores, and faster among 16 unless all send to all.
inline constexpr unsigned max_direct_local_count = 12;

/// Overrides of the protocol's thresholds; 0 leaves the default. They are equal on all processes.
struct Thresholds {
  /// The largest eager message, on every route.
  std::size_t eager_size = 0;
  /// The longest send buffer that is relayed.
  std::size_t relay_size = 0;
  /// Among up to this many processes or groups, each sends to every other in an exchange.
  unsigned direct_peer_count = 0;
  unsigned exchange_radix = 0;
};

}  // namespace lpf
