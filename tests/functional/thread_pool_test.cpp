// The pthread engine reuses threads, and a section behaves as if they were new.
#include "jobs.hpp"

namespace lpf::test {
namespace {

/// Without a calibration, which would start threads before the check does.
CommandResult run_check(const std::string& name, const std::string& pinning = "none") {
  return run_command({make_lpfrun_command(4) + Strings{"-probe", "0", "-pinning", pinning,
                                                       get_job_path("thread_pool"), name}});
}

TEST(ThreadPool, ConsecutiveAndNestedSectionsReuseThreads) {
  EXPECT_TRUE(exited_with(0, run_check("reuse")));
}

TEST(ThreadPool, ConcurrentSectionsShareNoThreadOrMailbox) {
  EXPECT_TRUE(exited_with(0, run_check("concurrent_sections")));
}

TEST(ThreadPool, IdleThreadsExitAndAreReplaced) {
  EXPECT_TRUE(exited_with(0, run_check("idle_timeout")));
}

TEST(ThreadPool, WorkersGetSignalMaskOfCaller) {
  EXPECT_TRUE(exited_with(0, run_check("signal_mask")));
}

TEST(ThreadPool, IdleThreadsBlockSignals) {
  EXPECT_TRUE(exited_with(0, run_check("idle_signals")));
}

TEST(ThreadPool, WorkersGetRoundingModeOfCaller) {
  EXPECT_TRUE(exited_with(0, run_check("rounding_mode")));
}

TEST(ThreadPool, ChangedAffinityEndsWithSection) {
  for (const char* pinning : {"none", "compact"})
    EXPECT_TRUE(exited_with(0, run_check("affinity", pinning)));
}

TEST(ThreadPool, ChangedStackSizeIsUsed) { EXPECT_TRUE(exited_with(0, run_check("stack_size"))); }

TEST(ThreadPool, ChildOfForkStartsItsOwnThreads) { EXPECT_TRUE(exited_with(0, run_check("fork"))); }

TEST(ThreadPool, ExitOrCancellationOfWorkerFailsOnlyItsSection) {
  EXPECT_TRUE(exited_with(0, run_check("thread_exit")));
}

TEST(ThreadPool, CancellationStateEndsWithSection) {
  EXPECT_TRUE(exited_with(0, run_check("pending_cancellation")));
}

TEST(ThreadPool, FailureToStartThreadHasNoEffect) {
  if (!get_sanitizer().empty()) GTEST_SKIP() << "a sanitizer maps memory of its own";
  const CommandResult result = run_check("start_failure");
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stderr_line(result, {"4 processes", "pthread_create"}));
}

TEST(ThreadPool, ThreadLocalStateOfLpfEndsWithSection) {
  for (const char* name : {"last_error", "bsplib_state"})
    EXPECT_TRUE(exited_with(0, run_check(name)));
}

TEST(ThreadPool, ThreadLocalDestructorsRunBeforeExitHandlers) {
  EXPECT_TRUE(exited_with(0, run_check("destructors")));
}

TEST(ThreadPool, ExitInSectionDoesNotHangBesideIdleThreads) {
  EXPECT_TRUE(exited_with(3, run_check("exit")));
}

}  // namespace
}  // namespace lpf::test
