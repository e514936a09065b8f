#include "transport/rail_plan.hpp"

#include <algorithm>
#include <bit>
#include <climits>
#include <map>
#include <set>
#include <tuple>

#include "support/error.hpp"

namespace lpf {
namespace {

/// Further ones would keep the next kind from being tried.
constexpr std::size_t max_fallback_count_per_kind = 2;

using Ranks = std::vector<RankDevices>;

std::vector<unsigned> find_devices(const RankDevices& rank, const std::string& kind) {
  std::vector<unsigned> indices;
  for (unsigned index = 0; index < rank.devices.size(); ++index) {
    if (rank.devices[index].kind == kind) indices.push_back(index);
  }
  return indices;
}

/// The first device of rank 0 for each kind that all ranks have.
std::vector<const NetworkDevice*> find_common_kinds(const Ranks& ranks) {
  std::vector<const NetworkDevice*> kinds;
  std::set<std::string> names;
  for (const NetworkDevice& device : ranks.front().devices) {
    if (names.insert(device.kind).second) kinds.push_back(&device);
  }
  for (std::size_t rank = 1; rank < ranks.size(); ++rank) {
    const NetworkDevice* best = kinds.at(0);
    std::erase_if(kinds, [&](auto* each) { return find_devices(ranks[rank], each->kind).empty(); });
    if (kinds.empty()) {
      throw CollectiveError(fmt::format(
          "process {} has no provider in common with the others: it has [{}], and they have [{}]; "
          "configure the same provider, link layer and address type on all hosts",
          ranks[rank].first_rank, ranks[rank].devices.at(0).kind, best->kind));
    }
  }
  return kinds;
}

/// Higher for devices that are more likely to be on one network.
int compute_similarity(const NetworkDevice& first, const NetworkDevice& second) {
  if (first.subnet == second.subnet) return INT_MAX;
  const auto [left, right] = std::ranges::mismatch(first.address, second.address);
  if (left == first.address.end() || right == second.address.end()) return 0;
  return static_cast<int>(left - first.address.begin()) * CHAR_BIT +
         std::countl_zero(static_cast<std::uint8_t>(*left ^ *right));
}

struct Candidate {
  RailDevices devices;
  /// Unlikely to work, or to add bandwidth; it is tried only alone.
  bool is_fallback = false;
  /// Its addresses do not tell the hosts apart.
  bool is_ambiguous = false;
};

/// Appends a device of `rank` to each of `candidates`, which stand for the devices of `reference`.
/// The most similar pairs are matched first. A rank with fewer devices uses some of them again.
void match_devices(const RankDevices& reference, const RankDevices& rank, const std::string& kind,
                   std::vector<Candidate>& candidates) {
  const std::vector<unsigned> reference_indices = find_devices(reference, kind);
  std::vector<std::tuple<int, std::size_t, unsigned>> pairs;
  for (const unsigned index : find_devices(rank, kind)) {
    for (std::size_t rail = 0; rail < candidates.size(); ++rail) {
      const NetworkDevice& device = reference.devices[reference_indices[rail]];
      pairs.emplace_back(-compute_similarity(device, rank.devices[index]), rail, index);
    }
  }
  std::ranges::sort(pairs);
  std::vector<bool> is_matched(candidates.size());
  std::vector<std::size_t> use_counts(rank.devices.size());
  for (std::size_t round = 0; std::ranges::count(is_matched, false) > 0; ++round) {
    for (const auto& [distance, rail, index] : pairs) {
      const bool is_routed = distance != -INT_MAX;
      // On the second use, a device in the right subnet is better than an even distribution.
      if (is_matched[rail] || use_counts[index] > round ||
          (is_routed && round > 0 && round < candidates.size())) {
        continue;
      }
      is_matched[rail] = true;
      ++use_counts[index];
      candidates[rail].devices.push_back(index);
      // Without a rate, it may be a tunnel through another interface.
      if (is_routed && (round > 0 || rank.devices[index].rate == 0))
        candidates[rail].is_fallback = true;
    }
  }
}

/// As a bridge for containers has, which every host gives the same address.
bool has_ambiguous_address(const Ranks& ranks, const RailDevices& devices) {
  std::map<std::string_view, std::string_view> hosts;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const std::string& address = ranks[rank].devices[devices[rank]].address;
    const std::string& host = ranks[rank].host_name;
    if (!address.empty() && hosts.emplace(address, host).first->second != host) return true;
  }
  return false;
}

std::uint64_t get_min_rate(const Ranks& ranks, const RailDevices& devices) {
  std::uint64_t rate = UINT64_MAX;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank)
    rate = std::min(rate, ranks[rank].devices[devices[rank]].rate);
  return rate;
}

std::vector<Candidate> find_candidates(const Ranks& ranks, const std::string& kind) {
  const auto reference = std::ranges::max_element(
      ranks, {}, [&](const RankDevices& rank) { return find_devices(rank, kind).size(); });
  std::vector<Candidate> candidates(find_devices(*reference, kind).size());
  Candidate first_devices;
  for (const RankDevices& rank : ranks) {
    match_devices(*reference, rank, kind, candidates);
    first_devices.devices.push_back(find_devices(rank, kind).front());
  }
  // Routers may connect the best devices of all ranks, whatever their addresses.
  std::erase_if(candidates, [&](const Candidate& each) {
    return each.is_fallback && each.devices == first_devices.devices;
  });
  if (std::ranges::count(candidates, first_devices.devices, &Candidate::devices) == 0)
    candidates.push_back(first_devices);
  std::set<std::string> ports;
  for (Candidate& candidate : candidates) {
    const unsigned index = candidate.devices[reference - ranks.begin()];
    candidate.is_ambiguous = has_ambiguous_address(ranks, candidate.devices);
    candidate.is_fallback = candidate.is_fallback || candidate.is_ambiguous ||
                            !ports.insert(reference->devices[index].port).second;
  }
  std::ranges::stable_sort(candidates, {}, [&](const Candidate& each) {
    return std::pair(each.is_ambiguous, each.is_fallback && each.devices != first_devices.devices);
  });
  return candidates;
}

}  // namespace

std::vector<RailGroup> plan_rails(const Ranks& ranks, std::size_t max_rail_count) {
  // By priority, whether it is a fallback, and descending rate; equal keys stay in order.
  std::multimap<std::tuple<unsigned, bool, std::uint64_t>, RailGroup> groups;
  for (const NetworkDevice* best : find_common_kinds(ranks)) {
    std::map<std::uint64_t, RailGroup*> open_groups;
    std::size_t fallback_count = 0;
    for (auto& [devices, is_fallback, is_ambiguous] : find_candidates(ranks, best->kind)) {
      if (is_fallback && ++fallback_count > max_fallback_count_per_kind) continue;
      const std::uint64_t rate = get_min_rate(ranks, devices);
      RailGroup* group = is_fallback ? nullptr : open_groups[rate];
      if (group == nullptr || group->size() == max_rail_count) {
        group = &groups.insert({{best->priority, is_fallback, UINT64_MAX - rate}, {}})->second;
        if (!is_fallback) open_groups[rate] = group;
      }
      group->push_back(std::move(devices));
    }
  }
  std::vector<RailGroup> ordered;
  ordered.reserve(groups.size());
  for (auto& [key, group] : groups) ordered.push_back(std::move(group));
  return ordered;
}

std::vector<RailAssignment> assign_rails(const std::vector<ProcessLocality>& processes,
                                         unsigned rail_count) {
  const auto is_local = [](const ProcessLocality& process, unsigned rail) {
    return process.local_rails == 0 || (process.local_rails >> rail & 1) != 0;
  };
  // By host and rail: the processes for which it is primary.
  std::vector<Pid> loads(processes.size() * rail_count);
  std::vector<RailAssignment> assignments;
  for (const ProcessLocality& process : processes) {
    Pid* host_loads = &loads[std::size_t{process.host} * rail_count];
    const auto get_cost = [&](unsigned rail) {
      return std::pair(!is_local(process, rail), host_loads[rail]);
    };
    std::uint8_t primary = 0;
    for (unsigned rail = 1; rail < rail_count; ++rail) {
      if (get_cost(rail) < get_cost(primary)) primary = rail;
    }
    ++host_loads[primary];
    assignments.push_back({{primary}, 1});
  }
  for (std::size_t pid = 0; pid < processes.size(); ++pid) {
    auto& [rails, count] = assignments[pid];
    const Pid* host_loads = &loads[std::size_t{processes[pid].host} * rail_count];
    for (const bool must_be_local : {true, false}) {
      for (unsigned step = 1; step < rail_count && count < max_stripe_count; ++step) {
        const unsigned rail = (rails[0] + step) % rail_count;
        if (is_local(processes[pid], rail) == must_be_local &&
            (must_be_local || host_loads[rail] == 0)) {
          rails[count++] = rail;
        }
      }
    }
  }
  return assignments;
}

}  // namespace lpf
