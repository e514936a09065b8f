// The FFT example's algorithm and local code on persistent MPI requests, and, as the application
// "fftw", FFTW's own transform on MPI.

#include <mpi.h>
#if BENCH_FFTW_MPI
#include <fftw3-mpi.h>
#endif

#include "fft/transform.hpp"
#include "fftw_timing.hpp"
#include "mpi_timing.hpp"

namespace {

/// One message per chunk, which MPI copies once on a host; a strided datatype would be packed.
void add_transpose(bench::PersistentRequests& requests, const bench::World& world,
                   const Transform& transform, Transform::Array source) {
  const auto count = static_cast<int>(transform.chunk_size);
  const auto add_requests = [&](auto init_request, Transform::Array array) {
    for (int distance = 1; distance < world.size; ++distance) {
      const int peer = (world.rank + distance) % world.size;
      for (std::size_t i = 0; i < transform.row_count; ++i) {
        init_request(&transform[array][transform.get_chunk_offset(i, peer)], count,
                     MPI_C_DOUBLE_COMPLEX, peer, static_cast<int>(i), MPI_COMM_WORLD,
                     requests.add_request());
      }
    }
  };
  add_requests(MPI_Recv_init, Transform::columns);
  add_requests(MPI_Send_init, source);
}

void time_fft(const bench::World& world, unsigned exponent, unsigned planner_flags) {
  const std::size_t n = std::size_t{1} << exponent;
  const auto allocate_block = [&] { return Transform::allocate(n / world.size); };
  const std::array arrays{allocate_block(), allocate_block(), allocate_block()};
  Transform transform(n, world.rank, world.size, planner_flags,
                      {arrays[0].get(), arrays[1].get(), arrays[2].get()});
  std::ranges::fill(transform[Transform::data], 0);
  bench::PersistentRequests data_requests;
  bench::PersistentRequests row_requests;
  add_transpose(data_requests, world, transform, Transform::data);
  add_transpose(row_requests, world, transform, Transform::row);
  const Transform::Transpose transpose = [&](Transform::Array source) {
    (source == Transform::data ? data_requests : row_requests).run([] {});
  };
  world.time_runs(exponent, [&] { transform.run(transpose); });
}

#if BENCH_FFTW_MPI
void time_fftw(const bench::World& world, unsigned exponent, unsigned planner_flags) {
  fftw_mpi_init();
  if (world.rank == 0) bench::import_wisdom();
  fftw_mpi_broadcast_wisdom(MPI_COMM_WORLD);
  const std::ptrdiff_t n = std::ptrdiff_t{1} << exponent;
  std::array<std::ptrdiff_t, 4> layout{};
  const auto element_count = fftw_mpi_local_size_1d(n, MPI_COMM_WORLD, FFTW_FORWARD, planner_flags,
                                                    &layout[0], &layout[1], &layout[2], &layout[3]);
  bench::time_fftw(
      element_count, fftw_mpi_execute_dft, [&](auto run) { world.time_runs(exponent, run); },
      [&](auto* in, auto* out) {
        return fftw_mpi_plan_dft_1d(n, in, out, MPI_COMM_WORLD, FFTW_FORWARD,
                                    planner_flags | FFTW_DESTROY_INPUT);
      });
  fftw_mpi_gather_wisdom(MPI_COMM_WORLD);
  if (world.rank == 0) bench::export_wisdom();
}
#endif

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const bench::World world;
  const bench::Arguments arguments(argc, argv);
  for (const unsigned exponent : arguments.exponents) {
    if (arguments.application == "fft") time_fft(world, exponent, arguments.planner_flags);
#if BENCH_FFTW_MPI
    if (arguments.application == "fftw") time_fftw(world, exponent, arguments.planner_flags);
#endif
  }
  MPI_Finalize();
}
