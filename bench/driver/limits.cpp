// lpf-bench --limits.

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>

#include "launch.hpp"
#include "limits/traffic.h"
#include "measure.hpp"
#include "modes.hpp"
#include "support/affinity.hpp"
#include "target.hpp"

namespace bench {
namespace {

/// The accuracy of the kernel's count of resident pages.
constexpr double negligible_kib = 256;

constexpr Target linear_scaling = at_most(15);

std::vector<double> get_column(const Rows& rows, size_t index) {
  std::vector<double> values;
  for (const auto& row : rows) values.push_back(row.at(index));
  return values;
}

double get_median_result(const Rows& rows) { return compute_median(get_column(rows, 0)); }

/// Runs the two jobs alternately, and returns the median result of each.
std::pair<double, double> compare_jobs(const Job& first, const Job& second, unsigned round_count) {
  Rows rows;
  for (unsigned round = 0; round < round_count; ++round) {
    rows.push_back({get_median_result(run_job(first, "result")),
                    get_median_result(run_job(second, "result"))});
  }
  return {compute_median(get_column(rows, 0)), compute_median(get_column(rows, 1))};
}

const char* get_operation_name(bool is_get) { return is_get ? "gets" : "puts"; }

class EngineLimits {
 public:
  EngineLimits(const Options& options, const Contender& engine)
      : options_(options), engine_(engine.name), uses_mpi_(engine.spans_hosts) {}

  void measure_oversubscription() const {
    constexpr unsigned process_count = 16;
    const auto cpus = lpf::find_cpus().allowed;
    if (cpus.size() < 2 || !options_.hosts.empty()) {
      fmt::print("  Skipped {} processes on 2 CPUs: that takes one host with two\n", process_count);
      return;
    }
    const Job lpf_job{"limits-lpf", engine_, process_count, "", {}, {"oversubscription"}};
    const Job peer_job =
        uses_mpi_ ? Job{"barrier-mpi", engine_, process_count, "", {}, {}}
                  : Job{"barrier-pthread", "", 1, "", {}, {std::to_string(process_count)}};
    lpf::set_affinity({cpus[0], cpus[1]});
    const auto [seconds, peer_seconds] =
        compare_jobs(lpf_job, peer_job, std::min(options_.round_count, 3U));
    lpf::set_affinity(cpus);
    print_result(fmt::format("{} processes on 2 CPUs: {:.0f} us / {:.0f} us of {}", process_count,
                             seconds * 1e6, peer_seconds * 1e6,
                             uses_mpi_ ? "a yielding MPI barrier" : "pthread_barrier_wait"),
                 seconds / peer_seconds, at_most(uses_mpi_ ? 3 : 1.5));
  }

  /// The speed-up from aggregating messages between hosts.
  void measure_all_to_all() const {
    if (engine_ != "hybrid" || options_.hosts.empty()) return;
    const Job lpf_job{"limits-lpf",   engine_, options_.process_count,
                      options_.hosts, {},      {"all-to-all"}};
    Job peer_job = lpf_job;
    peer_job.engine = "mpimsg";
    const auto [seconds, peer_seconds] = compare_jobs(lpf_job, peer_job, options_.round_count);
    print_result(fmt::format("all-to-all of 8 bytes: {:.0f} us of mpimsg / {:.0f} us",
                             peer_seconds * 1e6, seconds * 1e6),
                 peer_seconds / seconds, at_least(2));
  }

  void measure_waiting() const {
    print_result("percent of a CPU, waiting one second",
                 100 * get_median_result(run_measurement("waiting")), at_most(uses_mpi_ ? 5 : 2));
  }

  void measure_queue_memory() const {
    double reserved_bytes = 0;
    for (const size_t count : {100'000, 2'000'000}) {
      for (const bool is_get : {false, true}) {
        const Rows rows = run_measurement("queue", {count, 8, is_get, scattered});
        reserved_bytes = std::max(reserved_bytes, std::ranges::max(get_column(rows, 0)));
        print_result(fmt::format("bytes per message in flight, {} {} of 8 bytes", count,
                                 get_operation_name(is_get)),
                     std::ranges::max(get_column(rows, 1)) / static_cast<double>(count),
                     at_most(uses_mpi_ ? 64 : 48));
      }
    }
    print_result("KiB resident after reserving those queues", reserved_bytes / 1024,
                 at_most(negligible_kib));
  }

  void measure_scaling() const {
    // Both counts of the large messages overflow the caches, so that copying itself is linear.
    for (const Cell cell :
         {Cell{0, 10'000, 8}, Cell{1, 10'000, 8}, Cell{0, 1000, 16384}, Cell{1, 1000, 16384}}) {
      for (const auto& [pattern, name] : {std::pair{scattered, "scattered"},
                                          {overlapping, "all overlapping"},
                                          {all_to_one, "all with one process"}}) {
        const Rows rows =
            run_measurement("messages", {cell.count, cell.size, cell.kind == get_cell, pattern});
        print_result(fmt::format("time at 10x {} {} of {} bytes, {}", cell.count,
                                 get_operation_name(cell.kind == get_cell), cell.size, name),
                     get_median_result(rows), linear_scaling);
      }
    }
    constexpr size_t slots = 10'000;
    print_result(fmt::format("time at 10x {} slots", slots),
                 get_median_result(run_measurement("slots", {slots})), linear_scaling);
  }

  void measure_leaks() const {
    constexpr size_t cycles = 5000;
    for (const char* call : {"exec", "rehook", "register"}) {
      // Each process prints its resource usage twice, after its pid.
      std::map<double, Rows> rows_by_pid;
      for (const auto& row : run_measurement(call, {cycles})) rows_by_pid[row.at(0)].push_back(row);
      const auto print_growth = [&](const char* label, size_t index, double unit, double bound) {
        double max_growth = std::numeric_limits<double>::lowest();
        for (const auto& [pid, rows] : rows_by_pid) {
          max_growth = std::max(max_growth, rows.at(1).at(index) - rows.at(0).at(index));
        }
        print_result(fmt::format("{} gained over {} {} cycles", label, cycles, call),
                     max_growth / unit, at_most(bound));
      };
      print_growth("KiB", 1, 1024, negligible_kib);
      print_growth("threads", 2, 1, 0);
      print_growth("descriptors", 3, 1, 0);
    }
  }

 private:
  [[nodiscard]] Rows run_measurement(const char* name,
                                     const std::vector<size_t>& parameters = {}) const {
    Job job{"limits-lpf", engine_, options_.process_count, options_.hosts, {}, {name}};
    for (const size_t parameter : parameters) job.arguments.push_back(std::to_string(parameter));
    return run_job(job, "result");
  }

  const Options& options_;
  std::string_view engine_;
  bool uses_mpi_;
};

}  // namespace

void measure_limits(const Options& options) {
  for (const Contender* engine : options.contenders) {
    if (!engine->options.empty()) continue;
    fmt::print("\n=== {}; {} processes ===\n", engine->name, options.process_count);
    const EngineLimits limits(options, *engine);
    limits.measure_oversubscription();
    limits.measure_all_to_all();
    limits.measure_waiting();
    limits.measure_queue_memory();
    limits.measure_scaling();
    limits.measure_leaks();
  }
}

}  // namespace bench
