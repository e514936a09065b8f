#include "core/direct_copies.hpp"

#include "core/device_staging.hpp"

namespace lpf {

DirectCopies::DirectCopies(MessageQueue& queue, int slot_device)
    : device(slot_device),
      queue_(queue),
      streams_(queue.devices->streams),
      access_(streams_[device]),
      mappings_(streams_.runtime) {}

DirectCopies::EventOffer DirectCopies::describe_event(OwnEvent& own, Pid peer) {
  if (peer == queue_.transport.pid) return {};
  const bool is_local = queue_.is_in_same_process(peer);
  std::shared_ptr<void>& event = is_local ? own.local : own.exported;
  if (!event) event = streams_.runtime.create_event(device, is_local ? nullptr : &own.handle);
  return {event.get(), own.handle};
}

DirectCopies::EventOffer DirectCopies::describe_ready_event(Pid source) {
  return describe_event(ready_event_, source);
}

DirectCopies::DoneOffer DirectCopies::describe_done_events(Pid target) {
  return {describe_event(done_events_[0], target), describe_event(done_events_[1], target)};
}

std::shared_ptr<void> DirectCopies::open_event(Pid peer, const EventOffer& offer) const {
  if (!queue_.is_in_same_process(peer)) return streams_.runtime.open_event(device, offer.handle);
  // The peer's plan owns it, and lasts until this one is destroyed.
  return {std::shared_ptr<void>(), offer.event};
}

MappedSlot DirectCopies::map_destination(Pid target, const SlotOffer& offer) {
  return map_slot(mappings_, offer, get_locality(queue_, target), device);
}

void DirectCopies::add_target(Pid target, const EventOffer& ready_event) {
  targets_[target].ready_event = open_event(target, ready_event);
}

void DirectCopies::add_source(Pid source, const DoneOffer& done_events) {
  source_events_.push_back(
      {open_event(source, done_events[0]), open_event(source, done_events[1])});
}

bool DirectCopies::upload_copies() {
  std::vector<gpu::DeviceCopy> all_copies;
  for (const auto& [pid, copies] : std::exchange(added_copies_, {})) {
    gpu::ResidentBatch& batch =
        pid == queue_.transport.pid ? local_copies_ : targets_.at(pid).copies;
    batch = {streams_, device, copies};
    all_copies.insert(all_copies.end(), copies.begin(), copies.end());
  }
  all_copies_ = {streams_, device, all_copies};
  return !all_copies.empty() || !source_events_.empty();
}

void DirectCopies::record_event(const OwnEvent& own) {
  for (void* event : {own.local.get(), own.exported.get()}) {
    if (event != nullptr) access_.record_event(stream_, event);
  }
}

void DirectCopies::begin_run(std::optional<void*> stream) {
  if (!stream) access_.wait_for_user_work(queue_.devices->user_stream);
  void* const previous_stream = std::exchange(stream_, stream.value_or(access_.get_handle()));
  (stream ? is_user_stream_busy_ : is_own_stream_busy_) = true;
  parity_ ^= 1;
  has_enqueued_copies_ = has_enqueued_waits_ = false;
  // A record fails for a stream of another device, and no neighbour depends on the run yet.
  if (stream_ != previous_stream) record_event(done_events_[parity_]);
  record_event(ready_event_);
  if (targets_.empty()) enqueue_all_copies();
}

void DirectCopies::enqueue_all_copies() {
  for (const auto& [pid, target] : targets_)
    access_.enqueue_wait(stream_, target.ready_event.get());
  all_copies_.enqueue_copies(access_, stream_);
  has_enqueued_copies_ = true;
  record_event(done_events_[parity_]);
}

void DirectCopies::enqueue_copies(Pid target) {
  if (!std::exchange(has_enqueued_copies_, true)) local_copies_.enqueue_copies(access_, stream_);
  const auto& [copies, ready_event] = targets_.at(target);
  access_.enqueue_wait(stream_, ready_event.get());
  copies.enqueue_copies(access_, stream_);
  record_event(done_events_[parity_]);
}

// A source that has refused the run has an earlier record, or none.
void DirectCopies::enqueue_waits() {
  if (std::exchange(has_enqueued_waits_, true)) return;
  for (const auto& events : source_events_) access_.enqueue_wait(stream_, events[parity_].get());
}

bool DirectCopies::test_run() {
  if (!is_own_stream_busy_) return true;
  enqueue_waits();
  return access_.is_idle();
}

void DirectCopies::end_run() {
  enqueue_waits();
  if (std::exchange(is_own_stream_busy_, false)) access_.wait_for_user_work(stream_);
}

void DirectCopies::wait_for_runs() {
  // The program may have destroyed its streams.
  if (is_own_stream_busy_ || is_user_stream_busy_) access_.wait_for_user_work(nullptr);
  is_own_stream_busy_ = is_user_stream_busy_ = false;
}

void DirectCopies::release_slot(lpf_memslot_t slot) {
  wait_for_runs();
  mappings_.release_slot(slot);
}

void DirectCopies::release_peers() {
  wait_for_runs();
  mappings_.release_all_slots();
  targets_.clear();
  source_events_.clear();
}

}  // namespace lpf
