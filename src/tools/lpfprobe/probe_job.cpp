// The job that lpfprobe starts.

#include <cmath>
#include <numeric>

#if LPF_HAVE_JSON
#include <nlohmann/json.hpp>
#endif

#include "cost/calibration_file.hpp"
#include "cost/host_fingerprint.hpp"
#include "support/clock.hpp"
#include "tools/common/tool.hpp"
#include "tools/lpfprobe/probe_options.hpp"

namespace lpf::tools {
namespace {

constexpr int round_count = 30;
constexpr double sample_seconds = 0.001;
constexpr size_t max_message_count = 32768;

constinit std::span<char*> saved_arguments;

// Not in main, which only process 0 of an MPI job runs.
[[gnu::constructor]] void save_arguments(int argc, char** argv) {
  saved_arguments = {argv + 1, argv + argc};
}

/// The values of one quantity, one per round.
struct Samples {
  [[nodiscard]] double get_mean() const {
    return std::accumulate(values.begin(), values.end(), 0.0) / round_count;
  }

  /// Half the width of the confidence interval. The normal distribution approximates Student's.
  [[nodiscard]] double get_margin(double confidence) const {
    double square_sum = 0;
    for (const double value : values) square_sum += std::pow(value - get_mean(), 2);
    double z_score = 0;
    while (std::erf(z_score / std::sqrt(2.0)) < confidence) z_score += 0.001;
    return z_score * std::sqrt(square_sum / (round_count - 1) / round_count);
  }

  std::vector<double> values;
};

struct ProbeResults {
  /// Sizes above the maximum volume get the costs of the largest measured size.
  [[nodiscard]] CostModel get_cost_model() const {
    CostModel model{.process_count = nprocs, .empty_superstep_seconds = barrier.get_mean()};
    for (size_t i = 0; i < CostModel::message_sizes.size(); ++i) {
      const auto found = by_size.lower_bound(CostModel::message_sizes[i]);
      const Row& row = (found != by_size.end() ? found : std::prev(found))->second;
      model.costs[i] = {row.g.get_mean(), row.l.get_mean()};
    }
    return model;
  }

  struct Row {
    Samples g, l;
  };
  Pid nprocs = 0;
  std::uint64_t fingerprint = 0;
  Samples barrier{};
  Samples memcpy_per_byte{};
  std::map<size_t, Row> by_size{};
};

/// Seconds per byte.
double measure_memcpy(std::vector<char>& buffer) {
  const size_t size = buffer.size() / 2;
  const auto start = Clock::now();
  std::memcpy(buffer.data() + size, buffer.data(), size);
  asm volatile("" : : "r"(buffer.data()) : "memory");
  return std::chrono::duration<double>(Clock::now() - start).count() / static_cast<double>(size);
}

void measure_costs(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  const auto probe = parse_probe_options(Arguments(saved_arguments.begin(), saved_arguments.end()));
  ProbeResults results{.nprocs = nprocs, .by_size = {{probe.word_size, {}}}};
  for (const size_t size : CostModel::message_sizes)
    results.by_size[std::min(size, probe.max_volume)];
  SuperstepBenchmark benchmark(ctx, pid, nprocs, max_message_count, probe.max_volume);
  std::vector<char> buffer(pid == 0 ? 2 * probe.max_volume : 0, 1);
  for (int round = 1; round <= round_count; ++round) {
    if (pid == 0 && (probe.is_on_terminal || round % 10 == 1)) {
      fmt::print(stderr, "lpfprobe: round {} of {}{}", round, round_count,
                 probe.is_on_terminal && round < round_count ? '\r' : '\n');
    }
    if (pid == 0) results.memcpy_per_byte.values.push_back(measure_memcpy(buffer));
    LinearCost cost{0, benchmark.measure_superstep(0, 0, sample_seconds)};
    results.barrier.values.push_back(cost.l);
    for (auto& [size, row] : results.by_size) {
      cost = benchmark.measure_cost(size, cost.l, sample_seconds);
      row.g.values.push_back(cost.g);
      row.l.values.push_back(cost.l);
    }
  }
  results.fingerprint = gather_host_fingerprint(benchmark, read_settings());
  if (pid == 0) *static_cast<ProbeResults*>(args.output) = std::move(results);
}

void print_text(const ProbeResults& results, const ProbeOptions& probe, const std::string& engine) {
  const double memcpy_time = results.memcpy_per_byte.get_mean();
  const auto& word = results.by_size.at(probe.word_size);
  const auto format_ns = [&](const Samples& samples) {
    return fmt::format("{:.4g} +- {:.2g}", samples.get_mean() * 1e9,
                       samples.get_margin(probe.confidence) * 1e9);
  };
  fmt::print("{} processes on {}; intervals at {:g}% confidence\n", results.nprocs, engine,
             100 * probe.confidence);
  fmt::print("Barrier latency:  {} ns\n", format_ns(results.barrier));
  fmt::print("l:                {} ns, as long as a memcpy of {:.0f} bytes\n", format_ns(word.l),
             word.l.get_mean() / memcpy_time);
  fmt::print("g:                {} ns per byte, in words of {} bytes\n", format_ns(word.g),
             probe.word_size);
  fmt::print("memcpy:           {:.3g} GB/s\n\n", 1e-9 / memcpy_time);
  fmt::print("{:>14} {:>22} {:>11} {:>17} {:>20}\n", "message, bytes", "g, ns per byte",
             "g / memcpy", "throughput, GB/s", "l, ns");
  for (const auto& [size, row] : results.by_size) {
    fmt::print("{:>14} {:>22} {:>11.2f} {:>17.3g} {:>20}\n", size, format_ns(row.g),
               row.g.get_mean() / memcpy_time, 1e-9 / row.g.get_mean(), format_ns(row.l));
  }
}

#if LPF_HAVE_JSON
void print_json(const ProbeResults& results, const ProbeOptions& probe, const std::string& engine) {
  using Json = nlohmann::ordered_json;
  const auto to_json = [&](const Samples& samples) {
    const double mean = samples.get_mean();
    const double margin = samples.get_margin(probe.confidence);
    return Json{{"mean", mean}, {"low", mean - margin}, {"high", mean + margin}};
  };
  Json json{{"engine", engine},
            {"processes", results.nprocs},
            {"confidence", probe.confidence},
            {"barrier_seconds", to_json(results.barrier)},
            {"l_seconds", to_json(results.by_size.at(probe.word_size).l)},
            {"memcpy_seconds_per_byte", to_json(results.memcpy_per_byte)}};
  for (const auto& [size, row] : results.by_size) {
    json["g"].push_back({{"message_bytes", size},
                         {"seconds_per_byte", to_json(row.g)},
                         {"l_seconds", to_json(row.l)}});
  }
  fmt::print("{}\n", json.dump(2));
}
#else
void print_json(const ProbeResults& /*results*/, const ProbeOptions& /*probe*/,
                const std::string& /*engine*/) {
  raise_error("--json is not in this build: install nlohmann-json3-dev and rebuild");
}
#endif

int run_probe(const Arguments& arguments) {
  const ProbeOptions probe = parse_probe_options(arguments);
  ProbeResults results;
  const lpf_args_t args{nullptr, 0, &results, sizeof results, nullptr, 0};
  if (lpf_exec(LPF_ROOT, LPF_MAX_P, measure_costs, args) != LPF_SUCCESS) return EXIT_FAILURE;
  const Settings settings = read_settings();
  (probe.json ? print_json : print_text)(results, probe, settings.engine);
  if (probe.save) {
    const CalibrationFile file(settings, settings.engine, results.nprocs, results.fingerprint);
    file.write_model(results.get_cost_model());
    fmt::print(stderr, "lpfprobe: saved as {}\n", file.get_path().string());
  }
  return 0;
}

}  // namespace
}  // namespace lpf::tools

int main(int argc, char** argv) { return lpf::tools::run_tool(argc, argv, lpf::tools::run_probe); }
