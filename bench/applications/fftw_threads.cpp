// FFTW's own transform, on as many threads as lpfrun asks for.

#include "fftw_timing.hpp"
#include "support/settings.hpp"
#include "timing.hpp"

int main(int argc, char** argv) {
  const bench::Arguments arguments(argc, argv);
  fftw_init_threads();
  fftw_plan_with_nthreads(static_cast<int>(lpf::read_settings().max_procs));
  bench::import_wisdom();
  for (const unsigned exponent : arguments.exponents) {
    const int n = 1 << exponent;
    const auto time_runs = [&](auto run) {
      bench::time_application(0, exponent, run, [](double value) { return value; });
    };
    bench::time_fftw(n, fftw_execute_dft, time_runs, [&](auto* in, auto* out) {
      return fftw_plan_dft_1d(n, in, out, FFTW_FORWARD,
                              arguments.planner_flags | FFTW_DESTROY_INPUT);
    });
  }
  bench::export_wisdom();
}
