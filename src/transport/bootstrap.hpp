#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/backoff.hpp"
#include "support/serialize.hpp"

namespace lpf {

/// Selects the receive queue of a bootstrap message: one per purpose and thread of a rank.
struct BootstrapTag {
  enum Purpose : unsigned { launch_command, connection_setup, purpose_count };

  Purpose purpose;
  Pid thread_index;

  [[nodiscard]] unsigned get_index() const { return thread_index * purpose_count + purpose; }
};

/// The out-of-band channel between the *ranks* of a job, its operating-system processes. It carries
/// addresses and launch commands, and never a superstep's data.
class Bootstrap : public ProgressSource {
 public:
  Bootstrap(Pid local_rank, Pid total_rank_count)
      : rank(local_rank), rank_count(total_rank_count) {}
  Bootstrap(const Bootstrap&) = delete;
  Bootstrap& operator=(const Bootstrap&) = delete;
  virtual ~Bootstrap() = default;

  /// Collective: every rank's `blob`. It waits with a Backoff, so the caller's transports progress.
  [[nodiscard]] virtual std::vector<std::string> allgather(std::string_view blob) = 0;

  /// Collective: whether `value` is true on all ranks.
  [[nodiscard]] virtual bool allreduce_and(bool value);
  void barrier() { static_cast<void>(allreduce_and(true)); }

  /// These two and progress() are thread-safe and do not block. A message, which may be for the
  /// calling rank, may need progress() until that returns false.
  virtual void send(Pid destination_rank, BootstrapTag tag, std::string blob) = 0;
  [[nodiscard]] virtual std::optional<std::string> try_receive(BootstrapTag tag) = 0;

  /// Points to an MPI_Comm of these ranks; null if the bootstrap is not MPI.
  [[nodiscard]] virtual const void* get_mpi_communicator() const { return nullptr; }

  /// An IP address of this host that is known to reach the other ranks; empty if there is none.
  [[nodiscard]] virtual std::string get_routable_address() const { return {}; }

  /// Whether ranks keep running after one has failed. Transport::abort() must then be able to stop
  /// all accesses by peers.
  [[nodiscard]] virtual bool survives_peer_failure() const { return false; }

  /// `handler` is called, and must call close(), if the program shuts down the library that this
  /// bootstrap runs on while it is open.
  virtual void set_shutdown_handler(const std::function<void()>& /*handler*/) {}

  /// Collective. Releases what the destructor cannot, since that must not wait for other ranks.
  virtual void close() {}

  const Pid rank;
  const Pid rank_count;
};

/// Collective: every rank's `value`.
template <typename Value>
[[nodiscard]] std::vector<Value> allgather_values(Bootstrap& bootstrap, const Value& value) {
  std::vector<Value> values;
  for (const std::string& blob : bootstrap.allgather(to_bytes(value)))
    values.push_back(from_bytes<Value>(blob));
  return values;
}

/// Collective: the result of `step` on every rank. If it throws anywhere, all ranks throw a
/// CollectiveError with the first such rank's message.
std::vector<std::string> allgather_results(Bootstrap& bootstrap,
                                           const std::function<std::string()>& step);

/// The same for a `step` without a result.
void run_collectively(Bootstrap& bootstrap, const std::function<void()>& step);

/// Collective. Unless all ranks give the same `signature`, throws a CollectiveError that names one
/// that differs from the majority.
void check_signatures_match(Bootstrap& bootstrap, const std::string& signature);

}  // namespace lpf
