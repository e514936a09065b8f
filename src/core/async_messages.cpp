#include "core/async_messages.hpp"

#include <bit>

#include "support/limits.hpp"
#include "support/process_state.hpp"

namespace lpf {
namespace {

using namespace std::chrono_literals;
using wire::Opcode;

/// Divided among the peers. It is address space, and resident only as far as it is used.
constexpr std::size_t total_ring_size = 16 * mebibyte;
constexpr std::size_t max_ring_size = 256 * kibibyte;

/// Per poll, so that one peer cannot starve the others.
constexpr unsigned max_fragment_count = 64;

/// A wait is a stall after the first. Process 0 looks for a deadlock after the second.
constexpr Clock::duration min_stall_time = 5ms;
constexpr Clock::duration deadlock_search_time = 1s;

}  // namespace

AsyncMessages::AsyncMessages(Endpoint& endpoint, MessageQueue& queue,
                             const std::vector<Observer*>& observers)
    : endpoint_(endpoint),
      observers_(observers),
      state_(endpoint, queue),
      ring_size_(std::clamp(std::bit_floor(total_ring_size / endpoint.nprocs), PacketRing::min_size,
                            max_ring_size)),
      links_(endpoint.nprocs),
      deadlock_detector_(endpoint.pid == 0) {
  queue.enable_async_messages();
  if (endpoint.nprocs == 1) return;
  // The progress thread must not allocate in the heap, which has no lock.
  ring_memory_ = Buffer(queue.heap, endpoint.nprocs * ring_size_, Buffer::Kind::sparse);
  if (!endpoint.reserve_deferral()) throw std::bad_alloc();
  // For the deadlock detector's token.
  activate_link((endpoint.pid + 1) % endpoint.nprocs);
  last_peer_ = activate_link((endpoint.pid + endpoint.nprocs - 1) % endpoint.nprocs).peer;
  endpoint.async_handler = this;
}

void AsyncMessages::reserve(std::size_t capacity) {
  if (capacity > held_.capacity()) require_memory(capacity, sizeof(AsyncRequest));
  held_.reserve(capacity);
}

ProgressThread::Activity AsyncMessages::serve_in_background() noexcept try {
  const std::uint64_t activity_count = state_.activity_count;
  if (serve_peers()) return ProgressThread::Activity::ongoing;
  return state_.activity_count != activity_count ? ProgressThread::Activity::finished
                                                 : ProgressThread::Activity::none;
} catch (const std::exception& error) {
  log_error("process {}: {}", endpoint_.pid, error.what());
  abort_job(EXIT_FAILURE);
}

// Serving.

[[gnu::noinline]] void AsyncMessages::create_link(Pid peer) {
  links_[peer] = std::make_unique<AsyncLink>(
      state_, peer, std::span(ring_memory_.data() + peer * ring_size_, ring_size_));
  existing_links_.push_back(links_[peer].get());
}

inline AsyncLink& AsyncMessages::activate_link(Pid peer) {
  if (!links_[peer]) [[unlikely]]
    create_link(peer);
  AsyncLink& link = *links_[peer];
  if (!std::exchange(link.is_active, true)) active_links_.push_back(&link);
  return link;
}

void AsyncMessages::handle_packet(Pid peer, const Fragment& fragment) {
  if (static_cast<PacketOpcode>(fragment.header.opcode) == PacketOpcode::async_token)
    return deadlock_detector_.receive_token(fragment.header.immediate);
  last_peer_ = peer;
  // A new link is advanced in any case, since this process may have closed.
  AsyncLink& link = links_[peer] ? *links_[peer] : activate_link(peer);
  if (link.handle_packet(fragment)) activate_link(peer);
}

inline bool AsyncMessages::advance_links() {
  bool is_transferring = false;
  std::erase_if(active_links_, [&](AsyncLink* link) {
    link->is_active = link->advance();
    is_transferring |= link->is_active && link->is_transferring();
    return !link->is_active;
  });
  return is_transferring;
}

void AsyncMessages::serve_locks() {
  state_.locks.serve_requests(
      state_.slots,
      [&](Pid pid) {
        return state_.close_signal || (links_[pid] && links_[pid]->has_peer_closed());
      },
      [&](Pid origin, bool is_granted) {
        ++state_.activity_count;
        if (origin == endpoint_.pid) {
          state_.is_lock_granted = is_granted;
        } else if (!state_.close_signal) {
          activate_link(origin).send_signal(is_granted ? AsyncSignal::lock_granted
                                                       : AsyncSignal::lock_refused);
        }
      });
}

template <typename ShouldPoll>
[[gnu::always_inline]] inline bool AsyncMessages::serve_peers(ShouldPoll&& should_poll,
                                                              unsigned fragment_count) {
  bool is_arriving = false;
  for (Pid peer = 0; peer < endpoint_.nprocs; ++peer) {
    if (peer == endpoint_.pid) continue;
    for (unsigned count = 0; count < fragment_count && should_poll(peer); ++count) {
      const PollResult result = endpoint_.poll_unsolicited(peer);
      is_arriving |= result == PollResult::in_progress;
      if (result != PollResult::received) break;
      // The sender may be waiting for an acknowledgement.
      if (count % 4 == 3) advance_links();
    }
  }
  if (state_.locks.has_requests()) serve_locks();
  bool is_transferring = !active_links_.empty() && advance_links();
  if (!state_.error.empty() && !state_.close_signal) [[unlikely]] {
    log_error("process {}: {}", endpoint_.pid, state_.error);
    begin_close(AsyncSignal::failed, !is_in_barrier_);
    is_transferring = advance_links();
  }
  return is_transferring || is_arriving;
}

bool AsyncMessages::serve_peers() {
  return serve_peers([](Pid /*peer*/) { return true; }, max_fragment_count);
}

// Waiting.

template <typename Predicate>
bool AsyncMessages::holds_for_all_links(Predicate&& predicate) const {
  // The predicate may have effects, which each link needs.
  bool holds = true;
  for (AsyncLink* link : existing_links_) holds &= predicate(*link);
  return holds;
}

bool AsyncMessages::detect_deadlock(WaitKind kind, Clock::duration stall_time) {
  if (!deadlock_detector_.has_token() || (endpoint_.pid == 0 && stall_time < deadlock_search_time))
    return false;
  const bool is_outside_barrier = kind != WaitKind::barrier;
  if (is_outside_barrier && deadlock_detector_.has_verdict()) return true;
  const bool is_idle = holds_for_all_links([&](AsyncLink& link) {
    activate_link(link.peer).request_confirmation();
    return link.is_idle();
  });
  if (!is_idle) return false;
  const auto token = deadlock_detector_.pass_token(state_.activity_count, is_outside_barrier);
  endpoint_.nprocs == 1 ? deadlock_detector_.receive_token(token)
                        : activate_link((endpoint_.pid + 1) % endpoint_.nprocs).send_token(token);
  return false;
}

template <typename Ready, typename Describe>
void AsyncMessages::wait_until(WaitKind kind, Ready&& ready, Describe&& describe) {
  Transport& transport = endpoint_.transport;
  PlanHandler* const plans = endpoint_.plan_handler;
  const bool is_barrier = kind == WaitKind::barrier;
  // A barrier polls one peer itself. What follows a peer's barrier packet is rare, or a
  // superstep's.
  const auto should_poll = [&](Pid peer) {
    return !is_barrier ||
           (peer != endpoint_.get_awaited_pid() && !endpoint_.has_deferred_fragment(peer));
  };
  bool is_transferring = false;
  bool is_ready = false;
  std::optional<Clock::time_point> first_sleep;
  const auto sleep = [&](Backoff::SleepLimits limits) {
    const Clock::time_point now = Clock::now();
    const Clock::duration stall_time = now - first_sleep.emplace(first_sleep.value_or(now));
    if (stall_time >= min_stall_time) {
      if (is_barrier) serve_peers();
      if (kind != WaitKind::local && plans != nullptr)
        plans->handle_stall(endpoint_.exchange_count + (is_barrier ? 0 : 1));
      if (detect_deadlock(kind, stall_time) && !state_.close_signal)
        state_.set_error("every process waits or has left, and this one waits for " + describe());
    }
    // Only one peer can end the sleep.
    limits.timeout = limits.backoff;
    const Pid peer = kind == WaitKind::local ? last_peer_ : endpoint_.get_awaited_pid();
    transport.wait_for_event(peer == endpoint_.pid ? no_peer : peer, limits);
  };
  ++state_.activity_count;
  // Any activity starts the backoff again. Most waits end with the first packet, and would be
  // delayed by a poll for a second one.
  for (unsigned fragment_count = 1;; fragment_count = max_fragment_count) {
    const std::uint64_t activity_count = state_.activity_count;
    const bool was_transferring = is_transferring;
    for (Observer* observer : observers_) observer->update_wait(std::cref(describe));
    first_sleep.reset();
    backoff_.wait_until(
        transport.get_wait_policy(last_peer_).spin_count,
        was_transferring ? WaitHint::short_wait : WaitHint::unbounded,
        [&] {
          is_transferring = serve_peers(should_poll, fragment_count);
          if (plans != nullptr) plans->progress();
          is_ready = ready();
          return is_ready || state_.activity_count != activity_count ||
                 is_transferring != was_transferring;
        },
        sleep);
    if (is_ready) return;
  }
}

template <typename Ready>
void AsyncMessages::wait_in_collective(WaitKind kind, Ready&& ready) {
  wait_until(kind, ready, [&] { return fmt::format("process {}", endpoint_.get_awaited_pid()); });
}

template <typename Ready, typename Describe>
bool AsyncMessages::wait_or_fail(Ready&& ready, Describe&& describe) {
  if (!start_messages() && !state_.error.empty()) return false;
  if (!ready())
    wait_until(
        WaitKind::local, [&] { return ready() || has_failed(); }, describe);
  // An error that has just been found has yet to be printed and sent.
  if (!state_.error.empty()) return serve_peers(), false;
  return ready();
}

// The program's calls.

inline void AsyncMessages::mark_slots(const AsyncRequest& request, bool is_held) {
  for (const lpf_memslot_t slot : {request.message.local_slot, request.named_slot})
    state_.slots.queue.set_slot_in_use(state_.slots.get_slot(slot), is_held);
}

bool AsyncMessages::try_hold_message(const Message& message) {
  MessageQueue& queue = state_.slots.queue;
  if (held_.size() == held_.capacity() || !SlotTable::is_global(message.remote_slot) ||
      !queue.is_valid(message))
    return false;
  held_.push_back({message, message.remote_slot});
  mark_slots(held_.back(), true);
  return true;
}

void AsyncMessages::hold_message(const Message& message) {
  MessageQueue& queue = state_.slots.queue;
  // Elsewhere an empty message is dropped without a check.
  if (message.size == 0 && message.peer < endpoint_.nprocs && !queue.is_valid(message)) return;
  held_.push_back({queue.resolve_message(message), message.remote_slot});
  mark_slots(held_.back(), true);
}

void AsyncMessages::run_local_message(const AsyncRequest& request) {
  const auto& [opcode, local_slot, local_offset, peer, remote_slot, remote_offset, size] =
      request.message;
  AsyncSlots& slots = state_.slots;
  const bool is_put = opcode == Opcode::put;
  const SlotRange local{local_slot, local_offset, size};
  const SlotRange remote{remote_slot, remote_offset, size};
  if (size > 0 && peer == endpoint_.pid) {
    if (auto reason = slots.check_message(remote, peer, is_put ? "lpf_put" : "lpf_get"))
      return state_.set_error(std::move(*reason));
    is_put ? slots.copy_range(remote, local) : slots.copy_range(local, remote);
  }
  if (is_put && slots.queue.slots.find(remote_slot) != nullptr) slots.count_received(remote_slot);
  slots.count_message(request.message);
}

[[gnu::always_inline]] inline void AsyncMessages::start_request(const AsyncRequest& request,
                                                                bool is_last) {
  const Message& message = request.message;
  AsyncSlots& slots = state_.slots;
  const Slot& local = slots.get_slot(message.local_slot);
  if (message.peer == endpoint_.pid || (message.size == 0 && message.is_get()))
    return run_local_message(request);
  if (local.device != no_device) [[unlikely]]
    slots.wait_for_user_work(local);
  AsyncLink& link = activate_link(message.peer);
  if (!is_last || !link.try_send_request(request)) link.add_request(request);
  ++slots.get_counters(message.local_slot).started_count;
  ++slots.get_counters(request.named_slot).started_count;
}

inline bool AsyncMessages::is_for_inbox(const AsyncRequest& request) const {
  return state_.slots.get_slot(request.named_slot).inbox_end != nullptr;
}

template <typename ShouldStart>
[[gnu::always_inline]] inline void AsyncMessages::start_held_messages(ShouldStart&& should_start) {
  if (held_.size() == committed_count_ || state_.close_signal) return;
  std::size_t kept_count = committed_count_;
  for (std::size_t index = committed_count_; index < held_.size(); ++index) {
    const AsyncRequest& request = held_[index];
    if (is_for_inbox(request) || !should_start(request.message)) {
      held_[kept_count++] = request;
    } else {
      start_request(request, index + 1 == held_.size());
      mark_slots(request, false);
    }
  }
  unreported_message_count_ += held_.size() - kept_count;
  held_.resize(kept_count);
  for (const AsyncRequest& request : held_) mark_slots(request, true);
  advance_links();
}

bool AsyncMessages::start_messages() {
  start_held_messages([](const Message& /*message*/) { return true; });
  serve_peers();
  return !has_failed();
}

bool AsyncMessages::poll_for_puts() {
  state_.holding_answer = AsyncSignal::start_held;
  const bool is_running = start_messages();
  state_.holding_answer.reset();
  return is_running;
}

bool AsyncMessages::wait_for_counts(lpf_memslot_t slot, MessageCounts expected) {
  const bool is_reached = wait_or_fail(
      [&] {
        const auto [sent, received] = get_counts(slot);
        state_.holding_answer =
            received < expected.received ? std::optional(AsyncSignal::start_held) : std::nullopt;
        return sent >= expected.sent && received >= expected.received;
      },
      [&] {
        const auto [sent, received] = get_counts(slot);
        return fmt::format("slot {}, which has sent {} of {} and received {} of {} messages", slot,
                           sent, expected.sent, received, expected.received);
      });
  state_.holding_answer.reset();
  return is_reached;
}

bool AsyncMessages::wait_for_slot(lpf_memslot_t slot) {
  const auto get_count = [&] { return state_.slots.get_counters(slot).started_count; };
  return wait_or_fail(
      [&] { return get_count() == 0; },
      [&] { return fmt::format("slot {}, which has {} incomplete messages", slot, get_count()); });
}

bool AsyncMessages::wait_until_unused(lpf_memslot_t slot) {
  const auto get_count = [&] {
    const AsyncSlots::Counters& counters = state_.slots.get_counters(slot);
    return counters.started_count + counters.served_count;
  };
  if (get_count() == 0) return true;
  wait_until(
      WaitKind::local, [&] { return get_count() == 0 || has_failed(); },
      [&] { return fmt::format("slot {}, which has {} incomplete messages", slot, get_count()); });
  return get_count() == 0;
}

bool AsyncMessages::flush_messages(Pid skipped_pid) {
  Pid awaited_pid = 0;
  const auto is_flushed = [&](AsyncLink& link) {
    if (link.peer == skipped_pid || link.has_applied_requests()) return true;
    if (link.has_finished_requests()) activate_link(link.peer).request_confirmation();
    return awaited_pid = link.peer, false;
  };
  // After a peer's failure, messages are dropped and so seem to be complete.
  return wait_or_fail([&] { return holds_for_all_links(is_flushed) && !has_failed(); },
                      [&] { return fmt::format("its messages to process {}", awaited_pid); });
}

bool AsyncMessages::change_lock(const AsyncRequest& request) {
  const auto& [opcode, local_slot, local_offset, peer, slot, offset, size] = request.message;
  // The next holder may read what this one has written to any process.
  if (!(opcode == Opcode::unlock ? flush_messages(peer) : start_messages())) return false;
  state_.is_lock_granted.reset();
  if (peer != endpoint_.pid) {
    activate_link(peer).add_request(request);
    advance_links();
  } else if (const SlotRange word{slot, offset, size};
             auto reason = state_.slots.check_message(word, peer, "lpf_lock_slot")) {
    state_.set_error(std::move(*reason));
  } else {
    state_.locks.add_request({peer, word, opcode == Opcode::unlock});
  }
  const auto describe = [&] {
    return fmt::format("the lock at offset {} of slot {} on process {}",
                       request.message.remote_offset, request.named_slot, request.message.peer);
  };
  return wait_or_fail(
      [&] {
        if (state_.is_lock_granted == false && !state_.failed_peer)
          state_.set_error(describe() + " has a holder that has left, or its slot has ended");
        return state_.is_lock_granted == true;
      },
      describe);
}

// Collective calls.

void AsyncMessages::start_awaited_messages() {
  state_.holding_answer = AsyncSignal::commit_held;
  for (std::size_t index = committed_count_; index < held_.size(); ++index) {
    const Message& message = held_[index].message;
    if (!message.is_get() && message.peer != endpoint_.pid && !is_for_inbox(held_[index]))
      activate_link(message.peer).announce_held_puts();
  }
  const auto has_all_answers = [&] {
    if (!holds_for_all_links([](const AsyncLink& link) { return !link.must_start_held; })) {
      start_held_messages([&](const Message& message) {
        return !message.is_get() && links_[message.peer] && links_[message.peer]->must_start_held;
      });
      for (AsyncLink* link : existing_links_) link->must_start_held = false;
    }
    return holds_for_all_links([&](const AsyncLink& link) {
      if (link.awaits_answer()) endpoint_.set_awaited_pid(link.peer);
      return !link.awaits_answer();
    });
  };
  if (!has_all_answers()) wait_in_collective(WaitKind::before_barrier, has_all_answers);
  // The queue has no record for an empty message, which has to be counted too.
  start_held_messages([](const Message& message) { return message.size == 0; });
}

void AsyncMessages::commit_messages() {
  if (held_.size() == committed_count_) return;
  MessageQueue& queue = state_.slots.queue;
  queue.start_new_segments();
  for (; committed_count_ < held_.size(); ++committed_count_)
    queue.add_resolved(held_[committed_count_].message);
}

void AsyncMessages::finish_superstep(bool is_delivered) {
  if (is_delivered) {
    for (const AsyncRequest& request : held_) state_.slots.count_message(request.message);
  }
  held_.clear();
  committed_count_ = 0;
}

void AsyncMessages::handle_fragment(Pid origin, Bytes fragment) {
  if (wire::decode_marker(fragment)) return;
  wire::for_each_message(origin, fragment, [&](const wire::DecodedMessage& message) {
    if (!message.is_get && state_.slots.queue.slots.find(message.slot) != nullptr)
      state_.slots.count_received(message.slot);
  });
}

void AsyncMessages::drain(const std::function<void()>& start_barrier,
                          const std::function<bool()>& test_barrier) {
  const auto is_drained = [&](AsyncLink& link) {
    if (link.has_finished_requests() && link.is_confirmed()) return true;
    if (link.has_finished_requests()) activate_link(link.peer).request_confirmation();
    return endpoint_.set_awaited_pid(link.peer), false;
  };
  state_.holding_answer = AsyncSignal::commit_held;
  if (!active_links_.empty() || !holds_for_all_links(is_drained))
    wait_in_collective(WaitKind::before_barrier, [&] { return holds_for_all_links(is_drained); });
  is_in_barrier_ = true;
  start_barrier();
  if (!test_barrier()) wait_in_collective(WaitKind::barrier, test_barrier);
  state_.holding_answer.reset();
  is_in_barrier_ = false;
  endpoint_.flush();
}

void AsyncMessages::begin_close(AsyncSignal signal, bool notifies_all) {
  state_.close_signal = signal;
  for (Pid peer = 0; peer < endpoint_.nprocs; ++peer) {
    if (peer != endpoint_.pid && (links_[peer] || notifies_all)) activate_link(peer);
  }
}

void AsyncMessages::close(bool has_failed, bool will_drain) {
  if (!state_.close_signal)
    begin_close(has_failed ? AsyncSignal::failed : AsyncSignal::left,
                has_failed && will_drain && !state_.failed_peer);
  const auto is_settled = [](const AsyncLink& link) { return !link.is_transferring(); };
  advance_links();
  if (holds_for_all_links(is_settled)) return;
  wait_until(
      WaitKind::local, [&] { return holds_for_all_links(is_settled); },
      [] { return std::string("its transfers to end"); });
}

void AsyncMessages::exchange_fences() {
  for (AsyncLink* link : existing_links_) link->send_signal(AsyncSignal::fence);
  const auto has_fence = [&](AsyncLink& link) {
    while (!link.has_fence && endpoint_.poll_unsolicited(link.peer) == PollResult::received) {
    }
    return link.has_fence && !link.is_transferring();
  };
  backoff_.wait_until(0, WaitHint::unbounded, [&] {
    return endpoint_.transport.progress(), holds_for_all_links(has_fence);
  });
  for (AsyncLink* link : existing_links_) link->has_fence = false;
}

WaitTraffic AsyncMessages::report_traffic() {
  WaitTraffic traffic{std::exchange(unreported_message_count_, 0), 0,
                      std::exchange(state_.received_size, 0)};
  for (AsyncLink* link : existing_links_) {
    for (Observer* observer : observers_) observer->record_sent_bytes(link->peer, link->sent_size);
    traffic.sent_size += std::exchange(link->sent_size, 0);
  }
  return traffic;
}

}  // namespace lpf
