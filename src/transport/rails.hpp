#pragma once

#include <chrono>

#include "transport/engine.hpp"
#include "transport/rail_plan.hpp"

// The start-up of a network engine, on one device or several.

namespace lpf {

struct RailRequest {
  /// Of this rank, in the result of `query_devices`.
  unsigned device_index;
  /// Counts the requests of this start-up; equal on all ranks.
  unsigned sequence_number;
  /// The rails that are open at once, and so share the rank's resources.
  std::size_t rail_count;
  /// Those of them that use the same port of this rank, including this one.
  std::size_t port_rail_count;
};

struct NetworkDriver {
  /// Local. Throws the reason if there is no device.
  std::function<std::vector<NetworkDevice>()> query_devices;
  /// Collective; throws a CollectiveError. The transports meet what MultirailTransport requires.
  std::function<Transports(const RailRequest&)> open_rail;
  /// For the test packets of the best group of rails.
  std::chrono::seconds first_timeout{4};
  /// If no group works, those that timed out are tried again, and divide this time. It is 0 for
  /// transports that report an unreachable peer themselves.
  std::chrono::seconds retry_timeout{0};
};

/// Collective. Opens the first group of rails in which one works, and returns a transport on all
/// that do. Throws a CollectiveError if there is none.
[[nodiscard]] Transports connect_rails(const EngineContext& context, const NetworkDriver& driver);

}  // namespace lpf
