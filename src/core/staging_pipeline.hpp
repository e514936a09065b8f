#pragma once

#include <vector>

#include "core/device_staging.hpp"
#include "core/endpoint.hpp"

namespace lpf {

/// Moves rendezvous messages whose device memory the transport cannot access through a bounded
/// amount of pinned memory.
///
/// Each pair of processes transfers one window per direction and round. While the transport moves
/// round i, the device reads the sources of round i + 1 and writes the destinations of round i - 1.
class StagingPipeline {
 public:
  /// The local end of a message.
  struct Range {
    std::byte* address;
    std::size_t size;
    int device;
  };

  /// `devices` may be null if all ranges are on the host.
  StagingPipeline(Endpoint& endpoint, DeviceStaging* devices)
      : endpoint_(endpoint), devices_(devices) {}

  /// The window size that bounds a round with `peer_count` peers.
  [[nodiscard]] static std::size_t get_window_size(std::size_t peer_count);

  /// The peer adds ranges of the same sizes, with the opposite `direction` and the same
  /// `window_size`.
  void add_flow(Pid peer, Direction direction, std::size_t window_size, std::vector<Range> ranges);

  /// Returns whether all flows are complete.
  bool test();

 private:
  struct Flow {
    Pid peer;
    Direction direction;
    std::size_t window_size;
    std::vector<Range> ranges;
    std::size_t next_range_index = 0;
  };

  struct Window {
    const Flow* flow;
    std::vector<TransferDescriptor> transfers;
  };

  struct Round {
    std::vector<Window> windows;
    /// From pinned memory to the device, once the windows have arrived.
    std::vector<gpu::DeviceCopy> writes;
  };

  /// Takes the next window of each flow, and adds the device reads to the pipeline's batch.
  [[nodiscard]] Round prepare_round();
  void start_transfers(Round& round);

  Endpoint& endpoint_;
  DeviceStaging* devices_;
  std::vector<Flow> flows_;
  std::size_t round_count_ = 0;
  Round in_device_read_;
  Round in_transfer_;
};

}  // namespace lpf
