#include "engines/ibverbs/completion_queue_pool.hpp"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>

#include "support/clock.hpp"

namespace lpf::verbs {

constexpr std::size_t max_pairs_per_queue = 64;
constexpr int min_entry_count = 2 * min_queue_depth;

CompletionQueuePool::CompletionQueuePool(const Device& device, std::size_t peer_count,
                                         unsigned queue_depth)
    : device_(device),
      pairs_per_queue_(std::clamp<std::size_t>(peer_count, 1, max_pairs_per_queue)),
      queue_depth_(
          std::min<unsigned>(queue_depth, device.selection.port.device_attributes.max_qp_wr)),
      channel_(check_not_null(ibv_create_comp_channel(device.context.get()),
                              "ibv_create_comp_channel")) {
  check_status(fcntl(channel_->fd, F_SETFL, O_NONBLOCK), "fcntl");
}

std::pair<ibv_cq*, unsigned> CompletionQueuePool::reserve_entries() {
  if (free_entry_count_ < 2 * queue_depth_) add_queue();
  free_entry_count_ -= 2 * queue_depth_;
  return {queues_.back().get(), queue_depth_};
}

void CompletionQueuePool::add_queue() {
  const Port& port = device_.selection.port;
  int entry_count = std::min(static_cast<int>(pairs_per_queue_ * 2 * queue_depth_),
                             port.device_attributes.max_cqe);
  ibv_cq* queue = nullptr;
  // Drivers overstate their limits, and queues count as locked memory, so a smaller one may work.
  for (;; entry_count = std::max(entry_count / 2, min_entry_count)) {
    queue = ibv_create_cq(device_.context.get(), entry_count, nullptr, channel_.get(), 0);
    if (queue != nullptr) break;
    if (entry_count <= min_entry_count) {
      raise_error("cannot create a completion queue of {} entries on {}: {}", entry_count,
                  port.name, format_memlock_error());
    }
  }
  queues_.emplace_back(queue);
  free_entry_count_ = entry_count;
  queue_depth_ = std::min(queue_depth_, free_entry_count_ / 2);
  is_armed_ = false;
}

void CompletionQueuePool::wait_for_event(std::chrono::nanoseconds timeout) {
  if (!std::exchange(is_armed_, true)) {
    // Earlier completions raise no event, so the caller polls first (ibv_get_cq_event(3)).
    for (const auto& queue : queues_)
      check_status(ibv_req_notify_cq(queue.get(), 0), "ibv_req_notify_cq");
    return;
  }
  const timespec duration = to_timespec(timeout);
  pollfd channel{channel_->fd, POLLIN, 0};
  if (ppoll(&channel, 1, &duration, nullptr) <= 0) return;
  ibv_cq* queue = nullptr;
  void* queue_context = nullptr;
  while (ibv_get_cq_event(channel_.get(), &queue, &queue_context) == 0) ibv_ack_cq_events(queue, 1);
  is_armed_ = false;
}

}  // namespace lpf::verbs
