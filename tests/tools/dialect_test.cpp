// Identifying a launcher, and the command for each, without starting a process.

#include <gmock/gmock.h>

#include <memory>

#include "support/settings.hpp"
#include "tools/lpfrun/launch.hpp"

namespace lpf::tools {
namespace {

using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

constexpr const char* open_mpi_4 = "mpiexec.openmpi (OpenRTE) 4.1.4\n\nReport bugs";
constexpr const char* open_mpi_5 = "mpiexec (Open MPI) 5.0.11\n";
constexpr const char* hydra = "HYDRA build details:\n    Version:   5.0.2\n";
constexpr const char* intel_mpi =
    "Intel(R) MPI Library for Linux* OS, Version 2021.17 Build 20251009 (id: 0345ffb)\n";
constexpr const char* srun = "slurm-wlm 22.05.8\n";
constexpr const char* pals = "mpiexec version 1.2.12 revision 0123456789ab built Apr 12 2023\n";
constexpr const char* unknown = "aprun (ALPS) 6.6.59\n";

TEST(Dialect, IsIdentifiedByTheFirstLineOfTheVersionText) {
  using enum Launcher;
  for (const auto& [text, expected] : std::map<std::string, Launcher>{
           {tools::open_mpi_4, open_mpi_4},
           {"mpirun (Open MPI) 4.1.6", open_mpi_4},
           {tools::open_mpi_5, open_mpi_5},
           {tools::hydra, hydra},
           {tools::intel_mpi, intel_mpi},
           {tools::srun, srun},
           {"slurm 24.11.5", srun},
           {"srun: fatal: Could not establish a configuration source", srun},
           {tools::pals, pals},
           {tools::unknown, unknown},
           {"", unknown},
           {"mpirun (Open MPI) 6.0.0", unknown},
           {"prterun (PRRTE) 3.0.14", unknown},
           {"launcher 1.0\nconfigured for slurm, unlike mpirun (Open MPI) 5.0", unknown}}) {
    EXPECT_EQ(identify_launcher(text).launcher, expected) << text;
  }
}

class DialectCommand : public testing::Test {
 protected:
  /// The launcher's options for lpfrun's options in `line`, without the variables that it forwards.
  std::string format_options(const char* version_text, const std::string& line,
                             std::string_view hosts = "", const EngineInfo* engine = &mpi_engine) {
    host.dialect = &identify_launcher(version_text);
    run = parse_run_options(split(line + " program", " "));
    run.engine = engine;
    if (!hosts.empty()) run.hosts = parse_hosts(hosts);
    const Arguments arguments = build_launch_command(run, host).arguments;
    return format_arguments({arguments.begin() + 1, std::ranges::find(arguments, "wrapper")},
                            Quoting::none);
  }

  std::string format_hybrid_options(const char* version_text, const std::string& line) {
    return format_options(version_text, line, "", find_engine("hybrid"));
  }

  void set_allocation(const char* task_count, const char* counts_by_node) {
    host.variables = {{"SLURM_NTASKS", task_count},
                      {"SLURM_JOB_NUM_NODES", "2"},
                      {"SLURM_TASKS_PER_NODE", counts_by_node},
                      {"SLURM_JOB_CPUS_PER_NODE", counts_by_node}};
  }

  static constexpr EngineInfo mpi_engine{.name = "mpimsg", .is_built = true};
  LaunchEnvironment host{.variables = {},
                         .online_cpu_count = 4,
                         .mpiexec = "launcher",
                         .rank_wrapper = "wrapper",
                         .working_directory = "/here"};
  RunOptions run;
};

TEST_F(DialectCommand, HostsWithEqualCounts) {
  const std::string open_mpi =
      "-wdir / --allow-run-as-root --bind-to none --oversubscribe --host a:2,b:2 -n 4";
  for (const auto& [version_text, expected] : std::map<const char*, std::string>{
           {open_mpi_4, open_mpi},
           {open_mpi_5, open_mpi},
           {hydra, "-wdir / -hosts a:2,b:2 -n 4"},
           {intel_mpi, "-wdir / -genv I_MPI_PIN off -hosts a,b -ppn 2 -n 4"},
           {srun,
            "--kill-on-bad-exit --export=ALL --distribution=arbitrary "
            "--nodelist=a,a,b,b -n 4"},
           {pals, "--wdir / --cpu-bind none --hosts a,b --ppn 2 -n 4"}}) {
    EXPECT_EQ(format_options(version_text, "", "a:2,b:2"), expected);
  }
}

TEST_F(DialectCommand, HostsWithUnequalCountsOrUnusedSlots) {
  EXPECT_THAT(format_options(intel_mpi, "", "a,b:3"), HasSubstr("-hosts a,b,b,b -ppn 1 -n 4"));
  EXPECT_THAT(format_options(intel_mpi, "", "a:3,b"), HasSubstr("-hosts a,b -ppn 3 -n 4"));
  EXPECT_THAT(format_options(intel_mpi, "", "a:2,b,c"), HasSubstr("-hosts a,a,b,c -ppn 1 -n 4"));
  EXPECT_THAT(format_options(intel_mpi, "-n 4", "a:8,b:8"), HasSubstr("-hosts a -ppn 4 -n 4"));
  EXPECT_THAT(format_options(srun, "-n 3", "b:2,a:2,c"), HasSubstr("--nodelist=b,b,a -n 3"));
  EXPECT_THAT([&] { format_options(pals, "", "a,b:3"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("unequal slot counts to PALS")));
}

TEST_F(DialectCommand, AnUnknownLauncherGetsOnlyTheCountAndTheUsersOptions) {
  EXPECT_EQ(format_options(unknown, "-n 3 -mpirun,-bind-to -mpirun,core"), "-bind-to core -n 3");
  EXPECT_THAT([&] { format_options(unknown, "", "a"); },
              ThrowsMessage<std::invalid_argument>(HasSubstr("hosts to an unknown launcher")));
  set_allocation("8", "4(x2)");
  EXPECT_EQ(format_hybrid_options(unknown, ""), "-n 2");
}

TEST_F(DialectCommand, OnlyTheRanksOfAnMpisOwnLauncherAreLocal) {
  for (const char* version_text : {open_mpi_4, open_mpi_5, hydra, intel_mpi, srun, pals, unknown}) {
    format_options(version_text, "-n 2");
    EXPECT_EQ(is_local_job(run, host), !contains({srun, pals, unknown}, version_text))
        << version_text;
  }
}

TEST_F(DialectCommand, HybridRanksFollowASlurmAllocation) {
  set_allocation("8", "4(x2)");
  for (const auto& [version_text, expected] : std::map<const char*, std::string>{
           {open_mpi_5, " --bind-to none --oversubscribe --map-by ppr:2:node -n 4"},
           {hydra, " -ppn 2 -n 4"},
           {intel_mpi, " -ppn 2 -n 4"},
           {srun, "=ALL --nodes=2 --cpus-per-task=2 --ntasks-per-node=2 -n 4"},
           {pals, " --ppn 2 -n 4"}}) {
    EXPECT_THAT(format_hybrid_options(version_text, "-process-per 2"), testing::EndsWith(expected));
  }
}

TEST_F(DialectCommand, SrunOvercommitsOnlyAnAllocationThatTheRanksMayNotFit) {
  EXPECT_THAT(format_hybrid_options(srun, "-n 5 -N 2"), HasSubstr("=ALL --cpus-per-task=3 -n 2"));
  set_allocation("7", "4,3");
  EXPECT_THAT(format_options(srun, "-n 7"), HasSubstr("=ALL -n 7"));
  EXPECT_THAT(format_options(srun, "-n 8"), HasSubstr("=ALL --overcommit -n 8"));
  EXPECT_THAT(format_hybrid_options(srun, ""),
              HasSubstr("=ALL --nodes=2 --overcommit --ntasks-per-node=1 -n 2"));
}

TEST_F(DialectCommand, SrunsDirectoryOptionTakesPrecedence) {
  const auto format_launch_command = [&](const std::string& line) {
    format_options(srun, line);
    return format_command(build_launch_command(run, host));
  };
  EXPECT_THAT(format_launch_command("-n 2"), HasSubstr(directory_variable));
  for (const std::string option :
       {"-mpirun,-D -mpirun,/there", "-mpirun,-D/there", "-mpirun,--chdir=/there"}) {
    const std::string command = format_launch_command("-n 2 " + option);
    EXPECT_THAT(command, HasSubstr("/there"));
    EXPECT_THAT(command, Not(HasSubstr(directory_variable)));
  }
}

TEST_F(DialectCommand, OpenMpiGetsTwoDashes) {
  for (const char* version_text : {open_mpi_4, open_mpi_5}) {
    EXPECT_THAT(format_options(version_text,
                               "-mpirun,-bind-to -mpirun,hwthread -mpirun,-map-by -mpirun,node "
                               "-mpirun,-rank-by -mpirun,slot"),
                HasSubstr("--oversubscribe --bind-to hwthread:overload-allowed --map-by node "
                          "--rank-by slot"));
  }
}

TEST_F(DialectCommand, OpenMpi5OversubscribesAMappingOnlyBeyondTheSlots) {
  const auto is_oversubscribed = [&](const std::string& line, std::string_view hosts = "") {
    const std::string options =
        format_options(open_mpi_5, line + " -mpirun,--map-by -mpirun,core", hosts);
    EXPECT_THAT(options, Not(HasSubstr("--bind-to")));
    return options.find("--oversubscribe") != options.npos;
  };
  EXPECT_FALSE(is_oversubscribed("-n 4"));
  EXPECT_TRUE(is_oversubscribed("-n 5"));
  EXPECT_FALSE(is_oversubscribed("-n 6", "a:3,b:3"));
  EXPECT_TRUE(is_oversubscribed("-n 3", "a,b"));
  EXPECT_FALSE(is_oversubscribed("-n 5 -mpirun,--hostfile -mpirun,f"));
  set_allocation("8", "4(x2)");
  EXPECT_FALSE(is_oversubscribed("-n 8"));
}

TEST_F(DialectCommand, TheUsersBindingVariablesTakePrecedence) {
  host.variables = {{"PRTE_MCA_hwloc_default_binding_policy", "core"}};
  EXPECT_EQ(format_options(open_mpi_5, "-n 2"), "--allow-run-as-root -n 2");
  // Version 5 ignores the variable of version 4.
  host.variables = {{"OMPI_MCA_hwloc_base_binding_policy", "none"}};
  EXPECT_THAT(format_options(open_mpi_5, "-n 2"), HasSubstr("--bind-to none"));
  host.variables = {{"I_MPI_PIN_DOMAIN", "socket"}};
  EXPECT_EQ(format_options(intel_mpi, "-n 2"), "-n 2");
}

TEST_F(DialectCommand, OpenMpi5GetsAHomeAndSkipsLibfabricUnlessConfigured) {
  host.default_home = "/users/me";
  format_options(open_mpi_5, "-n 2");
  EXPECT_THAT(format_command(build_launch_command(run, host)),
              HasSubstr("HOME=/users/me 'OMPI_MCA_btl=^ofi'"));
  host.mca_parameters = {{"btl", "self,tcp"}};
  EXPECT_THAT(format_command(build_launch_command(run, host)), Not(HasSubstr("OMPI_MCA_btl")));
}

Settings read_settings_from(Arguments entries) {
  std::vector<char*> pointers(entries.size() + 1);
  for (size_t i = 0; i < entries.size(); ++i) pointers[i] = entries[i].data();
  const std::shared_ptr<char*> restore(std::exchange(environ, pointers.data()),
                                       [](char** original) { environ = original; });
  return read_settings();
}

TEST(LauncherVariables, ARankWithoutASizeOverridesTheStepOfTheLaunchersDaemons) {
  for (const char* rank : {"PMIX_RANK=2", "PMI_ID=2", "PALS_RANKID=2"}) {
    const Settings settings =
        read_settings_from({rank, "SLURM_STEP_NUM_TASKS=1", "SLURM_PROCID=0"});
    EXPECT_TRUE(settings.may_have_other_ranks()) << rank;
    EXPECT_EQ(settings.launcher.value().rank, 2U) << rank;
    EXPECT_FALSE(read_settings_from({rank, "LPF_RANK_OWNER=1"}).may_have_other_ranks()) << rank;
  }
}

TEST(LauncherVariables, AnOpenMpiSingletonHasNoOtherRanks) {
  EXPECT_FALSE(
      read_settings_from({"PMIX_RANK=0", "OMPI_MCA_ess=singleton"}).may_have_other_ranks());
}

TEST(LauncherVariables, APmixLauncherThatExportsTheSizeKeepsIt) {
  EXPECT_FALSE(
      read_settings_from({"PMIX_RANK=0", "OMPI_COMM_WORLD_SIZE=1"}).may_have_other_ranks());
  const Settings settings = read_settings_from(
      {"PMIX_RANK=1", "PMIX_NAMESPACE=slurm.pmix.7.0", "SLURM_STEP_NUM_TASKS=4", "SLURM_PROCID=1"});
  EXPECT_EQ(settings.launcher.value().rank_count, 4U);
}

}  // namespace
}  // namespace lpf::tools
