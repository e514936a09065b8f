// What this build's real launcher does with the options of its dialect.

#include <thread>

#include "expectations.hpp"
#include "launcher.hpp"

namespace lpf::test {
namespace {

using tools::Launcher;

const std::string client = TOOLS_CLIENT;
const std::filesystem::path mpiexec = tools::build_config::mpiexec;
const Strings with_hosts{LPF_SOURCE_DIR "/tests/support/with-hosts", "2"};
const Strings with_slurm{LPF_SOURCE_DIR "/tests/support/with-slurm"};

/// Runs a bash script on two hosts; $0 is lpfrun, and $1 the client. Under srun they are a cluster.
CommandResult run_on_hosts(const std::string& script) {
  const Strings shell{"bash", "-ec", script, get_tool_path("lpfrun"), client};
  return run_command({.argv = with_hosts + (is_srun() ? with_slurm + shell : shell),
                      .timeout = std::chrono::seconds(120)});
}

TEST(Launchers, ThisBuildsLauncherIsKnown) {
  EXPECT_NE(get_dialect().launcher, Launcher::unknown) << tools::build_config::mpiexec_version;
}

TEST(Launchers, RanksFillTheSlotsOfTheHostsInOrder) {
  const CommandResult result = run_on_hosts(R"(
      for hosts in host1:1,host2:2 host2:2,host1:2; do
        "$0" -engine mpimsg -n 3 -hosts $hosts sh -c \
          'echo ${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-$SLURM_PROCID}} $(hostname)' | sort | xargs
      done)");
  if (result.status == 77) GTEST_SKIP() << result.err;
  // Open MPI 4 starts with its own host.
  const std::string second_line = get_dialect().launcher == Launcher::open_mpi_4
                                      ? "0 host1 1 host1 2 host2\n"
                                      : "0 host2 1 host2 2 host1\n";
  EXPECT_EQ(result.out, "0 host1 1 host2 2 host2\n" + second_line) << result;
}

TEST(Launchers, OpenMpiBindsOnlyOnRequest) {
  if (!get_dialect().is_open_mpi()) GTEST_SKIP() << "the options are Open MPI's";
  if (std::thread::hardware_concurrency() < 2) GTEST_SKIP() << "it needs two CPUs";
  const Strings print_cpus{"grep", "Cpus_allowed_list", "/proc/self/status"};
  const Strings lpfrun{get_tool_path("lpfrun"), "-engine", "mpimsg", "-n", "1"};
  const std::string unbound = get_output({print_cpus});
  EXPECT_EQ(get_output({lpfrun + print_cpus}), unbound);
  EXPECT_NE(get_output({lpfrun + Strings{"-mpirun,-map-by", "-mpirun,node:PE=1"} + print_cpus}),
            unbound);
}

TEST(Launchers, ALauncherThatExportsNoSizeStartsOneJob) {
  Strings launcher{mpiexec, "-pmi-port"};
  if (get_dialect().launcher == Launcher::open_mpi_5) {
    launcher = {mpiexec.parent_path() / "prterun", "--allow-run-as-root", "--map-by",
                ":oversubscribe"};
  } else if (get_dialect().launcher != Launcher::hydra) {
    GTEST_SKIP() << "this MPI has no such launcher";
  }
  EXPECT_EQ(get_output({launcher + Strings{"-n", "3", client}}), "3 processes\n");
}

TEST(Launchers, SrunStartsJobsInAnAllocation) {
  if (!is_srun()) GTEST_SKIP() << "it needs a build with --with-mpiexec=srun";
  const CommandResult result = run_on_hosts(R"(
      salloc -Q -N 2 -n 4 "$0" -engine hybrid "$1"
      salloc -Q -N 2 -n 4 "$0" -engine hybrid sh -c \
        'echo $(hostname) $LPF_MAX_PROCS $SLURM_CPUS_PER_TASK' | sort
      salloc -Q -N 2 -n 3 "$0" -engine hybrid "$1"
      salloc -Q -N 2 -n 4 "$0" -engine mpimsg -n 5 "$1"
      salloc -Q -N 2 -n 4 "$0" -engine mpimsg -hosts host2:3,host1 "$1")");
  if (result.status == 77) GTEST_SKIP() << result.err;
  EXPECT_EQ(result.out,
            "4 processes\nhost1 2 2\nhost2 2 2\n3 processes\n5 processes\n4 processes\n")
      << result;
}

}  // namespace
}  // namespace lpf::test
