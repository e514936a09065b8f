// A job behaves as its program would alone, on lpfrun's host and on other hosts.

#include <fmt/core.h>

#include <csignal>
#include <map>
#include <sstream>

#include "expectations.hpp"

namespace lpf::test {
namespace {

using testing::HasSubstr;

const std::string client = TOOLS_CLIENT;
const Strings with_hosts{LPF_SOURCE_DIR "/tests/support/with-hosts", "3"};

/// The parameter says whether the ranks are on other hosts than lpfrun.
class Transparency : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (!is_remote()) return;
    if (is_threaded()) GTEST_SKIP() << "pthread runs on one host";
    static const CommandResult host_check = run_command({with_hosts + Strings{"true"}});
    if (host_check.status == 77) GTEST_SKIP() << host_check.err;
  }

  static bool is_remote() { return GetParam(); }
  static bool is_threaded() { return get_engine_name() == "pthread"; }

  /// `line` once for each operating-system process of a job of two.
  static std::string repeat_per_process(const std::string& line) {
    return is_threaded() ? line : line + line;
  }

  /// Runs a bash script in which "$@" is lpfrun with `program`.
  [[nodiscard]] CommandResult run_script(const std::string& script, const Strings& program,
                                         const std::string& process_count = "2") const {
    Strings command{"bash",           "-c", script, "-", get_tool_path("lpfrun"), "-engine",
                    get_engine_name()};
    if (is_remote()) command = with_hosts + command + Strings{"-hosts", "host2,host3"};
    return run_command(
        {.argv = command + Strings{"-n", process_count} + program, .directory = directory.path()});
  }

  void expect_output(const std::string& script, const Strings& program,
                     const std::string& expected) const {
    const CommandResult result = run_script(script, program);
    EXPECT_EQ(result.status, 0) << result;
    EXPECT_EQ(result.out, expected) << result;
    std::istringstream errors(result.err);
    for (std::string line; std::getline(errors, line);) {
      // Open MPI sometimes warns of a harmless race with its ssh, and version 5 of a host whose
      // addresses its TCP transport cannot pair.
      EXPECT_TRUE(is_remote() ? line.find("lpf") == line.npos : line.find("btl_tcp") != line.npos)
          << result;
    }
  }

  /// Sends `signal` once `ready_count` processes have printed "ready". `target` is $! for lpfrun,
  /// or -$! for its process group. The job's output is in the file "log".
  [[nodiscard]] CommandResult run_with_signal(int signal, const std::string& target,
                                              int ready_count, const Strings& program) const {
    constexpr const char* script = R"(: >log; set -m; "$@" >log & set +m
        until (($(grep -c ready log) >= {})); do sleep 0.02; done; kill -{} -- {}; wait $!)";
    return run_script(fmt::format(script, ready_count, signal, target), program);
  }

  [[nodiscard]] std::string read_log() const { return read_file(directory.path() / "log"); }

  TemporaryDirectory directory;
};

INSTANTIATE_TEST_SUITE_P(Local, Transparency, testing::Values(false));
INSTANTIATE_TEST_SUITE_P(Remote, Transparency, testing::Values(true));

TEST_P(Transparency, EveryProcessHandlesASignalEvenIfAnotherExitsFirst) {
  const char* program = R"(trap 'mkdir first 2>/dev/null || sleep 0.3; echo saved; exit 5' "$0"
      echo ready; while :; do sleep 0.02; done)";
  for (const int signal : {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2}) {
    std::filesystem::remove(directory.path() / "first");
    const CommandResult result = run_with_signal(signal, "$!", is_threaded() ? 1 : 2,
                                                 {"sh", "-c", program, std::to_string(signal)});
    EXPECT_EQ(result.status, signal == SIGUSR1 || signal == SIGUSR2 ? 5 : 128 + signal) << result;
    EXPECT_THAT(read_log(), HasSubstr(repeat_per_process("saved\n"))) << result;
  }
}

TEST_P(Transparency, AHandlerInMainCanRunASectionAfterASignalToTheProcessGroup) {
  for (const auto& [signal, status] : {std::pair(SIGUSR1, 0), {SIGTERM, 128 + SIGTERM}}) {
    const CommandResult result =
        run_with_signal(signal, "-$!", 1, {client, "checkpoint", std::to_string(signal)});
    EXPECT_EQ(result.status, status) << result;
    EXPECT_THAT(read_log(), testing::StartsWith("ready\n2 processes\n")) << result;
  }
}

TEST_P(Transparency, AnUnhandledSignalEndsTheJob) {
  const CommandResult result = run_with_signal(SIGUSR2, "$!", 1, {client, "checkpoint", "10"});
  EXPECT_EQ(result.status, 128 + SIGUSR2) << result;
}

TEST_P(Transparency, StatusesAreThoseOfTheProgram) {
  EXPECT_EQ(run_script(R"("$@")", {client, "signal", "9"}).status, 128 + SIGKILL);
  EXPECT_EQ(run_script(R"("$@")", {client, "abort"}).status, 6);
  expect_output(R"("$@"; echo $?)", {client, "return", "42"}, "2 processes\n42\n");
}

TEST_P(Transparency, OutputThatCannotBeWrittenFailsTheJob) {
  const CommandResult result = run_script(R"("$@" >/dev/full)", {"/bin/echo", "result"});
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err, HasSubstr("No space left"));
}

TEST_P(Transparency, AClosedPipeEndsTheJob) {
  const CommandResult result = run_script(R"(set -o pipefail; "$@" | head -1)", {"yes"});
  EXPECT_EQ(result.status, 128 + SIGPIPE) << result;
  EXPECT_EQ(result.out, "y\n");
}

TEST_P(Transparency, LinesArriveWholeAtASlowReader) {
  for (const size_t length : {100UL, 200'000UL}) {
    const CommandResult result =
        run_script(R"("$@" | { sleep 0.5; cat; })", {client, "lines", std::to_string(length)}, "6");
    std::map<std::string, int> counts;
    std::istringstream output(result.out);
    for (std::string line; std::getline(output, line);) ++counts[line];
    EXPECT_EQ(counts.size(), 7U) << result.err;
    for (const char letter : std::string("abcdef")) {
      EXPECT_EQ(counts[std::string(length, letter)], 50) << letter << length;
    }
  }
}

TEST_P(Transparency, LinesThatAreWrittenInTurnKeepTheirOrder) {
  if (is_remote()) GTEST_SKIP() << "no order is kept between hosts";
  std::string expected = "3 processes\n";
  for (int turn = 0; turn <= 300; ++turn) expected += fmt::format("{}\n", turn);
  EXPECT_EQ(run_script(R"("$@" | uniq)", {client, "turns", "20000"}, "3").out, expected);
}

TEST_P(Transparency, OutputOfAChildThatOutlivesItsProcessArrives) {
  const Strings program{"sh", "-c", "(sleep 1.5; echo late) & echo early"};
  EXPECT_EQ(run_script(R"("$@" | cat)", program, "1").out, "early\nlate\n");
}

TEST_P(Transparency, OutputAndErrorsToOneFileKeepTheirOrder) {
  const Strings program{"sh", "-c", "echo 1; echo 2 >&2; echo 3; echo 4 >/dev/stderr"};
  EXPECT_EQ(run_script(R"("$@" 2>&1 | cat)", program, "1").out, "1\n2\n3\n4\n");
}

TEST_P(Transparency, UnreadInputIsLeftToTheCaller) {
  directory.write("input", "first\nsecond\n");
  const Strings program{"sh", "-c", R"(read -r line; echo "read $line")"};
  for (const char* script : {R"({ "$@"; cat; } <input)", R"(cat input | { "$@"; cat; })"}) {
    EXPECT_EQ(run_script(script, program, "1").out, "read first\nsecond\n") << script;
  }
}

TEST_P(Transparency, LargeInputReachesProcessZero) {
  expect_output(R"(head -c 3000000 /dev/zero | "$@")", {client, "read"},
                "2 processes\n3000000 bytes\n");
}

TEST_P(Transparency, ProcessZeroInheritsDescriptors) {
  const Strings program{"sh", "-c", R"(cat "$0" - <&6 >&3)"};
  const CommandResult result =
      run_script(R"("$@" <(echo one) 6< <(echo two) 3>copy; cat copy)", program, "1");
  EXPECT_EQ(result.out, "one\ntwo\n") << result;
  // MPICH's own descriptors have such numbers.
  expect_output(R"(for n in {3..30}; do eval "exec $n</dev/null"; done; "$@")", {client},
                "2 processes\n");
  expect_output(R"(ulimit -Sn 300; "$@" 299</dev/null)", {client}, "2 processes\n");
}

TEST_P(Transparency, StandardStreamsMayBeClosed) {
  expect_output(R"("$@" <&- 2>&-)", {client, "read"}, "2 processes\n0 bytes\n");
  expect_output(R"("$@" <&- >&- 2>&-)", {client}, "");
}

TEST_P(Transparency, VariablesAndTheUmaskArriveUnchanged) {
  const Strings program{
      "sh", "-c",
      R"(echo "${PATH%%:*} ${LD_LIBRARY_PATH-unset} $TEXT $LPF_TEXT" `umask` | tr '\n' +; echo)"};
  expect_output(
      R"(umask 027; unset LD_LIBRARY_PATH; PATH=/mine:$PATH TEXT=$'a\n"b' LPF_TEXT=c "$@")",
      program, repeat_per_process("/mine unset a+\"b c 0027+\n"));
}

TEST_P(Transparency, NoCommandLineHasTheValueOfAVariable) {
  const char* script = R"(export LPF_PASSWORD=secret$((6 * 7)) PASSWORD=secret$((6 * 7))
      { "$@" | { read -r; cat /proc/[0-9]*/cmdline >commands; }; } 2>/dev/null
      grep -ac 'secret4[2]' commands; grep -aq lpfrun commands)";
  expect_output(script, {"yes"}, "0\n");
}

TEST_P(Transparency, TheEnvironmentMayBeEmptyOrNameMissingDirectories) {
  if (is_remote()) GTEST_SKIP() << "the test hosts need PATH and TMPDIR";
  expect_output(R"(env -i "$@")", {client}, "2 processes\n");
  expect_output(R"(PATH=/missing HOME=/missing TMPDIR=/proc/missing "$@")", {client},
                "2 processes\n");
  expect_output(R"(TMPDIR=/proc/missing "$@")", {"printenv", "TMPDIR"},
                repeat_per_process("/proc/missing\n"));
}

TEST_P(Transparency, TheUserMayLackAHomeAndAPasswdEntry) {
  // In a user namespace without capabilities, so the umask binds even if the tests run as root.
  const std::string as_unknown_user = "unshare --map-user=54321 --map-group=54321 ";
  if (is_remote() || run_script(as_unknown_user + "true", {}).status != 0) {
    GTEST_SKIP() << "it needs a user namespace of its own";
  }
  expect_output("umask 177; unset HOME; TMPDIR=$PWD " + as_unknown_user + R"("$@")", {client},
                "2 processes\n");
}

TEST_P(Transparency, TheWorkingDirectoryMayHaveSpecialCharacters) {
  const std::string expected = directory.path() / "it's $odd\n";
  expect_output(R"(mkdir "it's \$odd"; cd it*; "$@")", {"pwd"}, repeat_per_process(expected));
}

TEST_P(Transparency, TheWorkingDirectoryMayBeMissing) {
  const CommandResult result = run_script(R"(mkdir gone; cd gone; rmdir ../gone; "$@")", {client});
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.out, "2 processes\n");
  EXPECT_EQ(result.err.find("cannot enter") != std::string::npos, is_remote()) << result;
}

}  // namespace
}  // namespace lpf::test
