// lpf_tcp_initialize. Each test has its own home directory and a free port.
#include <sys/stat.h>

#include <csignal>
#include <list>

#include "functional/jobs.hpp"
#include "socket.hpp"

namespace lpf::test {
namespace {

const std::string tcp_process = get_build_directory() / "tests/tcp/tcp_process";

class Join : public testing::Test {
 protected:
  Command make_command(unsigned pid, unsigned nprocs, const std::string& mode = "") const {
    return {Strings{tcp_process, server, port, timeout, std::to_string(pid), std::to_string(nprocs),
                    mode},
            {{"HOME", home.path()}}};
  }

  /// Starts `commands` in order. The result has all their output, and the sum of their statuses.
  static CommandResult run_concurrently(const std::vector<Command>& commands) {
    Strings script{"sh", "-c", R"(while read -r line; do eval "$line &"; ids="$ids $!"; done
      for id in $ids; do wait "$id"; sum=$((sum + $?)); done; exit "$sum")"};
    std::string lines;
    for (const Command& each : commands) {
      lines += "env";
      for (const auto& [name, value] : each.env)
        lines.append(" '").append(name).append("=").append(value) += "'";
      for (const std::string& argument : each.argv) lines += " '" + argument + "'";
      lines += "\n";
    }
    return run_command({.argv = script, .input = lines});
  }

  TemporaryDirectory home;
  std::string server = "localhost";
  std::string port = LoopbackSocket().listen_on_free_port();
  std::string timeout = "20000";
};

TEST_F(Join, PlainProcessesInAnyOrderAndTwiceOnOnePort) {
  const CommandResult result = run_concurrently(
      {make_command(2, 3, "twice"), make_command(1, 3, "twice"), make_command(0, 3, "twice")});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stdout_lines(result, format_exchange_line(3), 2));
  struct stat status {};
  ASSERT_EQ(stat((home.path() / ".lpf/join-key").c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & 0777, 0600);
}

TEST_F(Join, AddressesAndAPortAbove65535Work) {
  port = std::to_string(std::stoi(port) + 65536);
  for (const char* address : {"127.0.0.1", "::1"}) {
    if (address[0] == ':' && read_file("/proc/net/if_inet6").empty())
      GTEST_SKIP() << "there is no IPv6";
    server = address;
    EXPECT_TRUE(has_stdout_lines(run_concurrently({make_command(0, 2), make_command(1, 2)}),
                                 format_exchange_line(2)));
  }
}

TEST_F(Join, ProcessesOfOneHostUseSharedMemory) {
  std::vector commands{make_command(0, 2), make_command(1, 2)};
  for (Command& each : commands) {
    each.env["LPF_LOG_LEVEL"] = "1";
    each.env["FI_PROVIDER"] = "none";
  }
  const CommandResult result = run_concurrently(commands);
  EXPECT_TRUE(has_stdout_lines(result, format_exchange_line(2)));
  EXPECT_EQ(find_lines(result.err, {"on this host: shared memory"}).size(), 2) << result;
}

TEST_F(Join, OneProcessNeedsNoPortAndNoKey) {
  port = "0";
  EXPECT_TRUE(has_stdout_lines(run_command(make_command(0, 1)), format_exchange_line(1)));
  EXPECT_TRUE(std::filesystem::is_empty(home.path()));
}

TEST_F(Join, TheExampleRuns) {
  std::vector<Command> commands;
  for (const char* pid : {"0", "1", "2"}) {
    commands.push_back({{get_build_directory() / "examples/join", server, port, pid, "3"},
                        {{"HOME", home.path()}}});
  }
  EXPECT_TRUE(has_stdout_lines(run_concurrently(commands), "goes on with the sum 6", 3));
}

#if LPF_HAVE_MPI
TEST_F(Join, SeparateJobsAndRanksOfOneJob) {
  const auto add_launcher = [&](const char* process_count, Command each) {
    each.argv = Strings{get_tool_path("lpfrun"), "-engine", "mpimsg",
                        "-no-auto-init",         "-np",     process_count} +
                each.argv;
    each.env["LPF_JOIN_KEY"] = "sixteen or more characters";
    each.env["TMPDIR"] = home.write(each.argv[10] + "/file", "").parent_path();
    return each;
  };
  Command ranks = make_command(0, 3, "mpi");
  ranks.argv[4] = "rank";
  const CommandResult result =
      run_concurrently({add_launcher("1", make_command(2, 3, "mpi")), add_launcher("2", ranks)});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stdout_lines(result, format_exchange_line(3)));
  const CommandResult show_result =
      run_command({{get_tool_path("lpfrun"), "-engine", "mpimsg", "-show", "true"},
                   {{"LPF_JOIN_KEY", "my secret"}}});
  EXPECT_TRUE(has_stdout_lines(show_result, "my secret", 0));
}
#endif

TEST_F(Join, ADeathDuringTheCalibrationIsFatalAndNamed) {
  timeout = "5000";
  std::vector commands{make_command(0, 2), make_command(1, 2)};
  for (Command& each : commands) each.env["LPF_MAX_SECONDS_FOR_PROBE"] = "30";
  commands[1].argv = Strings{"timeout", "--foreground", "--signal=KILL", "2"} + commands[1].argv;
  const CommandResult result = run_concurrently(commands);
  EXPECT_TRUE(exited_with(3 + 128 + SIGKILL, result));
  EXPECT_TRUE(has_stderr_line(result, {"process 1"}));
}

TEST_F(Join, ATimeoutNamesThoseWhoAreMissing) {
  timeout = "1500";
  const CommandResult result = run_concurrently({make_command(0, 4), make_command(2, 4)});
  EXPECT_TRUE(exited_with(6, result));
  EXPECT_TRUE(has_stderr_line(result, {"2 of 4 processes missing: 1, 3"}));
  timeout = "200";
  EXPECT_TRUE(has_stderr_line(run_command(make_command(1, 2)), {"process 0 missing", "refused"}));
}

TEST_F(Join, EachMismatchHasItsOwnMessage) {
  timeout = "2500";
  Command other_key = make_command(1, 3);
  other_key.env["LPF_JOIN_KEY"] = "sixteen or more characters";
  const CommandResult result = run_concurrently(
      {make_command(0, 3), other_key, make_command(1, 4), make_command(2, 3), make_command(2, 3)});
  EXPECT_TRUE(exited_with(5 * 3, result));
  for (const char* cause : {"another key", "expects 4 processes", "two processes give the pid 2"}) {
    EXPECT_TRUE(has_stderr_line(result, {"rejected the request", cause}));
  }
}

TEST_F(Join, ADifferentSettingFailsAllProcesses) {
  std::vector commands{make_command(0, 3), make_command(1, 3), make_command(2, 3)};
  commands[1].env["LPF_EXCHANGE_RADIX"] = "2";
  const CommandResult result = run_concurrently(commands);
  EXPECT_TRUE(exited_with(3 * 3, result));
  EXPECT_TRUE(has_stderr_line(result, {"process 1 differs", "LPF_EXCHANGE_RADIX=2"}));
}

TEST_F(Join, BadArgumentsAndABusyPortAreNamed) {
  EXPECT_TRUE(has_stderr_line(run_command(make_command(2, 2)), {"pid 2 is not below nprocs 2"}));
  LoopbackSocket listener;
  port = listener.listen_on_free_port();
  EXPECT_TRUE(has_stderr_line(run_command(make_command(0, 2)), {"port " + port + " is in use"}));
  timeout = "300";
  EXPECT_TRUE(
      has_stderr_line(run_command(make_command(1, 2)), {"does not complete LPF's handshake"}));
  port = "no such port";
  EXPECT_TRUE(
      has_stderr_line(run_command(make_command(1, 2)), {"'no such port' is neither a number"}));
  port = "7";
  // No resolver is asked about a name with an empty label.
  server = "no..host";
  EXPECT_TRUE(has_stderr_line(run_command(make_command(0, 2)), {"'no..host' is unknown"}));
}

TEST_F(Join, AKeyFileIsReadAsSavedOrExplained) {
  const auto write_key = [&](const std::string& text, std::filesystem::perms mode) {
    std::filesystem::permissions(home.write(".lpf/join-key", text), mode);
  };
  const auto owner_only = std::filesystem::perms::owner_read | std::filesystem::perms::owner_write;
  Command key_from_variable = make_command(1, 2);
  key_from_variable.env["LPF_JOIN_KEY"] = "0123456789abcdef";
  write_key("\xef\xbb\xbflpf-join-key 1\r\n\r\n0123456789abcdef \r\n", owner_only);
  EXPECT_TRUE(has_stdout_lines(run_concurrently({make_command(0, 2), key_from_variable}),
                               format_exchange_line(2)));
  write_key("lpf-join-key 1\n0123456789abcdef", owner_only | std::filesystem::perms::group_read);
  EXPECT_TRUE(has_stderr_line(run_command(make_command(0, 2)), {"join-key", "chmod 600"}));
  write_key("lpf-join-key 1\n", owner_only);
  EXPECT_TRUE(has_stderr_line(run_command(make_command(0, 2)), {"join-key", "corrupt"}));
}

TEST_F(Join, StrangersNeitherJoinNorHoldUpTheOthers) {
  Process first(make_command(0, 2));
  std::list<LoopbackSocket> clients(300);
  for (LoopbackSocket& client : clients) client.connect_to_port(port);
  for (const std::string& garbage :
       {std::string("GET / HTTP/1.1\r\n\r\n"),
        std::string("\x02\x46\x50\x4c\x50\0\0\0", 8) + std::string(80, 'x'),
        std::string("\x02\x46")}) {
    clients.emplace_back().connect_to_port(port);
    EXPECT_GT(send(clients.back().descriptor.get(), garbage.data(), garbage.size(), MSG_NOSIGNAL),
              0);
  }
  Process second(make_command(1, 2));
  EXPECT_TRUE(first.wait_for_output(format_exchange_line(2)));
}

// The survivors wait in shared memory here, and on the network in the test of JoinHosts.
TEST_F(Join, WhenOneDiesTheOthersAreToldAndCanJoinAgain) {
  for (const std::string killed_pid : {"0", "2"}) {
    const std::string mode = "die" + killed_pid;
    const CommandResult result =
        run_concurrently({make_command(0, 4, mode), make_command(1, 4, mode),
                          make_command(2, 4, mode), make_command(3, 4, mode)});
    EXPECT_TRUE(exited_with(128 + SIGKILL, result));
    EXPECT_GE(find_lines(result.err, {"process " + killed_pid + " has died"}).size(), 3) << result;
    EXPECT_TRUE(has_stdout_lines(result, format_exchange_line(3)));
  }
}

class JoinHosts : public MultiHostTest {
  void SetUp() override {
    if (LPF_HAVE_OFI == 0) GTEST_SKIP() << "this build has no libfabric";
    MultiHostTest::SetUp();
  }
};

TEST_F(JoinHosts, AServerWhoseNameIsLoopbackThereIsStillReached) {
  const TemporaryDirectory home;
  const auto hosts = home.write("hosts", "127.0.1.1 host1\n");
  const std::string script = R"sh(export HOME=$1
    ssh host2 "$0 host1 7700 20000 1 3" &
    ssh host3 "$0 host1 7700 20000 2 3" &
    unshare --mount sh -c "mount --bind $2 /etc/hosts && $0 host1 7700 20000 0 3"
    wait)sh";
  EXPECT_TRUE(has_stdout_lines(run_on_hosts({"sh", "-c", script, tcp_process, home.path(), hosts}),
                               format_exchange_line(3)));
}

TEST_F(JoinHosts, TheNetworkSettingOfAnEnclosingMpiJobIsIgnored) {
  const TemporaryDirectory home;
  const std::string script = R"sh(for pid in 0 1; do
      ssh host$((pid + 1)) "HOME=$1 LPF_HYBRID_NETWORK=mpimsg $0 host1 7700 20000 $pid 2" &
    done
    wait)sh";
  EXPECT_TRUE(has_stdout_lines(run_on_hosts({"sh", "-c", script, tcp_process, home.path()}),
                               format_exchange_line(2)));
}

TEST_F(JoinHosts, SurvivorsOfAFailedProcessGetAnErrorAndCanJoinAgain) {
  const TemporaryDirectory home;
  const std::string script = R"sh(for pid in 0 1 2; do
      ssh host$((pid + 1)) "HOME=$1 $0 host1 7700 20000 $pid 3 die2" &
    done
    wait)sh";
  const CommandResult result = run_on_hosts({"sh", "-c", script, tcp_process, home.path()});
  EXPECT_GE(find_lines(result.err, {"process 2 has died"}).size(), 2) << result;
  EXPECT_TRUE(has_stdout_lines(result, format_exchange_line(2)));
}

}  // namespace
}  // namespace lpf::test
