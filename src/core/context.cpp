#include "core/context.hpp"

#include "core/async_messages.hpp"
#include "core/context_communication.hpp"
#include "core/schedule_builder.hpp"
#include "support/loaded_objects.hpp"
#include "support/raii.hpp"

namespace lpf {

Context::Context(Transport& transport, const Options& options)
    : endpoint(transport, options.id),
      progress_thread(options.has_async_messages && transport.nprocs > 1
                          ? std::make_unique<ProgressThread>()
                          : nullptr),
      exchange_(endpoint, options.thresholds),
      queue(transport, exchange_.get_max_relay_size(), exchange_.get_relay_packet_count(),
            options.thresholds),
      superstep_(endpoint, exchange_, queue),
      format_call_site_(options.format_call_site),
      control_channel_(endpoint),
      plans_(endpoint) {
  if (options.has_async_messages)
    async_ = std::make_unique<AsyncMessages>(endpoint, queue, subscribers_);
}

Context::~Context() = default;

void Context::remove_observer(Observer& observer) {
  std::erase_if(observers_, [&](const auto& each) { return each.get() == &observer; });
}

void Context::run_with_progress_thread(const SpmdTask& task) {
  const ScopeExit stop_thread([this] {
    if (progress_thread) progress_thread->stop();
  });
  if (progress_thread) progress_thread->start([this] { return async_->serve_in_background(); });
  task.spmd(this, endpoint.pid, endpoint.nprocs, task.args);
}

bool Context::run_spmd(const SpmdTask& task) {
  constexpr std::string_view call = "the section's function";
  try {
    if (task.spmd == nullptr) raise_error("parameter spmd is NULL");
    run_with_progress_thread(task);
    require_idle_plans("the end of the section");
  } catch (const std::exception& error) {
    // Unwinding may have failed first, by deregistering a slot that carries a message.
    const bool is_second_error =
        state_ == State::failed_locally && std::string_view(error.what()) != last_error.data();
    is_second_error ? report_failure(call, error.what()) : fail(call, error.what());
  } catch (...) {
    // The unwinding of pthread_exit is no C++ exception, and must continue.
    if (!std::current_exception()) {
      fail(call, "its thread exited or was cancelled");
      close_section();
      throw;
    }
    fail(call, "it threw an exception");
  }
  return close_section();
}

void Context::resize_queue(std::size_t capacity) {
  if (async_) async_->reserve(capacity);
  queue.resize(capacity);
}

void Context::deregister_slot(lpf_memslot_t slot) {
  if (has_failed()) return finish_runs_of_slot(slot), wait_for_enqueued_runs();
  if (queue.slots.has_ended(slot)) {
    if (!std::exchange(has_warned_of_ended_slot_, true)) {
      log_info("process {}: warning: slot {} is deregistered again, which has no effect",
               endpoint.pid, slot);
    }
    return;
  }
  detach_slot_from_plans("lpf_deregister", slot);
  if (wait_until_unused(slot)) queue.deregister_slot(slot);
}

void Context::free_slot(lpf_memslot_t slot) {
  if (has_failed()) return;
  detach_slot_from_plans("lpf_free_global", slot);
  if (wait_until_unused(slot)) queue.free_slot(slot);
}

void Context::add_multicast(Message put, Pid pid_count) {
  // Observers read the send buffer of each peer.
  if (pid_count == endpoint.nprocs && subscribers_.empty() &&
      queue.try_add_multicast(put, exchange_.get_max_multicast_size())) {
    return;
  }
  // Each process starts with another target.
  for (Pid step = 1; step <= pid_count; ++step) {
    put.peer = (endpoint.pid + step) % pid_count;
    if (put.peer != endpoint.pid) add_message(put);
  }
}

bool Context::sync(Observer* listener, SyncFlags::UserFlag flag, std::size_t side_message_count) {
  const bool is_plain = has_plain_queue() && subscribers_.empty() && !queue.is_capturing();
  const bool is_delivered = is_plain ? run_superstep(listener, flag)
                                     : run_general_superstep(listener, flag, side_message_count);
  call_site_ = nullptr;
  return is_delivered;
}

bool Context::run_barrier() {
  drain_async_messages();
  return run_checked_barrier(SyncFlags::sync);
}

bool Context::run_superstep(FragmentHandler* listener, SyncFlags::UserFlag flag) {
  if (!run_communication([&] { superstep_.start(flag, listener), superstep_.wait(); }))
    return false;
  last_sync_flags_ = exchange_.get_reduced_flags();
  const bool is_delivered = check_sync_flags(last_sync_flags_, SyncFlags::sync, {});
  if (state_ == State::failed_globally) return false;
  queue.end_superstep();
  if (const SuperstepErrors& errors = superstep_.get_errors(); errors.has_error()) [[unlikely]] {
    state_ = State::failed_locally;
    if (errors.is_rejecting) save_last_error();
  }
  return is_delivered && !has_failed();
}

[[gnu::noinline]] bool Context::run_general_superstep(Observer* listener, SyncFlags::UserFlag flag,
                                                      std::size_t side_message_count) {
  const CallScope scope(*this);
  if (queue.is_capturing())
    fail("lpf_sync", "a plan is being captured; it can hold no sync, nor a collective that syncs");
  if (has_failed()) return run_barrier();
  enter_collective({SyncFlags::sync, call_site_, side_message_count});
  if (async_) prepare_async_superstep();
  for (Observer* observer : subscribers_) observer->inspect_send_buffers();
  listener_ = listener;
  const bool is_delivered =
      has_failed() ? run_checked_barrier(SyncFlags::sync) : run_superstep(this, flag);
  leave_collective(SyncFlags::sync);
  if (async_) run_or_fail("lpf_sync", [&] { async_->finish_superstep(is_delivered); });
  return is_delivered;
}

void Context::handle_fragment(Pid origin, Bytes fragment) {
  for (Observer* observer : subscribers_) observer->handle_fragment(origin, fragment);
  if (listener_ != nullptr) listener_->handle_fragment(origin, fragment);
  if (async_) async_->handle_fragment(origin, fragment);
}

void Context::enter_collective(const CollectiveCall& call) {
  for (Observer* observer : subscribers_) observer->enter_collective(call);
}

bool Context::leave_collective(SyncFlags::Operation operation) {
  bool has_sent = false;
  run_communication([&] {
    for (auto observer = subscribers_.rbegin(); observer != subscribers_.rend(); ++observer)
      has_sent |= (*observer)->leave_collective(operation, is_synchronized());
  });
  return has_sent;
}

bool Context::prepare_rehook() {
  require_idle_plans("lpf_rehook");
  enter_collective({SyncFlags::rehook, call_site_, 0});
  // The inner context could not take the packets of these plans.
  if (plans_.has_had_plans() && !has_failed()) run_communication([&] { plans_.send_fences(); });
  drain_async_messages();
  bool has_matched = run_checked_barrier(SyncFlags::rehook);
  if (has_matched) exchange_async_fences();
  if (has_matched && plans_.has_had_plans())
    has_matched = run_communication([&] { plans_.receive_fences(); });
  leave_collective(SyncFlags::rehook);
  call_site_ = nullptr;
  return has_matched;
}

bool Context::cancel_superstep(std::string_view action) {
  drain_async_messages();
  const bool has_matched = run_checked_barrier(SyncFlags::cancel, action);
  // The processes that called sync have ended the superstep.
  if (!has_matched && state_ != State::failed_globally) {
    queue.end_superstep();
    if (async_) async_->finish_superstep(false);
  }
  return has_matched;
}

void Context::fail(std::string_view call, std::string_view reason) noexcept {
  if (has_failed()) return;
  state_ = State::failed_locally;
  report_failure(call, reason);
  try {
    failure_reason_ = reason;
  } catch (const std::bad_alloc&) {
    // The debug layer then adds no location.
  }
}

void Context::report_failure(std::string_view call, std::string_view reason) noexcept {
  log_error("process {}: {}: {}", endpoint.pid, call, reason);
  save_last_error();
}

void Context::save_last_error() noexcept {
  try {
    failure_message_.append(failure_message_.empty() ? "" : "; ").append(last_error.data());
  } catch (const std::bad_alloc&) {
    // The other processes then get no message.
  }
}

bool Context::run_checked_barrier(SyncFlags::Operation operation, std::string_view action) {
  if (state_ == State::failed_globally) return set_last_error(failure_message_), false;
  if (state_ == State::failed_locally) operation = SyncFlags::failure;
  if (operation == SyncFlags::failure || operation == SyncFlags::exit) close_plans();
  return check_sync_flags(run_exchange({operation, endpoint.pid}, queue), operation, action);
}

SyncFlags Context::run_exchange(SyncFlags flags, MessageQueue& send_queue,
                                FragmentHandler* handler) {
  const bool is_complete = run_communication([&] {
    exchange_.start(flags, send_queue, handler);
    endpoint.wait_until([this] { return exchange_.test(); });
    endpoint.flush();
  });
  return is_complete ? exchange_.get_reduced_flags() : SyncFlags(SyncFlags::failure, endpoint.pid);
}

bool Context::check_sync_flags(SyncFlags flags, SyncFlags::Operation operation,
                               std::string_view action) {
  if (flags.has_only(operation) && operation != SyncFlags::failure) [[likely]]
    return true;
  const std::uint64_t superstep_count = queue.get_completed_superstep_count();
  if (flags.has_only(SyncFlags::sync | SyncFlags::cancel)) {
    if (flags.get_first_non_sync_pid() == endpoint.pid) {
      log_error("process {} {} after {} supersteps, while another synced", endpoint.pid, action,
                superstep_count);
    }
    return false;
  }
  state_ = State::failed_globally;
  run_communication([&] {
    // The program may release the memory of running plans once this call has failed.
    if (plans_.has_had_plans()) plans_.close_links(true), plans_.wait_for_closes();
    const ProcessStatus status{operation, operation == SyncFlags::failure ? failure_message_
                                          : action.empty() ? pack_code_address(call_site_)
                                                           : std::string(action)};
    failure_message_ = gather_failure_report(control_channel_, endpoint, status, superstep_count,
                                             format_call_site_);
    set_last_error(failure_message_);
  });
  return false;
}

bool Context::close_section() {
  enter_collective({SyncFlags::exit, nullptr, 0});
  // After the closing exchange, the owners of the mapped allocations may free them.
  if (queue.devices) queue.devices->ipc_cache.release_all_slots();
  drain_async_messages(true);
  const bool has_matched = run_checked_barrier(SyncFlags::exit, "left the section");
  exchange_async_fences();
  if (has_matched && plans_.has_had_plans()) run_communication([&] { plans_.wait_for_closes(); });
  // Peers may still be reading a control message, a plan's packet, or the send buffers of the
  // failed superstep.
  if (leave_collective(SyncFlags::exit) || !has_matched || plans_.has_had_plans())
    run_exchange({SyncFlags::exit, endpoint.pid}, queue);
  return has_matched;
}

}  // namespace lpf
