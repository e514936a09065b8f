// The hybrid engine: process mapping, transport selection, and shared-memory fallbacks.
#include <csignal>

#include "jobs.hpp"

namespace lpf::test {
namespace {

Strings make_hybrid_command(const Strings& arguments) {
  return Strings{get_tool_path("lpfrun"), "-engine", "hybrid", "-verbose"} + arguments;
}

void expect_transports(const CommandResult& result, unsigned processes, std::size_t rank_count,
                       const Strings& transports) {
  EXPECT_TRUE(ran_as_one_job(processes, result));
  EXPECT_EQ(find_lines(result.err, Strings{"hybrid: rank"} + transports).size(), rank_count)
      << result;
}

TEST(Hybrid, RemainderThreadsGoToLowerRanks) {
  const CommandResult result =
      run_command({make_hybrid_command({"-n", "5", "-N", "2", get_job_path("plain")})});
  expect_transports(result, 5, 2, {"threads", "shared memory"});
  EXPECT_TRUE(has_stderr_line(result, {"rank 1 has processes 3 to 4"}));
  EXPECT_FALSE(has_stderr_line(result, {"other hosts"}));
}

TEST(Hybrid, BindingPolicyGivesEachThreadOneCpu) {
  const CommandResult result = run_command({make_hybrid_command(
      {"-n", "4", "-N", "2", "-pinning", "compact", get_job_path("scenario"), "affinity"})});
  EXPECT_TRUE(has_stdout_lines(result, " of 1", 4));
}

TEST(Hybrid, DeniedCmaFallsBackToRings) {
  const Strings deny_cma{get_job_path("deny_syscall"), "process_vm_readv", "fail"};
  expect_transports(run_command({make_hybrid_command(Strings{"-n", "3"} + deny_cma +
                                                     Strings{get_job_path("plain")})}),
                    3, 3, {"through rings"});
  EXPECT_TRUE(
      exited_with(0, run_command({make_hybrid_command(
                         Strings{"-n", "3"} + deny_cma +
                         Strings{get_api_tests_path(), "--gtest_filter=Superstep.*:Overlap.*"})})));
}

TEST(Hybrid, MessagesBetweenAllocationsNeedNoSystemCall) {
  const CommandResult result = run_command(
      {make_hybrid_command({"-n", "3", get_job_path("scenario"), "transfer_allocated"})});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_EQ(find_lines(result.err, {"allocations are mapped"}).size(), 3U) << result;
}

TEST(Hybrid, OneRankWithALimitMakesAllAllocationsPrivate) {
  if (!get_sanitizer().empty()) GTEST_SKIP() << "a sanitizer needs unlimited address space";
  for (const char* limit : {"-v 30000000", "-f 30000000"}) {
    const Strings limit_rank_one{
        "sh", "-c", R"([ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" != 1 ] || ulimit $0; exec "$@")",
        limit};
    const CommandResult result = run_command({make_hybrid_command(
        Strings{"-n", "3"} + limit_rank_one +
        Strings{get_api_tests_path(), "--gtest_filter=Allocation.*:Overlap.*"})});
    EXPECT_TRUE(exited_with(0, result));
    EXPECT_EQ(find_lines(result.err, {"allocations are private"}).size(), 3U) << result;
  }
}

TEST(Hybrid, SegmentCreationFailureFallsBackToNetwork) {
  for (const char* call : {"memfd_create", "fallocate", "accept4"}) {
    const CommandResult result =
        run_command({make_hybrid_command({"-n", "3", "-N", "2", get_job_path("deny_syscall"), call,
                                          "fail", get_job_path("plain")})});
    expect_transports(result, 3, 2, {"to other hosts: mpimsg"});
  }
}

TEST(Hybrid, ProcessesInOtherUserAndPidNamespacesStillShareMemory) {
  const Strings new_namespaces{"unshare", "--map-current-user", "--pid", "--fork", "--kill-child"};
  if (run_command({new_namespaces + Strings{"true"}}).status != 0)
    GTEST_SKIP() << "namespaces cannot be made here";
  // The MPIs' own shared memory identifies peers by process id.
  const CommandResult result = run_command(
      {make_hybrid_command(Strings{"-n", "2"} + new_namespaces + Strings{get_job_path("plain")}),
       {{"OMPI_MCA_btl", "self,tcp"}, {"UCX_TLS", "self,tcp"}}});
  expect_transports(result, 2, 2, {"shared memory", "through rings"});
}

class HybridHosts : public MultiHostTest {
 protected:
  static Strings make_two_host_command(const Strings& arguments) {
    return make_hybrid_command(
        Strings{"-n", "8", "-N", "2", "-process-per", "2", "-hosts", "host1,host2"} + arguments);
  }
};

TEST_F(HybridHosts, EachPairSelectsMostLocalTransport) {
  const CommandResult result =
      run_on_hosts(make_two_host_command({"-network", "mpimsg", get_job_path("plain")}));
  expect_transports(result, 8, 4,
                    {"threads", "shared memory", "to other hosts: mpimsg (as requested)"});
}

TEST_F(HybridHosts, ThreadsShareNoEndpointOnOfi) {
  const CommandResult result =
      run_on_hosts(make_two_host_command({"-network", "ofi", get_job_path("plain")}));
  if (has_stderr_line(result, {"was not built"})) GTEST_SKIP() << "this build has no libfabric";
  expect_transports(result, 8, 4, {"threads", "shared memory", "to other hosts: ofi"});
}

TEST_F(HybridHosts, UnusableNetworkFailsAllRanks) {
  // A device of this machine, if it has one, is not in these hosts' networks.
  const Strings hide_device = make_rank_env_wrapper("2", "LPF_INFINIBAND_DEVICE_NAME=none");
  const CommandResult result = run_on_hosts(make_two_host_command(
      Strings{"-network", "ibverbs"} + hide_device + Strings{get_job_path("plain")}));
  expect_failure_before_main(result, {"cannot start on hybrid", "process"});
}

TEST_F(HybridHosts, NetworkMismatchReportsRank) {
  expect_failure_before_main(
      run_on_hosts(make_two_host_command(make_rank_env_wrapper("2", "LPF_HYBRID_NETWORK=mpimsg") +
                                         Strings{get_job_path("plain")})),
      {"process 2 differs"});
}

TEST_F(HybridHosts, AllocationsMayExceedDevShm) {
  const CommandResult result = run_on_hosts(
      Strings{"sh", "-c", R"(mount -o remount,size=64m /dev/shm && "$@")", "sh"} +
      make_hybrid_command({"-n", "2", get_job_path("scenario"), "allocate", "100000000", "1"}));
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_EQ(result.out, "1\n1\n");
}

TEST_F(HybridHosts, KillAtAnyStageOfStartUpLeavesNoSegment) {
  for (const char* call : {"memfd_create", "accept4", "fallocate", "process_vm_readv"}) {
    const CommandResult result = run_on_hosts(
        Strings{"sh", "-c", R"(ulimit -c 0; "$@" >&2; echo $?; ls /dev/shm | grep -i lpf)", "sh"} +
        make_hybrid_command(
            {"-n", "2", get_job_path("deny_syscall"), call, "kill", get_job_path("plain")}));
    EXPECT_TRUE(exited_cleanly(result));
    EXPECT_EQ(result.out, std::to_string(128 + SIGSYS) + "\n") << result;
  }
}

/// Runs a command in a Slurm cluster of two nodes with two CPUs each.
class HybridSlurm : public MultiHostTest {
 protected:
  static CommandResult run_in_slurm(const Strings& command) {
    return run_on_hosts(Strings{LPF_SOURCE_DIR "/tests/support/with-slurm"} + command);
  }

  void SetUp() override {
    MultiHostTest::SetUp();
    if (run_command({{"sh", "-c", "command -v sbatch"}}).status != 0)
      GTEST_SKIP() << "needs slurm-wlm";
  }
};

TEST_F(HybridSlurm, LpfrunInBatchJobUsesAllocation) {
  const TemporaryDirectory directory;
  const auto script = directory.write("job", "#!/bin/sh\nexec \"$@\"\n");
  const CommandResult result =
      run_in_slurm(Strings{"sbatch", "--wait", "--quiet", "-N", "2", "-n", "4", "-o",
                           directory.path() / "out", "-e", directory.path() / "err", script} +
                   make_hybrid_command({get_job_path("plain")}));
  EXPECT_TRUE(exited_with(0, result));
  const std::string errors = read_file(directory.path() / "err");
  EXPECT_EQ(read_file(directory.path() / "out"), "main runs\n" + format_exchange_line(4) + "\n")
      << errors;
  EXPECT_EQ(find_lines(errors, {"threads", "to other hosts"}).size(), 2) << errors;
}

TEST_F(HybridSlurm, SrunStartsOneJobOrFailsWithHint) {
  const auto srun = [](const std::string& pmi) {
    return run_in_slurm({"srun", "-N", "2", "-n", "4", "--mpi=" + pmi, get_job_path("plain")});
  };
  EXPECT_TRUE(ran_as_one_job(4, srun(LPF_OPEN_MPI ? "pmix" : "pmi2")));
  // Open MPI detects this itself.
  expect_failure_before_main(srun("none"), {"srun"});
}

}  // namespace
}  // namespace lpf::test
