#include "transform.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>
#include <numeric>

namespace {

/// Processes may be threads, and FFTW's planner is not thread-safe.
std::mutex planner_mutex;

// In elements; tuned on a CPU with 512 KiB of L2 cache.
constexpr std::size_t min_row_length = 1 << 11;
constexpr std::size_t max_row_count = 16;
constexpr std::size_t tile_size = 2048;
constexpr std::size_t min_tile_width = 16;
constexpr std::size_t max_tile_width = 256;

fftw_complex* to_fftw(Complex* values) { return reinterpret_cast<fftw_complex*>(values); }

}  // namespace

void Transform::Deleter::operator()(fftw_plan plan) const {
  const std::lock_guard lock(planner_mutex);
  fftw_destroy_plan(plan);
}

Transform::Buffer Transform::allocate(std::size_t count) {
  Buffer values(reinterpret_cast<Complex*>(fftw_alloc_complex(count)));
  if (!values) throw std::bad_alloc();
  return values;
}

Transform::Transform(std::size_t n, unsigned pid, unsigned nprocs, unsigned planner_flags,
                     const std::array<Complex*, 3>& arrays)
    : row_count(std::gcd(n / nprocs / nprocs, std::bit_floor(std::clamp<std::size_t>(
                                                  n / nprocs / min_row_length, 1, max_row_count)))),
      chunk_size(n / nprocs / nprocs / row_count),
      pid_(pid),
      nprocs_(nprocs),
      arrays_(arrays),
      tile_height_(nprocs * row_count),
      tile_width_(std::gcd(chunk_size, std::clamp(std::bit_floor(tile_size / tile_height_),
                                                  min_tile_width, max_tile_width))),
      tile_(allocate(tile_height_ * tile_width_)) {
  for (std::size_t k = 0; k < tile_height_; ++k) {
    for (std::size_t j = 0; j < tile_width_; ++j)
      element_twiddles_.push_back(root_of_unity(k * j, n));
  }
  for (std::size_t j = pid * chunk_size; j < (pid + 1) * chunk_size; j += tile_width_) {
    for (std::size_t k = 0; k < tile_height_; ++k)
      tile_twiddles_.push_back(root_of_unity(k * j, n));
  }
  const auto height = static_cast<int>(tile_height_);
  const auto width = static_cast<int>(tile_width_);
  const auto length = static_cast<int>(nprocs * chunk_size);
  fftw_complex* tile = to_fftw(tile_.get());
  const std::lock_guard lock(planner_mutex);
  tile_plan_.reset(fftw_plan_many_dft(1, &height, width, tile, nullptr, width, 1, tile, nullptr,
                                      width, 1, FFTW_FORWARD, planner_flags));
  row_plan_.reset(fftw_plan_many_dft(
      1, &length, static_cast<int>(row_count), to_fftw(arrays_[columns]), nullptr, 1, length,
      to_fftw(arrays_[row]), nullptr, 1, length, FFTW_FORWARD, planner_flags | FFTW_DESTROY_INPUT));
}

void Transform::run(const Transpose& transpose) {
  transpose(data);
  transform_columns();
  transpose(data);
  fftw_execute(row_plan_.get());
  transpose(row);
  if (tile_height_ % 4 == 0) return interleave<4>();
  if (tile_height_ % 2 == 0) return interleave<2>();
  interleave<1>();
}

void Transform::transform_columns() {
  const Complex* factor = tile_twiddles_.data();
  for (std::size_t j = 0; j < chunk_size; j += tile_width_) {
    for (std::size_t k = 0; k < tile_height_; ++k)
      std::copy_n(get_chunk(k, columns, data) + j, tile_width_, &tile_[k * tile_width_]);
    fftw_execute(tile_plan_.get());
    // The twiddle factors of the first row are 1.
    std::copy_n(tile_.get(), tile_width_, get_chunk(0, data, columns) + j);
    for (std::size_t k = 1; k < tile_height_; ++k) {
      apply_twiddles(&tile_[k * tile_width_], &element_twiddles_[k * tile_width_], factor[k],
                     {get_chunk(k, data, columns) + j, tile_width_});
    }
    factor += tile_height_;
  }
}

template <std::size_t GroupSize>
void Transform::interleave() {
  const std::size_t height = tile_height_;
  const std::size_t width = tile_width_;
  for (std::size_t j = 0; j < chunk_size; j += width) {
    for (std::size_t k = 0; k < height; k += GroupSize) {
      std::array<const Complex*, GroupSize> sources{};
      for (std::size_t g = 0; g < GroupSize; ++g) sources[g] = get_chunk(k + g, columns, row) + j;
      Complex* destination = &arrays_[data][j * height + k];
      for (std::size_t i = 0; i < width; ++i, destination += height) {
        for (std::size_t g = 0; g < GroupSize; ++g)
          std::memcpy(destination + g, sources[g] + i, sizeof(Complex));
      }
    }
  }
}
