#include "cost/superstep_benchmark.hpp"

#include <algorithm>
#include <limits>
#include <new>
#include <stdexcept>

#include "support/clock.hpp"
#include "support/serialize.hpp"

namespace lpf {
namespace {

/// A batch of supersteps is timed as a whole. From this duration, reading the clock is negligible.
constexpr double min_batch_seconds = 10e-6;

/// Enough for packets with full first segments. The queue grows beyond it on demand, whereas
/// reserving for the largest superstep would take 70 MiB of address space per process.
constexpr std::size_t reserved_message_count = 64;

void check_result(lpf_err_t result) {
  if (result == LPF_ERR_OUT_OF_MEMORY) throw std::bad_alloc();
  if (result != LPF_SUCCESS) throw std::runtime_error(lpf_last_error());
}

double get_seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace

SuperstepBenchmark::SuperstepBenchmark(lpf_t context, Pid pid, Pid nprocs,
                                       std::size_t max_message_count, std::size_t max_byte_count)
    : context_(context),
      pid_(pid),
      nprocs_(nprocs),
      max_message_count_(max_message_count),
      max_byte_count_(max_byte_count),
      buffer_(2 * std::max(max_byte_count, nprocs * sizeof(std::uint64_t))) {
  check_result(lpf_resize_memory_register(context_, 2));
  check_result(lpf_resize_message_queue(context_, reserved_message_count + nprocs));
  sync();
  check_result(lpf_register_global(context_, buffer_.data(), buffer_.size(), &buffer_slot_));
  check_result(lpf_register_global(context_, &root_state_, sizeof root_state_, &root_state_slot_));
  sync();
}

void SuperstepBenchmark::sync() { check_result(lpf_sync(context_, LPF_SYNC_DEFAULT)); }

void SuperstepBenchmark::broadcast_root_state() {
  for (Pid target = 1; pid_ == 0 && target < nprocs_; ++target) {
    lpf_put(context_, root_state_slot_, 0, target, root_state_slot_, 0, sizeof root_state_,
            LPF_MSG_DEFAULT);
  }
  sync();
}

CostModel SuperstepBenchmark::broadcast_model(const CostModel& model) {
  root_state_.model = model;
  broadcast_root_state();
  return root_state_.model;
}

std::vector<std::uint64_t> SuperstepBenchmark::gather_values(std::uint64_t value) {
  std::memcpy(buffer_.data(), &value, sizeof value);
  if (pid_ != 0) {
    lpf_put(context_, buffer_slot_, 0, 0, buffer_slot_, pid_ * sizeof value, sizeof value,
            LPF_MSG_DEFAULT);
  }
  sync();
  return vector_from_bytes<std::uint64_t>({buffer_.data(), nprocs_ * sizeof value});
}

void SuperstepBenchmark::run_ring_superstep(std::size_t count, std::size_t size) {
  char* buffer = buffer_.data();
  const std::size_t half = buffer_.size() / 2;
  // Writes the sources and reads the destinations as a program does, or the caches would be warm.
  char checksum = checksum_;
  for (std::size_t offset = 0; offset < count * size; offset += cache_line) {
    buffer[offset] = checksum;
    checksum = static_cast<char>(checksum + buffer[half + offset]);
  }
  checksum_ = checksum;
  const Pid target = (pid_ + 1) % nprocs_;
  for (std::size_t offset = 0; offset < count * size; offset += size) {
    lpf_put(context_, buffer_slot_, offset, target, buffer_slot_, half + offset, size,
            LPF_MSG_DEFAULT);
  }
  sync();
}

double SuperstepBenchmark::measure_superstep(std::size_t count, std::size_t size, double seconds) {
  std::size_t& batch_size = root_state_.batch_size;
  double& min_seconds = root_state_.min_seconds;
  min_seconds = std::numeric_limits<double>::max();
  const auto start = Clock::now();
  // Send buffers alternate between two arenas, whose first use causes page faults.
  for (int arena = 0; arena < 2; ++arena) run_ring_superstep(count, size);
  for (batch_size = 2; batch_size > 0; broadcast_root_state()) {
    const auto batch_start = Clock::now();
    for (std::size_t i = 0; i < batch_size; ++i) run_ring_superstep(count, size);
    const double batch_seconds = std::max(get_seconds_since(batch_start), 1e-9);
    min_seconds = std::min(min_seconds, batch_seconds / static_cast<double>(batch_size));
    if (batch_seconds < min_batch_seconds) batch_size *= 2;
    if (get_seconds_since(start) > seconds) batch_size = 0;
  }
  return min_seconds;
}

LinearCost SuperstepBenchmark::measure_cost(std::size_t size, double min_l, double seconds) {
  std::vector<LinearCost::Point> points;
  const std::size_t max_count = std::min(max_message_count_, max_byte_count_ / size);
  // If one superstep takes longer than `seconds`, l dominates, and one point must suffice.
  const bool is_slow = min_l > seconds;
  // Touches all of the transport's memory that the measurements will use.
  if (!is_slow) measure_superstep(max_count, size, 0);
  for (std::size_t count = is_slow ? max_count : 1; count <= max_count; count *= 8)
    points.push_back({static_cast<double>(count * size), measure_superstep(count, size, seconds)});
  // With large messages, l is below the noise.
  const bool is_l_fixed = is_slow || size > 4 * kibibyte;
  const double max_l = is_l_fixed ? min_l : std::max(min_l, 2 * points.front().seconds);
  return LinearCost::fit_to_points(points, min_l, max_l);
}

}  // namespace lpf
