#pragma once

#include "core/context.hpp"
#include "core/device_staging.hpp"
#include "support/process_state.hpp"

namespace lpf {

template <typename Step>
[[gnu::always_inline]] inline bool Context::run_local_call(std::string_view call, Step&& step) {
  if (has_failed()) [[unlikely]]
    return set_last_error(failure_message_), false;
  return run_or_fail(call, step);
}

template <typename Step>
[[gnu::always_inline]] inline bool Context::run_communication(Step&& step, std::string_view call) {
  if (has_lost_peer_) [[unlikely]]
    return false;
  try {
    try {
      step();
      return true;
    } catch (const PeerFailureError& error) {
      // The program may free its memory once the call has failed.
      if (queue.devices) queue.devices->streams.wait_for_copies();
      fail(call, error.what());
      state_ = State::failed_globally;
      has_lost_peer_ = true;
      return false;
    }
  } catch (const std::bad_alloc&) {
    log_error("process {}: out of memory in a superstep; lpf_resize_message_queue reserves it",
              endpoint.pid);
  } catch (const std::exception& error) {
    log_error("process {}: {}", endpoint.pid, error.what());
  }
  // The peers wait for the rest of this step, and nothing can notify them.
  abort_job(EXIT_FAILURE);
}

}  // namespace lpf
