// Jobs on the ofi engine: on hosts with two links, and on providers that shim.cpp changes.
#include "progress/jobs.hpp"

namespace lpf::test {
namespace {

const std::string with_hosts = LPF_SOURCE_DIR "/tests/support/with-hosts";
const std::string link_bandwidth = get_build_directory() / "tests/transport/link_bandwidth";
const std::string transport_tests = get_build_directory() / "tests/transport/transport_tests";

Strings make_shim_wrapper(const std::string& property, const std::string& providers) {
  const char* asan_options = std::getenv("ASAN_OPTIONS");
  return {"env", "LD_PRELOAD=" + (get_build_directory() / "tests/ofi/libofi_shim.so").string(),
          "ASAN_OPTIONS=verify_asan_link_order=0:" +
              std::string(asan_options != nullptr ? asan_options : ""),
          "OFI_SHIM=" + property, "FI_PROVIDER=" + providers};
}

/// Without accept4 each rank is a host of its own.
Strings make_separate_ranks_command(const Strings& options) {
  return make_engine_command("hybrid", 5) + Strings{"-N", "2", "-log", "1"} + options +
         Strings{get_job_path("deny_syscall"), "accept4", "fail"};
}

TEST(Shim, ProviderThatFailsLongSendsIsRejectedBeforeMain) {
  expect_failure_before_main(
      run_command({make_engine_command("ofi", 2) + make_shim_wrapper("short_sends", "shm") +
                   Strings{get_job_path("plain")}}),
      {"shm", "Message too long"});
}

TEST(Shim, ThreadsShareAnEndpointIfTheDeviceHasTooFew) {
  const CommandResult result =
      run_command({make_separate_ranks_command(Strings{"-network", "ofi"} +
                                               make_shim_wrapper("one_endpoint", "shm")) +
                   Strings{transport_tests, "--gtest_brief=1"}});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_EQ(find_lines(result.err, {"share an endpoint"}).size(), 2) << result;
}

TEST(SlowShim, RailThatTimesOutIsRetriedWithALongerTimeout) {
  const CommandResult result =
      run_command({make_engine_command("ofi", 2) + make_shim_wrapper("slow_connect", "shm") +
                   Strings{get_job_path("plain")}});
  EXPECT_TRUE(ran_as_one_job(2, result));
  EXPECT_TRUE(has_stderr_line(result, {"shm", "timed out; retrying with a timeout of 60 s"}));
}

class Hosts : public MultiHostTest {
 protected:
  void SetUp() override {
    const CommandResult probe = run_on_links("1gbit", {"true"});
    if (probe.status == 77) GTEST_SKIP() << probe.err;
  }

  /// Runs `command` on two hosts with links of these `rates`, after the shell command `setup`. Then
  /// prints the bytes that host1 has sent on each link.
  static CommandResult run_on_links(const std::string& rates, const Strings& command,
                                    const std::string& setup = "true") {
    const std::string script = setup + R"sh( && "$@" &&
      awk '/eth[01]:/ { print "sent", $1, $10 }' /proc/net/dev)sh";
    return run_command(
        {.argv = Strings{with_hosts, "--rates", rates, "2", "env",
                         "OMPI_MCA_btl_tcp_if_include=eth0", "sh", "-c", script, "sh"} +
                 command,
         .timeout = std::chrono::minutes(2)});
  }

  static Strings make_two_host_command(const std::string& engine, unsigned process_count) {
    return make_engine_command(engine, process_count) +
           Strings{"-hosts", "host1,host2", "-log", "1"};
  }

  static double get_sent_mebibytes(const CommandResult& result, const std::string& link) {
    const std::string line = find_lines(result.out, {"sent " + link}).at(0);
    return std::stod(line.substr(line.rfind(' '))) / (1 << 20);
  }

  /// Both ranks have run on `link` alone.
  static void expect_one_link(const CommandResult& result, const std::string& link) {
    EXPECT_TRUE(exited_with(0, result));
    EXPECT_EQ(find_lines(result.err, {"rank", " uses "}).size(), 2) << result;
    EXPECT_EQ(find_lines(result.err, {"rank", " uses ", link}).size(), 2) << result;
  }

  /// The job `plain` on a /sys/class that `script` populates. MPICH's UCX needs the link to eth0.
  static Strings make_job_on_mock_sysfs(const std::string& script) {
    const std::string setup =
        "mount -t tmpfs tmpfs /sys/class && cd /sys/class && mkdir net eth0 && ln -s ../eth0 net";
    return Strings{"unshare", "--mount", "sh", "-c", setup + " && " + script + " && exec \"$@\""} +
           Strings{"sh", get_job_path("plain")};
  }

  const Strings plain_job = make_two_host_command("ofi", 2) + Strings{get_job_path("plain")};
};

TEST_F(Hosts, LargeMessagesAreStripedOverTwoLinks) {
  const CommandResult result =
      run_on_links("2gbit,2gbit", make_two_host_command("ofi", 2) + Strings{link_bandwidth});
  ASSERT_TRUE(exited_with(0, result));
  // The program sends 96 MiB.
  for (const char* link : {"eth0", "eth1"})
    EXPECT_GE(get_sent_mebibytes(result, link), 48) << result;
}

TEST_F(Hosts, ThreadsSpreadOverTwoLinksAndKeepTheTransportContract) {
  const CommandResult result = run_on_links(
      "2gbit,2gbit", make_two_host_command("hybrid", 4) +
                         Strings{"-N", "2", "-network", "ofi", transport_tests, "--gtest_brief=1"});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stderr_line(result, {"rank 1 uses", "rail 0, primary for process 2"}));
  EXPECT_TRUE(has_stderr_line(result, {"rank 1 uses", "rail 1, primary for process 3"}));
}

TEST_F(Hosts, SlowLinkIsNotUsed) {
  expect_one_link(run_on_links("10mbit,2gbit", plain_job), "eth1");
  expect_one_link(run_on_links("2gbit,10mbit", plain_job), "eth0");
}

TEST_F(Hosts, LinkThatDropsAllPacketsIsNotUsed) {
  expect_one_link(run_on_links("2gbit,2gbit", plain_job, "ip link set port1-2 nomaster"), "eth0");
}

TEST_F(Hosts, LinkThatOneHostLacksIsNotUsed) {
  expect_one_link(run_on_links("2gbit,2gbit", plain_job, "ip link delete port1-2"), "eth0");
}

TEST_F(Hosts, LinkIsPreferredToATunnel) {
  // 65534 is ARPHRD_NONE, the type of tun and WireGuard interfaces.
  const Strings job = make_job_on_mock_sysfs("mkdir net/eth1 && echo 65534 >net/eth1/type");
  const CommandResult result = run_on_links("2gbit,2gbit", make_two_host_command("ofi", 2) + job);
  expect_one_link(result, "eth0");
  EXPECT_TRUE(find_lines(result.err, {"is not used"}).empty()) << result;
}

TEST_F(Hosts, LpfinfoShowsBothLinks) {
  const CommandResult result =
      run_on_links("2gbit,2gbit", {get_build_directory() / "libexec/lpf/lpf-devices-ofi"});
  EXPECT_TRUE(has_stdout_lines(result, "choice: ", 2));
  EXPECT_FALSE(find_lines(result.out, {"choice: ", "primary for the processes on CPUs"}).empty());
}

TEST_F(Hosts, SendToFullSocketIsCompleteIfLibfabricWasStartedBeforeLpf) {
  // libfabric 1.17 has two providers for TCP.
  EXPECT_TRUE(exited_with(
      0, run_on_hosts(make_engine_command("ofi", 2) + make_shim_wrapper("early_start", "net,tcp") +
                      Strings{get_progress_job_path("full_socket")})));
  const Strings job{"env", "FI_PROVIDER=tcp", "FI_TCP_STAGING_SBUF_SIZE=9000",
                    get_progress_job_path("full_socket")};
  EXPECT_TRUE(exited_with(0, run_on_hosts(make_engine_command("ofi", 2) + job)));
}

TEST_F(Hosts, HybridPrefersOfiToVerbsOnOmniPathAndSlingshot) {
  for (const std::string create_device :
       {"mkdir -p cxi/cxi0",
        "mkdir -p infiniband/a/device && ln -s ../hfi1 infiniband/a/device/driver"}) {
    const CommandResult result =
        run_on_hosts(make_two_host_command("hybrid", 2) + make_job_on_mock_sysfs(create_device));
    EXPECT_TRUE(has_stderr_line(result, {"to other hosts: ofi (the first that works)"}));
  }
}

}  // namespace
}  // namespace lpf::test
