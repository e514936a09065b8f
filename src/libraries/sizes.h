// Saturating arithmetic on sizes: a result that overflows becomes SIZE_MAX.
#pragma once

#include <stddef.h>
#include <stdint.h>

/// One cache line, which also aligns any type, vector types included.
enum { buffer_alignment = 64 };

static inline size_t saturating_add(size_t a, size_t b) {
  return a > SIZE_MAX - b ? SIZE_MAX : a + b;
}

static inline size_t saturating_multiply(size_t a, size_t b) {
  size_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline size_t max_size(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t min_size(size_t a, size_t b) { return a < b ? a : b; }

static inline size_t divide_round_up(size_t a, size_t b) { return a / b + (a % b != 0); }

static inline size_t round_up(size_t size, size_t unit) {
  return saturating_multiply(divide_round_up(size, unit), unit);
}
