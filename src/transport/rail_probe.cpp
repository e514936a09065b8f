#include "transport/rail_probe.hpp"

#include <algorithm>
#include <numeric>

#include "support/error.hpp"

namespace lpf {
namespace {

using namespace std::chrono_literals;

/// The ranks compare their results after this time, and then whenever the elapsed time has doubled.
constexpr Clock::duration min_round_time = 150ms;

/// A lost ARP or SYN packet is sent again after this time. No rail is given up for another sooner.
constexpr Clock::duration retransmission_time = 1s;

/// Eight times the flow control window of a transport, by which one rail may lead another.
constexpr std::size_t stream_size = 4 * mebibyte;
constexpr std::chrono::seconds stream_timeout{60};

/// Of the fastest rail's bandwidth. At 50%, two equal stripes take as long as one transfer.
constexpr std::size_t min_bandwidth_percent = 60;

/// So that a rail does not fall behind because another is polled.
constexpr unsigned max_polls_per_progress = 4;

/// Any number of these may be outstanding.
constexpr PacketHeader test_header{0, PacketHeader::min_unsolicited_opcode, 0};

/// A peer's packet may need a transport after the local operations have completed.
class ProbeProgress final : public ProgressSource {
 public:
  explicit ProbeProgress(RailProbes& probes) : probes_(probes) {}

  bool progress() override {
    bool is_busy = false;
    for (RailProbe& probe : probes_) is_busy |= probe.progress();
    return is_busy;
  }
  bool poll_libraries() override { return true; }

 private:
  RailProbes& probes_;
  ProgressScope scope_{*this};
};

/// Starts packets to the next rank of `ring`, if that has this rank.
void start_ring(const EngineContext& context, RailProbes& probes, const std::vector<Pid>& ring,
                std::size_t packet_count) {
  const std::size_t index = std::ranges::find(ring, context.bootstrap.rank) - ring.begin();
  if (index == ring.size()) return;
  const auto get_pid = [&](std::size_t distance) {
    return context.layout.get_first_pid(ring[(index + distance) % ring.size()]);
  };
  for (RailProbe& probe : probes)
    probe.start_packets(get_pid(1), get_pid(ring.size() - 1), packet_count);
}

/// Collective. Removes the probes for which `reasons`, in the same order, has a text.
void remove_probes(const EngineContext& context, RailProbes& probes,
                   const std::vector<std::string>& reasons) {
  if (std::ranges::all_of(reasons, &std::string::empty)) return;
  // No transport is destroyed while a peer still polls its own.
  context.bootstrap.barrier();
  auto reason = reasons.begin();
  for (auto probe = probes.begin(); probe != probes.end(); ++reason) {
    if (!reason->empty() && context.settings.log_level > 0 && context.bootstrap.rank == 0)
      log_info("rail {} is not used: {}", probe->index, *reason);
    probe = reason->empty() ? std::next(probe) : probes.erase(probe);
  }
}

/// The state of a rail is the maximum over all ranks.
enum class State : char { passed, pending, timed_out, failed };

std::vector<State> allgather_states(Bootstrap& bootstrap, const RailProbes& probes,
                                    bool has_timed_out, std::vector<State>& local_states) {
  local_states.clear();
  for (const RailProbe& probe : probes) {
    local_states.push_back(probe.has_failed()   ? State::failed
                           : probe.has_passed() ? State::passed
                           : has_timed_out      ? State::timed_out
                                                : State::pending);
  }
  std::vector<State> states = local_states;
  for (const std::string& blob : bootstrap.allgather(vector_to_bytes(local_states))) {
    for (std::size_t rail = 0; rail < states.size(); ++rail)
      states[rail] = std::max(states[rail], static_cast<State>(blob.at(rail)));
  }
  return states;
}

/// Collective. Waits for the packets that were started; returns why each rail has failed, if it
/// has.
std::vector<std::string> wait_for_packets(Bootstrap& bootstrap, RailProbes& probes,
                                          Clock::time_point start, std::chrono::seconds timeout) {
  const ProbeProgress progress(probes);
  std::vector<State> states(probes.size(), State::pending);
  std::vector<State> local_states;
  for (bool is_last = false; !is_last && std::ranges::count(states, State::pending) > 0;) {
    // The ranks' clocks differ, and all must run the same number of rounds.
    is_last = std::ranges::count(states, State::passed) > 0 &&
              bootstrap.allreduce_and(Clock::now() - start > retransmission_time);
    const auto now = Clock::now();
    const auto round_end = std::min(now + std::max(min_round_time, now - start), start + timeout);
    Backoff().wait_until(0, WaitHint::unbounded, [&] {
      auto state = states.begin();
      for (const RailProbe& probe : probes) {
        if (*state++ == State::pending && !probe.has_passed() && !probe.has_failed())
          return Clock::now() > round_end;
      }
      return true;
    });
    states = allgather_states(bootstrap, probes, Clock::now() > start + timeout, local_states);
  }
  std::vector<std::string> reasons;
  for (const RailProbe& probe : probes) {
    const State state = states[reasons.size()];
    // One rank's error is the cause of other ranks' timeouts, so only the worst state is reported.
    const bool must_report = state == local_states[reasons.size()];
    std::string& reason = reasons.emplace_back();
    if (state == State::pending) reason = "its test packets took much longer than another rail's";
    if (state <= State::pending) continue;
    try {
      run_collectively(bootstrap, [&] {
        if (must_report) probe.raise_failure(timeout);
      });
    } catch (const CollectiveError& error) {
      reason = error.what();
    }
  }
  if (std::ranges::count(states, State::passed) > 0) return reasons;
  if (std::ranges::count(states, State::timed_out) > 0) throw RailTimeoutError(reasons.front());
  throw CollectiveError(reasons.front());
}

}  // namespace

RailProbe::RailProbe(std::size_t rail_index, Transports rail_transports)
    : index(rail_index), transports(std::move(rail_transports)) {}

void RailProbe::start_packets(Pid destination, Pid source, std::size_t count) try {
  Transport& transport = *transports.front();
  packet_.resize(2 + transport.limits.max_fragment_size / sizeof(Segment));
  packet_.front().size = transport.limits.max_fragment_size;
  destination_ = destination;
  source_ = source;
  for (std::size_t sent_count = 0; sent_count < count; ++sent_count)
    transport.send_packet(destination, test_header, packet_.data(), completion_);
  missing_count_ = count;
} catch (const std::exception&) {
  error_ = std::current_exception();
}

bool RailProbe::progress() try {
  if (error_) return false;
  Transport& transport = *transports.front();
  Fragment fragment{};
  for (unsigned count = 0; count < max_polls_per_progress && missing_count_ > 0; ++count) {
    if (transport.poll(source_, fragment) == PollResult::received) --missing_count_;
  }
  return transport.progress();
} catch (const std::exception&) {
  error_ = std::current_exception();
  return false;
}

void RailProbe::raise_failure(std::chrono::seconds timeout) const {
  if (error_) std::rethrow_exception(error_);
  const bool has_arrived = missing_count_ == 0;
  raise_error("the test packet {} process {} did not arrive in {} s; check routes and firewalls",
              has_arrived ? "to" : "from", has_arrived ? destination_ : source_, timeout.count());
}

void remove_unreachable_rails(const EngineContext& context, RailProbes& probes,
                              std::chrono::seconds timeout) {
  std::vector<Pid> ring(context.bootstrap.rank_count);
  if (ring.size() == 1) return;
  std::iota(ring.begin(), ring.end(), 0);
  start_ring(context, probes, ring, 1);
  remove_probes(context, probes,
                wait_for_packets(context.bootstrap, probes, Clock::now(), timeout));
}

void remove_slow_rails(const EngineContext& context, RailProbes& probes,
                       const std::vector<Pid>& ring) {
  Bootstrap& bootstrap = context.bootstrap;
  // These pairs may not be connected yet, and the rail that connected first would seem the fastest.
  start_ring(context, probes, ring, 1);
  remove_probes(context, probes, wait_for_packets(bootstrap, probes, Clock::now(), stream_timeout));
  if (probes.size() == 1) return;
  const std::size_t packet_count =
      stream_size / probes.front().transports.front()->limits.max_fragment_size;
  std::vector<std::size_t> totals(probes.size());
  bootstrap.barrier();
  const auto start = Clock::now();
  {
    // The rails share the loop, and so the CPU time. Unlike times, their counts are comparable.
    const ProbeProgress progress(probes);
    start_ring(context, probes, ring, packet_count);
    Backoff().wait_until(0, WaitHint::short_wait, [&] {
      return std::ranges::count(probes, 0U, &RailProbe::get_missing_count) > 0 ||
             std::ranges::all_of(probes, &RailProbe::has_failed) ||
             Clock::now() > start + stream_timeout;
    });
    std::vector<std::size_t> counts;
    for (const RailProbe& probe : probes)
      counts.push_back(packet_count - probe.get_missing_count());
    const std::vector<std::string> blobs = bootstrap.allgather(vector_to_bytes(counts));
    for (const Pid rank : ring) {
      counts = vector_from_bytes<std::size_t>(blobs[rank]);
      for (std::size_t rail = 0; rail < totals.size(); ++rail) totals[rail] += counts.at(rail);
    }
  }
  const std::size_t max_total = std::ranges::max(totals);
  std::vector<std::string> reasons;
  reasons.reserve(totals.size());
  for (const std::size_t total : totals) {
    reasons.push_back(
        100 * total >= min_bandwidth_percent * max_total
            ? ""
            : fmt::format("it has {}% of another rail's bandwidth", 100 * total / max_total));
  }
  remove_probes(context, probes, reasons);
  remove_probes(context, probes, wait_for_packets(bootstrap, probes, start, stream_timeout));
}

void remove_extra_rails(const EngineContext& context, RailProbes& probes) {
  std::vector<std::string> reasons(probes.size(), "the rails are too slow for a bandwidth test");
  reasons.front().clear();
  remove_probes(context, probes, reasons);
}

}  // namespace lpf
