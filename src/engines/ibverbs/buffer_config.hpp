#pragma once

#include <algorithm>
#include <bit>

#include "transport/transport.hpp"

// None of these values has been tuned on RDMA hardware.

namespace lpf::verbs {

inline constexpr TransportLimits transport_limits{
    // A rendezvous costs two more latencies, about as long as three copies of this size.
    .max_eager_size = 16 * kibibyte,
    .max_fragment_size = 32 * kibibyte,
    .max_direct_peer_count = 32,
};

/// Smaller transfers are copied, and register nothing.
inline constexpr std::size_t min_registered_size = transport_limits.max_eager_size;

/// The sizes of a transport's queues and registered buffers; independent of the message queue.
struct BufferConfig {
  static constexpr std::size_t max_ring_size = 256 * kibibyte;
  static constexpr std::size_t bounce_buffer_count = 4;

  /// The transport may register `budget` bytes. All transports of a job get the same value.
  constexpr BufferConfig(Pid nprocs, std::size_t budget)
      : ring_size(
            std::clamp(std::bit_floor(std::min(std::max(64 * mebibyte / nprocs, 16 * kibibyte),
                                               budget / 4 / nprocs)),
                       2 * kibibyte, max_ring_size)),
        bounce_buffer_size(std::clamp(std::bit_floor(budget / 32), kibibyte, 128 * kibibyte)),
        // Hardware queues count as locked memory too.
        queue_depth(budget / nprocs < 128 * kibibyte ? 16 : 64),
        total_size(get_registered_size(nprocs - 1)) {}

  /// Of the bounce buffers, and a receive ring and a mirror ring for each connected peer.
  [[nodiscard]] constexpr std::size_t get_registered_size(std::size_t peer_count) const {
    return bounce_buffer_count * bounce_buffer_size + peer_count * 2 * ring_size;
  }

  std::size_t ring_size;
  std::size_t bounce_buffer_size;
  /// Of each send queue and each receive queue, if the device allows.
  unsigned queue_depth;
  /// With a connection to every peer.
  std::size_t total_size;
};

}  // namespace lpf::verbs
