// Timing of FFTW's own transforms.
#pragma once

#include <fftw3.h>

#include <algorithm>
#include <cstdlib>

namespace bench {

/// FFTW_MEASURE takes minutes at the largest sizes, so lpf-bench keeps the plans between launches,
/// in the file that this variable names.
constexpr const char* wisdom_variable = "BENCH_FFTW_WISDOM";

inline void import_wisdom() {
  if (const char* path = std::getenv(wisdom_variable)) fftw_import_wisdom_from_filename(path);
}

inline void export_wisdom() {
  if (const char* path = std::getenv(wisdom_variable)) fftw_export_wisdom_to_filename(path);
}

/// Like the example, each transform reads the output of the previous one. Zeros cannot overflow.
template <typename Execute, typename Timer, typename Plan>
void time_fftw(std::size_t element_count, Execute execute, Timer time_runs, Plan make_plan) {
  fftw_complex* in = fftw_alloc_complex(element_count);
  fftw_complex* out = fftw_alloc_complex(element_count);
  fftw_plan plan = make_plan(in, out);
  std::fill_n(*in, 2 * element_count, 0);
  time_runs([&] {
    execute(plan, in, out);
    std::swap(in, out);
  });
  fftw_destroy_plan(plan);
  fftw_free(in);
  fftw_free(out);
}

}  // namespace bench
