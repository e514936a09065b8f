#include "solver.hpp"

#include <array>
#include <numeric>

namespace cg {

double update_residual(double alpha, const double* __restrict q, std::span<double> r) {
  // Independent sums let the compiler vectorise without reordering the additions.
  std::array<double, 8> sums{};
  const auto update_element = [&](std::size_t i, double& sum) {
    r[i] -= alpha * q[i];
    sum += r[i] * r[i];
  };
  std::size_t i = 0;
  for (; i + sums.size() <= r.size(); i += sums.size()) {
    for (std::size_t lane = 0; lane < sums.size(); ++lane) update_element(i + lane, sums[lane]);
  }
  for (; i < r.size(); ++i) update_element(i, sums[0]);
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void update_solution_and_direction(double alpha, double beta, const double* r, double* p,
                                   std::span<double> x) {
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double direction = p[i];
    x[i] += alpha * direction;
    p[i] = r[i] + beta * direction;
  }
}

}  // namespace cg
