// Tests that abort the job, or need their own main: the debug layer, bsp.h and the examples.
#include <array>
#include <csignal>

#include "functional/jobs.hpp"

namespace lpf::test {
namespace {

CommandResult run_program(unsigned processes, const std::string& program, const Strings& arguments,
                          const Strings& options = {}) {
  return run_command({make_lpfrun_command(processes) + options +
                      Strings{get_build_directory() / program} + arguments});
}

TEST(DebugLayer, StopsEachViolationInItsCallWithFileAndLine) {
  for (int number = 0;; ++number) {
    const CommandResult result =
        run_program(2, "tests/libraries/violations", {std::to_string(number)});
    const Strings expected = find_lines(result.out);
    if (expected.empty()) {
      EXPECT_GT(number, 30);
      EXPECT_TRUE(exited_with(0, result));
      EXPECT_TRUE(has_stderr_line(result, {"warning", "4 slots"}));
      return;
    }
    const bool expects_signal = expected.at(1) == "SIGABRT";
    EXPECT_TRUE(exited_with(expects_signal ? 128 + SIGABRT : 6, result));
    EXPECT_TRUE(has_stderr_line(
        result, expects_signal ? Strings{expected[0]} : expected + Strings{"process"}));
    EXPECT_FALSE(has_stderr_line(result, {"the call returned"})) << result;
  }
}

const std::string classic_program = "tests/libraries/bsp_classic";

TEST(Bsp, RepeatedSectionsUseProcessCountOfProcessZero) {
  for (const std::string& program : {classic_program, std::string("tests/libraries/bsp_mcbsp")}) {
    const CommandResult result = run_program(3, program, {"plain", "2", "9", "1"});
    EXPECT_TRUE(exited_with(0, result));
    EXPECT_EQ(find_lines(result.out, {"section"}),
              (Strings{"section of 2", "section of 3", "section of 1"}));
    EXPECT_TRUE(has_stdout_lines(result, "destructor", 6));
  }
}

TEST(Bsp, SectionsNest) {
  const CommandResult result = run_program(5, classic_program, {"nest", "3"});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stdout_lines(result, "section of 2", 2));
  EXPECT_TRUE(has_stdout_lines(result, "section of 1"));
  EXPECT_TRUE(has_stdout_lines(result, "section of 3"));
}

TEST(Bsp, WithoutInitAllRunMainAndOnlyProcessZeroContinues) {
  const CommandResult result = run_program(3, classic_program, {"main"});
  EXPECT_TRUE(exited_with(7, result));
  EXPECT_EQ(result.out, "section of 3\nafter the end of 3\n");
}

TEST(Bsp, EveryMisuseAbortsWithItsCause) {
  const std::vector<std::pair<Strings, std::string>> cases{
      {{"abort", "2"}, "user message"},
      {{"negative", "2"}, "negative"},
      {{"unregistered", "2"}, "not registered"},
      {{"begin", "2"}, "needs bsp_init"},
      {{"mismatch", "2"}, "ended"},
      {{"missing_end", "2"}, "bsp_end"},
      {{"missing_end", "1"}, "bsp_end"},
      {{"range", "2"}, "bsp_put: the range"},
      {{"plain", "0"}, "at least one"},
      {{"outside"}, "outside"},
      {{"null"}, "NULL"}};
  for (const auto& [arguments, cause] : cases) {
    const CommandResult result = run_program(2, classic_program, arguments);
    EXPECT_TRUE(exited_with(128 + SIGABRT, result));
    EXPECT_TRUE(has_stderr_line(result, {cause}));
  }
  const CommandResult fast = run_program(2, classic_program, {"range", "2"}, {"-bsplib", "fast"});
  EXPECT_TRUE(exited_with(128 + SIGABRT, fast));
  EXPECT_TRUE(has_stderr_line(fast, {"bsp_sync", "1 bytes at offset 1"}));
}

TEST(Bsp, EndBypassesHandlersOfProgram) {
  for (const std::string scope : {"plain", "catch_all", "handler", "noexcept"}) {
    const CommandResult result = run_program(3, "tests/libraries/bsp_unwinding", {scope});
    EXPECT_TRUE(exited_with(0, result));
    EXPECT_TRUE(has_stdout_lines(result, "after bsp_end", 2));
    EXPECT_TRUE(has_stdout_lines(result, "caught", 0));
    // Compilers may omit the cleanup code of a noexcept function.
    if (scope == "noexcept") continue;
    EXPECT_TRUE(has_stdout_lines(result, "destructor", 6));
  }
}

TEST(Bsp, DestructorThatThrowsAtEndAbortsJob) {
  const CommandResult result = run_program(2, "tests/libraries/bsp_unwinding", {"throwing"});
  EXPECT_TRUE(exited_with(128 + SIGABRT, result));
  EXPECT_TRUE(has_stderr_line(result, {"terminate called"}));
}

const std::string statics_program = "tests/libraries/bsp_statics";

TEST(Bsp, RegisteredStaticVariableIsPrivateOrRejected) {
  for (const std::string mode : {"safe", "fast"}) {
    for (const std::string storage : {"bss", "data", "overlapping", "reordered"}) {
      const CommandResult result = run_program(3, statics_program, {storage}, {"-bsplib", mode});
      if (find_lines(result.out, {"shared address space"}).empty()) {
        EXPECT_TRUE(exited_with(0, result));
        continue;
      }
      EXPECT_TRUE(exited_with(128 + SIGABRT, result));
      EXPECT_TRUE(has_stderr_line(result, {"bsp_push_reg", "static", "bsprun", "thread_local"}));
    }
  }
}

TEST(Bsp, StaticStorageThatCannotConflictMayBeRegistered) {
  for (const std::string storage : {"thread_local", "elements", "empty", "constant"}) {
    EXPECT_TRUE(exited_with(0, run_program(3, statics_program, {storage})));
  }
  EXPECT_TRUE(exited_with(0, run_program(1, statics_program, {"bss"})));
}

TEST(Examples, InnerProduct) {
  EXPECT_EQ(run_program(3, "examples/inner_product", {"1000"}).out, "333833500\n");
  EXPECT_EQ(run_program(3, "examples/tour", {}).out, "sums 6 12, column 1 4\n");
}

TEST(Examples, HeatMatchesTheExactSolution) {
  EXPECT_TRUE(exited_with(0, run_program(3, "examples/heat", {})));
}

TEST(Examples, SampleSortKeepsEveryKeyAndOrdersProcesses) {
  const CommandResult result = run_program(3, "examples/sample_sort", {"50000"});
  std::map<int, std::array<std::size_t, 3>> by_process;
  for (const std::string& line : find_lines(result.out)) {
    std::array<std::size_t, 3> key_range{};
    int pid = 0;
    ASSERT_EQ(std::sscanf(line.c_str(), "%zu keys from %zu to %zu on process %d", &key_range[0],
                          &key_range[1], &key_range[2], &pid),
              4);
    by_process[pid] = key_range;
  }
  std::size_t total = 0;
  std::size_t max_key = 0;
  for (const auto& [pid, key_range] : by_process) {
    total += key_range[0];
    EXPECT_LE(max_key, key_range[1]);
    max_key = key_range[2];
  }
  EXPECT_EQ(total, 150'000) << result;
}

}  // namespace
}  // namespace lpf::test
