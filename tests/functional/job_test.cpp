// Whole jobs, on any engine.
#include <sched.h>

#include <csignal>

#include "jobs.hpp"

namespace lpf::test {
namespace {

bool uses_threads() { return get_engine_name() == "pthread"; }

TEST(Start, OnlyProcessZeroRunsMainAndSetsExitStatus) {
  for (const unsigned processes : {1, 3}) {
    const CommandResult result =
        run_command({make_lpfrun_command(processes) + Strings{get_job_path("plain")}});
    EXPECT_TRUE(ran_as_one_job(processes, result));
    EXPECT_EQ(result.err, "");
  }
  EXPECT_TRUE(ran_as_one_job(
      3, run_command({make_lpfrun_command(3) + Strings{get_job_path("plain"), "5"}}), 5));
}

TEST(Loading, StrippedExecutable) {
  EXPECT_TRUE(ran_as_one_job(
      2, run_command({make_lpfrun_command(2) + Strings{get_job_path("plain_stripped")}})));
}

TEST(Loading, ExecutableAtFixedAddress) {
  EXPECT_TRUE(ran_as_one_job(
      2, run_command({make_lpfrun_command(2) + Strings{get_job_path("plain_fixed")}})));
}

TEST(Loading, ExecutableLinkedToLpfThroughSharedLibrary) {
  EXPECT_TRUE(ran_as_one_job(
      2, run_command({make_lpfrun_command(2) + Strings{get_job_path("plain_shared")}})));
}

TEST(Loading, ExecAfterDlopenSucceedsOrFailsWithHint) {
  const Strings program{get_job_path("loader"), get_job_path("libplain.so")};
  EXPECT_TRUE(ran_as_one_job(1, run_command({make_lpfrun_command(1) + program})));
  const CommandResult result = run_command({make_lpfrun_command(2) + program});
  if (uses_threads()) {
    EXPECT_TRUE(ran_as_one_job(2, result));
  } else {
    EXPECT_TRUE(exited_with(section_failed, result));
    EXPECT_TRUE(has_stderr_line(result, {"lpf_exec", "lpf_hook"}));
  }
}

TEST(Loading, ArgumentsAndInputReachProcessZeroUnchanged) {
  const CommandResult result =
      run_command({.argv = make_lpfrun_command(2) + Strings{get_job_path("scenario"), "echo", "a b",
                                                            "'\"$x*", "", ":", "-n"},
                   .input = "one\ntwo\n"});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_EQ(result.out, "[a b]\n['\"$x*]\n[]\n[:]\n[-n]\n<one>\n<two>\n");
}

TEST(Loading, MpiIsLoadedOnlyForEngineThatNeedsIt) {
  EXPECT_TRUE(has_stdout_lines(run_scenario(1, {"libraries"}),
                               uses_threads() ? "MPI is absent" : "MPI is loaded"));
}

TEST(Start, ProcessesKeepInheritedAffinityMask) {
  const std::string cpu = std::to_string(sched_getcpu());
  for (const unsigned processes : {1, 2}) {
    const CommandResult result =
        run_command({Strings{"taskset", "-c", cpu} + make_lpfrun_command(processes) +
                     Strings{get_job_path("scenario"), "affinity"}});
    EXPECT_TRUE(exited_with(0, result));
    EXPECT_TRUE(has_stdout_lines(result, "on CPU " + cpu + " of 1", processes));
  }
}

TEST(Start, FailedExpectationOnAnyProcessFailsApiTest) {
  const CommandResult result = run_command(
      {make_lpfrun_command(3) + Strings{get_api_tests_path(), "--gtest_filter=Harness.*",
                                        "--gtest_also_run_disabled_tests", "--gtest_color=no"}});
  EXPECT_TRUE(exited_with(1, result));
  EXPECT_TRUE(has_stdout_lines(result, "[  FAILED  ] 1 test"));
}

TEST(Misuse, IsReportedOnceWithCallProcessSlotAndRange) {
  const Strings cases[] = {{"put", "pid", "9"},    {"get", "slot", "9"},
                           {"put", "local", "9"},  {"put", "remote", "9"},
                           {"get", "remote", "9"}, {"put", "remote", "2000000"}};
  for (const Strings& arguments : cases) {
    const CommandResult result = run_scenario(3, Strings{"misuse"} + arguments);
    EXPECT_TRUE(exited_with(section_failed, result));
    const Strings substrings{"lpf_" + arguments[0],
                             "process 2",
                             arguments[1] == "pid" ? "process 77" : "process 1",
                             find_lines(result.out, {"slot "}).at(0),
                             arguments[2] + " bytes",
                             "offset 4321"};
    EXPECT_TRUE(has_stderr_line(result, substrings));
    EXPECT_EQ(find_lines(result.err, {"4321"}).size(), 1U) << result;
  }
}

TEST(Termination, EarlyReturnFailsSectionAndNamesProcess) {
  const CommandResult result = run_scenario(3, {"leave", "return", "2"});
  EXPECT_TRUE(exited_with(section_failed, result));
  EXPECT_TRUE(has_stderr_line(result, {"process 2"}));
  EXPECT_EQ(find_lines(result.err, {"LPF: "}).size(), 1U) << result;
}

TEST(Termination, ExceptionFailsSectionAndItsMessageIsPrinted) {
  const CommandResult result = run_scenario(3, {"leave", "throw", "2"});
  EXPECT_TRUE(exited_with(section_failed, result));
  EXPECT_TRUE(has_stderr_line(result, {"process 2", "user exception"}));
  EXPECT_EQ(find_lines(result.err, {"LPF: "}).size(), 1U) << result;
}

TEST(Termination, PthreadExitCausesNoHang) {
  if (get_sanitizer() == "thread") GTEST_SKIP() << "ThreadSanitizer's own thread outlives main";
  const CommandResult other = run_scenario(3, {"leave", "pthread_exit", "2"});
  EXPECT_TRUE(exited_with_failure(other));
  EXPECT_TRUE(has_stderr_line(other, {"process 2"}));
  // Without its main thread a program has no defined exit status.
  const CommandResult first = run_scenario(3, {"leave", "pthread_exit", "0"});
  EXPECT_TRUE(exited_cleanly(first));
  EXPECT_TRUE(has_stderr_line(first, {"process 0"}));
}

TEST(Termination, PthreadExitInMainExitsWithZero) {
  if (get_sanitizer() == "thread") GTEST_SKIP() << "ThreadSanitizer's own thread outlives main";
  const CommandResult result = run_scenario(3, {"exit_main_thread"});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stdout_lines(result, format_exchange_line(3)));
}

TEST(Termination, ExitEndsJob) {
  for (const std::string pid : {"0", "2"}) {
    EXPECT_TRUE(exited_with(3, run_scenario(3, {"leave", "exit3", pid})));
    const CommandResult result = run_scenario(3, {"leave", "exit0", pid});
    EXPECT_TRUE(exited_with(1, result));
    EXPECT_TRUE(has_stderr_line(result, {"process " + pid, "exit(0)"}));
  }
}

TEST(Termination, ExitWithoutHandlersEndsJob) {
  const CommandResult result = run_scenario(3, {"leave", "_exit0", "2"});
  if (uses_threads()) {
    EXPECT_TRUE(exited_cleanly(result));
  } else {
    EXPECT_TRUE(exited_with(1, result));
    EXPECT_TRUE(has_stderr_line(result, {"ended without leaving the job"}));
  }
}

TEST(Termination, CrashEndsJob) {
  const CommandResult result = run_scenario(3, {"leave", "crash", "2"});
  // A sanitizer catches the signal, and exits with a status of its own.
  EXPECT_TRUE(get_sanitizer().empty() ? exited_with(128 + SIGSEGV, result)
                                      : exited_with_failure(result));
}

TEST(Termination, KilledProcessEndsJob) {
  for (const char* pid : {"0", "2"}) {
    const CommandResult result = run_scenario(3, {"leave", "kill", pid});
    EXPECT_TRUE(exited_with(128 + SIGKILL, result));
    const bool has_ranks = !uses_threads() && get_engine_name() != "hybrid";
    EXPECT_TRUE(has_stderr_line(
        result, {has_ranks ? std::string("process ") + pid : "", "died of signal 9"}));
  }
}

TEST(Termination, AbortExitsWithSixFlushesOutputAndRunsNoHandlers) {
  for (const char* pid : {"0", "2"}) {
    const CommandResult result = run_scenario(3, {"leave", "abort", pid});
    EXPECT_TRUE(exited_with(6, result));
    EXPECT_TRUE(has_stdout_lines(result, "unflushed output"));
    EXPECT_TRUE(has_stdout_lines(result, "an exit handler ran", 0));
  }
}

TEST(Termination, CtrlCOrSigtermEndsWholeJob) {
  for (const int signal : {SIGINT, SIGTERM}) {
    Process launcher({make_lpfrun_command(3) + Strings{get_job_path("scenario"), "spin"}});
    ASSERT_TRUE(launcher.wait_for_output("running")) << launcher.wait();
    signal == SIGINT ? launcher.send_group_signal(signal) : launcher.send_signal(signal);
    EXPECT_TRUE(exited_with(128 + signal, launcher.wait()));
  }
}

/// The first and the last process each run `command`, which finds the programs in variables.
CommandResult run_children_scenario(const std::string& command) {
  return run_command(
      {.argv = make_lpfrun_command(3) + Strings{get_job_path("scenario"), "children", command},
       .env = {{"PLAIN", get_job_path("plain")}, {"LPFRUN", get_tool_path("lpfrun")}}});
}

TEST(Children, SystemAndForkWorkInSection) {
  const CommandResult result =
      run_children_scenario("echo \"a child with no preload$LD_PRELOAD.\"");
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stdout_lines(result, "a child with no preload.", 2));
  EXPECT_TRUE(find_lines(result.err, {"LPF: "}).empty()) << result;
}

TEST(Children, MayBeLpfJobsOfTheirOwn) {
  const CommandResult result = run_children_scenario(R"("$PLAIN" && "$LPFRUN" -n 7 "$PLAIN")");
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stdout_lines(result, "main runs", 4));
  EXPECT_TRUE(has_stdout_lines(result, "exchanged the right bytes", 4));
  EXPECT_GE(find_lines(result.out, {format_exchange_line(7)}).size(), 2U) << result;
}

/// For tests that limit or measure memory.
class Memory : public testing::Test {
  void SetUp() override {
    if (!get_sanitizer().empty()) GTEST_SKIP() << "a sanitizer maps and keeps memory of its own";
  }
};

TEST_F(Memory, ReservedCapacityIsUsableAfterMemoryExhaustion) {
  // MPI allocates on demand, and has no call to reserve memory.
  const std::string spare_size = uses_threads() ? "0" : "33554432";
  const CommandResult result = run_command(
      {make_lpfrun_command(3) + Strings{"prlimit", "--as=3000000000", get_job_path("scenario"),
                                        "exhaust_memory", spare_size}});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stdout_lines(result, "the reserved capacity was usable"));
}

TEST_F(Memory, AllocationFailsCleanlyAtTheLimitOfACgroup) {
  const Strings limit{LPF_SOURCE_DIR "/tests/support/with-memory-limit", "300000000"};
  const CommandResult probe = run_command({limit + Strings{"true"}});
  if (probe.status != 0) GTEST_SKIP() << probe.err;
  // With the last size, each allocation fits but not all three together.
  for (const std::size_t size : {100'000, 20'000'000, 150'000'000}) {
    const CommandResult result =
        run_command({limit + make_lpfrun_command(3) +
                     Strings{get_job_path("scenario"), "allocate", std::to_string(size), "10000"}});
    ASSERT_TRUE(exited_with(0, result));
    const std::vector<double> counts = parse_numbers(result.out);
    ASSERT_EQ(counts.size(), 3U) << result;
    const double total_size = (counts[0] + counts[1] + counts[2]) * static_cast<double>(size);
    EXPECT_LT(total_size, 300e6);
    EXPECT_TRUE(total_size > 50e6 || size > 50'000'000) << total_size;
  }
}

TEST_F(Memory, NothingLeaksOverThousandsOfCycles) {
  // The free bytes of a thread's arena vary while its address space does not.
  const CommandResult result =
      run_command({make_lpfrun_command(3) + Strings{get_job_path("scenario"), "cycle", "2000"},
                   {{"MALLOC_ARENA_MAX", "1"}}});
  ASSERT_TRUE(exited_with(0, result));
  const Strings lines = find_lines(result.out);
  ASSERT_EQ(lines.size(), 6U) << result;
  // A leak of one small block, or of one page, per cycle is over these bounds.
  const std::vector<double> bounds{60, 4000, 4000, 0, 0};
  for (const std::string& line : lines) {
    const std::vector<double> growth = parse_numbers(line);
    EXPECT_TRUE(
        std::equal(growth.begin(), growth.end(), bounds.begin(), bounds.end(), std::less_equal{}))
        << "heap, resident, address space (KiB), threads, descriptors grew by " << line;
  }
}

TEST_F(Memory, RandomQueueResizesKeepResidentSizeBounded) {
  const CommandResult result = run_scenario(3, {"resize", "10000"});
  ASSERT_TRUE(exited_with(0, result));
  EXPECT_LT(parse_numbers(result.out).at(0), 8000) << "KiB";
}

TEST_F(Memory, StackSizeFollowsRlimit) {
  if (run_command({{"prlimit", "--stack=unlimited", "true"}}).status != 0)
    GTEST_SKIP() << "the stack size has a hard limit";
  for (const char* limit : {"--stack=33554432", "--stack=unlimited"}) {
    EXPECT_TRUE(exited_with(
        0, run_command({make_lpfrun_command(3) + Strings{"prlimit", limit, "--as=3000000000",
                                                         get_job_path("scenario"), "stack"}})));
  }
}

TEST_F(Memory, CalibrationFitsUnderSmallLimitOnAddressSpace) {
  if (!uses_threads()) GTEST_SKIP() << "MPI needs more address space";
  const Strings limits{"prlimit", "--as=200000000", "--stack=8388608"};
  const CommandResult result = run_command(
      {make_lpfrun_command(4) + limits + Strings{get_job_path("scenario"), "sync", "1"}});
  EXPECT_TRUE(exited_with(0, result));
}

TEST_F(Memory, ThreadCreationFailureReportsLimit) {
  if (!uses_threads()) GTEST_SKIP() << "MPI needs more address space";
  const Strings limits{"prlimit", "--as=200000000", "--stack=8388608"};
  const CommandResult result = run_command({make_lpfrun_command(100) + Strings{"-probe", "0"} +
                                            limits + Strings{get_job_path("plain")}});
  EXPECT_TRUE(exited_with(section_failed, result));
  EXPECT_TRUE(has_stderr_line(result, {"100 processes", "pthread_create", "ulimit"}));
}

using Slow = Memory;

TEST_F(Slow, MessageLargerThanFourGibibytes) {
  const CommandResult result =
      run_command({.argv = make_lpfrun_command(2) + Strings{get_job_path("scenario"), "huge"},
                   .timeout = std::chrono::minutes(5)});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stdout_lines(result, "4294967297 bytes arrived twice"));
}

TEST(Waiting, LongWaitUsesLittleCpuTime) {
  const CommandResult result = run_scenario(2, {"wait"});
  ASSERT_TRUE(exited_with(0, result));
  EXPECT_LT(parse_numbers(result.out).at(0), 0.25) << "CPU seconds";
}

// If a waiting process kept its CPU for a whole time slice, this would time out.
TEST(Waiting, OversubscribedProcessesMakeProgress) {
  const CommandResult result =
      run_command({Strings{"taskset", "-c", std::to_string(sched_getcpu())} +
                   make_lpfrun_command(16) + Strings{get_job_path("scenario"), "sync", "1000"}});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stdout_lines(result, "16 processes synced"));
}

/// Returns g for small and large messages, and l. All processes must print the same values.
std::vector<double> query_costs(unsigned processes, const Strings& options) {
  const CommandResult result = run_command(
      {make_lpfrun_command(processes) + options + Strings{get_job_path("scenario"), "costs"}});
  EXPECT_TRUE(exited_with(0, result));
  const Strings lines = find_lines(result.out);
  EXPECT_EQ(lines, Strings(processes, lines.at(0)));
  return parse_numbers(lines.at(0));
}

void expect_positive(const std::vector<double>& values) {
  ASSERT_EQ(values.size(), 3U) << "a cost is not finite";
  for (const double value : values) EXPECT_GT(value, 0);
}

TEST(Costs, ArePositiveByDefault) { expect_positive(query_costs(3, {})); }

TEST(Costs, AreZeroWithoutProbe) {
  EXPECT_EQ(query_costs(3, {"-probe", "0"}), std::vector(3, 0.0));
}

TEST(Costs, AreMeasuredOnRequestEvenForOneProcess) {
  for (const unsigned processes : {1, 3})
    expect_positive(query_costs(processes, {"-probe", "0.2"}));
}

}  // namespace
}  // namespace lpf::test
