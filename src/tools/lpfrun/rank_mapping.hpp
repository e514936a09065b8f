#pragma once

#include <numeric>

#include "support/settings.hpp"
#include "tools/lpfrun/run_options.hpp"

namespace lpf::tools {

using Counts = std::vector<unsigned>;

/// How the processes of a hybrid job become MPI ranks.
struct RankMapping {
  Counts thread_counts;  ///< By rank.
  unsigned ranks_per_node = 1;
  Hosts hosts;  ///< With a slot for each rank; empty without a host list.
  bool is_in_slurm = false;
};

/// Slurm's notation: "4(x2),3" is 4, 4, 3. Throws std::invalid_argument.
[[nodiscard]] inline Counts parse_counts(std::string_view text) {
  const auto parse_or_zero = [](std::string_view digits) {
    return parse_number<unsigned>(digits).value_or(0);
  };
  Counts counts;
  for (size_t start = 0; start <= text.size();) {
    const std::string_view item = text.substr(start, text.find(',', start) - start);
    const size_t suffix = item.ends_with(')') ? item.find("(x") : item.npos;
    const unsigned count = parse_or_zero(item.substr(0, suffix));
    const unsigned repeat_count =
        suffix == item.npos ? 1 : parse_or_zero(item.substr(suffix + 2, item.size() - suffix - 3));
    if (count == 0 || count > max_process_count || repeat_count == 0 ||
        repeat_count > max_process_count - counts.size()) {
      reject_input("'{}' is not a list of counts like 4(x2),3", text);
    }
    counts.insert(counts.end(), repeat_count, count);
    start += item.size() + 1;
  }
  return counts;
}

[[nodiscard]] inline std::string format_counts(const Counts& counts) {
  std::string text;
  for (size_t start = 0, end = 0; start < counts.size(); start = end) {
    while (end < counts.size() && counts[end] == counts[start]) ++end;
    text += fmt::format("{}{}", start == 0 ? "" : ",", counts[start]);
    if (end - start > 1) text += fmt::format("(x{})", end - start);
  }
  return text;
}

/// Empty if the variable is not set.
inline Counts read_slurm_counts(const Environment& environment, const std::string& name) {
  if (!environment.contains(name)) return {};
  return call_with_error_prefix(name + ": ", [&] { return parse_counts(environment.at(name)); });
}

/// Round-robin, within `limits` if there is one for each part and their sum is at least `total`.
inline Counts distribute_evenly(unsigned total, unsigned part_count, Counts limits = {}) {
  limits.resize(part_count);
  const bool has_limits = std::ranges::count(limits, 0U) == 0 &&
                          std::accumulate(limits.begin(), limits.end(), 0ULL) >= total;
  Counts counts(part_count);
  for (unsigned part = 0; total > 0; part = (part + 1) % part_count) {
    if (has_limits && counts[part] == limits[part]) continue;
    ++counts[part];
    --total;
  }
  return counts;
}

/// Round-robin, regardless of the hosts' slot counts.
inline Hosts assign_nodes_to_hosts(Hosts hosts, unsigned node_count, unsigned ranks_per_node) {
  hosts.resize(std::min<size_t>(hosts.size(), node_count));
  const Counts node_counts = distribute_evenly(node_count, hosts.size());
  for (size_t i = 0; i < hosts.size(); ++i) hosts[i].slot_count = node_counts[i] * ranks_per_node;
  return hosts;
}

/// Calls `count_sockets` only if the mapping depends on it. Throws std::invalid_argument.
[[nodiscard]] inline RankMapping compute_rank_mapping(const RunOptions& run,
                                                      const Environment& environment,
                                                      unsigned (*count_sockets)()) {
  const Counts tasks = read_slurm_counts(environment, "SLURM_NTASKS");
  RankMapping mapping;
  mapping.is_in_slurm = !tasks.empty();
  unsigned process_count = run.process_count != 0 ? run.process_count : count_slots(run.hosts);
  unsigned node_count = run.node_count;
  std::string rank_unit = run.process_per;
  if (mapping.is_in_slurm) {
    const Counts job_nodes = read_slurm_counts(environment, "SLURM_JOB_NUM_NODES");
    const unsigned max_node_count = job_nodes.empty() ? 1 : job_nodes.front();
    process_count = process_count == 0 ? tasks.front() : std::min(process_count, tasks.front());
    node_count = node_count == 0 ? max_node_count : std::min(node_count, max_node_count);
    if (rank_unit.empty() && max_node_count > 1) rank_unit = "socket";
  }
  process_count = std::max(process_count, 1U);
  if (node_count == 0 && !rank_unit.empty()) node_count = run.hosts.size();
  const bool uses_slots = node_count == 0 || run.hosts.empty();
  node_count = node_count == 0 ? process_count : std::min(node_count, process_count);

  const Counts counts_by_node = distribute_evenly(
      process_count, node_count, read_slurm_counts(environment, "SLURM_TASKS_PER_NODE"));
  // Launchers start the same number of ranks on every node.
  mapping.ranks_per_node = std::ranges::min(counts_by_node);
  if (rank_unit != "core") {
    const unsigned requested_count =
        rank_unit == "socket" ? count_sockets() : parse_number<unsigned>(rank_unit).value_or(1);
    mapping.ranks_per_node = std::min(mapping.ranks_per_node, requested_count);
  }
  for (const unsigned count : counts_by_node) {
    std::ranges::copy(distribute_evenly(count, mapping.ranks_per_node),
                      std::back_inserter(mapping.thread_counts));
  }
  if (const unsigned count = std::ranges::max(mapping.thread_counts); count > max_threads) {
    reject_input("{} threads in a rank exceed the limit of {}; raise -N or -process-per", count,
                 max_threads);
  }
  mapping.hosts =
      uses_slots ? run.hosts : assign_nodes_to_hosts(run.hosts, node_count, mapping.ranks_per_node);
  return mapping;
}

}  // namespace lpf::tools
