// Solves Ax = b by conjugate gradients. The algorithm is in solver.hpp, and its communication in
// communicator.hpp.

#include <chrono>
#include <cstdio>

#include "communicator.hpp"
#include "matrix_market.hpp"
#include "parse_number.hpp"
#include "solver.hpp"

namespace cg {
namespace {

constexpr const char* usage = "usage: cg (FILE.mtx | --poisson SIDE) [--max-iterations COUNT]";
/// Of the residual's norm, relative to that of b.
constexpr double tolerance = 1e-10;
/// The same for b - Ax, which rounding keeps above the iteration's residual.
constexpr double max_true_residual = 1e-4;
/// The solver takes 128 bytes per grid point, so 8 GB at this size.
constexpr Index max_grid_side = 400;

struct Options {
  Index grid_side = 0;            ///< 0 for a file.
  Index max_iteration_count = 0;  ///< 0 for the default.
};

struct Result {
  Index order;
  unsigned process_count;
  std::size_t iteration_count;
  double seconds, relative_residual, solution_norm;
};

/// Process 0 reads the file, and each process gets its rows from there.
Matrix distribute_file(lpf::Section& self, const std::string& path) {
  Matrix whole;
  self.call_and_share_error([&] {
    if (self.pid() == 0) whole = read_matrix_market(path);
  });
  Matrix part;
  part.order = self.broadcast(whole.order, 0);
  const auto fetch_range = [&](const auto& source, Range range, auto& destination) {
    destination.resize(range.size());
    const auto source_slot = self.share(source);
    const auto destination_slot = self.local(destination);
    self.sync();
    self.get(0, source_slot, range.begin, destination_slot, 0, range.size());
    self.sync();
  };
  const Range rows = get_owned_rows(part.order, self.pid(), self.nprocs());
  fetch_range(whole.row_offsets, {rows.begin, rows.end + 1}, part.row_offsets);
  const Range entries{part.row_offsets.front(), part.row_offsets.back()};
  fetch_range(whole.columns, entries, part.columns);
  fetch_range(whole.values, entries, part.values);
  for (Index& offset : part.row_offsets) offset -= entries.begin;
  return part;
}

Result solve_system(lpf::Section& self, const std::string& path, Options options) {
  const Index side = options.grid_side;
  const Block block(side > 0 ? generate_poisson({side, side, side}, self.pid(), self.nprocs())
                             : distribute_file(self, path),
                    self.pid(), self.nprocs());
  const Index order = block.matrix.order;
  const std::vector<double> b = generate_right_hand_side(block.global_rows);
  Communicator communicator(self, block);
  Solver solver(block, communicator);

  // `order` iterations suffice in exact arithmetic; rounding delays an ill-conditioned system.
  const std::size_t max_iteration_count = options.max_iteration_count > 0
                                              ? options.max_iteration_count
                                              : std::size_t{10} * order + 10'000;
  const auto start = std::chrono::steady_clock::now();
  const std::size_t iteration_count = solver.solve(b, tolerance, max_iteration_count);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

  // A sum of squares would overflow or underflow for a matrix of an extreme scale.
  const auto hypot = [](double x, double y) { return std::hypot(x, y); };
  const auto compute_norm = [&](std::span<const double> v) {
    return self.allreduce(std::accumulate(v.begin(), v.end(), 0.0, hypot), hypot);
  };
  const double residual_norm = solver.compute_residual_norm(b);
  const double relative_residual = residual_norm / compute_norm(b);
  if (!solver.has_converged() || !(relative_residual <= max_true_residual)) {
    throw make_error<lpf::CollectiveError>(
        "no convergence after ", iteration_count, " iterations: the relative residual is ",
        relative_residual,
        solver.has_converged() ? "; the matrix is singular or ill-conditioned"
                               : "; raise --max-iterations, or check the matrix");
  }
  return {order,        self.nprocs(),     iteration_count,
          time.count(), relative_residual, compute_norm(solver.get_solution())};
}

/// Returns the path, which is empty for a generated problem, and the options.
std::pair<std::string, Options> parse_arguments(std::span<char*> arguments) {
  std::string path;
  Options options;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string_view argument = arguments[i];
    const bool has_value = i + 1 < arguments.size();
    if (argument == "--poisson" && has_value) {
      options.grid_side = parse_number<Index>(arguments[++i], "a SIDE", 1, max_grid_side);
    } else if (argument == "--max-iterations" && has_value) {
      options.max_iteration_count = parse_number<Index>(arguments[++i], "a COUNT", 1, UINT32_MAX);
    } else if (path.empty() && !argument.starts_with('-')) {
      path = argument;
    } else {
      throw std::runtime_error(usage);
    }
  }
  if (path.empty() == (options.grid_side == 0)) throw std::runtime_error(usage);
  return {path, options};
}

}  // namespace
}  // namespace cg

int main(int argc, char** argv) try {
  const auto [path, options] = cg::parse_arguments({argv + 1, argv + argc});
  const cg::Result result = lpf::run(cg::solve_system, path, options);
  std::printf("unknowns: %u, processes: %u, iterations: %zu, time: %.6f s\n", result.order,
              result.process_count, result.iteration_count, result.seconds);
  std::printf("relative residual: %.1e, norm of x: %.9g\n", result.relative_residual,
              result.solution_norm);
} catch (const std::bad_alloc&) {
  std::fprintf(stderr, "cg: out of memory\n");
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "cg: %s\n", error.what());
  return 1;
}
