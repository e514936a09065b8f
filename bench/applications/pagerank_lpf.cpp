// Times the iterations of the unmodified PageRank example, on a plan that is captured beforehand.

#include "lpf_timing.hpp"
#include "pagerank/distribution.hpp"
#include "pagerank/pagerank.hpp"

namespace {

void time_pagerank(lpf::Section& self, unsigned /*planner_flags*/, unsigned exponent) {
  Progress progress(false);
  const Block block = distribute_graph(
      self, generate_graph(std::uint64_t{1} << exponent, self.pid(), self.nprocs()), progress);
  PageRank pagerank(self, block);
  bench::time_runs(self, exponent, [&] { pagerank.run(progress); });
}

}  // namespace

int main(int argc, char** argv) {
  // Without sizes, the start of a job is timed.
  if (!bench::Arguments(argc, argv).exponents.empty())
    return bench::time_sizes(argc, argv, time_pagerank);
  const lpf_spmd_t sync_once = [](lpf_t ctx, lpf_pid_t, lpf_pid_t, lpf_args_t) {
    lpf_sync(ctx, LPF_SYNC_DEFAULT);
  };
  std::puts("time");
  return lpf_exec(LPF_ROOT, LPF_MAX_P, sync_once, LPF_NO_ARGS);
}
