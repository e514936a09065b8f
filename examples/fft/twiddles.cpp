#include "twiddles.hpp"

#include <numbers>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace {

/// Omits std::complex's handling of infinities, which prevents vectorisation.
Complex multiply_complex(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

#ifdef __x86_64__

/// Two complex products.
[[gnu::target("avx,fma")]] __m256d multiply_pairs(__m256d a, __m256d b) {
  const __m256d cross_terms = _mm256_permute_pd(a, 0b0101) * _mm256_permute_pd(b, 0b1111);
  return _mm256_fmaddsub_pd(a, _mm256_movedup_pd(b), cross_terms);
}

[[gnu::target("avx,fma")]] std::size_t apply_twiddles_fma(const Complex* values,
                                                          const Complex* twiddles, Complex factor,
                                                          std::span<Complex> result) {
  const __m256d factors =
      _mm256_setr_pd(factor.real(), factor.imag(), factor.real(), factor.imag());
  std::size_t i = 0;
  for (; i + 2 <= result.size(); i += 2) {
    const __m256d value = _mm256_loadu_pd(reinterpret_cast<const double*>(values + i));
    const __m256d twiddle = _mm256_loadu_pd(reinterpret_cast<const double*>(twiddles + i));
    _mm256_storeu_pd(reinterpret_cast<double*>(&result[i]),
                     multiply_pairs(multiply_pairs(value, factors), twiddle));
  }
  return i;
}

/// Returns the number of leading elements that are done.
std::size_t apply_twiddles_simd(const Complex* values, const Complex* twiddles, Complex factor,
                                std::span<Complex> result) {
  return __builtin_cpu_supports("fma") ? apply_twiddles_fma(values, twiddles, factor, result) : 0;
}

#else

std::size_t apply_twiddles_simd(const Complex*, const Complex*, Complex, std::span<Complex>) {
  return 0;
}

#endif

}  // namespace

Complex root_of_unity(std::size_t k, std::size_t n) {
  return std::polar(1.0,
                    -2 * std::numbers::pi * static_cast<double>(k % n) / static_cast<double>(n));
}

void apply_twiddles(const Complex* values, const Complex* twiddles, Complex factor,
                    std::span<Complex> result) {
  for (std::size_t i = apply_twiddles_simd(values, twiddles, factor, result); i < result.size();
       ++i)
    result[i] = multiply_complex(values[i], multiply_complex(twiddles[i], factor));
}
