#include <gtest/gtest.h>
#include <unistd.h>

#include <map>
#include <utility>

#include "support/affinity.hpp"
#include "support/files.hpp"
#include "support/limits.hpp"
#include "support/settings.hpp"

namespace lpf::test {
namespace {

// CPUs

using CgroupFiles = std::map<std::string, const char*>;

/// `groups` is /proc/self/cgroup, and `files` are below /sys/fs/cgroup.
void write_cgroups(const TemporaryDirectory& root, const char* groups, const CgroupFiles& files) {
  root.write("proc/self/cgroup", groups);
  for (const auto& [name, text] : files) root.write("sys/fs/cgroup/" + name, text);
}

/// 0 stands for no quota.
double read_quota_in(const char* groups, const CgroupFiles& files) {
  const TemporaryDirectory root;
  write_cgroups(root, groups, files);
  return read_cpu_quota(root.path()).value_or(0);
}

TEST(CpuQuota, IsTheTightestOfAGroupAndItsAncestors) {
  EXPECT_EQ(read_quota_in("0::/a/b/c\n", {{"a/cpu.max", "400000 100000\n"},
                                          {"a/b/cpu.max", "75000 50000\n"},
                                          {"a/b/c/cpu.max", "max 100000\n"},
                                          {"other/cpu.max", "1000 100000\n"}}),
            1.5);
}

TEST(CpuQuota, IsFoundAtTheTopInAContainer) {
  for (const char* groups : {"0::/\n", "0::/docker/f00d\n", "0::/../../pod:a\n"}) {
    EXPECT_EQ(read_quota_in(groups, {{"cpu.max", "200000 100000\n"}}), 2) << groups;
  }
}

TEST(CpuQuota, OfVersionOneComesFromTheCpuController) {
  EXPECT_EQ(read_quota_in("5:cpuset:/job\n4:cpu,cpuacct:/job\n0::/\n",
                          {{"cpuset/job/cpu.max", "1000 100000\n"},
                           {"cpu,cpuacct/cpu.cfs_quota_us", "-1\n"},
                           {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
                           {"cpu,cpuacct/job/cpu.cfs_quota_us", "50000\n"},
                           {"cpu,cpuacct/job/cpu.cfs_period_us", "100000\n"}}),
            0.5);
}

TEST(CpuQuota, IsAbsentWithoutAValidLimit) {
  for (const char* limit : {"max 100000\n", "", "100000 0\n", "100000\n"}) {
    EXPECT_EQ(read_quota_in("0::/\n", {{"cpu.max", limit}}), 0) << limit;
  }
  EXPECT_EQ(read_quota_in("", {}), 0);
}

TEST(CpuSet, UsableCountIsBoundedByMaskAndQuota) {
  const auto usable = [](std::optional<double> quota) {
    return CpuSet{.allowed = {0, 2, 4, 6}, .quota = quota}.get_usable_count();
  };
  EXPECT_EQ((std::array{usable({}), usable(16), usable(2.9), usable(0.1)}),
            (std::array{4U, 4U, 2U, 1U}));
}

// Memory

/// On a host with 8000 bytes of RAM and 500 of swap.
std::size_t read_limit_in(const char* groups, const CgroupFiles& files) {
  const TemporaryDirectory root;
  write_cgroups(root, groups, files);
  return read_memory_limit(root.path(), 8000, 500);
}

TEST(MemoryLimit, IsTheHostsWithoutATighterCgroup) {
  EXPECT_EQ(read_limit_in("0::/a\n", {{"a/memory.max", "max\n"}}), 8500U);
  EXPECT_EQ(
      read_limit_in("4:memory:/\n", {{"memory/memory.limit_in_bytes", "9223372036854771712\n"}}),
      8500U);
}

TEST(MemoryLimit, OfVersionTwoAddsTheTightestRamAndSwapLimits) {
  EXPECT_EQ(read_limit_in("0::/a/b\n", {{"a/memory.max", "1000\n"},
                                        {"a/b/memory.max", "2000\n"},
                                        {"a/b/memory.swap.max", "20\n"}}),
            1020U);
}

TEST(AvailableMemory, IsTheTightestOfHostAndCgroupsWithoutFileCaches) {
  const auto read_available = [](const char* groups, const CgroupFiles& files) {
    const TemporaryDirectory root;
    write_cgroups(root, groups, files);
    static_cast<void>(root.write("proc/meminfo", "MemTotal: 90 kB\nMemAvailable:    8 kB\n"));
    return get_available_memory(root.path());
  };
  EXPECT_EQ(read_available("0::/a\n", {{"a/memory.max", "max\n"}}), 8192U);
  EXPECT_EQ(
      read_available("0::/a/b\n", {{"a/memory.max", "1000\n"},
                                   {"a/memory.current", "900\n"},
                                   {"a/memory.stat", "file 99\ninactive_file 30\nactive_file 4\n"},
                                   {"a/b/memory.max", "500\n"}}),
      134U);
  EXPECT_EQ(read_available("4:memory:/\n",
                           {{"memory/memory.limit_in_bytes", "1000\n"},
                            {"memory/memory.usage_in_bytes", "1200\n"},
                            {"memory/memory.stat", "active_file 1\ntotal_active_file 250\n"}}),
            50U);
}

TEST(MemoryLimit, OfVersionOneCoversRamAndSwapTogether) {
  CgroupFiles files{{"memory/job/memory.limit_in_bytes", "1000\n"}};
  EXPECT_EQ(read_limit_in("4:memory:/job\n0::/\n", files), 1500U);
  files["memory/job/memory.memsw.limit_in_bytes"] = "1100\n";
  EXPECT_EQ(read_limit_in("4:memory:/job\n0::/\n", files), 1100U);
}

// Settings

/// Reads the settings from an environment of just these NAME=VALUE entries.
Settings read_settings_from(std::vector<std::string> entries) {
  std::vector<char*> pointers(entries.size() + 1);
  for (std::size_t i = 0; i < entries.size(); ++i) pointers[i] = entries[i].data();
  const std::shared_ptr<char*> restore(std::exchange(environ, pointers.data()),
                                       [](char** original) { environ = original; });
  return read_settings();
}

TEST(Settings, AreTheDefaultsWhenUnsetOrEmpty) {
  for (const Settings& settings :
       {read_settings_from({}),
        read_settings_from({"LPF_MAX_PROCS=", "LPF_MAX_SECONDS_FOR_PROBE=",
                            "LPF_MPI_AUTO_INITIALIZE=", "LPF_PROC_PINNING="})}) {
    EXPECT_TRUE(settings.engine.empty() && settings.max_procs == 0 && settings.auto_initialize);
    EXPECT_TRUE(settings.pinning == BindingPolicy::none && !settings.probe_seconds &&
                !settings.launcher);
  }
}

TEST(Settings, ComeFromTheirVariables) {
  const Settings settings = read_settings_from(
      {"LPF_ENGINE=mpirma", "LPF_MAX_PROCS=7", "LPF_MAX_SECONDS_FOR_PROBE=0.25", "LPF_LOG_LEVEL=2",
       "LPF_PROC_PINNING=scatter", "LPF_MPI_AUTO_INITIALIZE=0", "LPF_EXCHANGE_RADIX=3"});
  EXPECT_TRUE(settings.engine == "mpirma" && settings.probe_seconds == 0.25);
  EXPECT_TRUE(settings.max_procs == 7 && settings.log_level == 2 &&
              settings.thresholds.exchange_radix == 3);
  EXPECT_TRUE(settings.pinning == BindingPolicy::scatter && !settings.auto_initialize);
}

TEST(Settings, ThatAreInvalidAreQuoted) {
  for (const char* entry :
       {"LPF_MAX_PROCS=-1", "LPF_MAX_PROCS=4097", "LPF_MAX_PROCS=2x", "LPF_LOG_LEVEL=99999999999",
        "LPF_MAX_SECONDS_FOR_PROBE=nan", "LPF_MAX_SECONDS_FOR_PROBE=inf",
        "LPF_MAX_SECONDS_FOR_PROBE=0,5", "LPF_MPI_AUTO_INITIALIZE=2", "LPF_PROC_PINNING=tight"}) {
    try {
      read_settings_from({entry});
      ADD_FAILURE() << entry << " was accepted";
    } catch (const std::runtime_error& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with(entry)) << error.what();
    }
  }
}

TEST(Settings, KnowWhetherALauncherStartedOthersBesideThisProcess) {
  const auto has_other_ranks = [](const std::vector<std::string>& entries) {
    return read_settings_from(entries).has_other_ranks();
  };
  for (const std::string size : {"OMPI_COMM_WORLD_SIZE=", "PMI_SIZE=", "SLURM_STEP_NUM_TASKS="}) {
    EXPECT_FALSE(has_other_ranks({size + "1"}));
    EXPECT_TRUE(has_other_ranks({size + "4"}));
    EXPECT_TRUE(has_other_ranks({size + "4", "LPF_RANK_OWNER=" + std::to_string(getpid())}));
    EXPECT_FALSE(has_other_ranks({size + "4", "LPF_RANK_OWNER=" + std::to_string(getppid())}));
  }
  // An mpiexec inside an allocation, whose daemons are the tasks of the step.
  EXPECT_FALSE(has_other_ranks({"SLURM_STEP_NUM_TASKS=4", "PMI_SIZE=1"}));
}

}  // namespace
}  // namespace lpf::test
