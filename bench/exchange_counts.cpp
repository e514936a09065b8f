// Counts what the exchange does among more processes than a machine could run. It needs 8 GiB.

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <numeric>

#include "driver/target.hpp"
#include "engines/ibverbs/buffer_config.hpp"
#include "simulation.hpp"
#include "support/topology.hpp"

namespace {

using namespace lpf::test;
using lpf::Pid;

/// The send buffer of one put of 8 bytes.
constexpr std::size_t one_put = 24;

bool is_all_correct = true;

Counts count_messages(const std::vector<lpf::TopologyLocation>& locations, const Traffic& traffic,
                      const SimulationOptions& options = {}) {
  const Counts counts = simulate_exchange(locations, traffic, options);
  is_all_correct &= counts.is_correct;
  return counts;
}

std::size_t no_traffic(Pid /*from*/, Pid /*to*/) { return 0; }
std::size_t all_to_one(Pid /*from*/, Pid to) { return to == 0 ? one_put : 0; }
std::size_t all_to_all(Pid /*from*/, Pid /*to*/) { return one_put; }

void count_flat(Pid nprocs) {
  const auto locations = make_hosts(nprocs, 1);
  const std::array<std::pair<const char*, Traffic>, 4> patterns{{
      {"empty", no_traffic},
      {"ring", [=](Pid from, Pid to) { return to == (from + 1) % nprocs ? one_put : 0; }},
      {"all-to-one", all_to_one},
      {"all-to-all", all_to_all},
  }};
  fmt::print("\n=== {} processes ===\n", nprocs);
  for (const auto& [name, traffic] : patterns) {
    const Counts counts = count_messages(locations, traffic);
    bench::print_result(fmt::format("{}: rounds", name), counts.round_count,
                        bench::at_most(std::log2(nprocs)));
    bench::print_result(fmt::format("{}: messages per process", name),
                        static_cast<double>(counts.max_sent_count),
                        bench::at_most(3 * std::log2(nprocs)));
    // A large message to the next process and one from the previous may add two connections.
    const auto pinned =
        lpf::verbs::BufferConfig(nprocs, SIZE_MAX).get_registered_size(counts.max_peer_count + 2);
    bench::print_result(fmt::format("{}: MiB that ibverbs pins for itself", name),
                        static_cast<double>(pinned) / lpf::mebibyte, bench::at_most(64));
  }
  bench::print_result("idle bytes per peer",
                      static_cast<double>(measure_idle_size(locations)) / nprocs,
                      bench::at_most(256));
}

void count_hosts(Pid hosts) {
  fmt::print("\n=== {} hosts, all-to-all: network messages per host ===\n", hosts);
  const auto alone = static_cast<double>(
      count_messages(make_hosts(hosts, 1), all_to_all).max_remote_count_per_host);
  for (const Pid each : {1, 4, 16, 64}) {
    const Counts counts = count_messages(make_hosts(hosts, each), all_to_all);
    bench::print_result(fmt::format("{} processes each, of which one sends at most {}", each,
                                    counts.max_remote_count_per_process),
                        static_cast<double>(counts.max_remote_count_per_host),
                        bench::at_most(alone));
  }
}

struct Machine {
  /// Of one host, in hwloc's synthetic format.
  const char* topology;
  Pid processes_per_host;
  Pid host_count;
};

std::vector<lpf::TopologyLocation> find_locations(const Machine& machine) {
  setenv("HWLOC_SYNTHETIC", machine.topology, 1);
  std::vector<unsigned> cpus(machine.processes_per_host);
  std::iota(cpus.begin(), cpus.end(), 0);
  const auto bindings = lpf::compute_bindings(cpus, lpf::BindingPolicy::compact, cpus.size());
  auto locations = make_hosts(machine.host_count, machine.processes_per_host);
  for (Pid pid = 0; pid < locations.size(); ++pid)
    locations[pid].domain = bindings[pid % cpus.size()].domain;
  return locations;
}

void count_shared_memory(const Machine& machine) {
  const auto locations = find_locations(machine);
  const auto nprocs = static_cast<Pid>(locations.size());
  const auto side = static_cast<Pid>(std::lround(std::cbrt(nprocs)));
  const auto six_neighbors = [=](Pid from, Pid to) {
    const Pid distance = std::min((to + nprocs - from) % nprocs, (from + nprocs - to) % nprocs);
    return distance == 1 || distance == side || distance == side * side ? one_put : 0;
  };
  fmt::print("\n=== {} processes: {} x \"{}\" ===\n", nprocs, machine.host_count, machine.topology);
  constexpr auto row = "  {:<22}{:>8}{:>12}{:>14}{:>14}{:>14}{:>14}\n";
  fmt::print(row, "", "rounds", "messages", "cache lines", "cross-domain", "mailbox KiB",
             "queue pairs");
  fmt::print(row, "", "", "per process", "per host", "per host", "per host", "per host");
  const auto print_row = [&](const char* name, const Traffic& traffic, SimulationOptions options) {
    // The size of a queue's first segments, where the simulation has the memory for it.
    if (machine.host_count == 1) options.first_segment_size = 512;
    const Counts counts = count_messages(locations, traffic, options);
    fmt::print(
        row, name, counts.round_count, counts.max_sent_count,
        counts.line_count / machine.host_count, counts.cross_domain_line_count / machine.host_count,
        counts.max_mailbox_size_per_host / lpf::kibibyte, counts.max_connection_count_per_host);
  };
  print_row("empty", no_traffic, {});
  if (machine.host_count == 1)
    print_row("empty, if direct", no_traffic, {{.direct_peer_count = nprocs}});
  print_row("six neighbours", six_neighbors, {});
  print_row("all-to-one", all_to_one, {});
  print_row("allreduce", all_to_all, {.has_equal_contents = true});
  if (machine.host_count == 1) print_row("all-to-all", all_to_all, {});
}

}  // namespace

int main() {
  for (const Machine& machine :
       {Machine{"pack:1 l3:2 core:8 pu:1", 16, 1}, Machine{"pack:1 l3:8 core:8 pu:1", 64, 1},
        Machine{"pack:2 l3:16 core:8 pu:1", 256, 1}, Machine{"pack:1 l3:8 core:8 pu:1", 64, 64}})
    count_shared_memory(machine);
  for (const Pid nprocs : {64, 512, 4096}) count_flat(nprocs);
  for (const Pid hosts : {2, 16, 64}) count_hosts(hosts);
  fmt::print("\n=== A run of a six-neighbour plan ===\n");
  for (const Pid extent : {3, 16}) {
    const Counts counts = simulate_grid_plan(extent);
    is_all_correct &= counts.is_correct;
    fmt::print("  {} processes: {} messages per process\n", extent * extent * extent,
               counts.max_sent_count);
  }
  if (!is_all_correct) fmt::print("FAILED: an exchange delivered wrong data\n");
  return is_all_correct ? 0 : 1;
}
