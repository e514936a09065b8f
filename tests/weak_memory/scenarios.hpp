// Programs that use a transport as the superstep does, and check every byte that arrives.
#pragma once

#include "model.hpp"

namespace lpf::test {

enum class TransportKind { threads, shm, shm_with_heaps };

/// Three processes exchange up to four packets per pair and round, in both directions at once.
[[nodiscard]] model::ScenarioFactory make_exchanges(TransportKind kind);

/// Two processes alternately send bursts: the first of `max_packet_count` packets, the others of at
/// most as many.
[[nodiscard]] model::ScenarioFactory make_bursts(TransportKind kind, unsigned max_packet_count,
                                                 bool is_unsolicited = false);

/// Two threads respond to each fragment before they read it, so that its ping-pong line is reused.
[[nodiscard]] model::ScenarioFactory make_echoes();

/// Two processes transfer data to each other, and then overwrite the sources. Unless they wait for
/// completion first, the transfers overlap with the next packets.
[[nodiscard]] model::ScenarioFactory make_transfers(TransportKind kind,
                                                    bool waits_for_completion = true);

/// A thread writes to a packet that it has just sent, which Transport forbids.
[[nodiscard]] model::ScenarioFactory make_write_after_send();

}  // namespace lpf::test
