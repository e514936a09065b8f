#include "tools/lpfinfo/sections.hpp"

#include <algorithm>
#include <set>

#include "support/serialize.hpp"
#include "support/sockets.hpp"
#include "tools/lpfinfo/host_properties.hpp"
#include "tools/lpfinfo/test_channel.hpp"

namespace lpf::tools {
namespace {

using Locations = std::vector<ProcessLocation>;

/// One process's part of a round.
struct Assignment {
  std::optional<Pid> partner;
  Route route;
};

struct ProcessResult {
  std::array<std::optional<LinkSpeed>, route_count> best_speeds;
  std::optional<Pid> mismatch_source;  ///< The first partner from which wrong bytes have arrived.
};

Locations gather_locations(TestChannel& channel) {
  const std::string own_blob = pack_blobs({get_host_name(), to_bytes(getpid())});
  Locations locations;
  for (const std::string& blob : channel.gather_blobs(own_blob, 128)) {
    const std::vector<std::string> fields = unpack_blobs(blob);
    locations.push_back({fields.at(0), from_bytes<pid_t>(fields.at(1))});
  }
  return locations;
}

/// Only process 0 has `rounds`.
ProcessResult run_rounds(TestChannel& channel, const std::vector<Round>& rounds, Pid nprocs) {
  const std::array<size_t, 2> own_counts{
      rounds.size(), static_cast<size_t>(std::ranges::count(rounds, true, &Round::is_measured))};
  std::map<Pid, std::string> blobs;
  for (Pid pid = 0; !rounds.empty() && pid < nprocs; ++pid) blobs[pid] = to_bytes(own_counts);
  const auto [round_count, measured_count] =
      from_bytes<std::array<size_t, 2>>(channel.scatter_blobs(blobs));

  ProcessResult result{};
  for (size_t i = 0; i < round_count; ++i) {
    blobs.clear();
    if (!rounds.empty()) {
      for (const auto& [first, second] : rounds[i].pairs) {
        blobs[first] = to_bytes(Assignment{second, rounds[i].route});
        blobs[second] = to_bytes(Assignment{first, rounds[i].route});
      }
    }
    const auto [partner, route] = from_bytes<Assignment>(channel.scatter_blobs(blobs));
    if (!channel.verify_data(partner) && !result.mismatch_source) result.mismatch_source = partner;
    if (i >= measured_count) continue;
    const LinkSpeed speed = channel.measure_speed(partner);
    auto& best_speed = result.best_speeds.at(static_cast<size_t>(route));
    if (partner) best_speed = select_speed({best_speed.value_or(speed), speed}, 0);
  }
  return result;
}

bool print_results(const std::vector<std::string>& result_blobs, const Locations& locations) {
  std::set<std::string> hosts;
  std::set<std::string> mismatches;
  std::map<Route, RouteSamples> samples;
  for (Pid pid = 0; pid < locations.size(); ++pid) {
    const auto [best_speeds, mismatch_source] = from_bytes<ProcessResult>(result_blobs[pid]);
    const std::string& host = *hosts.insert(locations[pid].host).first;
    if (mismatch_source) mismatches.insert(locations.at(*mismatch_source).host + " -> " + host);
    for (size_t route = 0; route < route_count; ++route) {
      if (const auto& speed = best_speeds[route])
        samples[static_cast<Route>(route)][host].push_back(*speed);
    }
  }
  if (!mismatches.empty()) {
    fmt::print("  data mismatch: {}\n", format_list({mismatches.begin(), mismatches.end()}));
    return false;
  }
  fmt::print("  data verified among {} processes on {} host{}\n", locations.size(), hosts.size(),
             hosts.size() == 1 ? "" : "s");
  for (const auto& [route, by_host] : samples) fmt::print("{}", format_route(route, by_host));
  return true;
}

void print_costs(lpf_t ctx, Pid nprocs) {
  lpf_machine_t machine = LPF_INVALID_MACHINE;
  check_result(lpf_probe(ctx, &machine));
  const std::string costs = fmt::format("l = {:.2f} us, g = {:.3g} ns per byte in words of 8 bytes",
                                        machine.l(nprocs, 8, LPF_SYNC_DEFAULT) * 1e6,
                                        machine.g(nprocs, 8, LPF_SYNC_DEFAULT) * 1e9);
  fmt::print("{}", format_row("supersteps", costs));
}

template <bool is_measured>
bool test_routes(lpf_t ctx, Pid pid, Pid nprocs) {
  TestChannel channel(ctx, pid, nprocs);
  const Locations locations = gather_locations(channel);
  std::vector<Round> rounds = pid == 0 ? build_schedule(locations) : std::vector<Round>();
  for (Round& round : rounds) round.is_measured &= is_measured;
  const std::string result = to_bytes(run_rounds(channel, rounds, nprocs));
  const std::vector<std::string> result_blobs = channel.gather_blobs(result, result.size());
  if (pid != 0 || !print_results(result_blobs, locations)) return false;
  if (is_measured) print_costs(ctx, nprocs);
  return true;
}

bool describe_hosts(lpf_t ctx, Pid pid, Pid nprocs) {
  TestChannel channel(ctx, pid, nprocs);
  std::vector<std::string> own_fields{get_host_name()};
  for (const auto& [name, value] : read_host_properties())
    own_fields.insert(own_fields.end(), {name, value});
  HostProperties hosts;
  for (const std::string& blob : channel.gather_blobs(pack_blobs(own_fields), kibibyte)) {
    const std::vector<std::string> fields = unpack_blobs(blob);
    for (size_t i = 1; i + 1 < fields.size() && !fields[i].empty(); i += 2)
      hosts[fields[0]][fields[i]] = fields[i + 1];
  }
  if (pid == 0) fmt::print("{}", format_hosts(hosts));
  return true;
}

template <bool (*body)(lpf_t, Pid, Pid)>
void run_body(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) try {
  const bool has_passed = body(ctx, pid, nprocs);
  if (pid == 0) *static_cast<bool*>(args.output) = has_passed;
} catch (const AlreadyReportedError&) {
  // The section fails as a whole.
} catch (const std::exception& error) {
  log_error("self-test: process {} on {}: {}", pid, get_host_name(), error.what());
}

}  // namespace

lpf_spmd_t find_section(std::string_view name) {
  if (name == "verify") return run_body<test_routes<false>>;
  if (name == "measure") return run_body<test_routes<true>>;
  if (name == "describe") return run_body<describe_hosts>;
  raise_error("'{}' is not verify, measure or describe", name);
}

}  // namespace lpf::tools
