// Cross-memory attach (CMA) that fails after the probe at start-up succeeded.
#include "jobs.hpp"

namespace lpf::test {
namespace {

CommandResult run_with_cma_failure(const std::string& failure, const Strings& launcher) {
  return run_command(
      {launcher + Strings{get_progress_job_path("cma_failure")}, {{"CMA_FAILURE", failure}}});
}

TEST(Cma, FailureFallsBackAndDeliversCorrectBytes) {
  for (const auto& [failure, ranks] : {std::pair("EPERM", "5"), std::pair("EFAULT", "2")}) {
    const CommandResult result =
        run_with_cma_failure(failure, make_engine_command("hybrid", 5) + Strings{"-N", ranks});
    EXPECT_TRUE(exited_with(0, result));
    EXPECT_TRUE(has_stdout_lines(result, format_exchange_line(5)));
  }
}

TEST(Cma, InvalidAddressIsReportedByOwningProcess) {
  const CommandResult source = run_with_cma_failure("source", make_engine_command("hybrid", 2));
  EXPECT_TRUE(exited_with_failure(source));
  EXPECT_TRUE(has_stderr_line(source, {"process 0", "registered memory", "not readable"}));
  const CommandResult destination =
      run_with_cma_failure("destination", make_engine_command("hybrid", 2));
  EXPECT_TRUE(exited_with_failure(destination));
  EXPECT_TRUE(has_stderr_line(destination, {"process 1", "registered memory", "not writable"}));
}

}  // namespace
}  // namespace lpf::test
