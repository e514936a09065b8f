// Heat diffusion on a ring of rows. Each process has a block of them, and a plan exchanges the
// halo.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <lpf/lpf.hpp>
#include <numbers>

namespace {

constexpr std::size_t width = 256;
constexpr std::size_t row_count = 32;
constexpr int step_count = 200;

/// Returns the largest difference from the exact solution.
double simulate(lpf::Section& self) {
  // Rows 0 and row_count + 1 are the halo.
  const auto grid = self.allocate<double>((row_count + 2) * width);
  std::vector<double> next(grid.size());
  const double frequency = 2 * std::numbers::pi / (double{row_count} * self.nprocs());
  const auto get_initial_value = [&](std::size_t index) {
    const std::size_t row = self.pid() * row_count + index / width;
    return std::sin(frequency * static_cast<double>(row));
  };
  for (std::size_t i = 0; i < grid.size(); ++i) grid[i] = get_initial_value(i);
  const auto update_rows = [&](std::size_t first, std::size_t last) {
    for (std::size_t i = first * width; i < (last + 1) * width; ++i)
      next[i] = (grid[i - width] + 2 * grid[i] + grid[i + width]) / 4;
  };
  const lpf_pid_t above = (self.pid() + self.nprocs() - 1) % self.nprocs();
  const lpf_pid_t below = (self.pid() + 1) % self.nprocs();
  self.sync();

  const lpf::Plan halo = self.capture([&] {
    self.put(grid, width, above, grid, (row_count + 1) * width, width);
    self.put(grid, row_count * width, below, grid, 0, width);
  });
  for (int step = 0; step < step_count; ++step) {
    halo.run([&] { update_rows(2, row_count - 1); });
    update_rows(1, 1);
    update_rows(row_count, row_count);
    std::copy(next.begin(), next.end(), grid.begin());
  }

  // A sine wave keeps its shape.
  const double decay = std::pow((1 + std::cos(frequency)) / 2, step_count);
  double error = 0;
  for (std::size_t i = width; i < (row_count + 1) * width; ++i) {
    const double difference = std::abs(grid[i] - decay * get_initial_value(i));
    error = std::isnan(difference) ? HUGE_VAL : std::max(error, difference);
  }
  return self.allreduce(error, std::ranges::max);
}

}  // namespace

int main() try {
  const double error = lpf::run(simulate);
  std::printf("after %d steps, the largest error is %.1e\n", step_count, error);
  return error < 1e-12 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "heat: %s\n", error.what());
  return 1;
}
