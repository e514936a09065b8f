#include "core/staging_pipeline.hpp"

#include <algorithm>
#include <utility>

namespace lpf {
namespace {

/// Bytes per round and direction. The device copies them in about 50 us, a few times its launch
/// latency.
constexpr std::size_t round_size = 2 * mebibyte;
constexpr std::size_t min_window_size = 64 * kibibyte;

}  // namespace

std::size_t StagingPipeline::get_window_size(std::size_t peer_count) {
  return std::max(round_size / std::max<std::size_t>(peer_count, 1), min_window_size);
}

void StagingPipeline::add_flow(Pid peer, Direction direction, std::size_t window_size,
                               std::vector<Range> ranges) {
  if (!ranges.empty()) flows_.push_back({peer, direction, window_size, std::move(ranges)});
}

StagingPipeline::Round StagingPipeline::prepare_round() {
  gpu::PinnedArena* arena = nullptr;
  if (devices_ != nullptr) {
    arena = &devices_->pipeline_arenas[round_count_ % devices_->pipeline_arenas.size()];
    arena->reset();
  }
  ++round_count_;
  Round round;
  for (Flow& flow : flows_) {
    std::vector<TransferDescriptor> transfers;
    for (std::size_t free_size = flow.window_size;
         free_size > 0 && flow.next_range_index < flow.ranges.size();) {
      Range& range = flow.ranges[flow.next_range_index];
      const std::size_t size = std::min(range.size, free_size);
      std::byte* buffer = range.address;
      if (range.device != no_device) {
        buffer = arena->allocate(range.device, range.address, size);
        if (flow.direction == Direction::outbound) {
          devices_->pipeline_copies.add_copy({buffer, range.address, size}, range.device);
        } else {
          round.writes.push_back({{range.address, buffer, size}, range.device, range.device});
        }
      }
      transfers.push_back({nullptr, buffer, size, nullptr, {}});
      free_size -= size;
      range.address += size;
      range.size -= size;
      if (range.size == 0) ++flow.next_range_index;
    }
    if (!transfers.empty()) round.windows.push_back({&flow, std::move(transfers)});
  }
  return round;
}

void StagingPipeline::start_transfers(Round& round) {
  // All sends start first: a transport may spend a while in a receive whose sender is ready.
  for (const Direction direction : {Direction::outbound, Direction::inbound}) {
    for (auto& [flow, transfers] : round.windows) {
      if (flow->direction != direction) continue;
      for (std::size_t i = 1; i < transfers.size(); ++i) transfers[i - 1].next = &transfers[i];
      endpoint_.transport.start_two_sided(flow->peer, direction, transfers.data(),
                                          endpoint_.completion);
    }
  }
}

bool StagingPipeline::test() {
  if (flows_.empty()) return true;
  // Iteration i starts the reads of round i and the writes of round i - 2, and transfers i - 1.
  while (round_count_ == 0 || endpoint_.is_flushed()) {
    if (devices_ != nullptr) devices_->streams.wait_for_copies();
    const Round received = std::exchange(in_transfer_, std::move(in_device_read_));
    if (round_count_ > 0 && in_transfer_.windows.empty() && received.writes.empty()) return true;
    in_device_read_ = prepare_round();
    if (devices_ != nullptr) {
      for (const gpu::DeviceCopy& write : received.writes)
        devices_->pipeline_copies.add_copy(write);
      devices_->pipeline_copies.start_copies(devices_->streams);
    }
    start_transfers(in_transfer_);
  }
  return false;
}

}  // namespace lpf
