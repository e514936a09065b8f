// The local computation of a distributed Fourier transform.
#pragma once

#include <fftw3.h>

#include <array>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "twiddles.hpp"

/// The forward transform of n numbers, of which process s has the s-th block of n/P, before and
/// after. P^2 must divide n.
///
/// The six-step algorithm views the input as a matrix that is distributed by rows. It transforms
/// the columns, multiplies by twiddle factors, transforms the rows, and reads the result by
/// columns. The matrix is transposed before each transform and at the end; a row consists of P
/// chunks, one for each process.
class Transform {
 public:
  /// Each process has three arrays of one block. `data` holds the input and receives the output.
  enum Array { data, columns, row };

  /// Collective. In each row, copies chunk t of `source` on each process s to chunk s of
  /// `columns` on process t, for all t other than s.
  using Transpose = std::function<void(Array source)>;

  struct Deleter {
    void operator()(Complex* values) const { fftw_free(values); }
    void operator()(fftw_plan plan) const;
  };
  using Buffer = std::unique_ptr<Complex[], Deleter>;

  /// Aligned for FFTW's SIMD code.
  [[nodiscard]] static Buffer allocate(std::size_t count);

  /// `planner_flags` is passed to FFTW. The caller owns the `arrays` of n/P elements, so that it
  /// can choose the memory that its transposition is fastest on.
  Transform(std::size_t n, unsigned pid, unsigned nprocs, unsigned planner_flags,
            const std::array<Complex*, 3>& arrays);

  void run(const Transpose& transpose);

  [[nodiscard]] std::span<Complex> operator[](Array array) const {
    return {arrays_[array], row_count * nprocs_ * chunk_size};
  }

  /// The offset of chunk `s` of local row `i` in an array.
  [[nodiscard]] std::size_t get_chunk_offset(std::size_t i, unsigned s) const {
    return (i * nprocs_ + s) * chunk_size;
  }

  /// Per process. More rows are shorter, and so fit in the cache.
  const std::size_t row_count;
  const std::size_t chunk_size;

 private:
  using Plan = std::unique_ptr<fftw_plan_s, Deleter>;

  /// This process's chunk of matrix row `k`: in `local_array` if the row is local, since a
  /// transposition does not copy it, and otherwise in `array`.
  [[nodiscard]] Complex* get_chunk(std::size_t k, Array array, Array local_array) const {
    const auto s = static_cast<unsigned>(k / row_count);
    return arrays_[s == pid_ ? local_array : array] + get_chunk_offset(k % row_count, s);
  }

  void transform_columns();
  /// Reads `GroupSize` rows at a time; four fill a cache line of the output.
  template <std::size_t GroupSize>
  void interleave();

  unsigned pid_, nprocs_;
  std::array<Complex*, 3> arrays_;
  /// `tile_width_` columns are transformed at a time, in a tile that fits in the cache.
  std::size_t tile_height_, tile_width_;
  Buffer tile_;
  /// A twiddle factor is the product of one for the position in the tile and one for the tile. Both
  /// tables are indexed by row.
  std::vector<Complex> element_twiddles_, tile_twiddles_;
  Plan tile_plan_, row_plan_;
};
