// fft [EXPONENT]: transforms 2^EXPONENT numbers, and checks the result. The BSP program is in
// fft.hpp.

#include <bit>
#include <charconv>
#include <chrono>
#include <cstdio>

#include "fft.hpp"

namespace {

constexpr unsigned default_exponent = 20;
/// The transform takes 48 bytes per number.
constexpr unsigned max_exponent = 28;

struct Result {
  unsigned processes;
  double seconds, error;
};

/// The input is a damped wave, whose transform is the sum of a geometric series.
Result transform_damped_wave(lpf::Section& self, std::size_t n) {
  const auto wave = [n](std::size_t j) {
    return std::exp(Complex(-3, 40) * static_cast<double>(j) / static_cast<double>(n));
  };
  Fft fft(self, n, FFTW_ESTIMATE);
  const std::span<Complex> block = fft.data();
  const std::size_t first = self.pid() * block.size();
  for (std::size_t j = 0; j < block.size(); ++j) block[j] = wave(first + j);
  self.sync();

  const auto start = std::chrono::steady_clock::now();
  fft.run();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

  double error = 0;
  for (std::size_t k = 0; k < block.size(); ++k) {
    const Complex exact = (1.0 - wave(n)) / (1.0 - wave(1) * root_of_unity(first + k, n));
    error += std::norm(block[k] / exact - 1.0) / static_cast<double>(n);
  }
  return {self.nprocs(), time.count(), std::sqrt(self.allreduce(error, std::plus()))};
}

unsigned parse_exponent(std::span<char*> arguments) {
  if (arguments.empty()) return default_exponent;
  const std::string_view text = arguments[0];
  unsigned exponent = max_exponent + 1;
  const char* end = std::from_chars(text.begin(), text.end(), exponent).ptr;
  if (arguments.size() == 1 && end == text.end() && exponent <= max_exponent) return exponent;
  throw std::runtime_error("expected one exponent, from 0 to " + std::to_string(max_exponent));
}

}  // namespace

int main(int argc, char** argv) try {
  const unsigned exponent = parse_exponent({argv + 1, argv + argc});
  lpf_machine_t machine;
  if (lpf_probe(LPF_ROOT, &machine) != LPF_SUCCESS) return 1;
  // The square of the process count must divide n.
  const lpf::Processes processes{std::min(std::bit_floor(machine.free_p), 1U << exponent / 2)};
  const Result result = lpf::run(processes, transform_damped_wave, std::size_t{1} << exponent);
  std::printf("numbers: 2^%u, processes: %u, time: %.6f s, relative error: %.1e\n", exponent,
              result.processes, result.seconds, result.error);
} catch (const std::bad_alloc&) {
  std::fprintf(stderr, "fft: out of memory\n");
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "fft: %s\n", error.what());
  return 1;
}
