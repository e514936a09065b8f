// The FFT example.

#include "fft/fft.hpp"

#include <gmock/gmock.h>

#include "support/process.hpp"
#include "support/setup.hpp"

namespace lpf::test {
namespace {

using testing::HasSubstr;

CommandResult run_fft(unsigned processes, const Strings& arguments) {
  return run_command({make_lpfrun_command(processes) +
                      Strings{get_build_directory() / "examples/fft"} + arguments});
}

/// Returns the summed absolute error against the naive DFT.
double compare_with_dft(Section& self, std::size_t n) {
  const auto input = [](std::size_t j) { return Complex(std::sin(j * j), std::cos(7 * j + 1)); };
  Fft transform(self, n, FFTW_ESTIMATE);
  const std::span<Complex> block = transform.data();
  const std::size_t first = self.pid() * block.size();
  for (std::size_t j = 0; j < block.size(); ++j) block[j] = input(first + j);
  transform.run();
  double error = 0;
  for (std::size_t k = 0; k < block.size(); k += 1 + n / 100) {
    Complex sum = 0;
    for (std::size_t j = 0; j < n; ++j) sum += input(j) * root_of_unity(j * (first + k), n);
    error += std::abs(sum - block[k]);
  }
  return self.allreduce(error, std::plus());
}

TEST(Fft, MatchesNaiveDft) {
  for (const unsigned p : {1, 2, 3, 4}) {
    for (const std::size_t chunk : {1, 6, 512}) {
      EXPECT_LT(lpf::run(Processes{p}, compare_with_dft, chunk * p * p), 1e-8)
          << p << " processes, chunks of " << chunk;
    }
  }
}

TEST(Fft, UsesLargestProcessCountThatDividesInput) {
  for (const auto& [exponent, used] : {std::pair("0", "1"), {"3", "2"}, {"22", "4"}}) {
    const CommandResult result = run_fft(5, {exponent});
    ASSERT_EQ(result.status, 0) << result;
    EXPECT_THAT(result.out, HasSubstr(std::string("processes: ") + used));
    EXPECT_LT(std::stod(result.out.substr(result.out.rfind(' '))), 1e-9) << result;
  }
}

TEST(Fft, RejectsInvalidExponent) {
  for (const Strings& arguments : {Strings{"29"}, {"-1"}, {"4x"}, {""}, {"4", "4"}}) {
    const CommandResult result = run_fft(1, arguments);
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_THAT(result.err, HasSubstr("one exponent, from 0 to 28"));
  }
}

}  // namespace
}  // namespace lpf::test
