// The calls of a Context that concern asynchronous messages.

#include "core/async_messages.hpp"
#include "core/context_communication.hpp"
#include "support/api_guard.hpp"

namespace lpf {

void Context::adopt_async_failure() {
  if (has_failed()) return;
  if (!async_->get_error().empty()) {
    state_ = State::failed_locally;
    failure_reason_ = async_->get_error();
    set_last_error(fmt::format("process {}: {}", endpoint.pid, failure_reason_));
    save_last_error();
  } else if (const std::optional<Pid> peer = async_->get_failed_peer()) {
    // As after a NAK, the report of the section is that of the process that has failed first.
    state_ = State::failed_locally;
    set_last_error(fmt::format("process {}: process {} has failed", endpoint.pid, *peer));
  }
}

template <typename Check, typename Step>
[[gnu::always_inline]] inline bool Context::run_async_call(std::string_view call, bool is_waiting,
                                                           Check&& check, Step&& step) {
  const LocalWait wait{std::exchange(call_site_, nullptr)};
  const bool is_valid = run_local_call(call, [&] {
    if (!async_)
      raise_error("it needs the engine zero; start the program with lpfrun -engine zero");
    if (queue.is_capturing()) raise_error("a plan is being captured; end the capture first");
    check();
  });
  if (!is_valid) return false;
  // A poll that starts nothing is no progress, and would flood a profile.
  const bool is_observed = !subscribers_.empty() && (is_waiting || async_->has_held_messages());
  bool is_complete = false;
  run_communication(
      [&] {
        if (!is_observed) [[likely]] {
          is_complete = step();
          return;
        }
        for (Observer* observer : subscribers_) observer->enter_wait(wait);
        is_complete = step();
        const WaitTraffic traffic = async_->report_traffic();
        for (Observer* observer : subscribers_) observer->leave_wait(wait, traffic);
      },
      call);
  if (!is_complete) run_or_fail(call, [this] { adopt_async_failure(); });
  return is_complete;
}

bool Context::wait_for_counts(lpf_memslot_t slot, std::size_t sent_count,
                              std::size_t received_count) {
  return run_async_call(
      "lpf_counting_sync_per_slot", true, [&] { queue.slots.require_slot(slot); },
      [&] {
        return async_->wait_for_counts(slot, {sent_count, received_count});
      });
}

bool Context::wait_for_slot(lpf_memslot_t slot) {
  return run_async_call(
      "lpf_sync_per_slot", true, [&] { queue.slots.require_slot(slot); },
      [&] { return async_->wait_for_slot(slot); });
}

bool Context::flush_sent() {
  return run_async_call(
      "lpf_flush_sent", true, [] {}, [&] { return async_->flush_messages(); });
}

bool Context::flush_received() {
  return run_async_call(
      "lpf_flush_received", false, [] {}, [&] { return async_->poll_for_puts(); });
}

bool Context::get_message_count(std::string_view call, Direction direction,
                                std::optional<lpf_memslot_t> slot, std::size_t* count) {
  const auto check = [&] {
    require_non_null(count, "count");
    if (slot) queue.slots.require_slot(*slot);
  };
  return run_async_call(call, false, check, [&] {
    const bool is_running =
        direction == Direction::inbound ? async_->poll_for_puts() : async_->start_messages();
    const auto [sent, received] = slot ? async_->get_counts(*slot) : async_->get_total_counts();
    *count = direction == Direction::outbound ? sent : received;
    return is_running;
  });
}

bool Context::change_lock(std::string_view call, const Message& message) {
  AsyncRequest request{{}, message.remote_slot};
  const auto check = [&] {
    if (message.size != sizeof(LockTable::Word))
      raise_error("size is {}, but a lock has {} bytes", message.size, sizeof(LockTable::Word));
    request.message = queue.resolve_message(message);
  };
  return run_async_call(call, true, check, [&] { return async_->change_lock(request); });
}

bool Context::try_hold_message(const Message& message) {
  return async_ && !has_failed() && !queue.is_capturing() && async_->try_hold_message(message);
}

void Context::hold_message(const Message& message) { async_->hold_message(message); }

bool Context::wait_until_unused(lpf_memslot_t slot) {
  if (!async_ || queue.slots.find(slot) == nullptr) return true;
  bool is_unused = false;
  run_communication([&] { is_unused = async_->wait_until_unused(slot); }, "lpf_deregister");
  if (!is_unused) adopt_async_failure();
  return is_unused;
}

void Context::close_async_messages() noexcept {
  run_communication([this] { async_->close(has_failed(), state_ == State::failed_locally); });
}

void Context::drain_async_messages(bool is_leaving) {
  if (!async_ || state_ == State::failed_globally) return;
  if (is_leaving || has_failed()) {
    close_plans();
    close_async_messages();
  }
  run_communication([this] {
    async_->drain(
        [this] {
          exchange_.start({SyncFlags::sync, endpoint.pid}, queue, nullptr);
        },
        [this] { return exchange_.test(); });
    if (!subscribers_.empty()) async_->report_traffic();
    // The exchange that follows reports the failure of a peer.
    if (!async_->get_error().empty()) adopt_async_failure();
  });
}

void Context::exchange_async_fences() {
  if (async_) run_communication([this] { async_->exchange_fences(); });
}

void Context::prepare_async_superstep() {
  run_communication([this] { async_->start_awaited_messages(); });
  run_or_fail("lpf_sync", [this] { async_->commit_messages(); });
  drain_async_messages();
}

}  // namespace lpf
