// Compares puts between device slots of two processes with the runtime's own copies and NCCL.
//   lpfrun -n 2 lpf-bench-cuda                        two threads
//   lpfrun -engine hybrid -n 2 lpf-bench-cuda         two processes
// Only process 0 sends. The runtime's copies stay inside that process, which is their best case.

#include <lpf/gpu.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "gpu_check.hpp"
#include "measure.hpp"

#ifdef BENCH_NCCL
#include <nccl.h>
#endif

namespace {

constexpr size_t buffer_size = size_t{256} << 20;

using bench::check_result;

enum MemoryKind { device, host };

struct Cell {
  size_t count, size;
  MemoryKind src = device, dst = device;
};

class Process {
 public:
  Process(lpf_t ctx, lpf_pid_t pid) : ctx_(ctx), pid_(pid) {
    check_result(lpf_gpu_nearest_device(pid, &device_));
    check_result(GPU(SetDevice)(device_));
    check_result(GPU(StreamCreate)(&stream_));
    check_result(GPU(Malloc)(&memory_[device], 2 * buffer_size));
    check_result(lpf::gpu::vendor::allocate_pinned(reinterpret_cast<void**>(&memory_[host]),
                                                   2 * buffer_size));
    check_result(lpf_resize_memory_register(ctx, 3));
    check_result(lpf_resize_message_queue(ctx, 1 << 17));
    for (const MemoryKind kind : {device, host})
      check_result(lpf_register_global(ctx, memory_[kind], 2 * buffer_size, &slots_[kind]));
    sync();
    create_nccl_communicator();
  }

  /// Microseconds for LPF, the loop, the batched copy and NCCL, sampled alternately.
  std::vector<double> time_cell(const Cell& cell) {
    cell_ = cell;
    dst_offsets_.resize(cell.count);
    std::iota(dst_offsets_.begin(), dst_offsets_.end(), 0);
    std::shuffle(dst_offsets_.begin(), dst_offsets_.end(), std::mt19937(1));
    for (size_t& offset : dst_offsets_) offset = buffer_size + offset * cell.size;
    verify_lpf_copy();
    std::vector<std::vector<double>> samples(4);
    for (int round = 0; round < 9; ++round) {
      size_t index = 0;
      for (const auto method : {&Process::copy_with_lpf, &Process::copy_with_loop,
                                &Process::copy_with_batch, &Process::copy_with_nccl}) {
        sync();
        bool is_supported = false;
        const double seconds = bench::measure_seconds([&] { is_supported = (this->*method)(); });
        if (is_supported) samples[index].push_back(1e6 * seconds);
        ++index;
      }
    }
    std::vector<double> medians(samples.size());
    std::transform(samples.begin(), samples.end(), medians.begin(), bench::compute_median);
    return medians;
  }

 private:
  void sync() { check_result(lpf_sync(ctx_, LPF_SYNC_DEFAULT)); }
  char* get_source(size_t i) { return memory_[cell_.src] + i * cell_.size; }
  char* get_destination(size_t i) { return memory_[cell_.dst] + dst_offsets_[i]; }

  bool copy_with_lpf() {
    for (size_t i = 0; pid_ == 0 && i < cell_.count; ++i) {
      lpf_put(ctx_, slots_[cell_.src], i * cell_.size, 1, slots_[cell_.dst], dst_offsets_[i],
              cell_.size, LPF_MSG_DEFAULT);
    }
    sync();
    // The target may still be unpacking when the origin returns from the first sync.
    sync();
    return true;
  }

  void verify_lpf_copy() {
    std::vector<unsigned> words(cell_.count * cell_.size / 4);
    std::iota(words.begin(), words.end(), ++check_count_);
    check_result(GPU(Memcpy)(get_source(0), words.data(), words.size() * 4, GPU(MemcpyDefault)));
    copy_with_lpf();
    if (pid_ == 0) return;
    std::vector<char> received(words.size() * 4);
    check_result(GPU(Memcpy)(received.data(), memory_[cell_.dst] + buffer_size, received.size(),
                             GPU(MemcpyDefault)));
    for (size_t i = 0; i < cell_.count; ++i) {
      const char* sent = reinterpret_cast<char*>(words.data()) + i * cell_.size;
      if (!std::equal(sent, sent + cell_.size, &received[dst_offsets_[i] - buffer_size]))
        throw std::runtime_error("wrong data in message " + std::to_string(i));
    }
  }

  bool copy_with_loop() {
    for (size_t i = 0; pid_ == 0 && i < cell_.count; ++i) {
      check_result(GPU(MemcpyAsync)(get_destination(i), get_source(i), cell_.size,
                                    GPU(MemcpyDefault), stream_));
    }
    check_result(GPU(StreamSynchronize)(stream_));
    return true;
  }

  bool copy_with_batch() {
#if CUDART_VERSION >= 13000
    if (pid_ != 0) return true;
    std::vector<void*> dst(cell_.count), src(cell_.count);
    const std::vector<size_t> sizes(cell_.count, cell_.size);
    for (size_t i = 0; i < cell_.count; ++i) {
      dst[i] = get_destination(i);
      src[i] = get_source(i);
    }
    cudaMemcpyAttributes attributes{};
    attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    size_t first = 0;
    check_result(cudaMemcpyBatchAsync(dst.data(), src.data(), sizes.data(), cell_.count,
                                      &attributes, &first, 1, stream_));
    check_result(cudaStreamSynchronize(stream_));
    return true;
#else
    return false;
#endif
  }

#ifdef BENCH_NCCL
  /// NCCL rejects two ranks on one device, so process 0 sends to itself.
  void create_nccl_communicator() {
    if (pid_ == 0) check_result(ncclCommInitAll(&nccl_, 1, &device_));
  }

  bool copy_with_nccl() {
    if (pid_ != 0 || cell_.src == host || cell_.dst == host || cell_.count > 4096) return false;
    check_result(ncclGroupStart());
    for (size_t i = 0; i < cell_.count; ++i) {
      check_result(ncclSend(get_source(i), cell_.size, ncclChar, 0, nccl_, stream_));
      check_result(ncclRecv(get_destination(i), cell_.size, ncclChar, 0, nccl_, stream_));
    }
    check_result(ncclGroupEnd());
    check_result(cudaStreamSynchronize(stream_));
    return true;
  }

  ncclComm_t nccl_ = nullptr;
#else
  void create_nccl_communicator() {}
  bool copy_with_nccl() { return false; }
#endif

  lpf_t ctx_;
  lpf_pid_t pid_;
  int device_ = 0;
  GPU(Stream_t) stream_{};
  char* memory_[2] = {};
  lpf_memslot_t slots_[2] = {};
  Cell cell_{};
  std::vector<size_t> dst_offsets_;
  unsigned check_count_ = 0;
};

void time_cells(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t /*args*/) {
  if (nprocs != 2) throw std::runtime_error("start this program with lpfrun -n 2");
  Process self(ctx, pid);
  if (pid == 0)
    std::printf("%-34s %10s %10s %10s %10s (microseconds)\n", "", "LPF", "loop", "batch", "NCCL");
  const std::vector<Cell> cells{{1, 8},
                                {64, 8},
                                {4096, 8},
                                {65536, 8},
                                {4096, 200},
                                {65536, 200},
                                {4096, 4096},
                                {1024, 65536},
                                {64, 1 << 20},
                                {1, 1 << 20},
                                {1, buffer_size},
                                {1, buffer_size, host, device},
                                {1, buffer_size, device, host}};
  std::vector<double> log_ratios;
  for (const Cell& cell : cells) {
    const std::vector<double> times = self.time_cell(cell);
    if (pid != 0) continue;
    const double best = std::fmin(times[1], std::fmin(times[2], times[3]));
    std::printf("%6zu x %-9zu %-6s to %-6s %10.1f %10.1f %10.1f %10.1f", cell.count, cell.size,
                cell.src == host ? "host" : "device", cell.dst == host ? "host" : "device",
                times[0], times[1], times[2], times[3]);
    if (cell.count >= 4096 && cell.size == 8) {
      std::printf("  loop / LPF %.0f (at least 50), best peer / LPF %.2f (at least 2)",
                  times[1] / times[0], best / times[0]);
    }
    if (cell.size == buffer_size)
      std::printf("  LPF / loop %.2f (at most 1.1)", times[0] / times[1]);
    if (cell.count > 1) log_ratios.push_back(std::log(best / times[0]));
    std::printf("\n");
  }
  if (pid != 0) return;
  std::printf("best peer / LPF, geomean of the many-message cells: %.2f (at least 2)\n",
              std::exp(std::accumulate(log_ratios.begin(), log_ratios.end(), 0.0) /
                       static_cast<double>(log_ratios.size())));
}

}  // namespace

int main() { return lpf_exec(LPF_ROOT, 2, time_cells, LPF_NO_ARGS); }
