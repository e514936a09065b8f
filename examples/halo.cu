// One-dimensional heat diffusion with a halo exchange, on a grid that is distributed over the GPUs
// of the processes. Compile it with hipcc or nvcc, and link it with lpfcxx and the vendor's
// runtime.
#include <lpf/gpu.h>

#include <cstdio>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#define GPU(name) cuda##name
#endif

namespace {

// Cells per process, not counting the two halo cells that mirror the adjacent processes' edges.
constexpr unsigned cell_count = 1 << 20;
constexpr size_t cell_size = sizeof(double);
constexpr int step_count = 100;

__global__ void apply_stencil(const double* current, double* next) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x + 1;
  next[i] = (current[i - 1] + 2 * current[i] + current[i + 1]) / 4;
}

template <typename Code>
void check_result(Code code) {
  if (code != 0) throw std::runtime_error("a call returned " + std::to_string(code));
}

void simulate_diffusion(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t /*args*/) {
  int device = 0;
  check_result(lpf_gpu_nearest_device(pid, &device));
  check_result(GPU(SetDevice)(device));
  check_result(lpf_resize_memory_register(ctx, 2));
  check_result(lpf_sync(ctx, LPF_SYNC_DEFAULT));

  std::vector<double> host(cell_count + 2);
  host[cell_count] = pid == 0 ? 1000 : 0;
  double* buffers[2] = {};
  lpf_memslot_t slots[2] = {};
  for (int i = 0; i < 2; ++i) {
    check_result(GPU(Malloc)(&buffers[i], host.size() * cell_size));
    check_result(GPU(Memcpy)(buffers[i], host.data(), host.size() * cell_size, GPU(MemcpyDefault)));
    check_result(lpf_register_global(ctx, buffers[i], host.size() * cell_size, &slots[i]));
  }
  check_result(lpf_sync(ctx, LPF_SYNC_DEFAULT));

  // One plan for each buffer: its edges go to the halo cells of the two adjacent processes.
  lpf_plan_t plans[2] = {};
  for (int i = 0; i < 2; ++i) {
    check_result(lpf_plan_begin_capture(ctx));
    check_result(lpf_put(ctx, slots[i], cell_count * cell_size, (pid + 1) % nprocs, slots[i], 0,
                         cell_size, LPF_MSG_DEFAULT));
    check_result(lpf_put(ctx, slots[i], cell_size, (pid + nprocs - 1) % nprocs, slots[i],
                         (cell_count + 1) * cell_size, cell_size, LPF_MSG_DEFAULT));
    check_result(lpf_plan_end_capture(ctx, &plans[i]));
  }

  // The host only enqueues. Each exchange follows the previous kernel, and precedes the next one.
  GPU(Stream_t) stream{};
  check_result(GPU(StreamCreate)(&stream));
  for (int step = 0; step < step_count; ++step) {
    check_result(lpf_plan_enqueue(ctx, plans[step % 2], stream));
    apply_stencil<<<cell_count / 256, 256, 0, stream>>>(buffers[step % 2], buffers[1 - step % 2]);
  }
  check_result(GPU(StreamSynchronize)(stream));
  check_result(GPU(StreamDestroy)(stream));

  check_result(GPU(Memcpy)(host.data(), buffers[0], host.size() * cell_size, GPU(MemcpyDefault)));
  std::printf("process %u holds %.3f of the heat\n", pid,
              std::accumulate(&host[1], &host[cell_count + 1], 0.0));
  for (const lpf_plan_t plan : plans) check_result(lpf_plan_destroy(ctx, plan));
  for (const lpf_memslot_t slot : slots) check_result(lpf_deregister(ctx, slot));
  check_result(lpf_sync(ctx, LPF_SYNC_DEFAULT));  // Now no other process has the buffers mapped.
  for (auto* buffer : buffers) check_result(GPU(Free)(buffer));
}

}  // namespace

int main() { return lpf_exec(LPF_ROOT, LPF_MAX_P, simulate_diffusion, LPF_NO_ARGS); }
