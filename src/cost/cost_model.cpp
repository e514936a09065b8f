#include "cost/cost_model.hpp"

#include <algorithm>
#include <cmath>

namespace lpf {
namespace {

/// `get_value(i)` is the value at message_sizes[i]. Constant outside the measured sizes.
double interpolate(std::size_t size, auto get_value) {
  constexpr auto& sizes = CostModel::message_sizes;
  size = std::min(size, sizes.back());
  const std::size_t upper = std::ranges::lower_bound(sizes, size) - sizes.begin();
  if (upper == 0) return get_value(0);
  return std::lerp(get_value(upper - 1), get_value(upper),
                   static_cast<double>(size - sizes[upper - 1]) /
                       static_cast<double>(sizes[upper] - sizes[upper - 1]));
}

}  // namespace

LinearCost LinearCost::fit_to_points(std::span<const Point> points, double min_l, double max_l) {
  const auto make_cost = [last = points.back()](double latency) {
    // The lower bound keeps g positive despite noise.
    return LinearCost{std::max(last.seconds - latency, last.seconds / 16) / last.bytes, latency};
  };
  // Each iteration scales l by the mean ratio, weighted by the share of l in each prediction.
  LinearCost cost = make_cost(max_l);
  for (int iteration = 0; iteration < 20; ++iteration) {
    double error_sum = 0;
    double weight_sum = 0;
    for (const auto [bytes, seconds] : points) {
      const double predicted = bytes * cost.g + cost.l;
      error_sum += cost.l / predicted * std::log(seconds / predicted);
      weight_sum += cost.l / predicted;
    }
    cost = make_cost(std::clamp(cost.l * std::exp(error_sum / weight_sum), min_l, max_l));
  }
  return cost;
}

// Link-time optimisation must not copy these two into every trampoline of CostFunctions.

[[gnu::noinline]] double CostModel::get_g(std::size_t message_size) const {
  const double seconds_per_message = interpolate(message_size, [&](std::size_t i) {
    return costs[i].g * static_cast<double>(message_sizes[i]);
  });
  return seconds_per_message /
         static_cast<double>(std::clamp<std::size_t>(message_size, 1, message_sizes.back()));
}

[[gnu::noinline]] double CostModel::get_l(Pid p, std::size_t message_size) const {
  const auto count_rounds = [](std::size_t nprocs) {
    return 1 + std::log2(static_cast<double>(std::max<std::size_t>(nprocs, 1)));
  };
  const double measured =
      message_size == 0 ? empty_superstep_seconds
                        : interpolate(message_size, [&](std::size_t i) { return costs[i].l; });
  return measured * count_rounds(p) / count_rounds(process_count);
}

}  // namespace lpf
