// lpfrun ... lpf-patterns: looks for discontinuities and superlinear growth of time in every
// interface.

#include <algorithm>
#include <array>

#include "driver/target.hpp"
#include "measure.hpp"
#include "patterns.hpp"

double bench::time_step(lpf::Section& self, const std::function<void()>& step) {
  const auto measure = [&](std::size_t repeat_count) {
    self.sync();
    const double seconds = measure_seconds(step, repeat_count);
    return self.allreduce(seconds, std::ranges::max) / static_cast<double>(repeat_count);
  };
  measure(2);
  const auto repeat_count = static_cast<std::size_t>(1 + 1e-3 / measure(1));
  std::vector<double> samples(5);
  std::ranges::generate(samples, [&] { return measure(repeat_count); });
  return compute_median(samples);
}

/// The time of a new section's first supersteps divided by that of its later ones.
static double time_first_supersteps(lpf::Section& self) {
  const auto measure = [&] { return bench::measure_seconds([&] { self.sync(); }, 200); };
  const auto first = measure();
  for (int warm_up = 0; warm_up < 10; ++warm_up) measure();
  return first / measure();
}

int main() try {
  const double first = lpf::run(time_first_supersteps);
  const auto [traffic, thresholds, calls] = lpf::run([](lpf::Section& self) {
    return std::array{bench::time_traffic(self), bench::time_thresholds(self),
                      bench::time_calls(self)};
  });
  bench::print_result("a section's first 200 supersteps / later ones", first, bench::at_most(3));
  // Ten times the data may no longer fit in the cache.
  bench::print_result("worst growth of a pattern at ten times the size", traffic,
                      bench::at_most(30));
  bench::print_result("worst step to messages that are an eighth longer", thresholds,
                      bench::at_most(2));
  bench::print_result("worst growth of a call at ten times the size", calls, bench::at_most(30));
} catch (const std::exception&) {
  return 1;
}
