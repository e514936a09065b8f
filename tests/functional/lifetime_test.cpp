// When a program uses LPF, which libraries it has loaded by then, and how it ends.
#include <sched.h>

#include <set>

#include "jobs.hpp"

namespace lpf::test {
namespace {

namespace fs = std::filesystem;

CommandResult run_lifetime(const std::string& mode) {
  return run_command({make_lpfrun_command(3) + Strings{get_job_path("lifetime"), mode}});
}

TEST(Shutdown, FailureOfMainKillsNoProcessInItsDestructors) {
  expect_complete_logs_despite_failure(make_lpfrun_command(3));
}

TEST(Shutdown, ExitZeroOnAllProcessesOfSectionIsFailure) {
  const CommandResult result = run_lifetime("exit");
  EXPECT_TRUE(exited_with(1, result));
  EXPECT_TRUE(has_stderr_line(result, {"exit(0) inside a section"}));
}

TEST(Shutdown, ThreadBlockedInStdioDoesNotDelayExit) {
  EXPECT_TRUE(exited_with(0, run_lifetime("reader")));
}

TEST(CallTime, StaticConstructorSeesMachineAndKeepsItsSlots) {
  const CommandResult result =
      run_command({make_lpfrun_command(3) + make_rank_env_wrapper("1", "SLOW_CONSTRUCTOR=1") +
                   Strings{get_job_path("lifetime"), "constructor"}});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stdout_lines(result, "the constructor saw 3 processes"));
}

TEST(CallTime, AtexitHandlerCanExecOnAllProcesses) {
  const CommandResult result = run_lifetime("atexit");
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stdout_lines(result, format_exchange_line(3), 2));
}

TEST(CallTime, StaticDestructorOrChildOfForkRunsSectionOfItsOwn) {
  for (const char* mode : {"destructor", "fork"}) {
    const CommandResult result = run_lifetime(mode);
    EXPECT_TRUE(exited_with(0, result));
    EXPECT_GE(find_lines(result.out, {"exchanged the right bytes"}).size(), 2U) << result;
  }
}

TEST(Loading, RelativePathsOfLpfAndOfProfileSurviveChdir) {
  const TemporaryDirectory directory;
  fs::create_directory_symlink(get_build_directory() / "lib", directory.path() / "relative");
  const Strings variables{"env", "LD_LIBRARY_PATH=relative", "LPF_PROFILE=profile.json"};
  const CommandResult result = run_command(
      {.argv = make_lpfrun_command(2) + variables + Strings{get_job_path("lifetime"), "chdir"},
       .directory = directory.path()});
  if (has_stderr_line(result, {"build LPF again"})) GTEST_SKIP() << "this build has no profiles";
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(fs::exists(directory.path() / "profile.json")) << result;
}

/// For programs whose threads are pinned before they call LPF.
class Pinned : public testing::Test {
 protected:
  void SetUp() override {
    cpu_set_t mask{};
    sched_getaffinity(0, sizeof mask, &mask);
    if (CPU_COUNT(&mask) < 2) GTEST_SKIP() << "needs two CPUs";
    if (!get_sanitizer().empty()) GTEST_SKIP() << "a sanitizer must be the first library";
    if (!run_command({with_libgomp + Strings{"true"}}).err.empty())
      GTEST_SKIP() << "libgomp is missing";
  }

  const Strings with_libgomp{"env", "LD_PRELOAD=libgomp.so.1", "OMP_PROC_BIND=true"};
};

TEST_F(Pinned, LibgompDoesNotConfineJobToOneCpu) {
  const CommandResult result = run_command(
      {make_lpfrun_command(3) + with_libgomp + Strings{get_job_path("scenario"), "affinity"}});
  ASSERT_TRUE(exited_with(0, result));
  std::set<std::string> placements;
  for (const std::string& line : find_lines(result.out))
    placements.insert(line.substr(line.find("on CPU")));
  EXPECT_TRUE(placements.size() > 1 || !placements.begin()->ends_with(" of 1")) << result;
}

TEST_F(Pinned, DefaultProcessCountIsThatOfUnpinnedProgram) {
  if (get_engine_name() != "pthread") GTEST_SKIP() << "the launcher gives the count";
  const std::string expected =
      find_lines(run_command({{get_job_path("plain")}}).out, {"exchanged"}).at(0);
  EXPECT_TRUE(has_stdout_lines(run_command({{get_job_path("lifetime"), "pinned"}}), expected, 2));
  EXPECT_TRUE(
      has_stdout_lines(run_command({with_libgomp + Strings{get_job_path("plain")}}), expected));
  EXPECT_TRUE(has_stdout_lines(
      run_command({with_libgomp + Strings{get_job_path("loader"), get_job_path("libplain.so")}}),
      expected));
}

/// Runs plugin_host with version 1 in its working directory, and version 2 in new/.
CommandResult run_plugin_host(const Strings& steps, const std::string& build_id = "sha1") {
  const TemporaryDirectory directory;
  fs::copy(get_job_path("plugins/" + build_id + "/1"), directory.path());
  fs::copy(get_job_path("plugins/" + build_id + "/2"), directory.path() / "new");
  return run_command({.argv = make_lpfrun_command(3) + Strings{get_job_path("plugin_host")} + steps,
                      .directory = directory.path()});
}

void expect_versions_after(const std::string& change, const std::string& expected) {
  for (const char* build_id : {"sha1", "none"}) {
    const CommandResult result =
        run_plugin_host({"open", "run", "run", "close", change, "open", "run"}, build_id);
    EXPECT_TRUE(exited_with(0, result));
    EXPECT_TRUE(has_stdout_lines(result, "plugin 1, dependency 1, call 2", 3));
    EXPECT_TRUE(has_stdout_lines(result, expected + ", call 1", 3));
  }
}

TEST(Plugin, IsReloadedEverywhereWhenItsFileIsReplaced) {
  expect_versions_after("libplugin.so", "plugin 2, dependency 1");
}

TEST(Plugin, IsReloadedEverywhereWhenItsDependencyIsReplaced) {
  expect_versions_after("libdependency.so", "plugin 1, dependency 2");
}

TEST(Plugin, IsReloadedEverywhereWhenItsPathResolvesToAnotherFile) {
  expect_versions_after("chdir", "plugin 2, dependency 2");
}

TEST(Plugin, IsFoundInDirectoryThatItWasLoadedFrom) {
  EXPECT_TRUE(
      has_stdout_lines(run_plugin_host({"open", "chdir", "run"}), "plugin 1, dependency 1", 3));
}

TEST(Plugin, NeverRunsInVersionThatProcessZeroHasNotLoaded) {
  const CommandResult result = run_plugin_host({"open", "libplugin.so", "run"});
  EXPECT_TRUE(has_stdout_lines(result, "plugin 2", 0));
  if (has_stdout_lines(result, "plugin 1", 3)) return;  // All processes share an address space.
  EXPECT_EQ(find_lines(result.out, {"last error", "libplugin.so is another version"}).size(), 1U)
      << result;
}

}  // namespace
}  // namespace lpf::test
