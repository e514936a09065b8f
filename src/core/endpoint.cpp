#include "core/endpoint.hpp"

namespace lpf {
namespace {

/// A wait is a stall once its backoff has reached the first, and is then examined at the second.
constexpr Clock::duration stall_backoff = std::chrono::milliseconds(1);
constexpr Clock::duration stall_interval = std::chrono::milliseconds(10);

}  // namespace

PollResult Endpoint::poll_loopback() {
  assert(loopback_header_ && "a process waits for itself");
  const Segment* segment = loopback_segments_;
  loopback_segments_ = segment == nullptr ? nullptr : segment->next;
  fragment_ = {segment == nullptr ? Bytes{} : segment->bytes(),
               loopback_header_.value_or(PacketHeader{}), loopback_segments_ == nullptr};
  if (fragment_.is_last) loopback_header_.reset();
  return PollResult::received;
}

[[gnu::noinline]] PollResult Endpoint::poll_deferred(Pid peer) {
  const auto found = deferred_fragments_.find(peer);
  if (found == deferred_fragments_.end()) return transport.poll(peer, fragment_);
  auto& [bytes, header, is_last] = found->second.front();
  deferred_bytes_ = std::move(bytes);
  fragment_ = {deferred_bytes_, header, is_last};
  found->second.pop_front();
  if (found->second.empty()) deferred_fragments_.erase(found);
  return PollResult::received;
}

bool Endpoint::reserve_deferral() noexcept {
  if (!deferral_reserve_)
    deferral_reserve_.reset(new (std::nothrow) std::byte[2 * transport.limits.max_fragment_size]);
  return deferral_reserve_ != nullptr;
}

[[gnu::noinline]] void Endpoint::defer_fragment(Pid peer, const Fragment& fragment) {
  const auto store_copy = [&] {
    deferred_fragments_[peer].push_back(
        {{fragment.bytes.begin(), fragment.bytes.end()}, fragment.header, fragment.is_last});
  };
  try {
    store_copy();
  } catch (const std::bad_alloc&) {
    deferral_reserve_.reset();
    store_copy();
  }
}

void Endpoint::dispatch_unsolicited(Pid peer, const Fragment& fragment) {
  PacketHandler* handler =
      fragment.header.opcode < static_cast<std::uint8_t>(PacketOpcode::async_records)
          ? plan_handler
          : async_handler;
  if (handler == nullptr || fragment.header.context_id != context_id) {
    raise_error("protocol error: an unsolicited packet from process {} has context id {}, not {}",
                peer, fragment.header.context_id, context_id);
  }
  handler->handle_packet(peer, fragment);
}

[[gnu::noinline]] void Endpoint::sleep_in_exchange(Pid peer, Backoff::SleepLimits limits,
                                                   bool is_handler_busy) {
  if (limits.backoff >= stall_backoff) plan_handler->handle_stall(exchange_count);
  if (has_deferred_fragment(peer)) return;
  // An unsolicited packet from another process does not end the sleep.
  const Clock::duration timeout = is_handler_busy ? limits.backoff : stall_interval;
  limits.timeout = std::min(limits.timeout.value_or(timeout), timeout);
  transport.wait_for_event(peer, limits);
}

void Endpoint::wait_for_event() {
  const Pid peer = awaits_completion_ ? no_peer : get_awaited_pid();
  const WaitPolicy policy = transport.get_wait_policy(peer);
  const auto sleep = [&](const Backoff::SleepLimits& limits) {
    transport.wait_for_event(peer, limits);
  };
  if (awaits_completion_) {
    backoff_.wait_until(
        policy.spin_count, WaitHint::short_wait, [this] { return is_flushed(); }, sleep);
    return;
  }
  // Once data is arriving, the wait starts again as a short one.
  const PollResult no_event = is_arriving_ ? PollResult::in_progress : PollResult::empty;
  const WaitHint hint = is_arriving_        ? WaitHint::short_wait
                        : policy.has_wakeup ? WaitHint::unbounded
                                            : hint_;
  PollResult result = no_event;
  const auto has_event = [&] { return (result = poll_peer(peer)) != no_event; };
  if (plan_handler != nullptr && async_handler == nullptr &&
      awaited_opcode_ <= PacketOpcode::relay) {
    bool is_busy = false;
    backoff_.wait_until(
        policy.spin_count, hint, [&] { return is_busy = plan_handler->progress(), has_event(); },
        [&](const Backoff::SleepLimits& limits) { sleep_in_exchange(peer, limits, is_busy); });
  } else {
    backoff_.wait_until(policy.spin_count, hint, has_event, sleep);
  }
  has_fragment_ = result == PollResult::received;
}

[[gnu::noinline]] void Endpoint::dispatch_unexpected(Pid peer, PacketOpcode expected_opcode) {
  if (fragment_.header.is_unsolicited()) return dispatch_unsolicited(peer, fragment_);
  raise_error(
      "protocol error: a packet from process {} has opcode {} and context id {}; expected {} and "
      "{}",
      peer, fragment_.header.opcode, fragment_.header.context_id,
      static_cast<unsigned>(expected_opcode), context_id);
}

}  // namespace lpf
