// lpfrun controls an MPI job despite its launcher's configuration and process handling.

#include <fmt/core.h>

#include <csignal>

#include "expectations.hpp"
#include "launcher.hpp"

namespace lpf::test {
namespace {

class JobControl : public testing::Test {
 protected:
  /// Runs a bash script in which $LPFRUN is lpfrun and $CLIENT is the test client.
  [[nodiscard]] CommandResult run_script(const std::string& script,
                                         const Strings& prefix = {}) const {
    directory.write("script", script);
    return run_command({.argv = prefix + Strings{"bash", "script"},
                        .env = {{"HOME", directory.path()},
                                {"LPFRUN", get_tool_path("lpfrun")},
                                {"CLIENT", TOOLS_CLIENT}},
                        .directory = directory.path()});
  }

  [[nodiscard]] CommandResult run_in_terminal(const std::string& script,
                                              const std::string& input) const {
    directory.write("session", script);
    directory.write("input", input);
    // The FIFO keeps the terminal's input open.
    return run_script(
        "mkfifo keys; exec 3<>keys; cat input >&3; script -qec 'bash session' /dev/null <keys");
  }

  /// Runs `commands` once the job $job has printed "ready". The output ends with the job's status.
  [[nodiscard]] CommandResult run_during_job(const std::string& arguments,
                                             const std::string& commands) const {
    return run_script(fmt::format(R"(: >log; "$LPFRUN" -engine mpimsg {} >log & job=$!
        list_tree() {{ echo $1; for pid in $(cat /proc/$1/task/*/children); do list_tree $pid; done; }}
        until grep -q ready log; do sleep 0.02; done
        {}
        wait $job; echo $? >>log; cat log)",
                                  arguments, commands));
  }

  TemporaryDirectory directory;
};

TEST_F(JobControl, VariablesExtendTheListInOpenMpisConfigurationFile) {
  if (!get_dialect().is_open_mpi()) GTEST_SKIP() << "Hydra has no such list";
  const CommandResult result = run_script(R"(mkdir .openmpi
      echo 'mca_base_env_list = FOO=1' >.openmpi/mca-params.conf
      LPF_TEXT=2 BAR=3 "$LPFRUN" -engine mpimsg -hosts host2 -n 1 printenv FOO LPF_TEXT BAR)",
                                          {LPF_SOURCE_DIR "/tests/support/with-hosts", "2"});
  if (result.status == 77) GTEST_SKIP() << result.err;
  EXPECT_EQ(result.out, "1\n2\n3\n") << result;
}

TEST_F(JobControl, APreloadedLibraryMayHaveARelativePath) {
  const CommandResult result =
      run_script(R"(ln -s `ldd "$CLIENT" | grep -o '/.*/libc[.]so[.0-9]*'` x.so
      export ASAN_OPTIONS=verify_asan_link_order=0
      LD_PRELOAD=./x.so "$LPFRUN" -engine mpimsg -n 1 echo ok)");
  EXPECT_EQ(result.out, "ok\n") << result;
  EXPECT_EQ(result.err, "") << result;
}

TEST_F(JobControl, RanksKeepTheControllingTerminal) {
  if (!get_dialect().is_open_mpi()) GTEST_SKIP() << "Hydra starts a session for each rank";
  const CommandResult result =
      run_in_terminal(R"(stty tostop; "$LPFRUN" -engine mpimsg -n 1 sh -c 'echo x >/dev/tty')", "");
  EXPECT_EQ(result.out, "x\r\n") << result;
}

TEST_F(JobControl, OnlyAForegroundJobReadsTheTerminal) {
  const CommandResult result = run_in_terminal(R"(set -m
      "$LPFRUN" -engine mpimsg -n 1 sh -c 'touch ready; read line; echo "job:$line"' &
      until [ -e ready ]; do sleep 0.02; done; sleep 0.2
      read line; echo "shell:$line"; fg)",
                                               "first\nsecond\n");
  EXPECT_THAT(result.out, testing::ContainsRegex("shell:first.*job:second")) << result;
}

TEST_F(JobControl, SignalsReachAProgramBehindAWrapper) {
  for (const int signal : {SIGTERM, SIGINT, SIGUSR1}) {
    const CommandResult result =
        run_during_job(fmt::format(R"(-n 2 bash -c '"$CLIENT" checkpoint {}; exit $?')", signal),
                       fmt::format("kill -{} $job", signal));
    EXPECT_EQ(result.out,
              fmt::format("ready\n2 processes\n{}\n", signal == SIGUSR1 ? 0 : 128 + signal))
        << result;
  }
}

TEST_F(JobControl, SuspensionReachesAProgramBehindAWrapper) {
  const CommandResult result =
      run_during_job(R"(-n 1 bash -c '"$CLIENT" checkpoint 10; exit $?')",
                     R"(program=$(list_tree $job | tail -1); kill -TSTP $job
      until grep -q stopped /proc/$job/status && grep -q stopped /proc/$program/status; do sleep 0.02; done
      kill -CONT $job; kill -USR1 $job)");
  EXPECT_EQ(result.out, "ready\n1 processes\n0\n") << result;
}

TEST_F(JobControl, ASignalToEveryProcessLeavesTimeForACheckpoint) {
  directory.write("program",
                  R"(trap 'trap "" TERM; mkdir first || sleep 1.5; echo saved; exit 5' TERM
      mkdir started || echo ready; while :; do sleep 0.02; done)");
  for (const char* program : {"sh program", "bash -c 'sh program; exit $?'"}) {
    const CommandResult result = run_during_job(fmt::format("-n 2 {}", program),
                                                "kill -TERM $(list_tree $job); rmdir started");
    EXPECT_EQ(result.out, "ready\nsaved\nsaved\n143\n") << result;
    std::filesystem::remove(directory.path() / "first");
  }
}

TEST_F(JobControl, ACheckpointThatIgnoresFurtherSignalsIsCompleted) {
  directory.write("program",
                  R"(trap 'trap "" TERM; touch saving; sleep 0.5; echo saved; exit 5' TERM
      echo $$ >pid; echo ready; while :; do sleep 0.02; done)");
  // The first signal reaches only the program, or is forwarded by lpfrun.
  for (const char* first_recipient : {"$(cat pid)", "$job"}) {
    const CommandResult result = run_during_job(
        "-n 1 bash -c 'sh program; exit $?'",
        fmt::format(R"(kill -TERM {}; until [ -e saving ]; do sleep 0.02; done; rm saving
            kill -TERM $(list_tree $job))",
                    first_recipient));
    EXPECT_EQ(result.out, "ready\nsaved\n143\n") << result;
  }
}

TEST_F(JobControl, AnAbortGivesTheStatusEvenIfAPeersFailureIsReportedFirst) {
  // The aborting process stops its lpf-rank, which delays the report as a loaded host does.
  directory.write("program", R"(if mkdir first 2>/dev/null; then
        until [ -e started ]; do sleep 0.02; done; kill -STOP $PPID
        { until [ -e failed ]; do sleep 0.02; done; sleep 0.2; kill -CONT $PPID; } &
        touch aborted; exit 6
      fi
      touch started; until [ -e aborted ]; do sleep 0.02; done; touch failed; exit 1)");
  const CommandResult result = run_script(R"("$LPFRUN" -engine mpimsg -n 2 sh program)");
  EXPECT_EQ(result.status, 6) << result;
}

TEST_F(JobControl, TheLauncherForwardsNoCopyOfAUserSignal) {
  const CommandResult result =
      run_during_job(R"(-n 1 sh -c 'trap "echo copy" USR1; echo ready; sleep 0.5')",
                     "kill -USR1 $(list_tree $job | sed -n 2p)");
  EXPECT_EQ(result.out, "ready\n0\n") << result;
}

}  // namespace
}  // namespace lpf::test
