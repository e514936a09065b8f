// plain [STATUS]: an ordinary LPF program, which the tests link and start in many ways.
#include <cstdlib>
#include <string>

#include "job.h"

namespace {

// Too long for constant initialization.
const std::string constructed(100, 'x');

void run_section(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t args) {
  REQUIRE(constructed.size() == 100);
  run_exchange_and_print(ctx, pid, nprocs, args);
}

}  // namespace

int job_main(int argc, char** argv) {
  print_line("main runs");
  if (lpf_exec(LPF_ROOT, LPF_MAX_P, run_section, LPF_NO_ARGS) != LPF_SUCCESS) return section_failed;
  return argc > 1 ? std::atoi(argv[1]) : 0;
}
