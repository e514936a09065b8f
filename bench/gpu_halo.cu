// Times an iteration of a stencil kernel and a halo exchange with both neighbours of a ring.
//   lpfrun -n 2 lpf-bench-halo-cuda                   threads
//   lpfrun -engine hybrid -n 2 lpf-bench-halo-cuda    processes
// The hand-written kernel copies a process's edges to its own halo, so it synchronises with nobody.

#include <lpf/gpu.h>

#include <cstdio>
#include <vector>

#include "gpu_check.hpp"
#include "measure.hpp"

namespace {

using bench::check_result;

constexpr unsigned block_size = 256;
constexpr int step_count = 200;

/// A grid has a row of halo cells before its `cell_count` cells, and one after them.
struct Shape {
  size_t cell_count, row_length;
};

__global__ void apply_stencil(const double* current, double* next, size_t row_length) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x + row_length;
  next[i] = (current[i - row_length] + 2 * current[i] + current[i + row_length]) / 4;
}

__global__ void copy_edges(double* grid, Shape shape) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= shape.row_length) return;
  grid[i] = grid[shape.cell_count + i];
  grid[shape.cell_count + shape.row_length + i] = grid[shape.row_length + i];
}

class Grid {
 public:
  Grid(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, Shape shape)
      : ctx_(ctx), pid_(pid), nprocs_(nprocs), shape_(shape) {
    const size_t size = (shape.cell_count + 2 * shape.row_length) * sizeof(double);
    check_result(GPU(StreamCreateWithFlags)(&stream_, GPU(StreamNonBlocking)));
    check_result(lpf_gpu_set_stream(ctx, stream_));
    for (int side = 0; side < 2; ++side) {
      check_result(GPU(Malloc)(&buffers_[side], size));
      check_result(GPU(MemsetAsync)(buffers_[side], 0, size, stream_));
      check_result(lpf_register_global(ctx, buffers_[side], size, &slots_[side]));
      sync();
      check_result(lpf_plan_begin_capture(ctx));
      put_edges(side);
      check_result(lpf_plan_end_capture(ctx, &plans_[side]));
    }
  }

  void release() {
    for (lpf_plan_t plan : plans_) check_result(lpf_plan_destroy(ctx_, plan));
    for (const lpf_memslot_t slot : slots_) check_result(lpf_deregister(ctx_, slot));
    sync();
    for (double* buffer : buffers_) check_result(GPU(Free)(buffer));
    check_result(lpf_gpu_set_stream(ctx_, nullptr));
    check_result(GPU(StreamDestroy)(stream_));
  }

  /// Microseconds per iteration with lpf_sync, start and wait, enqueue, and the hand-written
  /// kernel.
  std::vector<double> time_iterations() {
    const auto methods = {&Grid::exchange_with_sync, &Grid::exchange_with_wait,
                          &Grid::exchange_with_enqueue, &Grid::exchange_with_kernel};
    std::vector<std::vector<double>> samples(methods.size());
    for (int round = 0; round < 5; ++round) {
      auto method_samples = samples.begin();
      for (const auto method : methods) {
        sync();
        const double seconds = bench::measure_seconds([&] { run_steps(method); });
        (method_samples++)->push_back(1e6 * seconds / step_count);
      }
    }
    std::vector<double> medians;
    for (const auto& each : samples) medians.push_back(bench::compute_median(each));
    return medians;
  }

 private:
  void run_steps(void (Grid::*exchange)(int)) {
    for (int step = 0; step < step_count; ++step) {
      (this->*exchange)(step % 2);
      apply_stencil<<<shape_.cell_count / block_size, block_size, 0, stream_>>>(
          buffers_[step % 2], buffers_[1 - step % 2], shape_.row_length);
    }
    check_result(GPU(StreamSynchronize)(stream_));
    sync();
  }

  void sync() { check_result(lpf_sync(ctx_, LPF_SYNC_DEFAULT)); }

  void put_edges(int side) {
    const lpf_memslot_t slot = slots_[side];
    const size_t row_size = shape_.row_length * sizeof(double);
    const size_t grid_size = shape_.cell_count * sizeof(double);
    check_result(
        lpf_put(ctx_, slot, grid_size, (pid_ + 1) % nprocs_, slot, 0, row_size, LPF_MSG_DEFAULT));
    check_result(lpf_put(ctx_, slot, row_size, (pid_ + nprocs_ - 1) % nprocs_, slot,
                         grid_size + row_size, row_size, LPF_MSG_DEFAULT));
  }

  void exchange_with_sync(int side) { put_edges(side), sync(); }
  void exchange_with_wait(int side) {
    check_result(lpf_plan_start(ctx_, plans_[side]));
    check_result(lpf_plan_wait(ctx_, plans_[side]));
  }
  void exchange_with_enqueue(int side) {
    check_result(lpf_plan_enqueue(ctx_, plans_[side], stream_));
  }
  void exchange_with_kernel(int side) {
    const size_t block_count = (shape_.row_length + block_size - 1) / block_size;
    copy_edges<<<block_count, block_size, 0, stream_>>>(buffers_[side], shape_);
  }

  lpf_t ctx_;
  lpf_pid_t pid_;
  lpf_pid_t nprocs_;
  Shape shape_;
  GPU(Stream_t) stream_{};
  double* buffers_[2] = {};
  lpf_memslot_t slots_[2] = {};
  lpf_plan_t plans_[2] = {};
};

void time_shapes(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t /*args*/) {
  int device = 0;
  check_result(lpf_gpu_nearest_device(pid, &device));
  check_result(GPU(SetDevice)(device));
  check_result(lpf_resize_memory_register(ctx, 2));
  check_result(lpf_resize_message_queue(ctx, 4));
  if (pid == 0) {
    std::printf("%9s %8s %9s %9s %9s %9s  enqueue / sync (at most 0.5), / kernel (at most 1.3)\n",
                "cells", "halo", "sync", "wait", "enqueue", "kernel");
  }
  for (const Shape shape : {Shape{1 << 12, 1},
                            {1 << 20, 1},
                            {1 << 20, 1 << 10},
                            {1 << 22, 1 << 11},
                            {1 << 24, 1 << 16}}) {
    Grid grid(ctx, pid, nprocs, shape);
    const std::vector<double> times = grid.time_iterations();
    grid.release();
    if (pid != 0) continue;
    std::printf("%9zu %8zu %9.1f %9.1f %9.1f %9.1f  %5.2f %5.2f\n", shape.cell_count,
                shape.row_length, times[0], times[1], times[2], times[3], times[2] / times[0],
                times[2] / times[3]);
  }
}

}  // namespace

int main() { return lpf_exec(LPF_ROOT, LPF_MAX_P, time_shapes, LPF_NO_ARGS); }
