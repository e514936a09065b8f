// The default mode of lpf-bench: times, ratios and targets for each cell.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "measure.hpp"
#include "modes.hpp"
#include "samples.hpp"
#include "target.hpp"

namespace bench {
namespace {

/// A value without samples. It propagates to every value computed from it.
constexpr double missing = std::numeric_limits<double>::quiet_NaN();

constexpr std::string_view best_peer = "best peer";

/// The time of one contender, or of the best peer, divided by that of another.
struct Ratio {
  std::string_view numerator, denominator;
};

class Medians {
 public:
  Medians(const Options& options, const LatencyClass& latency_class)
      : options_(options), latency_class_(latency_class) {}

  [[nodiscard]] double get_seconds(std::string_view name, const Cell& cell) const {
    if (name != best_peer) return compute_median(latency_class_.get_times(name, cell));
    double best = missing;
    for (const Contender* contender : options_.contenders) {
      if (contender->role != Role::peer) continue;
      const double time = compute_median(latency_class_.get_times(contender->name, cell));
      if (std::isnan(time)) return missing;  // It might have been the best.
      best = std::fmin(best, time);
    }
    return best;
  }

  [[nodiscard]] double get_ratio(Ratio ratio, const Cell& cell) const {
    return get_seconds(ratio.numerator, cell) / get_seconds(ratio.denominator, cell);
  }

  [[nodiscard]] double get_geometric_mean(Ratio ratio, const std::string& group) const {
    const auto cells = expand_cells(group);
    double log_sum = 0;
    for (const Cell& cell : cells) log_sum += std::log(get_ratio(ratio, cell));
    return std::exp(log_sum / static_cast<double>(cells.size()));
  }

  [[nodiscard]] double get_max_ratio(Ratio ratio, const std::string& group) const {
    double max_ratio = 0;
    for (const Cell& cell : expand_cells(group)) {
      if (std::isnan(get_ratio(ratio, cell))) return missing;
      max_ratio = std::max(max_ratio, get_ratio(ratio, cell));
    }
    return max_ratio;
  }

 private:
  const Options& options_;
  const LatencyClass& latency_class_;
};

/// Prints a table's row, with `format_entry(column)` for each column.
template <typename Column, typename Formatter>
void print_row(std::string_view label, const std::vector<Column>& columns, Formatter format_entry) {
  fmt::print("{:<20}", label);
  for (const Column& column : columns) fmt::print(" {:>17}", format_entry(column));
  fmt::print("\n");
}

std::string format_value(double value) {
  if (std::isnan(value)) return "-";
  return fmt::format("{:.{}f}", value, value < 1 ? 3 : value < 10 ? 2 : value < 100 ? 1 : 0);
}

void print_times(const Options& options, const LatencyClass& latency_class,
                 const Medians& medians) {
  const auto& columns = options.contenders;
  fmt::print("\nMicroseconds per superstep (median)\n");
  print_row("", columns,
            [](const Contender* contender) -> std::string_view { return contender->name; });
  for (const Cell& cell : options.cells) {
    print_row(format_cell(cell), columns, [&](const Contender* contender) {
      return format_value(medians.get_seconds(contender->name, cell) * 1e6);
    });
  }
  print_row("fewest samples", columns, [&](const Contender* contender) {
    size_t min_sample_count = latency_class.samples.size();
    for (const Cell& cell : options.cells) {
      min_sample_count =
          std::min(min_sample_count, latency_class.get_times(contender->name, cell).size());
    }
    return min_sample_count;
  });
}

void print_ratios(const Options& options, const Medians& medians) {
  std::vector<Ratio> columns{{best_peer, "floor"}};
  for (const Contender* contender : options.contenders) {
    if (contender->role == Role::library) columns.push_back({contender->name, contender->engine});
    if (contender->name.starts_with("coll@")) columns.push_back({contender->name, "mpi"});
    if (contender->name.starts_with("plan")) columns.push_back({"persistent", contender->name});
    if (contender->role != Role::engine) continue;
    columns.push_back({best_peer, contender->name});
    if (contender->spans_hosts) columns.push_back({"packed", contender->name});
    columns.push_back({contender->name, "floor"});
  }
  std::erase_if(columns, [&](Ratio ratio) {
    return std::ranges::all_of(options.cells, [&](const Cell& cell) {
      return std::isnan(medians.get_ratio(ratio, cell));
    });
  });
  if (columns.empty()) return;

  fmt::print("\nRatios of times\n");
  print_row("", columns, [](Ratio ratio) { return ratio.numerator; });
  print_row("", columns, [](Ratio ratio) { return fmt::format("/ {}", ratio.denominator); });
  for (const Cell& cell : options.cells) {
    print_row(format_cell(cell), columns,
              [&](Ratio ratio) { return format_value(medians.get_ratio(ratio, cell)); });
  }
  for (const std::string group : {"small", "large", "all", "nonempty", "patterns", "collective"}) {
    const Cell last = expand_cells(group).back();
    if (std::ranges::find(options.cells, last) == options.cells.end()) continue;
    print_row("geomean, " + group, columns,
              [&](Ratio ratio) { return format_value(medians.get_geometric_mean(ratio, group)); });
  }
}

void print_targets(const Options& options, const Medians& medians) {
  const bool is_local_open_mpi = options.hosts.empty() && BENCH_OPEN_MPI;
  bool targets_apply = options.process_count == 2 && is_local_open_mpi;
  const bool all_peers_ran = std::ranges::all_of(expand_contenders("peers"), [&](auto* peer) {
    return std::ranges::count(options.contenders, peer) != 0;
  });
  std::string_view heading =
      "\nTargets (an evaluation needs one host, Open MPI, every peer concerned and, except for "
      "patterns, two processes)\n";
  const auto print_target = [&](std::string_view statistic, Ratio ratio, const std::string& group,
                                double value, Target target) {
    if (std::isnan(value)) return;
    fmt::print("{}", std::exchange(heading, ""));
    print_result(fmt::format("{} / {}, {} of {} cells", ratio.numerator, ratio.denominator,
                             statistic, group),
                 value, target,
                 targets_apply && (all_peers_ran || (ratio.numerator != best_peer &&
                                                     ratio.denominator != best_peer)));
  };
  const auto print_mean_target = [&](Ratio ratio, const std::string& group, Target target) {
    print_target("geomean", ratio, group, medians.get_geometric_mean(ratio, group), target);
  };
  const auto print_max_target = [&](Ratio ratio, const std::string& group, double bound) {
    print_target("worst", ratio, group, medians.get_max_ratio(ratio, group), at_most(bound));
  };

  constexpr double speedup = 2;
  constexpr double max_floor_ratio = 1.15;
  for (const std::string_view engine : {"pthread", "hybrid"}) {
    if (medians.get_geometric_mean({best_peer, "floor"}, "small") < speedup * max_floor_ratio) {
      // The floor itself is too close to the best peer for that speed-up.
      print_mean_target({engine, "floor"}, "small", at_most(max_floor_ratio));
    } else {
      print_mean_target({best_peer, engine}, "small", at_least(speedup));
    }
    print_max_target({engine, best_peer}, "small", 1);
  }
  print_mean_target({best_peer, "hybrid-alloc"}, "small", at_least(speedup));
  print_max_target({"hybrid-alloc", "floor"}, "large", 1.1);
  print_max_target({"hybrid", "fence-user"}, "large", 1.05);
  print_mean_target({"hybrid-N1", "pthread"}, "all", at_most(1.1));
  print_max_target({"pthread", "floor"}, "large", 1.1);
  print_mean_target({"packed", "mpimsg"}, "all", at_least(1.5));
  print_max_target({"mpimsg", "packed"}, "all", 1);
  print_mean_target({"packed", "mpirma"}, "small", at_least(1));
  print_mean_target({"fence-user", "mpirma"}, "small", at_least(6));
  print_max_target({"mpirma", "fence-user"}, "large", 1.05);
  for (const Ratio ratio :
       {Ratio{"plan@pthread", "pthread"}, {"plan-alloc@hybrid", "hybrid-alloc"}}) {
    print_mean_target({"persistent", ratio.numerator}, "nonempty", at_least(speedup));
    print_max_target({ratio.numerator, "persistent"}, "nonempty", 1);
    print_max_target(ratio, "nonempty", 1);
  }
  print_max_target({"plan@mpimsg", "persistent"}, "nonempty", 1.05);
  print_max_target({"plan@mpimsg", "mpimsg"}, "nonempty", 1);
  for (const Cell& cell : expand_cells("nonempty")) {
    const auto get_excess = [&](const char* name) {
      return medians.get_seconds(name, cell) - medians.get_seconds("plan@pthread", cell);
    };
    print_target("runs to pay off", {"capture@pthread", "pthread"}, format_cell(cell),
                 std::abs(get_excess("capture@pthread")) / std::max(get_excess("pthread"), 0.0),
                 at_most(20));
  }
  // These targets apply to two hosts, where MPI also uses TCP.
  if (!options.hosts.empty()) {
    targets_apply = options.process_count == 2;
    print_mean_target({"packed", "ofi"}, "all", at_least(1.5));
    print_max_target({"plan@ofi", "persistent"}, "nonempty", 1.05);
    print_max_target({"plan@ofi", "ofi"}, "nonempty", 1);
    targets_apply = false;
  }

  for (const std::string_view engine : library_engines) {
    const auto get_name = [&](const char* library) {
      return fmt::format("{}@{}", library, engine);
    };
    print_mean_target({get_name("bsp"), engine}, "small", at_most(1.3));
    print_max_target({get_name("hp"), engine}, "large", 1.1);
    print_max_target({get_name("send"), get_name("bsp")}, "put:4096x8", 1.5);
    print_mean_target({get_name("cpp"), engine}, "all", at_most(1.05));
    print_max_target({get_name("cpp"), engine}, "all", 1.05);
    print_max_target({get_name("trace"), engine}, "empty", 2);
    print_max_target({get_name("debug"), engine}, "small", 3);
    const auto get_cell_seconds = [&](const char* cell) {
      return medians.get_seconds(get_name("coll"), expand_cells(cell).front());
    };
    print_target("two supersteps", {get_name("coll"), "empty"}, "allreduce:8",
                 get_cell_seconds("allreduce:8") / 2 / get_cell_seconds("empty"), at_most(1.3));
    print_mean_target({"mpi", get_name("coll")}, "allreduce:8", at_least(speedup));
  }
  print_mean_target({"coll@pthread", "mpi"}, "collective", at_most(1));
  print_mean_target({"coll@mpimsg", "mpi"}, "large-collective", at_most(1.1));
  print_max_target({"coll@mpimsg", "mpi"}, "large-collective", 1.1);

  targets_apply = is_local_open_mpi;
  print_mean_target({best_peer, "pthread"}, "patterns", at_least(speedup));
  print_mean_target({best_peer, "hybrid"}, "patterns", at_least(speedup));
}

}  // namespace

void time_cells(const Options& options) {
  const std::vector<Sample> samples = collect_samples(options);
  size_t used_count = 0;
  for (const LatencyClass& latency_class : classify_by_latency(samples)) {
    const double latency = latency_class.get_median_latency();
    fmt::print("\n=== {} processes{}; {}; {} samples ===\n", options.process_count,
               options.has_gaps ? "; gaps" : "",
               latency > 0
                   ? fmt::format("a cache line crosses between CPUs in {:.0f} ns", latency * 1e9)
                   : "distance between CPUs not timed",
               latency_class.samples.size());
    const Medians medians(options, latency_class);
    print_times(options, latency_class, medians);
    print_ratios(options, medians);
    print_targets(options, medians);
    used_count += latency_class.samples.size();
  }
  fmt::print("\n{} of {} samples left out: the distance changed or was rare.\n",
             samples.size() - used_count, samples.size());
}

}  // namespace bench
