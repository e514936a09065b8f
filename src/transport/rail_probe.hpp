#pragma once

#include <chrono>
#include <exception>
#include <list>

#include "support/error.hpp"
#include "transport/engine.hpp"

// The test traffic of start-up, which shows the rails that work and compares their speeds.

namespace lpf {

/// Owns the transports of a rail while it is tested. It defers their errors, so that these do not
/// interrupt the allgather that reports them.
class RailProbe final : public ProgressSource {
 public:
  RailProbe(std::size_t rail_index, Transports rail_transports);

  /// The first thread sends `count` packets of the largest fragment, and expects as many.
  void start_packets(Pid destination, Pid source, std::size_t count);

  bool progress() override;
  bool poll_libraries() override { return true; }

  [[nodiscard]] bool has_passed() const {
    return missing_count_ == 0 && completion_.is_done() && !error_;
  }
  [[nodiscard]] bool has_failed() const { return error_ != nullptr; }
  [[nodiscard]] std::size_t get_missing_count() const { return missing_count_; }

  /// Throws the transport's error, or else that `timeout` has passed.
  [[noreturn]] void raise_failure(std::chrono::seconds timeout) const;

  const std::size_t index;

 private:
  // A failed transport refers to these two until it is destroyed.
  std::vector<Segment> packet_;
  Completion completion_;
  std::exception_ptr error_;
  Pid destination_ = 0;
  Pid source_ = 0;
  std::size_t missing_count_ = 0;

 public:
  Transports transports;
};

using RailProbes = std::list<RailProbe>;

/// No rail has passed, but at least one has reported no error, and so may only be slow.
struct RailTimeoutError : CollectiveError {
  using CollectiveError::CollectiveError;
};

/// Collective. Sends a packet from each rank to the next on all rails at once, since a port can be
/// active and still have no route, or drop long packets. Removes the rails on which one does not
/// arrive within `timeout`, or soon after all have on another rail. Throws a CollectiveError if
/// none remains.
void remove_unreachable_rails(const EngineContext& context, RailProbes& probes,
                              std::chrono::seconds timeout);

/// Collective. Streams packets around `ring`, which has one rank of each host, on all rails at
/// once. Removes the rails that are so much slower than the fastest that they would delay a
/// transfer.
void remove_slow_rails(const EngineContext& context, RailProbes& probes,
                       const std::vector<Pid>& ring);

/// Collective. Keeps only the first rail, on a network that is too slow for remove_slow_rails().
void remove_extra_rails(const EngineContext& context, RailProbes& probes);

}  // namespace lpf
