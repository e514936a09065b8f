// A process that waits in LPF progresses all of its transports, and the program's MPI.
#include "jobs.hpp"

namespace lpf::test {
namespace {

class PendingMpi : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!has_engine(GetParam())) GTEST_SKIP() << "this build has no " << GetParam();
  }
};

TEST_P(PendingMpi, ProgressesInAndBetweenSections) {
  EXPECT_TRUE(exited_with(0, run_command({make_engine_command(GetParam(), 2) +
                                          Strings{get_progress_job_path("pending_mpi"), "exec"}})));
}

TEST_P(PendingMpi, ProgressesInGroupOnCommunicator) {
  const Strings job{"-no-auto-init", get_progress_job_path("pending_mpi"), "mpicomm"};
  EXPECT_TRUE(exited_with(0, run_command({make_engine_command(GetParam(), 2) + job})));
}

INSTANTIATE_TEST_SUITE_P(Engines, PendingMpi, testing::Values("mpimsg", "mpirma", "hybrid", "ofi"),
                         [](const auto& test) { return test.param; });

TEST(ProgramMpi, ProgressesInGroupOfThreads) {
  const TemporaryDirectory directory;
  const Strings job{"-no-auto-init", get_progress_job_path("pending_mpi"), "pthread",
                    directory.path() / "sent"};
  EXPECT_TRUE(exited_with(0, run_command({make_engine_command("mpimsg", 2) + job})));
}

class ProgressOnHosts : public MultiHostTest {};

TEST_F(ProgressOnHosts, ProgramMpiProgressesInGroupJoinedOverTcp) {
  if (!exists(get_build_directory() / "lib/lpf/join-tcp.so"))
    GTEST_SKIP() << "this build has no TCP bootstrap";
  // The hosts have a network of their own, so any port is free.
  const Strings job{"-no-auto-init", get_progress_job_path("pending_mpi"), "tcp", "7000"};
  EXPECT_TRUE(exited_with(0, run_on_hosts(Strings{"env", "LPF_JOIN_KEY=0123456789abcdef"} +
                                          make_engine_command("mpimsg", 2) + job)));
}

TEST_F(ProgressOnHosts, WaitOnSharedMemoryProgressesNetwork) {
  const Strings job{"-network", "mpimsg", "-hosts", "host1:2,host2:2",
                    get_progress_job_path("uneven_puts")};
  // A missed acknowledgement hangs about one job in four.
  for (int round = 0; round < 10; ++round)
    ASSERT_TRUE(exited_with(0, run_on_hosts(make_engine_command("hybrid", 4) + job)));
}

TEST_F(ProgressOnHosts, SendToFullSocketIsCompleteWhenSyncReturns) {
  if (!has_engine("ofi")) GTEST_SKIP() << "this build has no ofi";
  // libfabric 1.17 has two providers for TCP.
  for (const std::string providers : {"net,tcp", "tcp"}) {
    const Strings job{"env", "FI_PROVIDER=" + providers, get_progress_job_path("full_socket")};
    EXPECT_TRUE(exited_with(0, run_on_hosts(make_engine_command("ofi", 2) + job)));
  }
}

}  // namespace
}  // namespace lpf::test
