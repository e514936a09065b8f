#pragma once

#include <lpf/core.h>
#include <lpf/plan.h>

#include <memory>
#include <string_view>
#include <vector>

#include "core/failure_report.hpp"
#include "core/observer.hpp"
#include "core/plan_table.hpp"
#include "core/progress_thread.hpp"
#include "core/superstep.hpp"
#include "transport/engine.hpp"

namespace lpf {

class AsyncMessages;
class ScheduleBuilder;

/// One process's part of a section: what an lpf_t points to. It keeps the processes synchronised
/// when one of them fails or leaves: whatever a process does next, it takes part in the next
/// exchange.
class Context : private FragmentHandler {
 public:
  struct Options {
    /// See Endpoint.
    std::uint8_t id;
    Thresholds thresholds;
    CallSiteFormatter format_call_site;
    /// See AsyncMessages.
    bool has_async_messages = false;
  };

  /// Encloses a call of the program. sync() has its own.
  class CallScope {
   public:
    explicit CallScope(Context& context)
        : context_(context), pause_(context.progress_thread.get()) {}
    CallScope(const CallScope&) = delete;
    CallScope& operator=(const CallScope&) = delete;
    ~CallScope() {
      // The program may release its memory once a call has failed.
      if (context_.has_failed() && context_.async_) [[unlikely]]
        context_.close_async_messages();
    }

   private:
    Context& context_;
    const ProgressThread::Pause pause_;
  };

  Context(Transport& transport, const Options& options);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  /// Runs a section's function, and the exchanges that close it. Returns whether the section has
  /// succeeded, which is the same on all processes.
  bool run_spmd(const SpmdTask& task);

  /// See lpf_attribute_sync.
  void set_call_site(const void* return_address) {
    if (call_site_ == nullptr) call_site_ = return_address;
  }

  /// Whether add_message() is queue.add(), and needs no CallScope.
  [[nodiscard]] bool has_plain_queue() const { return !async_ && !has_failed(); }
  /// A fast path of add_message() for asynchronous messages, which needs no CallScope.
  bool try_hold_message(const Message& message);
  /// A put or a get of the program. Throws if it is invalid.
  void add_message(const Message& message) {
    async_ && !queue.is_capturing() ? hold_message(message) : queue.add(message);
  }

  /// Throws std::bad_alloc, having changed nothing.
  void resize_queue(std::size_t capacity);

  /// These throw if a message or a running plan uses the slot. The first only warns if the slot has
  /// ended already.
  void deregister_slot(lpf_memslot_t slot);
  void free_slot(lpf_memslot_t slot);

  /// Adds `put` for each pid below `pid_count` except this process. Throws if it is invalid.
  void add_multicast(Message put, Pid pid_count);

  /// The collective operations return false in the failure state. See CollectiveCall for the count.
  bool sync(Observer* listener = nullptr, SyncFlags::UserFlag flag = SyncFlags::no_flag,
            std::size_t side_message_count = 0);

  /// An exchange that moves nothing and ends no superstep.
  bool run_barrier();

  /// Separates the exchanges of an inner context from those of processes that do something else.
  bool prepare_rehook();

  /// Takes the place of a sync. If all processes call it, it returns true and the messages stay
  /// queued. Otherwise all get false and the messages are dropped, but the section continues.
  /// `action` completes "process 3 ..." in error messages.
  bool cancel_superstep(std::string_view action);

  /// See lpf/plan.h. They return false in the failure state. If any process lacks memory,
  /// end_capture() throws std::bad_alloc on all.
  bool begin_capture();
  bool end_capture(lpf_plan_t* handle, const AccessVisitor& visit_access);
  bool start_plan(lpf_plan_t handle);
  bool test_plan(lpf_plan_t handle, int* is_done);
  bool wait_for_plan(lpf_plan_t handle, const void* call_site);
  bool enqueue_plan(lpf_plan_t handle, void* stream, const void* call_site);
  bool destroy_plan(lpf_plan_t handle);

  /// See lpf/core.h. They return false in the failure state.
  bool wait_for_counts(lpf_memslot_t slot, std::size_t sent_count, std::size_t received_count);
  bool wait_for_slot(lpf_memslot_t slot);
  bool flush_sent();
  bool flush_received();
  /// Without a `slot`, the total.
  bool get_message_count(std::string_view call, Direction direction,
                         std::optional<lpf_memslot_t> slot, std::size_t* count);
  bool change_lock(std::string_view call, const Message& message);

  /// Of all processes, in the last sync.
  [[nodiscard]] SyncFlags get_last_sync_flags() const { return last_sync_flags_; }

  /// For a step whose failure would desynchronise this process: an exception leads to the failure
  /// state. Returns whether there was none.
  template <typename Step>
  bool run_or_fail(std::string_view call, Step&& step) {
    try {
      step();
      return true;
    } catch (const std::bad_alloc&) {
      fail(call, out_of_memory_message);
    } catch (const std::exception& error) {
      fail(call, error.what());
    }
    return false;
  }

  /// Enters the failure state, and prints the reason if it was not in it.
  void fail(std::string_view call, std::string_view reason) noexcept;

  [[nodiscard]] bool has_failed() const { return state_ != State::running; }
  /// Why this process has failed, if the cause lies with it and the others do not have it yet.
  [[nodiscard]] std::string_view get_own_error() const {
    return state_ == State::failed_locally ? failure_reason_ : std::string_view();
  }
  [[nodiscard]] const std::string& get_failure_message() const { return failure_message_; }

  /// Whether every process took part in the last superstep.
  [[nodiscard]] bool is_synchronized() const {
    return last_sync_flags_.has_only(SyncFlags::sync) && state_ != State::failed_globally;
  }

  template <typename Type, typename... Arguments>
  Type& add_observer(Arguments&&... arguments) {
    observers_.push_back(std::make_unique<Type>(std::forward<Arguments>(arguments)...));
    return static_cast<Type&>(*observers_.back());
  }
  /// Subscribers enter an operation in the order of these calls, and leave it in reverse.
  void subscribe_observer(Observer& observer) { subscribers_.push_back(&observer); }
  /// For one that is not subscribed.
  void remove_observer(Observer& observer);

  Endpoint endpoint;
  /// Null unless the context has asynchronous messages and other processes.
  const std::unique_ptr<ProgressThread> progress_thread;

 private:
  Exchange exchange_;

 public:
  MessageQueue queue;

 private:
  enum class State {
    running,
    failed_locally,   ///< The other processes do not know yet.
    failed_globally,  ///< All know, and only the closing exchange is left.
  };

  static constexpr std::string_view out_of_memory_message =
      "out of memory beyond the capacity that lpf_resize_message_queue and "
      "lpf_resize_memory_register have reserved";

  /// Returns false if the transport has lost a peer. Any other exception ends the job.
  template <typename Step>
  bool run_communication(Step&& step, std::string_view call = "lpf_sync");

  bool run_superstep(FragmentHandler* listener, SyncFlags::UserFlag flag);
  /// With observers or asynchronous messages, or in the failure state.
  bool run_general_superstep(Observer* listener, SyncFlags::UserFlag flag,
                             std::size_t side_message_count);
  void handle_fragment(Pid origin, Bytes fragment) override;
  void enter_collective(const CollectiveCall& call);
  bool leave_collective(SyncFlags::Operation operation);

  /// Returns whether all processes had this operation.
  bool run_checked_barrier(SyncFlags::Operation operation, std::string_view action = {});
  /// Without a `handler`, no message moves.
  SyncFlags run_exchange(SyncFlags flags, MessageQueue& send_queue,
                         FragmentHandler* handler = nullptr);
  /// Fails the section unless all processes had the local operation, or some cancel a sync.
  bool check_sync_flags(SyncFlags flags, SyncFlags::Operation operation, std::string_view action);
  void report_failure(std::string_view call, std::string_view reason) noexcept;
  void save_last_error() noexcept;
  void run_with_progress_thread(const SpmdTask& task);
  bool close_section();

  /// run_or_fail(), unless the context has failed already.
  template <typename Step>
  bool run_local_call(std::string_view call, Step&& step);
  /// Throws if there is none.
  [[nodiscard]] PlanTable::Plan& get_plan(lpf_plan_t handle) const;
  /// The two halves of a run. `stream` is that of lpf_plan_enqueue.
  bool start_run(std::string_view call, lpf_plan_t handle, std::optional<void*> stream);
  bool finish_run(std::string_view call, lpf_plan_t handle, std::optional<void*> stream,
                  const void* call_site);
  /// Fails during a capture or a run.
  void require_idle_plans(std::string_view call);
  /// In the failure state. A destructor releases the memory of `slot` even if its call fails.
  void finish_runs_of_slot(lpf_memslot_t slot);
  /// Before `slot` ends. Fails and throws if a running plan accesses it.
  void detach_slot_from_plans(std::string_view call, lpf_memslot_t slot);
  /// For a call after which the program may reuse memory, but that the failure state cuts short.
  void wait_for_enqueued_runs();
  void close_plans();

  /// `check` throws for invalid arguments, and `step` returns whether it has succeeded.
  template <typename Check, typename Step>
  bool run_async_call(std::string_view call, bool is_waiting, Check&& check, Step&& step);
  void hold_message(const Message& message);
  void prepare_async_superstep();
  /// Enters the failure state if the asynchronous messages have found a reason.
  void adopt_async_failure();
  void close_async_messages() noexcept;
  /// These three do nothing in a context without such messages. The first returns false if the
  /// context has failed.
  bool wait_until_unused(lpf_memslot_t slot);
  void drain_async_messages(bool is_leaving = false);
  void exchange_async_fences();

  State state_ = State::running;
  bool has_lost_peer_ = false;
  bool has_warned_of_ended_slot_ = false;
  std::unique_ptr<AsyncMessages> async_;
  SyncFlags last_sync_flags_;
  const void* call_site_ = nullptr;
  std::vector<Observer*> subscribers_;
  Superstep superstep_;
  Observer* listener_ = nullptr;
  std::string failure_message_;
  std::string failure_reason_;
  CallSiteFormatter format_call_site_;
  ControlChannel control_channel_;
  PlanTable plans_;
  /// During end_capture().
  std::unique_ptr<ScheduleBuilder> builder_;
  std::uint32_t plan_owner_id_ = 0;
  std::vector<std::unique_ptr<Observer>> observers_;
};

}  // namespace lpf
