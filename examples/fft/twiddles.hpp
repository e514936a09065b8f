// Twiddle factors.
#pragma once

#include <complex>
#include <span>

using Complex = std::complex<double>;

/// exp(-2 pi i k / n).
[[nodiscard]] Complex root_of_unity(std::size_t k, std::size_t n);

/// Sets result[i] = values[i] * twiddles[i] * factor. `result` overlaps neither input.
void apply_twiddles(const Complex* values, const Complex* twiddles, Complex factor,
                    std::span<Complex> result);
