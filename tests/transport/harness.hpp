#pragma once

#include <functional>

#include "transport/transport.hpp"

namespace lpf::test {

/// Collective. Runs `body` on every process of the job, each with the transport of the job's
/// engine.
void run_on_transports(const std::function<void(Transport&)>& body);

/// Waits as the core does: `awaited_peer` may be no_peer.
void wait_until(Transport& transport, Pid awaited_peer, const std::function<bool()>& is_ready);
void wait_for_completion(Transport& transport, const Completion& completion);
[[nodiscard]] Fragment receive_fragment(Transport& transport, Pid peer);

/// Returns when every process has received all that was sent before.
void run_barrier(Transport& transport);

}  // namespace lpf::test
