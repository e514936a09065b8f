// The MPI engines: launchers, configuration checks, MPI programs that call lpf_hook, windows and
// several hosts.
#include "jobs.hpp"

namespace lpf::test {
namespace {

/// Open MPI's launcher needs these to run as root, or on a small machine.
const std::map<std::string, std::string> launcher_variables{
    {"OMPI_ALLOW_RUN_AS_ROOT", "1"},
    {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
    {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
    {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"}};

/// A launcher started without lpfrun.
CommandResult run_without_lpfrun(const Strings& argv, std::map<std::string, std::string> env = {}) {
  env.insert(launcher_variables.begin(), launcher_variables.end());
  return run_command({argv, env});
}

TEST(MpiLauncher, PlainMpiexecStartsOneJob) {
  EXPECT_TRUE(
      ran_as_one_job(3, run_without_lpfrun({LPF_MPIEXEC, "-n", "3", get_job_path("plain")})));
  EXPECT_TRUE(ran_as_one_job(
      3, run_without_lpfrun({LPF_MPIEXEC, "-n", "3", get_job_path("plain_" + get_engine_name())})));
}

TEST(MpiLauncher, PlainMpiexecKillsNoProcessInItsDestructors) {
  expect_complete_logs_despite_failure({LPF_MPIEXEC, "-n", "3"}, launcher_variables);
}

TEST(MpiLauncher, RanksOnOneHostMayFinalizeAtDifferentTimesOverTcp) {
  EXPECT_TRUE(ran_as_one_job(
      4, run_command({make_lpfrun_command(4) + Strings{get_job_path("plain_late_finalize")},
                      {{"UCX_TLS", "self,tcp"}, {"MPIR_CVAR_NOLOCAL", "1"}}})));
}

TEST(MpiLauncher, LinkedEngineRunsAsSingletonWithoutLauncher) {
  EXPECT_TRUE(ran_as_one_job(1, run_without_lpfrun({get_job_path("plain_" + get_engine_name())})));
}

TEST(MpiLauncher, ForeignMpiexecFailsWithHint) {
  if (!std::filesystem::exists(LPF_FOREIGN_MPIEXEC)) GTEST_SKIP() << "only one MPI is installed";
  expect_failure_before_main(run_without_lpfrun({LPF_FOREIGN_MPIEXEC, "-n", "2",
                                                 get_job_path("plain_" + get_engine_name())}),
                             {"mpiexec", "lpfrun"});
}

TEST(MpiLauncher, SrunWithoutPmiFailsWithHint) {
  const std::map<std::string, std::string> step{{"SLURM_JOB_ID", "1"},
                                                {"SLURM_STEP_ID", "0"},
                                                {"SLURM_NTASKS", "4"},
                                                {"SLURM_PROCID", "0"},
                                                {"SLURM_STEP_NUM_TASKS", "4"}};
  for (const std::string& program :
       {get_job_path("plain"), get_job_path("plain_" + get_engine_name())}) {
    expect_failure_before_main(run_without_lpfrun({program}, step), {"srun", "--mpi"});
  }
}

CommandResult run_with_rank_setting(const std::string& rank, const std::string& setting) {
  return run_command({make_lpfrun_command(3) + make_rank_env_wrapper(rank, setting) +
                      Strings{get_job_path("plain")}});
}

TEST(MpiConfiguration, EngineMismatchReportsRank) {
  const std::string other = get_engine_name() == "mpimsg" ? "mpirma" : "mpimsg";
  for (const std::string rank : {"0", "2"}) {
    expect_failure_before_main(run_with_rank_setting(rank, "LPF_ENGINE=" + other),
                               {"process " + rank, other});
  }
}

TEST(MpiConfiguration, PthreadEngineOnOneRankFailsAllRanks) {
  expect_failure_before_main(run_with_rank_setting("1", "LPF_ENGINE=pthread"),
                             {"pthread", get_engine_name()});
}

TEST(MpiConfiguration, SettingsMismatchReportsRank) {
  for (const char* setting : {"LPF_EXCHANGE_RADIX=2", "LPF_MAX_SECONDS_FOR_PROBE=0"}) {
    expect_failure_before_main(run_with_rank_setting("1", setting), {"process 1"});
  }
}

TEST(MpiConfiguration, InvalidSettingOnOneRankFailsAllRanks) {
  expect_failure_before_main(run_with_rank_setting("1", "LPF_EXCHANGE_RADIX=many"),
                             {"LPF_EXCHANGE_RADIX=many"});
}

TEST(MpiConfiguration, OfiProviderMismatchReportsRank) {
  const auto run_with_rank_provider = [](const std::string& name) {
    return run_command({Strings{get_tool_path("lpfrun"), "-engine", "ofi", "-n", "2"} +
                            make_rank_env_wrapper("1", "FI_PROVIDER=" + name) +
                            Strings{get_job_path("plain")},
                        {{"FI_PROVIDER", "tcp"}}});
  };
  const CommandResult result = run_with_rank_provider("shm");
  if (has_stderr_line(result, {"not in this build"})) GTEST_SKIP() << "this build has no libfabric";
  expect_failure_before_main(result, {"process 1 has no provider in common", "shm", "tcp"});
  expect_failure_before_main(run_with_rank_provider("none"), {"process 1", "FI_PROVIDER"});
}

/// Runs an MPI program, in which every rank must run main and exit with 0.
CommandResult run_mpi_program(unsigned processes, const Strings& command) {
  CommandResult result = run_command({make_lpfrun_command(processes) + command});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stdout_lines(result, "main runs", processes));
  return result;
}

TEST(MpiProgram, HooksCommWorldWithPendingMpiRequests) {
  for (const unsigned processes : {1, 3}) {
    EXPECT_TRUE(has_stdout_lines(run_mpi_program(processes, {get_job_path("mpi_host"), "world"}),
                                 format_exchange_line(processes), 2));
  }
}

TEST(MpiProgram, HooksDisjointCommunicatorsConcurrently) {
  const CommandResult result = run_mpi_program(5, {"-log", "1", get_job_path("mpi_host"), "split"});
  if (LPF_OPEN_MPI && get_engine_name() == "mpirma") {
    EXPECT_TRUE(has_stderr_line(result, {"two-sided", "may collide"}));
  }
  EXPECT_TRUE(has_stdout_lines(result, format_exchange_line(3), 2));
  EXPECT_TRUE(has_stdout_lines(result, format_exchange_line(2), 2));
}

TEST(MpiProgram, HooksSubsetWhileOthersNeverCallLpf) {
  EXPECT_TRUE(has_stdout_lines(run_mpi_program(4, {get_job_path("mpi_host"), "subset"}),
                               format_exchange_line(2), 2));
}

TEST(MpiProgram, MayOmitLpfFinalize) {
  EXPECT_TRUE(has_stdout_lines(run_mpi_program(2, {get_job_path("mpi_host"), "unfinalized"}),
                               format_exchange_line(2)));
}

TEST(MpiProgram, InitializeFailsBeforeMpiInitOrWithNullCommunicator) {
  const CommandResult result = run_mpi_program(2, {get_job_path("mpi_host"), "early"});
  EXPECT_TRUE(has_stderr_line(result, {"lpf_mpi_initialize_with_mpicomm", "MPI_Init"}));
  EXPECT_TRUE(has_stderr_line(result, {"lpf_mpi_initialize_with_mpicomm", "MPI_COMM_NULL"}));
  EXPECT_TRUE(has_stdout_lines(result, format_exchange_line(2)));
}

TEST(MpiProgram, GetsInitializationErrorOnEveryRank) {
  const CommandResult result =
      run_mpi_program(3, make_rank_env_wrapper("1", "LPF_EXCHANGE_RADIX=2") +
                             Strings{get_job_path("mpi_host"), "rejected"});
  EXPECT_EQ(find_lines(result.out, {"last error: ", "process 1 differs"}).size(), 3U) << result;
}

TEST(MpiProgram, GetsThePluginErrorOfOneRankOnEveryRank) {
  // Plug-ins are found beside liblpf, so this installation has no engine.
  const TemporaryDirectory directory;
  std::filesystem::create_directory(directory.path() / "lpf");
  for (const char* file : {"liblpf.so.2", "lpf/bootstrap-mpi.so"})
    std::filesystem::create_symlink(get_build_directory() / "lib" / file, directory.path() / file);
  const CommandResult result = run_mpi_program(
      3, make_rank_env_wrapper("1", "LD_LIBRARY_PATH=" + directory.path().string()) +
             Strings{get_job_path("mpi_host"), "rejected"});
  EXPECT_EQ(find_lines(result.out, {"last error: ", "process 1", "cannot load"}).size(), 3U)
      << result;
}

TEST(MpiProgram, MayDisableAutoInitThroughLpfrun) {
  EXPECT_TRUE(has_stdout_lines(
      run_mpi_program(2, {"-no-auto-init", get_job_path("mpi_host_auto_init"), "world"}),
      format_exchange_line(2), 2));
}

TEST(MpiProgram, MayLoadLpfWithDlopen) {
  EXPECT_TRUE(has_stdout_lines(
      run_mpi_program(2, {get_job_path("loader"), get_job_path("libmpi_host.so"), "world"}),
      format_exchange_line(2), 2));
}

void expect_fallback_on_failure(const std::string& call, const std::string& rank) {
  const CommandResult result = run_command(
      {.argv = make_lpfrun_command(3) + Strings{"-log", "1", get_job_path("plain_failing_windows")},
       .env = {{"FAILING_CALL", call}, {"FAILING_RANK", rank}}});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stdout_lines(result, format_exchange_line(3)));
  EXPECT_TRUE(has_stderr_line(result, {"two-sided"}));
  if (testing::Test::HasFailure()) return;
  if (has_stderr_line(result, {"puts wait"}))
    GTEST_SKIP() << "on this MPI mpirma falls back before that call";
  EXPECT_FALSE(find_lines(result.out, {" fails"}).empty()) << result;
}

TEST(MpiWindows, CreationFailureOnAllRanksFallsBack) { expect_fallback_on_failure("any", "all"); }

TEST(MpiWindows, CreationFailureOnOneRankFallsBack) { expect_fallback_on_failure("any", "1"); }

TEST(MpiWindows, DynamicCreationFailureOnOneRankFallsBack) {
  expect_fallback_on_failure("MPI_Win_create_dynamic", "0");
}

TEST(MpiWindows, AttachFailureOnOneRankFallsBack) {
  expect_fallback_on_failure("MPI_Win_attach", "2");
}

class MpiHosts : public MultiHostTest {
 protected:
  static CommandResult run_across_hosts(unsigned processes, const Strings& command) {
    return run_on_hosts(make_lpfrun_command(processes) + Strings{"-hosts", "host1,host2,host3"} +
                        command);
  }
};

TEST_F(MpiHosts, RanksMayFinalizeAtDifferentTimes) {
  EXPECT_TRUE(ran_as_one_job(6, run_across_hosts(6, {get_job_path("plain_late_finalize")})));
}

TEST_F(MpiHosts, HostFileMapsProcessesToAllHosts) {
  const TemporaryDirectory directory;
  const CommandResult result =
      run_on_hosts(make_lpfrun_command(6) +
                   Strings{"-hostfile", directory.write("hosts", "host1\nhost2\nhost3\n"),
                           get_job_path("scenario"), "affinity"});
  EXPECT_TRUE(exited_with(0, result));
  for (const char* host : {"host1", "host2", "host3"})
    EXPECT_TRUE(has_stdout_lines(result, host, 2));
}

TEST_F(MpiHosts, MessagesCrossNetwork) {
  const CommandResult result =
      run_across_hosts(3, {"-probe", "0", get_job_path("scenario"), "traffic"});
  ASSERT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stdout_lines(result, format_exchange_line(3)));
  // A put and a get of more than a megabyte from each of the two other hosts.
  EXPECT_GT(std::stod(find_lines(result.out, {"received"}).at(0).substr(9)), 4e6);
}

TEST_F(MpiHosts, ApiTestsPass) {
  const CommandResult result = run_across_hosts(
      4, {get_api_tests_path(), "--gtest_color=no",
          "--gtest_filter=Superstep.*:Overlap.*:Exec.*:Disagreement.*:*.WithFewMessages"
          "-*.MachineSizeEqualsJobSize"});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stdout_lines(result, "[  PASSED  ] "));
  EXPECT_TRUE(has_stdout_lines(result, "SKIPPED", 0));
}

TEST_F(MpiHosts, KilledOrAbortingProcessEndsJobOnAll) {
  EXPECT_TRUE(
      exited_with_failure(run_across_hosts(3, {get_job_path("scenario"), "leave", "kill", "2"})));
  EXPECT_TRUE(
      exited_with(6, run_across_hosts(3, {get_job_path("scenario"), "leave", "abort", "2"})));
}

// The rest are here because each of these hosts has a /dev/shm of its own.

TEST_F(MpiHosts, SmallDevShmSufficesIfMpiStarts) {
  const TemporaryDirectory directory;
  const auto run_with_small_shm = [&](const Strings& command) {
    return run_on_hosts(Strings{"sh", "-c",
                                R"(mount -o remount,size=2m /dev/shm && TMPDIR=$0 "$@")",
                                directory.path()} +
                        make_lpfrun_command(4) + command);
  };
  if (run_with_small_shm({"-no-auto-init", get_job_path("mpi_host"), "idle"}).status != 0) {
    GTEST_SKIP() << "this MPI does not start with 2 MiB of /dev/shm";
  }
  EXPECT_TRUE(ran_as_one_job(4, run_with_small_shm({get_job_path("plain")})));
}

TEST_F(MpiHosts, KilledProcessLeavesNoSharedSegment) {
  const CommandResult result = run_on_hosts(
      Strings{"sh", "-c", R"("$@" >&2; echo $?; ls /dev/shm)", "sh"} + make_lpfrun_command(3) +
      Strings{get_job_path("scenario"), "leave", "kill", "2"});
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_EQ(result.out, "137\n");
}

}  // namespace
}  // namespace lpf::test
