// Port selection, and device and link failures, in the ibverbs engine.
#include "functional/jobs.hpp"

namespace lpf::test {
namespace {

const Strings with_mock{get_build_directory() / "tests/ibverbs/with-mock"};

/// Runs `plain` on three processes with these devices; process 1 has `rank_1_devices`, unless
/// empty.
CommandResult run_on_devices(const std::string& devices, const std::string& rank_1_devices = "",
                             std::map<std::string, std::string> env = {}) {
  env["VERBS_MOCK"] = devices;
  const std::string rank_1_setting = rank_1_devices.empty() ? devices : rank_1_devices;
  return run_command({make_lpfrun_command(3) + Strings{"-log", "1"} +
                          make_rank_env_wrapper("1", "VERBS_MOCK=" + rank_1_setting) + with_mock +
                          Strings{get_job_path("plain")},
                      env});
}

void expect_selection(const CommandResult& result, const Strings& selection) {
  EXPECT_TRUE(ran_as_one_job(3, result));
  EXPECT_TRUE(has_stderr_line(result, Strings{"rank 1 uses"} + selection));
}

/// Rank 1 uses no other device.
void expect_only_selection(const CommandResult& result, const Strings& selection) {
  expect_selection(result, selection);
  EXPECT_EQ(find_lines(result.err, {"rank 1 uses"}).size(), 1) << result;
}

const std::string link_bandwidth = get_build_directory() / "tests/transport/link_bandwidth";

TEST(MockDevice, MissingDeviceFailsAllRanksWithAHint) {
  expect_failure_before_main(run_on_devices("none"), {"no RDMA device", "ibverbs-providers"});
}

TEST(MockDevice, MissingDeviceOnOneRankFailsAllAndNamesTheRank) {
  expect_failure_before_main(run_on_devices("a", "none"), {"process 1", "no RDMA device"});
}

TEST(MockDevice, UnusableDevicesAreSkipped) {
  expect_selection(run_on_devices("a,no_access b,down c,iwarp d"), {"d port 1"});
  expect_failure_before_main(
      run_on_devices("a,no_access b,down"),
      {"a does not open", "/dev/infiniband/uverbs0", "b port 1 is not active"});
}

TEST(MockDevice, EachRankSelectsARoutableGid) {
  expect_selection(run_on_devices("a", "a,gids=fe80::2;-;!;v1/::ffff:10.0.0.2;::ffff:10.0.0.2"),
                   {"GID 4", "IPv4"});
  expect_selection(
      run_on_devices("a,gids=fe80::1;fd00::1;::ffff:10.0.0.1", "a,gids=fe80::2;-;fd00::2"),
      {"GID 2", "IPv6"});
}

TEST(MockDevice, SelectsALinkLayerCommonToAllRanks) {
  expect_selection(run_on_devices("a,infiniband b"), {"a port 1", "InfiniBand"});
  expect_selection(run_on_devices("a,infiniband b", "c"), {"c port 1", "IPv4"});
  expect_failure_before_main(run_on_devices("a,infiniband", "c"), {"process 1", "InfiniBand"});
}

/// Runs two ranks, each with 3 x 3 pairs of threads per rail. Returns the number of rails with
/// shared queue pairs, summed over the ranks.
std::size_t count_shared_rails(const std::string& limit, const std::string& rank_0_devices,
                               const std::string& rank_1_devices) {
  const CommandResult result = run_command(
      {Strings{get_tool_path("lpfrun"), "-engine", "hybrid", "-network", "ibverbs", "-n", "6", "-N",
               "2", "-log", "1"} +
           make_rank_env_wrapper("1", "VERBS_MOCK=" + rank_1_devices) + with_mock +
           Strings{get_job_path("deny_syscall"), "accept4", "fail", get_job_path("plain")},
       {{"VERBS_MOCK", rank_0_devices}, {"LPF_INFINIBAND_MAX_QUEUE_PAIRS", limit}}});
  EXPECT_TRUE(ran_as_one_job(6, result));
  return find_lines(result.err, {"share their queue pairs"}).size();
}

TEST(MockDevice, ThreadsShareQueuePairsOnlyAboveTheLimitOfAPort) {
  EXPECT_EQ(count_shared_rails("8", "a", "a"), 2);
  EXPECT_EQ(count_shared_rails("9", "a b", "a b"), 0);
  // Both rails use port c.
  EXPECT_EQ(count_shared_rails("17", "a b", "c"), 4);
}

TEST(MockDevice, PrefersALocalDevice) {
  expect_selection(run_on_devices("far b"), {"b port 1", "primary for process 1"});
}

TEST(MockDevice, RanksSpreadOverDevicesThatCannotReachEachOther) {
  const CommandResult result = run_on_devices("a b,network=1");
  expect_selection(result, {"b port 1", "primary for process 1"});
  EXPECT_TRUE(has_stderr_line(result, {"a port 1", "primary for process 2"}));
}

TEST(MockDevice, LargeMessagesAreStripedEvenlyWithRelaxedOrdering) {
  const CommandResult result =
      run_command({with_mock + make_lpfrun_command(2) + Strings{"-probe", "0", link_bandwidth},
                   {{"VERBS_MOCK", "a,prints_counts b,prints_counts,network=1"}}});
  EXPECT_TRUE(exited_with(0, result));
  // Each process moves 48 MiB. The first stripe is a few bytes longer.
  EXPECT_EQ(find_lines(result.err, {"moved 24 MiB"}).size(), 2) << result;
  EXPECT_EQ(find_lines(result.err, {"moved 23 MiB"}).size(), 2) << result;
}

TEST(MockDevice, RankWithFewerDevicesUsesOneForSeveralRails) {
  expect_selection(run_on_devices("a b", "c"), {"c port 1", "rail 1"});
}

TEST(MockDevice, UnreachableDeviceIsLeftOut) {
  expect_only_selection(run_on_devices("a b", "a,network=1 b"), {"b port 1"});
  expect_only_selection(run_on_devices("a b", "a,is_silent b"), {"b port 1"});
}

TEST(MockDevice, FasterDeviceIsPreferredToALocalOneIfItWorks) {
  expect_only_selection(run_on_devices("a,speed=1 far"), {"far port 1", "100 Gbit/s"});
  const CommandResult result = run_on_devices("a,speed=1 far", "a,speed=1 far,network=1");
  expect_only_selection(result, {"a port 1", "10 Gbit/s"});
  EXPECT_TRUE(has_stderr_line(result, {"after a failure", "far port 1"}));
}

TEST(MockDevice, DeviceCountIsLimitedByTheSettingAndByLockedMemory) {
  expect_only_selection(run_on_devices("a b", "", {{"LPF_MAX_NETWORK_DEVICES", "1"}}), {"a port"});
  expect_only_selection(run_on_devices("a,memlock=1048576 b"), {"a port"});
}

TEST(MockDevice, ConnectionIsRetriedAfterAnArpTimeout) {
  expect_selection(run_on_devices("a", "a,arp_timeouts=1"), {"a port 1"});
}

TEST(MockDevice, RailsWithoutArpRepliesDoNotDelayAWorkingRail) {
  std::string devices = "a";
  for (const std::string name : {"b", "c", "d", "e", "f", "g", "h"})
    devices += " " + name + ",arp_timeouts=99";
  const CommandResult result = run_on_devices(devices);
  expect_only_selection(result, {"a port 1"});
  // The test packets of rail 0 arrived before the timeout.
  EXPECT_EQ(find_lines(result.err, {"much longer than another rail's"}).size(), 7) << result;
}

TEST(MockDevice, SelectsAPartitionWithFullMembership) {
  const std::string device = "a,infiniband,pkeys=7fff;8000;8001;8002";
  expect_selection(run_on_devices(device), {"P_Key index 2"});
  // A full member can reach a limited one.
  expect_selection(
      run_on_devices(device + ",has_full_member_peers", "a,infiniband,pkeys=ffff;8001"),
      {"P_Key index 0"});
  expect_selection(run_on_devices(device, "", {{"LPF_INFINIBAND_PKEY_INDEX", "3"}}),
                   {"P_Key index 3"});
  expect_failure_before_main(run_on_devices(device, "", {{"LPF_INFINIBAND_PKEY_INDEX", "4"}}),
                             {"no P_Key at LPF_INFINIBAND_PKEY_INDEX=4"});
}

TEST(MockDevice, EnvironmentSetsServiceLevelAndTrafficClass) {
  expect_selection(run_on_devices("a,service_level=3,traffic_class=106", "",
                                  {{"LPF_INFINIBAND_SERVICE_LEVEL", "3"},
                                   {"LPF_INFINIBAND_TRAFFIC_CLASS", "106"}}),
                   {"a port 1"});
}

TEST(MockDevice, PacketsHaveAGrhIfOnlyThePeerRequiresOne) {
  expect_selection(run_on_devices("a,infiniband", "a,infiniband,requires_grh"), {"a port 1"});
}

TEST(MockDevice, PortWithoutAMessageSizeIsUnusable) {
  expect_failure_before_main(run_on_devices("a,max_message_size=0"), {"message size of 0"});
}

TEST(MockDevice, ConnectionUsesTheSmallerMtu) {
  expect_selection(run_on_devices("a", "a,mtu=1024"), {"1024"});
}

TEST(MockDevice, EnvironmentOverridesTheSelection) {
  const std::string devices = "a b,gids=::ffff:10.0.0.1;::ffff:10.0.1.1";
  expect_selection(run_on_devices(devices, "",
                                  {{"LPF_INFINIBAND_DEVICE_NAME", "b"},
                                   {"LPF_INFINIBAND_GID_INDEX", "1"},
                                   {"LPF_INFINIBAND_MTU_SIZE", "512"}}),
                   {"b port 1", "GID 1", "MTU 512"});
  expect_failure_before_main(run_on_devices(devices, "", {{"LPF_INFINIBAND_PORT", "2"}}),
                             {"LPF_INFINIBAND_PORT=2"});
}

TEST(MockDevice, PortWithoutARouteFailsTheConnectivityCheck) {
  expect_failure_before_main(
      run_on_devices("a,gids=fe80::1"),
      {"the RDMA connection to process", "retry counter exceeded", "fe80::1"});
}

TEST(MockDevice, LowMemlockLimitIsReportedWithAHint) {
  expect_failure_before_main(run_on_devices("a,memlock=4096"),
                             {"needs at least", "4 KiB", "ulimit -l"});
  expect_failure_before_main(run_on_devices("a", "a,memlock=4096"), {"process 1", "ulimit -l"});
}

TEST(MockDevice, LinkFailureEndsTheJobAndNamesPeerAndStatus) {
  const CommandResult result =
      run_command({make_lpfrun_command(2) + Strings{"-probe", "0"} +
                   make_rank_env_wrapper("1", "VERBS_MOCK=a,link_down_at=2000") + with_mock +
                   Strings{get_job_path("scenario"), "sync", "10000"}});
  EXPECT_TRUE(exited_with_failure(result));
  EXPECT_TRUE(has_stderr_line(result, {"process 1", "to process 0", "retry counter exceeded"}));
}

TEST(MockDevice, KeepaliveDetectsALinkFailureDuringALongWait) {
  const CommandResult result =
      run_command({with_mock + make_lpfrun_command(2) +
                       Strings{get_job_path("scenario"), "children", "sleep 4"},
                   {{"VERBS_MOCK", "a,drops_keepalives"}}});
  EXPECT_TRUE(exited_with_failure(result));
  EXPECT_TRUE(has_stderr_line(result, {"to process 0", "retry counter exceeded"}));
}

TEST(MockDevice, CallsForkInitOnAnOldKernel) {
  EXPECT_TRUE(exited_with(0, run_command({with_mock + make_lpfrun_command(2) +
                                              Strings{get_job_path("scenario"), "children", "true"},
                                          {{"VERBS_MOCK", "a,old_kernel"}}})));
}

TEST(MockDevice, LpfinfoShowsPortsAndTheSelection) {
  const CommandResult result = run_command(
      {with_mock + Strings{get_tool_path("lpfinfo")}, {{"VERBS_MOCK", "a,down b far"}}});
  EXPECT_TRUE(has_stdout_lines(result, "ibverbs  works"));
  EXPECT_TRUE(has_stdout_lines(result, "a port 1 is not active"));
  for (const Strings& line : {Strings{"choice: b port 1, GID 1", "the processes on CPUs"},
                              Strings{"choice: far port 1", "only for large messages"}}) {
    EXPECT_EQ(find_lines(result.out, line).size(), 1) << result;
  }
}

CommandResult run_with_long_timeout(const Strings& argv) {
  return run_command({.argv = argv, .timeout = std::chrono::minutes(10)});
}

TEST(Device, ForkDoesNotAffectRegisteredMemory) {
  EXPECT_TRUE(
      exited_with(0, run_with_long_timeout(make_lpfrun_command(2) +
                                           Strings{get_job_path("scenario"), "children", "true"})));
}

TEST(Device, KilledProcessEndsTheJob) {
  EXPECT_TRUE(exited_with_failure(run_with_long_timeout(
      make_lpfrun_command(2) + Strings{get_job_path("scenario"), "leave", "kill", "1"})));
}

TEST(Device, RunsWithAMemlockLimitOf64KiB) {
  // Root ignores the limit only through this capability.
  const Strings memlock_wrapper{"prlimit", "--memlock=65536", "setpriv",
                                "--bounding-set=-ipc_lock"};
  if (run_command({memlock_wrapper + Strings{"true"}}).status != 0)
    GTEST_SKIP() << "cannot drop a capability";
  const CommandResult result = run_with_long_timeout(make_lpfrun_command(2) + memlock_wrapper +
                                                     Strings{get_job_path("plain")});
  if (has_stderr_line(result, {"64 KiB", "ulimit -l"})) GTEST_SKIP() << "this device needs more";
  EXPECT_TRUE(ran_as_one_job(2, result));
}

const Strings both_guests{"-hosts", "node1,node2"};

TEST(TwoGuests, ApiTestsPass) {
  EXPECT_TRUE(exited_with(
      0, run_with_long_timeout(make_lpfrun_command(2) + both_guests +
                               Strings{get_api_tests_path(),
                                       "--gtest_filter=Superstep.*:Overlap.*:Disagreement.*"})));
}

TEST(TwoGuests, HybridUsesThreadsSharedMemoryAndVerbs) {
  const CommandResult result =
      run_with_long_timeout(Strings{get_tool_path("lpfrun"), "-engine", "hybrid", "-n", "8", "-N",
                                    "2", "-process-per", "2", "-verbose"} +
                            both_guests + Strings{get_job_path("plain")});
  EXPECT_TRUE(ran_as_one_job(8, result));
  const Strings transports{"in this rank: threads", "shared memory", "to other hosts: ibverbs"};
  EXPECT_EQ(find_lines(result.err, transports).size(), 4) << result;
}

TEST(TwoGuests, LinkFailureIsReportedWithPeerAndStatus) {
  Process process(
      {.argv = make_lpfrun_command(2) + both_guests + Strings{get_job_path("scenario"), "spin"},
       .timeout = std::chrono::minutes(3)});
  ASSERT_TRUE(process.wait_for_output("running"));
  // Only temporarily, since the launcher needs the link to end the job.
  ASSERT_TRUE(exited_with(
      0, run_command({{"sh", "-c", "ip link set eth0 down; sleep 12; ip link set eth0 up"}})));
  const CommandResult result = process.wait();
  EXPECT_TRUE(exited_with_failure(result));
  EXPECT_TRUE(has_stderr_line(result, {"the RDMA connection to process", "status"}));
}

TEST(TwoDevices, LargeMessagesUseBoth) {
  const auto count_packets = [](const std::string& device) {
    return std::stol(
        read_file("/sys/class/infiniband/" + device + "/ports/1/hw_counters/sent_pkts"));
  };
  const std::array initial_counts{count_packets("rxe0"), count_packets("rxe1")};
  const CommandResult result = run_with_long_timeout(
      make_lpfrun_command(2) + Strings{"-log", "1",
                                       get_build_directory() / "tests/transport/transport_tests",
                                       "--gtest_filter=Rma.*"});
  EXPECT_TRUE(exited_with(0, result));
  // Half of 8 MiB, in packets of 4 KiB.
  EXPECT_GE(count_packets("rxe0") - initial_counts[0], 1024) << result;
  EXPECT_GE(count_packets("rxe1") - initial_counts[1], 1024) << result;
}

}  // namespace
}  // namespace lpf::test
