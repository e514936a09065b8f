#pragma once

#include <functional>
#include <memory>

#include "core/async_link.hpp"
#include "core/deadlock_detector.hpp"
#include "core/observer.hpp"
#include "core/progress_thread.hpp"

namespace lpf {

/// The messages of a context that needs no supersteps for them: that of the engine zero.
///
/// A put or get is *held* at first. A counting call *starts* the held messages, each on the
/// AsyncLink to its target. A sync *commits* them to the ordinary queue instead, so that they
/// follow the rules of a superstep, except the puts for a process that is looking for them in a
/// counting call. Puts to an inbox are always committed.
///
/// Each collective call begins with drain(). After that nothing asynchronous is incomplete, and
/// nothing polls for it until the call returns.
///
/// The waits return false if this process or a peer has failed.
class AsyncMessages final : public FragmentHandler, private PacketHandler {
 public:
  AsyncMessages(Endpoint& endpoint, MessageQueue& queue, const std::vector<Observer*>& observers);

  /// Throws std::bad_alloc, having changed nothing.
  void reserve(std::size_t capacity);

  /// The fast path, which needs no ProgressThread::Pause. Returns false, having done nothing,
  /// unless the message is valid, names a global slot and needs no memory.
  bool try_hold_message(const Message& message);
  /// Throws, with the reason, for an invalid one.
  void hold_message(const Message& message);
  [[nodiscard]] bool has_held_messages() const { return !held_.empty(); }

  /// Starts the held messages, and serves the peers once.
  bool start_messages();
  /// The same, and asks peers that are in a sync to start their puts.
  bool poll_for_puts();
  bool wait_for_counts(lpf_memslot_t slot, MessageCounts expected);
  /// For the messages that this process has started and that name the slot.
  bool wait_for_slot(lpf_memslot_t slot);
  /// For those of the peers too, before the slot ends.
  bool wait_until_unused(lpf_memslot_t slot);
  /// Until the targets have applied all started messages, except those for `skipped_pid`.
  bool flush_messages(Pid skipped_pid = no_peer);
  /// `request` is valid, and has the opcode lock or unlock.
  bool change_lock(const AsyncRequest& request);

  [[nodiscard]] MessageCounts get_counts(lpf_memslot_t slot) {
    return state_.slots.get_counters(slot).completed;
  }
  [[nodiscard]] MessageCounts get_total_counts() const { return state_.slots.totals; }

  /// The steps of a sync, beside drain() and the superstep, whose fragments go to
  /// handle_fragment(). The first asks each target whether to start its messages.
  void start_awaited_messages();
  void commit_messages();
  void finish_superstep(bool is_delivered);
  void handle_fragment(Pid origin, Bytes fragment) override;

  /// Collective. Completes this process's started messages, calls `start_barrier`, and serves the
  /// peers until `test_barrier` returns true.
  void drain(const std::function<void()>& start_barrier, const std::function<bool()>& test_barrier);

  /// Drops all messages from now on. On return no message accesses this process's memory. It tells
  /// the peers that it has links to; all others only if `will_drain`, which makes links mutual.
  void close(bool has_failed, bool will_drain);
  /// Collective, after drain() and before another context uses the transport.
  void exchange_fences();

  /// For the ProgressThread.
  ProgressThread::Activity serve_in_background() noexcept;

  /// Empty unless this process has failed. It has been printed then.
  [[nodiscard]] const std::string& get_error() const { return state_.error; }
  [[nodiscard]] std::optional<Pid> get_failed_peer() const { return state_.failed_peer; }

  /// Tells the observers what has moved since the last call.
  WaitTraffic report_traffic();

 private:
  enum class WaitKind { local, before_barrier, barrier };

  void handle_packet(Pid peer, const Fragment& fragment) override;
  bool progress() override { return serve_peers(); }

  void create_link(Pid peer);
  /// With a new link if there is none; it is advanced next.
  AsyncLink& activate_link(Pid peer);
  /// Those for which `should_start(message)` is true.
  template <typename ShouldStart>
  void start_held_messages(ShouldStart&& should_start);
  [[nodiscard]] bool is_for_inbox(const AsyncRequest& request) const;
  /// The slots of a held message cannot end.
  void mark_slots(const AsyncRequest& request, bool is_held);
  void start_request(const AsyncRequest& request, bool is_last);
  void run_local_message(const AsyncRequest& request);
  /// Polls each peer for which `should_poll` is true. Returns whether a transfer needs polling.
  template <typename ShouldPoll>
  bool serve_peers(ShouldPoll&& should_poll, unsigned fragment_count);
  void serve_locks();
  bool serve_peers();
  bool advance_links();
  void begin_close(AsyncSignal signal, bool notifies_all);
  [[nodiscard]] bool has_failed() const { return !state_.error.empty() || state_.failed_peer; }
  template <typename Predicate>
  [[nodiscard]] bool holds_for_all_links(Predicate&& predicate) const;

  /// `describe()` says what for, as a std::string.
  template <typename Ready, typename Describe>
  void wait_until(WaitKind kind, Ready&& ready, Describe&& describe);
  template <typename Ready, typename Describe>
  bool wait_or_fail(Ready&& ready, Describe&& describe);
  template <typename Ready>
  void wait_in_collective(WaitKind kind, Ready&& ready);
  /// Returns whether this process is part of a deadlock.
  bool detect_deadlock(WaitKind kind, Clock::duration stall_time);

  Endpoint& endpoint_;
  const std::vector<Observer*>& observers_;
  AsyncState state_;
  const std::size_t ring_size_;
  Buffer ring_memory_;
  /// By pid. After a drain, two processes have a link to each other or neither has.
  std::vector<std::unique_ptr<AsyncLink>> links_;
  std::vector<AsyncLink*> existing_links_;
  std::vector<AsyncLink*> active_links_;
  std::vector<AsyncRequest> held_;
  /// The number of these that are in the ordinary queue.
  std::size_t committed_count_ = 0;
  std::uint64_t unreported_message_count_ = 0;
  /// Whose packet ends a sleep early.
  Pid last_peer_ = no_peer;
  bool is_in_barrier_ = false;
  DeadlockDetector deadlock_detector_;
  Backoff backoff_;
};

}  // namespace lpf
