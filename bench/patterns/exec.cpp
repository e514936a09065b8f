// lpfrun -engine pthread ... lpf-exec-times: an empty lpf_exec against an empty OpenMP parallel
// region with the same number of threads.

#include <lpf/core.h>

#include <thread>

#include "driver/target.hpp"
#include "measure.hpp"
#include "patterns.hpp"

namespace {

void do_nothing(lpf_t /*ctx*/, lpf_pid_t /*pid*/, lpf_pid_t /*nprocs*/, lpf_args_t /*args*/) {}

/// Appends the microseconds per call of several batches.
template <typename Call>
void sample_call(std::vector<double>& samples, Call call) {
  constexpr std::size_t batch_size = 100;
  // The other runtime's idle threads stop spinning meanwhile.
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  bench::measure_seconds(call, batch_size);
  for (int batch = 0; batch < 20; ++batch)
    samples.push_back(1e6 * bench::measure_seconds(call, batch_size) / batch_size);
}

}  // namespace

int main() try {
  lpf_machine_t machine;
  bench::check_result(lpf_probe(LPF_ROOT, &machine));
  std::vector<double> exec_times;
  std::vector<double> region_times;
  for (int round = 0; round < 10; ++round) {
    sample_call(exec_times, [&] {
      bench::check_result(lpf_exec(LPF_ROOT, machine.p, do_nothing, LPF_NO_ARGS));
    });
    sample_call(region_times, [&] {
#pragma omp parallel num_threads(machine.p)
      // The compiler removes a region with no statement.
      asm volatile("");
    });
  }
  const auto print_row = [](std::string_view name, const std::vector<double>& times) {
    fmt::print("{:<32}{:>12.2f}{:>12.2f}\n", name, bench::compute_median(times),
               std::ranges::min(times));
  };
  fmt::print("{:<32}{:>12}{:>12}\n", fmt::format("{} threads", machine.p), "median us", "min us");
  print_row("empty lpf_exec", exec_times);
  print_row("empty OpenMP parallel region", region_times);
  bench::print_result("empty lpf_exec / empty OpenMP parallel region",
                      bench::compute_median(exec_times) / bench::compute_median(region_times),
                      bench::at_most(2));
} catch (const std::exception&) {
  return 1;
}
