#pragma once

#include <string>
#include <string_view>

#include "core/endpoint.hpp"
#include "core/packet_builder.hpp"

namespace lpf {

/// Blocking messages between processes that are between two exchanges, for reports and profiles.
class ControlChannel {
 public:
  explicit ControlChannel(Endpoint& endpoint)
      : endpoint_(endpoint),
        allocator_{cache_line, endpoint.transport.limits.max_fragment_size,
                   endpoint.transport.get_shared_heap()} {}

  /// `peer` may read the blob until the next exchange completes, so the channel must last so long.
  void send_blob(Pid peer, std::string_view blob);
  [[nodiscard]] std::string receive_blob(Pid peer);

  /// Returns the response of process 0, which calls receive_blob() and then send_blob().
  std::string request_from_root(std::string_view request) {
    send_blob(0, request);
    return receive_blob(0);
  }

  /// Call it when an exchange has completed since the last send_blob().
  void release_buffers() { allocator_.get_arena().reset(); }

 private:
  Endpoint& endpoint_;
  SegmentAllocator allocator_;
};

}  // namespace lpf
