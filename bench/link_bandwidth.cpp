// lpf-link-bandwidth [BASELINE]: the bandwidth of 16 MiB puts and gets between the first and the
// last process. BASELINE is the result in MB/s on one of two equal links, which a run with
// LPF_MAX_NETWORK_DEVICES=1 gives.

#include <lpf/core.h>

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "driver/target.hpp"
#include "measure.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace {

constexpr std::size_t word_count = 2 << 20;
constexpr std::size_t message_size = word_count * sizeof(std::uint64_t);
constexpr unsigned round_count = 3;

void check_success(lpf_err_t error) {
  if (error != LPF_SUCCESS) lpf::raise_error("an LPF call failed with the code {}", error);
}

/// The median in MB/s, from process 0 to the last. Each round verifies a newly registered slot.
double measure_bandwidth(lpf_t ctx, lpf_pid_t pid, lpf_pid_t last, bool is_get) {
  std::vector<double> times;
  for (unsigned round = 0; round < round_count; ++round) {
    std::vector<std::uint64_t> words(word_count);
    if (pid == 0) std::iota(words.begin(), words.end(), round + 1);
    lpf_memslot_t slot = LPF_INVALID_MEMSLOT;
    check_success(lpf_register_global(ctx, words.data(), message_size, &slot));
    check_success(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    times.push_back(bench::measure_seconds([&] {
      if (pid == 0 && !is_get) lpf_put(ctx, slot, 0, last, slot, 0, message_size, LPF_MSG_DEFAULT);
      if (pid == last && is_get) lpf_get(ctx, 0, slot, 0, slot, 0, message_size, LPF_MSG_DEFAULT);
      check_success(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    }));
    for (std::size_t index = 0; pid == last && index < word_count; ++index) {
      if (words[index] != index + round + 1) lpf::raise_error("word {} is wrong", index);
    }
    check_success(lpf_deregister(ctx, slot));
  }
  return static_cast<double>(message_size) / bench::compute_median(times) / 1e6;
}

void run_measurements(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  if (nprocs < 2) lpf::raise_error("start this program on at least two processes");
  check_success(lpf_resize_memory_register(ctx, 2));
  check_success(lpf_resize_message_queue(ctx, 1));
  check_success(lpf_sync(ctx, LPF_SYNC_DEFAULT));
  const double put = measure_bandwidth(ctx, pid, nprocs - 1, false);
  const double get = measure_bandwidth(ctx, pid, nprocs - 1, true);
  if (pid != 0) return;
  fmt::print("put {:.1f} MB/s, get {:.1f} MB/s\n", put, get);
  if (const double baseline = *static_cast<const double*>(args.input); baseline > 0)
    bench::print_result("two links / one link", std::min(put, get) / baseline,
                        bench::at_least(1.7));
}

}  // namespace

int main(int argc, char** argv) {
  const auto baseline = argc > 1 ? lpf::parse_number<double>(argv[1]) : 0.0;
  if (!baseline || argc > 2) {
    std::fputs("usage: lpf-link-bandwidth [BASELINE], with BASELINE in MB/s\n", stderr);
    return 2;
  }
  const lpf_args_t args{&*baseline, sizeof *baseline, nullptr, 0, nullptr, 0};
  return lpf_exec(LPF_ROOT, LPF_MAX_P, run_measurements, args) == LPF_SUCCESS ? 0 : 1;
}
