#pragma once

#include <lpf/core.h>

#include <cstdint>
#include <vector>

#include "cost/cost_model.hpp"

namespace lpf {

/// Times supersteps through the public API. Every call is collective, uses the durations of process
/// 0, and throws std::bad_alloc or the last error if an LPF call fails.
class SuperstepBenchmark {
 public:
  /// The limits are per superstep.
  SuperstepBenchmark(lpf_t context, Pid pid, Pid nprocs, std::size_t max_message_count,
                     std::size_t max_byte_count);

  /// The seconds of a superstep in which each process puts `count` messages of `size` bytes to the
  /// next. Runs for about `seconds`, and returns the mean of the fastest batch, since interference
  /// only adds time.
  double measure_superstep(std::size_t count, std::size_t size, double seconds);

  /// Fits g and l to supersteps of 1, 8, 64, ... messages, timed for `seconds` each. `min_l` is the
  /// l of the next smaller size, or the time of an empty superstep.
  LinearCost measure_cost(std::size_t size, double min_l, double seconds);

  /// By pid; valid on process 0.
  [[nodiscard]] std::vector<std::uint64_t> gather_values(std::uint64_t value);

  /// Returns the model of process 0.
  [[nodiscard]] CostModel broadcast_model(const CostModel& model);

 private:
  void sync();
  void broadcast_root_state();
  void run_ring_superstep(std::size_t count, std::size_t size);

  lpf_t context_;
  Pid pid_;
  Pid nprocs_;
  std::size_t max_message_count_;
  std::size_t max_byte_count_;
  /// The sources, then the destinations.
  std::vector<char> buffer_;
  char checksum_ = 0;
  struct {
    std::size_t batch_size = 0;
    double min_seconds = 0;
    CostModel model;
  } root_state_;
  lpf_memslot_t buffer_slot_ = 0;
  lpf_memslot_t root_state_slot_ = 0;
};

}  // namespace lpf
