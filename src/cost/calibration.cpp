#include "cost/calibration.hpp"

#include "cost/calibration_file.hpp"
#include "cost/host_fingerprint.hpp"
#include "cost/superstep_benchmark.hpp"
#include "support/error.hpp"
#include "support/process_state.hpp"

namespace lpf {
namespace {

constexpr double default_probe_seconds = 0.002;

/// Larger supersteps take too long, and are left to lpfprobe.
constexpr std::size_t max_message_count = 4096;
constexpr std::size_t max_byte_count = 256 * kibibyte;
/// The combinations of message size and count within those limits.
constexpr double measurement_count = 21;

/// Scales all times by `scale`.
CostModel measure_model(SuperstepBenchmark& benchmark, double seconds, double scale) {
  constexpr auto& sizes = CostModel::message_sizes;
  const double seconds_each = seconds / measurement_count;
  const double empty_seconds = benchmark.measure_superstep(0, 0, seconds_each);
  CostModel model{.empty_superstep_seconds = scale * empty_seconds};
  if (empty_seconds > seconds) {
    // There is time for only two sizes, which give a cost per message and one per byte.
    const double per_message = benchmark.measure_cost(sizes[0], empty_seconds, 0).g * sizes[0];
    const double per_byte = benchmark.measure_cost(max_byte_count, empty_seconds, 0).g;
    for (std::size_t i = 0; i < sizes.size(); ++i)
      model.costs[i] = {per_byte + per_message / static_cast<double>(sizes[i]), empty_seconds};
  } else {
    LinearCost cost{0, empty_seconds};
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i] <= max_byte_count) cost = benchmark.measure_cost(sizes[i], cost.l, seconds_each);
      model.costs[i] = cost;
    }
  }
  for (LinearCost& cost : model.costs) cost = {scale * cost.g, scale * cost.l};
  return model;
}

}  // namespace

void run_calibration(lpf_t context, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) try {
  auto* calibration = static_cast<Calibration*>(args.output);
  const Settings& settings = get_settings();
  const Pid process_count = pid == 0 ? calibration->process_count : nprocs;
  SuperstepBenchmark benchmark(context, pid, nprocs, max_message_count, max_byte_count);
  const std::uint64_t fingerprint = gather_host_fingerprint(benchmark, settings);
  std::optional<CostModel> saved;
  if (pid == 0 && !settings.probe_seconds)
    saved = CalibrationFile(settings, calibration->engine, process_count, fingerprint).read_model();
  CostModel model = benchmark.broadcast_model(saved.value_or(CostModel{}));
  if (model == CostModel{}) {
    model = measure_model(benchmark, settings.probe_seconds.value_or(default_probe_seconds),
                          static_cast<double>(process_count) / nprocs);
    model.process_count = process_count;
    model = benchmark.broadcast_model(model);
  }
  if (calibration != nullptr) calibration->model = model;
} catch (const std::bad_alloc&) {
  raise_error("out of memory in LPF's measurement of g and l, which lpfrun -probe 0 skips");
}

}  // namespace lpf
