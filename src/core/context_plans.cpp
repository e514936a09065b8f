// The calls of a Context that concern plans.

#include <atomic>

#include "core/context_communication.hpp"
#include "core/schedule_builder.hpp"
#include "support/api_guard.hpp"

namespace lpf {
namespace {

/// Makes the handles of different contexts differ.
std::atomic<std::uint32_t> last_plan_owner_id;

constexpr unsigned plan_id_bits = 8 * sizeof(PlanTable::PlanId);

std::string format_refusal(const PlanTable::Plan& plan, PlanTable::Refusal refusal) {
  constexpr std::array reasons{"has failed", "has left the section", "has destroyed the plan",
                               "waits for this process in a collective call"};
  return fmt::format("run {} of plan {} needs process {}, which {}", plan.run_count, plan.id,
                     refusal.pid, reasons[refusal.reason]);
}

void require_not_running(const PlanTable::Plan& plan) {
  if (plan.is_running) raise_error("plan {} is running; call lpf_plan_wait first", plan.id);
}

}  // namespace

bool Context::begin_capture() {
  return run_local_call("lpf_plan_begin_capture", [&] {
    if (queue.is_capturing()) raise_error("a capture has begun already");
    queue.begin_capture();
  });
}

bool Context::end_capture(lpf_plan_t* handle, const AccessVisitor& visit_access) {
  constexpr std::string_view call = "lpf_plan_end_capture";
  if (!queue.is_capturing()) fail(call, "no capture has begun");
  if (handle == nullptr) fail(call, "plan is NULL");
  std::optional<std::vector<Message>> messages = queue.end_capture();
  bool is_out_of_memory = !messages;
  // The memory of destroyed plans may be needed.
  if (!has_failed()) run_communication([&] { plans_.release_destroyed_plans(); }, call);
  enter_collective({SyncFlags::capture, call_site_, 0});
  drain_async_messages();
  // The last exchange only tells whether all have succeeded.
  for (unsigned index = 0; index <= ScheduleBuilder::exchange_count; ++index) {
    const bool is_last = index == ScheduleBuilder::exchange_count;
    if (!has_failed() && !is_out_of_memory) {
      run_or_fail(call, [&] {
        try {
          if (index == 0) {
            builder_ = std::make_unique<ScheduleBuilder>(queue, exchange_, std::move(*messages),
                                                         visit_access);
          }
          builder_->run_step(index);
          if (is_last) plans_.add_plan(std::move(builder_->schedule));
        } catch (const std::bad_alloc&) {
          is_out_of_memory = true;
        }
      });
    }
    if (has_failed()) {
      run_checked_barrier(SyncFlags::sync);
      break;
    }
    const SyncFlags flags =
        run_exchange({SyncFlags::capture, endpoint.pid,
                      is_out_of_memory ? SyncFlags::user_flag_0 : SyncFlags::no_flag},
                     builder_ ? builder_->exchange_queue : queue,
                     is_out_of_memory || is_last ? nullptr : builder_.get());
    if (!flags.has_only(SyncFlags::capture)) plans_.remove_unconfirmed_plan();
    if (!check_sync_flags(flags, SyncFlags::capture, {})) break;
    is_out_of_memory = flags.has_flag(SyncFlags::user_flag_0);
  }
  leave_collective(SyncFlags::capture);
  call_site_ = nullptr;
  // After a failure, peers may read the builder's packets until the section ends.
  if (has_failed()) return false;
  builder_.reset();
  if (is_out_of_memory) {
    plans_.remove_unconfirmed_plan();
    throw std::bad_alloc();
  }
  if (plan_owner_id_ == 0) plan_owner_id_ = ++last_plan_owner_id;
  *handle = reinterpret_cast<lpf_plan_t>(std::uintptr_t{plan_owner_id_} << plan_id_bits |
                                         plans_.confirm_plan());
  return true;
}

PlanTable::Plan& Context::get_plan(lpf_plan_t handle) const {
  const auto bits = reinterpret_cast<std::uintptr_t>(handle);
  PlanTable::Plan* plan = plans_.find_plan(static_cast<PlanTable::PlanId>(bits));
  if (plan == nullptr || bits >> plan_id_bits != plan_owner_id_) [[unlikely]]
    raise_error("plan {:#x} is destroyed, or is no plan of this context", bits);
  return *plan;
}

[[gnu::always_inline]] inline bool Context::start_run(std::string_view call, lpf_plan_t handle,
                                                      std::optional<void*> stream) {
  PlanTable::Plan* plan = nullptr;
  const bool is_valid = run_local_call(call, [&] {
    plan = &get_plan(handle);
    require_not_running(*plan);
    if (queue.is_capturing()) raise_error("a run cannot be recorded; end the capture first");
    for (const lpf_memslot_t slot : plan->schedule.slots) {
      if (queue.slots.find(slot) == nullptr)
        raise_error("slot {} of plan {} has ended", slot, plan->id);
    }
    const Schedule& schedule = plan->schedule;
    if (stream && schedule.has_host_messages)
      queue.require_devices().streams.runtime.wait_for_stream(*stream);
    if (schedule.mirror) [[unlikely]]
      schedule.mirror->copy_ranges(Direction::outbound,
                                   stream.value_or(queue.devices->user_stream));
    if (schedule.direct_copies) [[unlikely]]
      schedule.direct_copies->begin_run(stream);
  });
  return is_valid && run_communication([&] { plans_.start_run(*plan); }, call);
}

bool Context::test_plan(lpf_plan_t handle, int* is_done) {
  const PlanTable::Plan* plan = nullptr;
  const auto test_run = [&] {
    DirectCopies* copies = plan->schedule.direct_copies.get();
    *is_done = plans_.test_run(*plan) && (copies == nullptr || copies->test_run()) ? 1 : 0;
  };
  return run_local_call("lpf_plan_test",
                        [&] { plan = &get_plan(handle), require_non_null(is_done, "done"); }) &&
         run_communication(test_run, "lpf_plan_test");
}

[[gnu::always_inline]] inline bool Context::finish_run(std::string_view call, lpf_plan_t handle,
                                                       std::optional<void*> stream,
                                                       const void* call_site) {
  PlanTable::Plan* plan = nullptr;
  // Even in the failure state a run has to end, before the program releases its memory.
  if (!run_or_fail(call, [&] { plan = &get_plan(handle); })) return false;
  const bool was_running = plan->is_running;
  if (was_running) {
    const LocalWait wait{call_site, plan->run_count};
    for (Observer* observer : subscribers_) observer->enter_wait(wait);
    const bool is_complete = run_communication(
        [&] {
          // A neighbour may be waiting for another plan, before it starts this one.
          if (has_failed()) plans_.announce_failure();
          plans_.finish_run(*plan);
        },
        call);
    for (Observer* observer : subscribers_) {
      const Schedule& schedule = plan->schedule;
      for (const auto& [pid, peer] : schedule.peers)
        observer->record_sent_bytes(pid, peer.sent_size);
      observer->leave_wait(wait,
                           {schedule.message_count, schedule.sent_size, schedule.received_size});
    }
    if (!is_complete) return false;
  }
  if (const auto refusal = plan->refusal; refusal && !has_failed()) [[unlikely]] {
    // As after a NAK, the report of the section is that of the process that has failed first.
    if (refusal->reason == PlanTable::Refusal::has_failed) state_ = State::failed_locally;
    run_or_fail(call, [&] {
      const std::string reason = format_refusal(*plan, *refusal);
      has_failed() ? set_last_error(reason) : fail(call, reason);
    });
    return false;
  }
  return run_local_call(call, [&] {
    if (was_running && plan->schedule.mirror) [[unlikely]]
      plan->schedule.mirror->copy_ranges(Direction::inbound,
                                         stream.value_or(queue.devices->user_stream));
  });
}

bool Context::start_plan(lpf_plan_t handle) {
  return start_run("lpf_plan_start", handle, std::nullopt);
}

bool Context::wait_for_plan(lpf_plan_t handle, const void* call_site) {
  return finish_run("lpf_plan_wait", handle, std::nullopt, call_site);
}

bool Context::enqueue_plan(lpf_plan_t handle, void* stream, const void* call_site) {
  constexpr std::string_view call = "lpf_plan_enqueue";
  return start_run(call, handle, stream) && finish_run(call, handle, stream, call_site);
}

bool Context::destroy_plan(lpf_plan_t handle) {
  // As with slots, the end of the section releases what a failure has left.
  if (has_failed()) return wait_for_enqueued_runs(), true;
  PlanTable::Plan* plan = nullptr;
  const bool is_valid = run_or_fail("lpf_plan_destroy", [&] {
    plan = &get_plan(handle);
    require_not_running(*plan);
  });
  return is_valid && run_communication([&] { plans_.destroy_plan(*plan); }, "lpf_plan_destroy");
}

void Context::finish_runs_of_slot(lpf_memslot_t slot) {
  // A neighbour may be in a counting sync, which only this ends.
  if (async_) close_async_messages();
  run_communication([&] {
    while (PlanTable::Plan* plan = plans_.find_running_plan(slot)) {
      plans_.announce_failure();
      plans_.finish_run(*plan);
    }
  });
}

void Context::detach_slot_from_plans(std::string_view call, lpf_memslot_t slot) {
  const PlanTable::Plan* plan = plans_.find_running_plan(slot);
  if (plan == nullptr) return plans_.release_slot(slot);
  const std::string reason = fmt::format(
      "slot {} is used by the running plan {}; call lpf_plan_wait first", slot, plan->id);
  fail(call, reason);
  finish_runs_of_slot(slot);
  throw AlreadyReportedError(reason);
}

void Context::wait_for_enqueued_runs() {
  run_communication([this] { plans_.wait_for_enqueued_runs(); });
}

void Context::close_plans() {
  if (plans_.has_had_plans()) run_communication([this] { plans_.close_links(has_failed()); });
}

void Context::require_idle_plans(std::string_view call) {
  run_or_fail(call, [&] {
    if (queue.is_capturing())
      raise_error("a capture has not ended; call lpf_plan_end_capture first");
    for (const PlanTable::Plan* plan : plans_.get_running_plans()) require_not_running(*plan);
  });
}

}  // namespace lpf
