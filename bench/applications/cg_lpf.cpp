// Times an iteration of the unmodified CG example.

#include "cg/communicator.hpp"
#include "cg_problem.hpp"
#include "lpf_timing.hpp"

int main(int argc, char** argv) {
  return bench::time_sizes(argc, argv, [](lpf::Section& self, unsigned, unsigned exponent) {
    const cg::Block block(bench::generate_cg_matrix(exponent, self.pid(), self.nprocs()),
                          self.pid(), self.nprocs());
    cg::Communicator communicator(self, block);
    bench::time_cg(block, communicator, self.pid(), exponent,
                   [&](auto run, unsigned count) { bench::time_runs(self, exponent, run, count); });
  });
}
