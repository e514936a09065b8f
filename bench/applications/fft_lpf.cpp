// Times the unmodified FFT example.

#include "fft/fft.hpp"
#include "lpf_timing.hpp"

int main(int argc, char** argv) {
  return bench::time_sizes(argc, argv,
                           [](lpf::Section& self, unsigned planner_flags, unsigned exponent) {
                             Fft fft(self, std::size_t{1} << exponent, planner_flags);
                             std::ranges::fill(fft.data(), 0);
                             bench::time_runs(self, exponent, [&] { fft.run(); });
                           });
}
