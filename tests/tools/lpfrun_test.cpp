// Whole jobs under lpfrun, on the engine under test.

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "expectations.hpp"
#include "launcher.hpp"
#include "support/affinity.hpp"

namespace lpf::test {
namespace {

using testing::HasSubstr;

const std::string client = TOOLS_CLIENT;

Strings make_lpfrun_command(const Strings& arguments) {
  return Strings{get_tool_path("lpfrun"), "-engine", get_engine_name()} + arguments;
}

bool is_threaded() { return get_engine_name() == "pthread"; }

/// What a program that is not LPF's prints when it is started for `processes` processes.
std::string repeat_per_process(int processes, const std::string& line) {
  std::string text;
  for (int i = 0; i < (is_threaded() ? 1 : processes); ++i) text += line;
  return text;
}

void expect_exit_status(const CommandResult& result, int status) {
  EXPECT_EQ(result.status, status) << result;
  EXPECT_EQ(result.leaked_processes, Strings{}) << result;
}

TEST(Lpfrun, StartsOneProcessOrMoreThanThereAreCores) {
  if (!is_threaded() && is_srun()) GTEST_SKIP() << "Slurm limits the processes";
  for (const auto count : {1U, std::min(find_cpus().get_usable_count() + 3, 19U)}) {
    const std::string process_count = std::to_string(count);
    EXPECT_EQ(get_output({make_lpfrun_command({"-n", process_count, client})}),
              process_count + " processes\n");
  }
}

TEST(Lpfrun, ExitsWithTheProgramsStatus) {
  expect_exit_status(run_command({make_lpfrun_command({"-n", "3", client, "return", "42"})}), 42);
  expect_exit_status(run_command({make_lpfrun_command({"-n", "3", client, "abort"})}), 6);
}

TEST(Lpfrun, ConvertsAFatalSignalToAnExitCode) {
  for (const int signal : {SIGABRT, SIGKILL, SIGTERM}) {
    const CommandResult result =
        run_command({make_lpfrun_command({"-n", "3", client, "signal", std::to_string(signal)})});
    expect_exit_status(result, 128 + signal);
    EXPECT_THAT(result.err, HasSubstr("died of signal " + std::to_string(signal)));
  }
}

TEST(Lpfrun, SignalsEndTheWholeJob) {
  for (const auto send : {&Process::send_signal, &Process::send_group_signal}) {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
      const TemporaryDirectory temporary_directory;
      Process job({.argv = make_lpfrun_command({"-n", "2", client, "wait"}),
                   .env = {{"TMPDIR", temporary_directory.path()}}});
      ASSERT_TRUE(job.wait_for_output("2 processes"));
      (job.*send)(signal);
      expect_exit_status(job.wait(), 128 + signal);
      EXPECT_TRUE(std::filesystem::is_empty(temporary_directory.path())) << signal;
    }
  }
}

TEST(Lpfrun, TheJobEndsWhenLpfrunIsKilled) {
  Process job({make_lpfrun_command({"-n", "3", client, "wait"})});
  ASSERT_TRUE(job.wait_for_output("3 processes"));
  job.send_signal(SIGKILL);
  const CommandResult result = job.wait();
  EXPECT_EQ(result.leaked_processes, Strings{}) << result;
}

TEST(Lpfrun, KillsAProgramThatIgnoresSigtermAndItsChildren) {
  Process job({make_lpfrun_command(
      {"-n", "2", "sh", "-c", "trap '' TERM; setsid sleep 100 & echo up; wait"})});
  ASSERT_TRUE(job.wait_for_output("up"));
  job.send_signal(SIGTERM);
  expect_exit_status(job.wait(), 128 + SIGTERM);
}

TEST(Lpfrun, LeavesOutputToTheLauncherOnRequest) {
  if (is_threaded()) GTEST_SKIP() << "it has no launcher";
  const char* option = is_srun()                     ? "-mpirun,--label"
                       : get_dialect().is_open_mpi() ? "-mpirun,--tag-output"
                                                     : "-mpirun,-prepend-rank";
  EXPECT_THAT(get_output({make_lpfrun_command({"-n", "1", option, "echo", "text"})}),
              testing::ContainsRegex("0[]:].*text"));
}

TEST(Lpfrun, DoesNotKillChildrenInheritedFromTheShell) {
  const Strings shell{"bash", "-c", R"(exec "$@" > >(sleep 0.5; cat))", "-"};
  const CommandResult result =
      run_command({shell + make_lpfrun_command({"-n", "1", "sh", "-c", "echo kept; exit 140"})});
  expect_exit_status(result, 140);
  EXPECT_EQ(result.out, "kept\n");
}

TEST(Lpfrun, ArgumentsArriveUnchanged) {
  const Strings arguments_with_metacharacters{"a b", "",      ":", "it's", "\"q\"", "$HOME", "*",
                                              "-n",  "--mca", "x", "y",    "+",     ";",     "é\\"};
  std::string expected;
  for (const auto& argument : arguments_with_metacharacters) expected += "[" + argument + "]";
  EXPECT_EQ(get_output({make_lpfrun_command(Strings{"-n", "1", "printf", "[%s]"} +
                                            arguments_with_metacharacters)}),
            expected);
}

TEST(Lpfrun, FindsAProgramWithSpecialCharactersInTheWorkingDirectory) {
  const TemporaryDirectory directory;
  std::filesystem::create_symlink(client, directory.path() / "my 'job'=1");
  EXPECT_EQ(get_output({.argv = make_lpfrun_command({"-n", "2", "my 'job'=1"}),
                        .directory = directory.path()}),
            "2 processes\n");
}

TEST(Lpfrun, VariablesReachEveryProcess) {
  const char* print =
      "echo $LPF_ENGINE $LPF_MAX_SECONDS_FOR_PROBE $LPF_EXCHANGE_RADIX $LPF_RANK_OWNER";
  EXPECT_EQ(
      get_output({.argv = make_lpfrun_command({"-n", "3", "-probe", "0.25", "sh", "-c", print}),
                  .env = {{"LPF_EXCHANGE_RADIX", "2"}, {"LPF_RANK_OWNER", "1"}}}),
      repeat_per_process(3, get_engine_name() + " 0.25 2\n"));
}

TEST(Lpfrun, StaysInsideItsAffinityMask) {
  if (!is_threaded() && is_srun()) GTEST_SKIP() << "Slurm selects the CPUs";
  const std::string cpu = std::to_string(find_cpus().allowed.back());
  EXPECT_EQ(get_output({Strings{"taskset", "-c", cpu} +
                        make_lpfrun_command(
                            {"-n", "2", "grep", "Cpus_allowed_list", "/proc/self/status"})}),
            repeat_per_process(2, "Cpus_allowed_list:\t" + cpu + "\n"));
}

TEST(Lpfrun, KillsALauncherThatHangsAfterACrash) {
  if (get_engine_name() == "pthread") GTEST_SKIP() << "it has no launcher";
  const std::string script = "read -r _ _ _ it _ </proc/$PPID/stat; kill -STOP $it; kill -KILL $$";
  const CommandResult result = run_command({make_lpfrun_command({"-n", "1", "sh", "-c", script})});
  EXPECT_EQ(result.status, 128 + SIGKILL) << result;
  EXPECT_TRUE(result.leaked_processes.empty()) << result;
}

TEST(Lpfrun, LargeInputReachesProcessZero) {
  EXPECT_EQ(get_output({.argv = make_lpfrun_command({"-n", "2", client, "read"}),
                        .input = std::string(3000000, 'x')}),
            "2 processes\n3000000 bytes\n");
}

TEST(Lpfrun, InputMayBeAPipeOrAFileThatWasPartlyRead) {
  for (const auto& [script, bytes] : {std::pair(R"(head -c 3000000 /dev/zero | "$@")", "3000000"),
                                      {R"(echo ended | { sleep 0.1; "$@"; })", "6"},
                                      {R"(read -r header; "$@")", "5"}}) {
    EXPECT_EQ(get_output({.argv = Strings{"sh", "-c", script, "sh"} +
                                  make_lpfrun_command({"-n", "2", client, "read"}),
                          .input = "header\nrest\n"}),
              std::string("2 processes\n") + bytes + " bytes\n");
  }
}

TEST(Lpfrun, ForwardsTerminalInputAndCtrlC) {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
  if (terminal < 0 || unlockpt(terminal) != 0) GTEST_SKIP() << "there are no pseudo-terminals";
  const Strings on_terminal{"sh", "-c", R"(exec setsid --wait --ctty "$@" <"$0")",
                            ptsname(terminal)};
  Process job({on_terminal +
               make_lpfrun_command({"-n", "1", "sh", "-c", "read x; echo got $x; sleep 100"})});
  ASSERT_EQ(write(terminal, "this\n", 5), 5);
  ASSERT_TRUE(job.wait_for_output("got this"));
  ASSERT_EQ(write(terminal, "\x03", 1), 1);
  expect_exit_status(job.wait(), 128 + SIGINT);
  close(terminal);
}

TEST(Lpfrun, TheUsersBindingWorksWithMoreProcessesThanCores) {
  if (!is_threaded() && is_srun()) GTEST_SKIP() << "srun has no -bind-to";
  const std::string process_count =
      std::to_string(std::min(find_cpus().get_usable_count() + 1, 19U));
  const CommandResult result = run_command(
      {make_lpfrun_command({"-n", process_count, "-mpirun,-bind-to", "-mpirun,hwthread", client})});
  expect_exit_status(result, 0);
  EXPECT_EQ(result.out, process_count + " processes\n");
  EXPECT_EQ(result.err.find("ignores -mpirun") != std::string::npos, is_threaded()) << result;
}

TEST(Lpfrun, ReadsAHostFile) {
  if (!is_threaded() && is_srun()) GTEST_SKIP() << "localhost is no node of Slurm";
  const TemporaryDirectory directory;
  const auto make_command = [](const std::string& file) {
    return Command{make_lpfrun_command({"-hostfile", file, client})};
  };
  const std::string good =
      directory.write("my hosts", "\xEF\xBB\xBFlocalhost slots=2\r\nlocalhost\r\n");
  if (is_threaded()) return expect_error(make_command(good), 1, "this host only");
  EXPECT_EQ(get_output(make_command(good)), "3 processes\n");
  expect_error(make_command(directory.write("bad", "\nlocalhost:x")), 1, "bad:2: 'x'");
  expect_error(make_command(directory.path() / "none"), 1, "No such file");
  expect_error(make_command(directory.path()), 1, "Is a directory");
  expect_error(make_command("/dev/zero"), 1, "larger than");
}

TEST(Lpfrun, InvalidInputPrintsOneErrorLine) {
  const TemporaryDirectory directory;
  expect_error({make_lpfrun_command({"-n", "abc", client})}, 1, "'abc'");
  expect_error({make_lpfrun_command({"-engine", "two\nlines", client})}, 1, "unknown engine");
  expect_error({make_lpfrun_command({"-n", "2"})}, 1, "no program");
  expect_error({make_lpfrun_command({"-n", "2", "no-such-program"})}, 127,
               "'no-such-program': No such file");
  expect_error({make_lpfrun_command({"-n", "2", directory.write("text", "")})}, 126,
               "Permission denied");
  expect_error({make_lpfrun_command({"-n", "2", directory.path()})}, 126, "Is a directory");
}

TEST(Lpfrun, ShowPrintsACommandThatAShellCanRun) {
  const std::string line =
      get_output({make_lpfrun_command({"-show", "-n", "2", client, "it's odd"})});
  EXPECT_EQ(get_output({{"sh", "-c", line}}), "2 processes\n");
}

TEST(Lpfrun, VerboseWritesOnlyToStderr) {
  const CommandResult result = run_command({make_lpfrun_command({"-verbose", "-n", "1", client})});
  EXPECT_EQ(result.out, "1 processes\n");
  EXPECT_THAT(result.err, HasSubstr("LPF_ENGINE=" + get_engine_name()));
}

}  // namespace
}  // namespace lpf::test
