#pragma once

#include <functional>

#include "core/exchange.hpp"

namespace lpf {

/// One call of a collective operation.
struct CollectiveCall {
  SyncFlags::Operation operation;
  /// The return address into the program; null at the end of a section.
  const void* call_site;
  /// Messages in side channels that no record describes.
  std::size_t side_message_count;
};

/// A call that is not collective and may wait: lpf_plan_wait for a running plan, or a counting
/// call.
struct LocalWait {
  const void* call_site;
  /// Of the plan, including this one; 0 for a counting call.
  std::uint64_t run_count = 0;
};

/// What such a call has moved.
struct WaitTraffic {
  std::uint64_t message_count;
  std::uint64_t sent_size;
  std::uint64_t received_size;
};

/// Is given each range that a plan reads or writes at this process.
using AccessVisitor = std::function<void(Access, Bytes)>;

/// How a library, a checker or a profiler attaches to a Context. The context owns it, and keeps it
/// until no peer can read its memory.
///
/// One that is passed to Context::sync sees the fragments of that superstep. One that is
/// subscribed sees those of every superstep, and gets the calls below.
class Observer : public FragmentHandler {
 public:
  virtual ~Observer() = default;

  void handle_fragment(Pid /*origin*/, Bytes /*fragment*/) override {}

  virtual void enter_collective(const CollectiveCall& /*call*/) {}

  /// In a sync, before the exchange. The send buffers are complete.
  virtual void inspect_send_buffers() {}

  /// After the operation. It may use a ControlChannel if all processes do: after a sync only if
  /// `is_synchronized`, and after an exit it must then return true.
  virtual bool leave_collective(SyncFlags::Operation /*operation*/, bool /*is_synchronized*/) {
    return false;
  }

  virtual void enter_wait(const LocalWait& /*wait*/) noexcept {}
  /// Whenever asynchronous messages have moved during a wait. `describe()` says what it is for.
  virtual void update_wait(const std::function<std::string()>& /*describe*/) {}
  virtual void leave_wait(const LocalWait& /*wait*/, const WaitTraffic& /*traffic*/) noexcept {}

  /// For bytes that move outside a superstep.
  virtual void record_sent_bytes(Pid /*peer*/, std::uint64_t /*size*/) noexcept {}
};

}  // namespace lpf
