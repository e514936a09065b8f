#pragma once

#include "core/exchange.hpp"
#include "core/rendezvous.hpp"

namespace lpf {

/// The state machine of lpf_sync, for every engine, and the eager protocol.
///
/// A target that finds an invalid record *rejects*: it sends a NAK for every pending response,
/// and executes only its own puts.
class Superstep final : private FragmentHandler {
 public:
  Superstep(Endpoint& endpoint, Exchange& exchange, MessageQueue& queue)
      : endpoint_(endpoint), exchange_(exchange), queue_(queue), rendezvous_(endpoint, queue) {}

  /// Collective. `listener`, if any, sees every fragment that arrives.
  void start(SyncFlags::UserFlag flag, FragmentHandler* listener);

  /// Advances without blocking, and returns whether the superstep is complete. Unless all processes
  /// called `sync`, its messages are dropped.
  bool test();

  void wait() {
    endpoint_.wait_until([this] { return test(); });
  }

  [[nodiscard]] const SuperstepErrors& get_errors() const { return errors_; }

 private:
  enum class State { idle, exchange, rendezvous, get_responses, flush };

  void handle_fragment(Pid origin, Bytes fragment) override;

  /// For all but the eager messages in a slot's host_size.
  [[gnu::noinline]] void handle_slow_record(Pid origin, lpf_memslot_t handle,
                                            const wire::Record& record);

  /// These return the next state.
  State finish_exchange();
  State send_get_responses();

  bool receive_get_responses();
  void copy_get_response(Bytes fragment);

  Endpoint& endpoint_;
  Exchange& exchange_;
  MessageQueue& queue_;
  FragmentHandler* listener_ = nullptr;
  State state_ = State::idle;
  SuperstepErrors errors_;
  /// The active peer whose get response is next, and its pending gets that remain.
  std::size_t peer_index_ = 0;
  const Segment* next_pending_segment_ = nullptr;
  Bytes pending_gets_;
  Rendezvous rendezvous_;
};

}  // namespace lpf
