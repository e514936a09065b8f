#include "core/plan_table.hpp"

#include <algorithm>

#include "support/annotations.hpp"

namespace lpf {

void PlanTable::add_plan(Schedule schedule) {
  if (!schedule.peers.empty() && !endpoint_.reserve_deferral()) throw std::bad_alloc();
  auto plan = std::make_unique<Plan>(Plan{last_id_ + 1, std::move(schedule)});
  for (auto& [pid, peer] : plan->schedule.peers)
    plan->links.push_back({pid, &neighbors_[pid], &peer});
  plan->pending_links.reserve(plan->links.size());
  plans_.push_back(std::move(plan));
  running_plans_.reserve(plans_.capacity());
  endpoint_.plan_handler = this;
}

PlanTable::PlanId PlanTable::confirm_plan() noexcept {
  for (const Link& link : plans_.back()->links) link.neighbor->is_confirmed = true;
  return ++last_id_;
}

void PlanTable::remove_unconfirmed_plan() noexcept {
  if (!plans_.empty() && plans_.back()->id > last_id_) plans_.pop_back();
  std::erase_if(neighbors_, [](const auto& entry) { return !entry.second.is_confirmed; });
}

bool PlanTable::is_listening_to(Pid pid) const {
  const auto found = neighbors_.find(pid);
  return found != neighbors_.end() && found->second.is_confirmed;
}

PlanTable::Plan* PlanTable::find_any_plan(PlanId id) const {
  const auto found = std::ranges::lower_bound(plans_, id, {}, &Plan::id);
  return found != plans_.end() && (*found)->id == id ? found->get() : nullptr;
}

PlanTable::Plan* PlanTable::find_plan(PlanId id) const {
  Plan* plan = find_any_plan(id);
  return plan != nullptr && !plan->is_destroyed ? plan : nullptr;
}

PlanTable::Plan* PlanTable::find_running_plan(lpf_memslot_t slot) const {
  const auto found = std::ranges::find_if(running_plans_, [&](const Plan* plan) {
    return std::ranges::binary_search(plan->schedule.slots, slot);
  });
  return found != running_plans_.end() ? *found : nullptr;
}

void PlanTable::start_run(Plan& plan) {
  plan.is_running = true;
  running_plans_.push_back(&plan);
  const std::uint64_t run = ++plan.run_count;
  bool is_sent = true;
  // Each process starts with another neighbour.
  const std::size_t count = plan.links.size();
  std::size_t index =
      std::ranges::lower_bound(plan.links, endpoint_.pid, {}, &Link::pid) - plan.links.begin();
  for (std::size_t step = 0; step < count; ++step, ++index) {
    Link& link = plan.links[index < count ? index : index - count];
    const PeerSchedule& peer = *link.schedule;
    endpoint_.send_unsolicited(link.pid, PacketOpcode::plan_start,
                               peer.outbound.pack_packet(run % 2, peer.is_mapped), plan.id,
                               link.other_operations);
    is_sent &= link.other_operations.is_done();
    link.must_start_transfers = peer.has_reads() || !peer.sends.empty();
    link.must_enqueue_copies = peer.has_direct_copies;
    link.must_send_fin = peer.has_reads() || peer.has_direct_copies;
    link.expects_fin = peer.expects_fin;
    link.expects_data = !peer.receives.empty();
    plan.pending_links.push_back(&link);
  }
  // A transport may only have queued the packets.
  if (!is_sent) endpoint_.transport.progress();
  plan.schedule.local_copies.run_copies();
  for (Link& link : plan.links) {
    const PackedStream& inbound = link.schedule->inbound;
    const std::size_t early_count =
        link.arrived_count == run ? inbound.get_fragment_count() : link.fragment_index;
    for (std::size_t early = 0; early < early_count; ++early)
      inbound.unpack_fragment(early, inbound.get_segment(0, early).data());
    // A network may move these while the program computes.
    const PeerSchedule& peer = *link.schedule;
    if (!peer.is_mapped && link.must_start_transfers) advance_link(plan, link);
  }
}

void PlanTable::receive_start_fragment(const Plan& plan, Link& link,
                                       const Fragment& fragment) const {
  const PackedStream& inbound = link.schedule->inbound;
  const std::size_t index = link.fragment_index++;
  if (!fragment.bytes.empty() && !is_closed_ && !plan.is_destroyed) {
    if (index >= inbound.get_fragment_count() ||
        fragment.bytes.size() != inbound.get_fragment_size(index)) {
      raise_error("protocol error: fragment {} of plan {} from process {} has {} bytes", index,
                  plan.id, link.pid, fragment.bytes.size());
    }
    if (link.arrived_count < plan.run_count) {
      inbound.unpack_fragment(index, fragment.bytes.data());
    } else {
      std::ranges::copy(fragment.bytes, inbound.get_segment(0, index).data());
    }
  }
  if (!fragment.is_last) return;
  link.fragment_index = 0;
  ++link.arrived_count;
}

void PlanTable::receive_data(const Plan& plan, Link& link) {
  auto& receives = link.schedule->receives;
  if (!std::exchange(link.expects_data, false))
    raise_error("protocol error: unexpected data of plan {} from process {}", plan.id, link.pid);
  if (is_closed_) {
    // The program may have released the destinations, but the sender cannot cancel.
    for (TransferDescriptor& receive : receives)
      receive.local = discard_buffers_.emplace_back(nullptr, receive.size).data();
  }
  endpoint_.transport.start_two_sided(link.pid, Direction::inbound, receives.data(),
                                      link.other_operations);
}

void PlanTable::handle_packet(Pid pid, const Fragment& fragment) {
  const auto opcode = static_cast<PacketOpcode>(fragment.header.opcode);
  const std::uint32_t immediate = fragment.header.immediate;
  if (opcode >= PacketOpcode::plan_blocked) [[unlikely]] {
    Neighbor& neighbor = neighbors_.at(pid);
    // The packet has the low bits of a number that is near this process's.
    const std::uint64_t count = endpoint_.exchange_count;
    if (opcode == PacketOpcode::plan_blocked)
      neighbor.blocked_exchange = count + static_cast<std::int32_t>(immediate - count);
    if (opcode == PacketOpcode::plan_failure) neighbor.has_failed = true;
    if (opcode == PacketOpcode::plan_fence) neighbor.has_fence = true;
    if (opcode == PacketOpcode::plan_close)
      neighbor.close_reason = immediate != 0 ? Refusal::has_failed : Refusal::has_left;
    return;
  }
  Plan* plan = find_any_plan(immediate);
  const std::span<Link> links = plan != nullptr ? plan->links : std::span<Link>();
  const auto link = std::ranges::lower_bound(links, pid, {}, &Link::pid);
  if (link == links.end() || link->pid != pid)
    raise_error("protocol error: process {} is no neighbour in plan {}", pid, immediate);
  if (opcode == PacketOpcode::plan_start) return receive_start_fragment(*plan, *link, fragment);
  if (opcode == PacketOpcode::plan_data) return receive_data(*plan, *link);
  if (opcode == PacketOpcode::plan_fin) link->expects_fin = false;
  if (opcode == PacketOpcode::plan_destroy) link->is_destroyed_by_neighbor = true;
}

bool PlanTable::poll_neighbor(Pid pid, const Neighbor& neighbor) {
  if (!neighbor.can_poll()) return false;
  const PollResult result = endpoint_.poll_unsolicited(pid);
  is_transferring_ |= result == PollResult::in_progress;
  return result == PollResult::received;
}

std::optional<PlanTable::Refusal::Reason> PlanTable::find_refusal(const Plan& plan,
                                                                  const Link& link) const {
  const Neighbor& neighbor = *link.neighbor;
  if (neighbor.close_reason) return neighbor.close_reason;
  if (link.arrived_count >= plan.run_count) return std::nullopt;
  if (neighbor.has_failed) return Refusal::has_failed;
  if (link.is_destroyed_by_neighbor) return Refusal::has_destroyed;
  // Until it waits for this plan, this process may still join that exchange.
  const bool is_blocked = neighbor.blocked_exchange == endpoint_.exchange_count + 1;
  if (neighbor.has_fence || (is_blocked && &plan == awaited_plan_))
    return Refusal::is_in_collective;
  return std::nullopt;
}

void PlanTable::start_transfers(const Plan& plan, Link& link) {
  const PeerSchedule& peer = *link.schedule;
  Transport& transport = endpoint_.transport;
  link.must_start_transfers = false;
  if (!peer.sends.empty()) {
    endpoint_.send_unsolicited(link.pid, PacketOpcode::plan_data, nullptr, plan.id,
                               link.other_operations);
    transport.start_two_sided(link.pid, Direction::outbound, peer.sends.data(),
                              link.other_operations);
  }
  for (const TransferDescriptor& read : peer.rma_reads) annotate_defined({read.local, read.size});
  if (!peer.rma_reads.empty())
    transport.start_rma(link.pid, Direction::inbound, peer.rma_reads.data(), link.reads);
  peer.mapped_reads.run_copies();
}

bool PlanTable::try_enqueue_copies(Plan& plan, Link& link) const {
  DirectCopies& copies = *plan.schedule.direct_copies;
  const auto is_ready = [&](const Link& each) {
    return !each.must_enqueue_copies ||
           (each.arrived_count >= plan.run_count && !each.neighbor->close_reason);
  };
  if (!copies.has_enqueued_copies() && std::ranges::all_of(plan.links, is_ready)) {
    copies.enqueue_all_copies();
    for (Link& each : plan.links) each.must_enqueue_copies = false;
    return true;
  }
  if (is_batching_copies_) return false;
  copies.enqueue_copies(link.pid);
  link.must_enqueue_copies = false;
  return true;
}

bool PlanTable::advance_link(Plan& plan, Link& link) {
  const Neighbor& neighbor = *link.neighbor;
  while (link.arrived_count < plan.run_count) {
    if (!poll_neighbor(link.pid, neighbor)) return false;
  }
  if (link.must_start_transfers) {
    if (neighbor.close_reason) return false;
    start_transfers(plan, link);
  }
  if (link.must_enqueue_copies && (neighbor.close_reason || !try_enqueue_copies(plan, link)))
    return false;
  if (link.must_send_fin && link.reads.is_done()) {
    link.must_send_fin = false;
    endpoint_.send_unsolicited(link.pid, PacketOpcode::plan_fin, nullptr, plan.id,
                               link.other_operations);
  }
  while ((link.expects_fin || link.expects_data) && poll_neighbor(link.pid, neighbor)) {
  }
  const bool is_flushed = link.is_flushed();
  is_transferring_ |= !is_flushed || link.must_send_fin;
  return is_flushed && !link.must_send_fin && !link.expects_fin && !link.expects_data;
}

bool PlanTable::try_finish_link(Plan& plan, Link& link) {
  if (advance_link(plan, link)) return true;
  if (!link.is_flushed()) return false;
  const auto reason = find_refusal(plan, link);
  if (reason && !plan.refusal) plan.refusal = {link.pid, *reason};
  return reason.has_value();
}

bool PlanTable::progress() {
  is_transferring_ = false;
  bool is_incomplete = false;
  bool has_operations = !completion_.is_done();
  for (Plan* plan : running_plans_) {
    std::erase_if(plan->pending_links, [&](Link* link) {
      if (try_finish_link(*plan, *link)) return true;
      has_operations |= !link->is_flushed();
      return false;
    });
    is_incomplete |= !plan->pending_links.empty();
  }
  if (has_operations) endpoint_.transport.progress();
  return is_incomplete;
}

bool PlanTable::test_run(const Plan& plan) {
  if (endpoint_.async_handler != nullptr) endpoint_.async_handler->progress();
  progress();
  return plan.pending_links.empty();
}

void PlanTable::finish_run(Plan& plan) {
  Transport& transport = endpoint_.transport;
  awaited_plan_ = &plan;
  DirectCopies* copies = plan.schedule.direct_copies.get();
  is_batching_copies_ = copies != nullptr && !copies->has_enqueued_copies();
  while (!test_run(plan)) {
    const Link& link = *plan.pending_links.front();
    const bool was_transferring = is_transferring_;
    // Such a wait never sleeps.
    if (was_transferring) is_batching_copies_ = false;
    endpoint_.set_awaited_pid(link.pid);
    backoff_.wait_until(
        transport.get_wait_policy(link.pid).spin_count,
        was_transferring ? WaitHint::short_wait : WaitHint::unbounded,
        [&] {
          return test_run(plan) || is_transferring_ != was_transferring ||
                 plan.pending_links.front() != &link;
        },
        [&](Backoff::SleepLimits limits) {
          if (std::exchange(is_batching_copies_, false)) return;
          // Only one neighbour can end the sleep.
          if (running_plans_.size() > 1 || plan.pending_links.size() > 1 || is_transferring_ ||
              endpoint_.async_handler != nullptr)
            limits.timeout = limits.backoff;
          transport.wait_for_event(link.pid, limits);
        });
    if (plan.pending_links.empty()) break;
  }
  awaited_plan_ = nullptr;
  is_batching_copies_ = false;
  if (copies != nullptr) plan.refusal ? copies->wait_for_runs() : copies->end_run();
  plan.is_running = false;
  std::erase(running_plans_, &plan);
}

void PlanTable::destroy_plan(Plan& plan) {
  plan.is_destroyed = true;
  plan.schedule.registrations.clear();
  if (plan.schedule.direct_copies) plan.schedule.direct_copies->release_peers();
  for (Link& link : plan.links) {
    endpoint_.send_unsolicited(link.pid, PacketOpcode::plan_destroy, nullptr, plan.id,
                               link.other_operations);
  }
  release_destroyed_plans();
}

void PlanTable::release_destroyed_plans() {
  for (const auto& plan : plans_) {
    if (!plan->is_destroyed) continue;
    for (const Link& link : plan->links) {
      // Polling stops at the awaited packet, before any of a later superstep.
      while (!link.is_destroyed_by_neighbor && can_defer(link.pid) &&
             poll_neighbor(link.pid, *link.neighbor)) {
      }
      if (!link.other_operations.is_done()) endpoint_.transport.progress();
    }
  }
  std::erase_if(plans_, [](const auto& plan) {
    return plan->is_destroyed && std::ranges::all_of(plan->links, [](const Link& link) {
             return link.is_destroyed_by_neighbor && link.other_operations.is_done();
           });
  });
}

void PlanTable::release_slot(lpf_memslot_t slot) {
  for (const auto& plan : plans_) {
    Schedule& schedule = plan->schedule;
    schedule.registrations.erase(slot);
    if (schedule.direct_copies && std::ranges::binary_search(schedule.slots, slot))
      schedule.direct_copies->release_slot(slot);
  }
}

void PlanTable::wait_for_enqueued_runs() {
  for (const auto& plan : plans_) {
    if (plan->schedule.direct_copies) plan->schedule.direct_copies->wait_for_runs();
  }
}

void PlanTable::announce_failure() {
  if (!std::exchange(has_announced_failure_, true))
    send_to_neighbors(PacketOpcode::plan_failure, 0);
}

void PlanTable::poll_neighbors(bool is_draining) {
  if (!neighbors_.empty()) endpoint_.transport.progress();
  for (const auto& [pid, neighbor] : neighbors_) {
    while (neighbor.is_confirmed && (is_draining || can_defer(pid)) &&
           poll_neighbor(pid, neighbor)) {
    }
  }
}

void PlanTable::handle_stall(std::uint64_t exchange) {
  release_destroyed_plans();
  if (plans_.empty()) return;
  poll_neighbors();
  if (is_closed_) return;
  for (const auto& plan : plans_) {
    for (const Link& link : plan->links) {
      // The neighbour has started a run that this process cannot start before the exchange ends.
      if (link.arrived_count <= plan->run_count || !link.neighbor->is_confirmed) continue;
      if (std::exchange(link.neighbor->reported_exchange, exchange) == exchange || has_sent_fences_)
        continue;
      endpoint_.send_unsolicited(link.pid, PacketOpcode::plan_blocked, nullptr,
                                 static_cast<std::uint32_t>(exchange), completion_);
    }
  }
}

void PlanTable::send_to_neighbors(PacketOpcode opcode, std::uint32_t immediate) {
  for (const auto& [pid, neighbor] : neighbors_)
    endpoint_.send_unsolicited(pid, opcode, nullptr, immediate, completion_);
}

template <typename Ready>
void PlanTable::poll_neighbors_until(Ready&& ready) {
  const auto is_flushed = [](const auto& plan) {
    return std::ranges::all_of(plan->links,
                               [](const Link& link) { return link.other_operations.is_done(); });
  };
  backoff_.wait_until(0, WaitHint::unbounded, [&] {
    poll_neighbors(true);
    return std::ranges::all_of(neighbors_, [&](auto& entry) { return ready(entry.second); }) &&
           completion_.is_done() && std::ranges::all_of(plans_, is_flushed);
  });
}

void PlanTable::send_fences() {
  send_to_neighbors(PacketOpcode::plan_fence, 0);
  has_sent_fences_ = true;
}

void PlanTable::receive_fences() {
  poll_neighbors_until([](const Neighbor& neighbor) { return neighbor.has_fence; });
  for (auto& [pid, neighbor] : neighbors_) neighbor.has_fence = false;
  has_sent_fences_ = false;
}

void PlanTable::close_links(bool has_failed) {
  if (std::exchange(is_closed_, true)) return;
  // The packet guarantees that this process no longer accesses the neighbour's memory.
  for (Plan* plan : running_plans_) {
    for (const Link& link : plan->links) {
      backoff_.wait_until(0, WaitHint::unbounded,
                          [&] { return endpoint_.transport.progress(), link.reads.is_done(); });
    }
    plan->pending_links.clear();
    plan->is_running = false;
  }
  running_plans_.clear();
  for (const auto& plan : plans_) {
    if (plan->schedule.direct_copies) plan->schedule.direct_copies->release_peers();
  }
  send_to_neighbors(PacketOpcode::plan_close, has_failed ? 1 : 0);
}

void PlanTable::wait_for_closes() {
  poll_neighbors_until([](Neighbor& neighbor) {
    // The lpf_rehook has failed.
    neighbor.has_fence = false;
    return neighbor.close_reason.has_value();
  });
}

}  // namespace lpf
