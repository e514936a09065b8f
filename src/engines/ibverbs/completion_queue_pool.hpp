#pragma once

#include <array>
#include <chrono>
#include <span>
#include <vector>

#include "engines/ibverbs/device.hpp"

namespace lpf::verbs {

/// Queue depths that the device refuses are halved down to this.
inline constexpr unsigned min_queue_depth = 8;

/// The completion queues of a transport. None can overflow: each queue pair reserves an entry per
/// work request, and a further queue is created when all entries are reserved.
class CompletionQueuePool {
 public:
  CompletionQueuePool(const Device& device, std::size_t peer_count, unsigned queue_depth);

  /// For one queue pair: its completion queue, and the maximum depth of each of its work queues.
  [[nodiscard]] std::pair<ibv_cq*, unsigned> reserve_entries();

  /// Calls `handle_completion` for a batch of work completions from each queue.
  void poll(auto&& handle_completion) {
    for (const auto& queue : queues_) {
      const int count = ibv_poll_cq(queue.get(), static_cast<int>(batch_.size()), batch_.data());
      if (count < 0) raise_error("ibv_poll_cq failed on {}", device_.selection.port.name);
      for (const ibv_wc& completion : std::span(batch_).first(count)) handle_completion(completion);
    }
  }

  /// May return early; the caller polls between calls.
  void wait_for_event(std::chrono::nanoseconds timeout);

 private:
  void add_queue();

  const Device& device_;
  std::size_t pairs_per_queue_;
  unsigned queue_depth_;
  unsigned free_entry_count_ = 0;
  bool is_armed_ = false;
  Handle<ibv_comp_channel, ibv_destroy_comp_channel> channel_;
  std::vector<Handle<ibv_cq, ibv_destroy_cq>> queues_;
  std::array<ibv_wc, 32> batch_{};
};

}  // namespace lpf::verbs
