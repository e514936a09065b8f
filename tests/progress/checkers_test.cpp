// ThreadSanitizer and Memcheck on a program that uses the uninstrumented library.
#include "jobs.hpp"

namespace lpf::test {
namespace {

class ThreadSanitizer : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(get_progress_job_path("checker_target_tsan")))
      GTEST_SKIP() << "this build has a sanitizer of its own, or no libtsan";
  }

  /// Older runtimes fail under today's address space randomisation.
  static CommandResult run_under_checker(const Strings& launcher, const std::string& mode) {
    return run_command(
        {launcher + Strings{"setarch", "-R", get_progress_job_path("checker_target_tsan"), mode}});
  }
};

TEST_F(ThreadSanitizer, SeesHappensBeforeOfSyncsAndSections) {
  for (const char* mode : {"exec", "hook"})
    EXPECT_TRUE(exited_with(0, run_under_checker(make_engine_command("pthread", 3), mode)));
}

TEST_F(ThreadSanitizer, SeesHappensBeforeAmongThreadsOfRank) {
  if (!has_engine("hybrid")) GTEST_SKIP() << "this build has no hybrid";
  // The MPI library has reports of its own.
  const CommandResult result =
      run_under_checker(make_engine_command("hybrid", 3) + Strings{"-N", "1"}, "exec");
  EXPECT_TRUE(exited_cleanly(result));
  EXPECT_EQ(find_lines(result.err, {"#0", "checker_target.c"}), Strings{}) << result;
}

TEST_F(ThreadSanitizer, ReportsRaceWithinSuperstep) {
  const CommandResult result = run_under_checker(make_engine_command("pthread", 3), "race");
  EXPECT_TRUE(has_stderr_line(
      result, {"SUMMARY", "data race", "checker_target.c", "in write_unsynchronized"}));
}

class Memcheck : public testing::Test {
 protected:
  void SetUp() override {
    if (!get_sanitizer().empty()) GTEST_SKIP() << "this build has a sanitizer";
    if (run_command({{"sh", "-c", "command -v valgrind"}}).status != 0)
      GTEST_SKIP() << "needs valgrind";
  }

  static CommandResult run_under_checker(const Strings& launcher, const Strings& options) {
    return run_command({.argv = launcher + Strings{"valgrind", "-q"} + options +
                                Strings{get_progress_job_path("checker_target"), "exec"},
                        .timeout = std::chrono::minutes(3)});
  }
};

TEST_F(Memcheck, ReportsNoErrorsOnPthread) {
  EXPECT_TRUE(exited_with(0, run_under_checker(make_engine_command("pthread", 3),
                                               {"--leak-check=full", "--error-exitcode=8"})));
}

TEST_F(Memcheck, BytesThatAnotherProcessWroteAreDefined) {
  if (!has_engine("hybrid")) GTEST_SKIP() << "this build has no hybrid";
  // The MPI library has reports of its own.
  const CommandResult result = run_under_checker(make_engine_command("hybrid", 2), {});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_EQ(find_lines(result.err, {"exchange_bytes"}), Strings{}) << result;
}

}  // namespace
}  // namespace lpf::test
