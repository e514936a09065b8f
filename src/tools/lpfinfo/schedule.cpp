#include "tools/lpfinfo/schedule.hpp"

#include <algorithm>
#include <functional>
#include <map>

namespace lpf::tools {
namespace {

/// A host is slow if it is so with this many partners.
constexpr size_t max_measured_partner_count = 5;

/// The pids on each host.
using Hosts = std::vector<std::vector<Pid>>;

Hosts group_by_host(const std::vector<ProcessLocation>& locations) {
  std::map<std::string, size_t> host_indices;
  Hosts hosts;
  for (Pid pid = 0; pid < locations.size(); ++pid) {
    const auto [entry, is_new] = host_indices.try_emplace(locations[pid].host, hosts.size());
    if (is_new) hosts.emplace_back();
    hosts[entry->second].push_back(pid);
  }
  return hosts;
}

/// Round-robin scheduling: all pairs of `count` items are covered by this many rounds.
size_t count_rounds(size_t count) { return count % 2 == 1 ? count : count - 1; }

std::vector<std::pair<size_t, size_t>> list_pairs(size_t count, size_t round) {
  const size_t modulus = count_rounds(count);
  std::vector<std::pair<size_t, size_t>> pairs;
  for (size_t first = 0; first < modulus; ++first) {
    const size_t second = (round + modulus - first) % modulus;
    if (first < second) pairs.emplace_back(first, second);
    if (first == second && modulus < count) pairs.emplace_back(first, modulus);
  }
  return pairs;
}

/// One pair per host, so that its bandwidth is not shared.
Round build_local_round(Route route, const Hosts& hosts,
                        const std::vector<ProcessLocation>& locations) {
  Round round{route, true};
  for (const std::vector<Pid>& pids : hosts) {
    const auto peer = std::find_if(pids.begin() + 1, pids.end(), [&](Pid pid) {
      return (locations[pid].os_pid == locations[pids[0]].os_pid) == (route == Route::threads);
    });
    if (peer != pids.end()) round.pairs.emplace_back(pids[0], *peer);
  }
  return round;
}

}  // namespace

std::vector<Round> build_schedule(const std::vector<ProcessLocation>& locations) {
  const Hosts hosts = group_by_host(locations);
  std::vector<Round> rounds{build_local_round(Route::threads, hosts, locations),
                            build_local_round(Route::within_host, hosts, locations)};
  const size_t max_process_count = std::ranges::max(hosts, {}, &std::vector<Pid>::size).size();
  for (size_t i = 0; i < count_rounds(max_process_count); ++i) {
    Round& round = rounds.emplace_back(Round{Route::within_host, false});
    for (const std::vector<Pid>& pids : hosts) {
      for (const auto& [first, second] : list_pairs(pids.size(), i))
        round.pairs.emplace_back(pids[first], pids[second]);
    }
  }
  const size_t host_round_count = count_rounds(hosts.size());
  // Partners in adjacent rounds are adjacent hosts, and may be behind the same slow switch.
  const size_t stride = (host_round_count - 1) / max_measured_partner_count + 1;
  for (size_t i = 0; i < std::max(host_round_count, max_process_count); ++i) {
    Round& round =
        rounds.emplace_back(Round{Route::between_hosts, i < host_round_count && i % stride == 0});
    // The processes of a host may use different NICs.
    const auto select_pid = [&](size_t host) { return hosts[host][i % hosts[host].size()]; };
    for (const auto& [first, second] : list_pairs(hosts.size(), i))
      round.pairs.emplace_back(select_pid(first), select_pid(second));
  }
  std::erase_if(rounds, [](const Round& round) { return round.pairs.empty(); });
  std::stable_partition(rounds.begin(), rounds.end(), std::mem_fn(&Round::is_measured));
  return rounds;
}

}  // namespace lpf::tools
