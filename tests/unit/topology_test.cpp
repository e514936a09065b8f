// What depends on where processes are: the relay schedule, CPU bindings and hybrid's rank mapping.

#include <gtest/gtest.h>

#include <cstdlib>
#include <latch>
#include <numeric>
#include <random>
#include <set>

#include "engines/shm/fd_passing.hpp"
#include "engines/shm/shared_segment.hpp"
#include "gpu/vendors.hpp"
#include "simulation.hpp"
#include "support/affinity.hpp"
#include "support/files.hpp"
#include "support/topology.hpp"
#include "tools/lpfrun/rank_mapping.hpp"

namespace lpf::test {
namespace {

using Numbers = std::vector<unsigned>;

std::size_t get_put_size(Pid /*from*/, Pid /*to*/) { return 24; }

TEST(InitialAffinity, StartsAThreadOnOtherCpusAndThenRestoresItsAffinity) {
  const Numbers all = get_affinity();
  if (all.size() < 2) GTEST_SKIP() << "there is one CPU";
  const InitialAffinity affinity(all, 2);
  std::latch is_bound(1);
  std::jthread thread([&] {
    is_bound.wait();
    EXPECT_EQ(get_affinity().size(), all.size() / 2);
    affinity.restore_affinity();
    EXPECT_EQ(get_affinity(), all);
  });
  affinity.bind_thread(thread.native_handle(), 1);
  is_bound.count_down();
}

TEST(RelaySchedule, DeliversEverythingOnRandomTopologies) {
  std::mt19937 random(2027);  // NOLINT: seeded, so that a failure repeats.
  for (int trial = 0; trial < 120; ++trial) {
    std::vector<TopologyLocation> locations(1 + random() % (trial % 10 == 0 ? 120 : 20));
    const Pid hosts = 1 + random() % (trial % 2 == 0 ? 2 : 12);
    for (TopologyLocation& location : locations)
      location = {Pid(random() % hosts), Pid(random() % 5)};
    SimulationOptions options{
        .thresholds = {.direct_peer_count = Pid(random() % 4), .exchange_radix = Pid(random() % 5)},
        .has_equal_contents = trial % 3 != 0};
    const unsigned salt = random();
    // Each origin has a dense, a uniform or a sparse pattern.
    const Traffic traffic = [=](Pid from, Pid to) -> std::size_t {
      const std::size_t size =
          std::array{0, 0, 24, 256, 257, 4096, 4097}[(from * 5 + to * 3 + salt) % 7];
      return std::array<std::size_t, 3>{size, 8 + from, to % 3 == 0 ? size : 0}[(from + salt) % 3];
    };
    SCOPED_TRACE(trial);
    EXPECT_TRUE(simulate_exchange(locations, traffic, options).is_correct);
    options.exiting_pid = salt % locations.size();
    EXPECT_TRUE(simulate_exchange(locations, traffic, options).is_correct);
  }
}

std::vector<TopologyLocation> make_domains(Pid domain_count, Pid processes_each) {
  std::vector<TopologyLocation> locations = make_hosts(domain_count, processes_each);
  for (auto& [host, domain] : locations) std::swap(host, domain);
  return locations;
}

TEST(RelaySchedule, CrossesEachPairOfCacheDomainsOnce) {
  const Traffic empty = [](Pid, Pid) { return 0; };
  EXPECT_EQ(simulate_exchange(make_domains(2, 6), empty).round_count, 1U);
  const Counts counts = simulate_exchange(make_domains(8, 8), empty);
  EXPECT_EQ(counts.cross_domain_line_count, 8U * 7);
  EXPECT_EQ(counts.max_sent_count, 15U);
  EXPECT_EQ(simulate_exchange(make_domains(8, 8), empty, {{.direct_peer_count = 64}}).line_count,
            64U * 63);
}

TEST(RelaySchedule, MulticastsEqualBuffersAndSendsADensePatternDirectly) {
  const auto locations = make_domains(8, 8);
  const Counts equal = simulate_exchange(locations, get_put_size, {.has_equal_contents = true});
  EXPECT_TRUE(equal.is_correct);
  EXPECT_EQ(equal.max_sent_count, 15U);
  const Counts distinct = simulate_exchange(locations, get_put_size);
  EXPECT_TRUE(distinct.is_correct);
  EXPECT_EQ(distinct.max_sent_count, 15U + 63);
}

TEST(RelaySchedule, IsDirectAmongFewAndLogarithmicAmongMany) {
  EXPECT_EQ(simulate_exchange(make_hosts(32, 1), get_put_size).round_count, 1U);
  const Counts many = simulate_exchange(make_hosts(64, 1), get_put_size);
  EXPECT_EQ(many.round_count, 2U);
  EXPECT_EQ(many.max_sent_count, 14U);
}

TEST(RelaySchedule, SendsOnePacketPerPairOfHostsAndDistributesThem) {
  for (const Pid each : {1, 2, 7}) {
    const Counts counts = simulate_exchange(make_hosts(5, each), get_put_size);
    EXPECT_EQ(counts.max_remote_count_per_host, 4U);
    EXPECT_EQ(counts.max_remote_count_per_process, (4 + each - 1) / each);
  }
}

tools::RankMapping map_ranks(const tools::Arguments& options,
                             const tools::Environment& environment = {}) {
  tools::Arguments arguments = options;
  arguments.insert(arguments.end(), {"-engine", "hybrid", "program"});
  return tools::compute_rank_mapping(tools::parse_run_options(arguments), environment,
                                     [] { return 2U; });
}

TEST(RankMapping, FollowsTheOptions) {
  if (!LPF_HAVE_MPI) GTEST_SKIP() << "hybrid was not built";
  EXPECT_EQ(map_ranks({}).thread_counts, Numbers{1});
  EXPECT_EQ(map_ranks({"-n", "3"}).thread_counts, (Numbers{1, 1, 1}));
  EXPECT_EQ(map_ranks({"-n", "8", "-N", "3"}).thread_counts, (Numbers{3, 3, 2}));
  EXPECT_EQ(map_ranks({"-n", "7", "-N", "2", "-process-per", "socket"}).thread_counts,
            (Numbers{2, 2, 2, 1}));
  EXPECT_EQ(map_ranks({"-n", "4", "-N", "2", "-process-per", "core"}).thread_counts, Numbers(4, 1));
  EXPECT_EQ(map_ranks({"-n", "4", "-N", "2", "-process-per", "9"}).thread_counts, Numbers(4, 1));
  EXPECT_EQ(map_ranks({"-hosts", "a:4,b:4", "-process-per", "node"}).thread_counts,
            (Numbers{4, 4}));
  EXPECT_EQ(map_ranks({"-hosts", "a:4,b:4", "-N", "2", "-process-per", "2"}).hosts,
            (tools::Hosts{{"a", 2}, {"b", 2}}));
  EXPECT_THROW(map_ranks({"-n", "5000", "-N", "1"}), std::invalid_argument);
}

TEST(RankMapping, FollowsSlurm) {
  if (!LPF_HAVE_MPI) GTEST_SKIP() << "hybrid was not built";
  tools::Environment job{
      {"SLURM_NTASKS", "20"}, {"SLURM_JOB_NUM_NODES", "3"}, {"SLURM_TASKS_PER_NODE", "8(x2),4"}};
  EXPECT_EQ(map_ranks({}, job).thread_counts, (Numbers{4, 4, 4, 4, 2, 2}));
  EXPECT_EQ(map_ranks({"-n", "99", "-N", "9", "-process-per", "node"}, job).thread_counts,
            (Numbers{8, 8, 4}));
  EXPECT_EQ(map_ranks({"-n", "15", "-process-per", "node"}, job).thread_counts, (Numbers{6, 5, 4}));
  EXPECT_EQ(
      map_ranks({"-n", "8"}, {{"SLURM_NTASKS", "16"}, {"SLURM_JOB_NUM_NODES", "1"}}).thread_counts,
      Numbers{8});
  for (const char* bad : {"", "8(x", "8(x0)", "a", "1,", "1(x99999999999)"}) {
    job["SLURM_TASKS_PER_NODE"] = bad;
    EXPECT_THROW(map_ranks({}, job), std::invalid_argument) << bad;
  }
}

/// Two sockets of 64 cores with two threads each, in 8 NUMA nodes; CPU n+128 is the sibling of n.
class CpuBindings : public testing::Test {
 protected:
  void SetUp() override {
    if (!LPF_HAVE_HWLOC) GTEST_SKIP() << "LPF was built without hwloc";
    setenv("HWLOC_SYNTHETIC", "pack:2 numa:4 core:16 pu:2(indexes=2*128:1*2)", 1);
    std::iota(all.begin(), all.end(), 0);
  }
  void TearDown() override { unsetenv("HWLOC_SYNTHETIC"); }

  static Numbers bind_cpus(const Numbers& allowed, BindingPolicy pinning, unsigned count) {
    Numbers found;
    for (const CpuBinding& binding : compute_bindings(allowed, pinning, count))
      found.push_back(binding.cpu);
    return found;
  }

  Numbers all = Numbers(256);
};

TEST_F(CpuBindings, TakesWholeCoresInTheMachinesOrder) {
  EXPECT_EQ(count_sockets(), 2U);
  EXPECT_EQ(bind_cpus(all, BindingPolicy::compact, 4), (Numbers{0, 1, 2, 3}));
  EXPECT_EQ(bind_cpus(all, BindingPolicy::scatter, 2), (Numbers{0, 64}));
  EXPECT_EQ(bind_cpus(all, BindingPolicy::scatter, 8), (Numbers{0, 16, 32, 48, 64, 80, 96, 112}));
  const Numbers full = bind_cpus(all, BindingPolicy::compact, 256);
  EXPECT_EQ(std::set(full.begin(), full.end()).size(), 256U);
  EXPECT_EQ(Numbers(full.begin(), full.begin() + 4), (Numbers{0, 128, 1, 129}));
}

TEST_F(CpuBindings, StaysInsideTheMask) {
  const Numbers mask{5, 70, 71, 133};
  EXPECT_EQ(bind_cpus(mask, BindingPolicy::compact, 3), (Numbers{5, 70, 71}));
  EXPECT_EQ(bind_cpus(mask, BindingPolicy::scatter, 4), (Numbers{5, 133, 70, 71}));
  EXPECT_EQ(bind_cpus(mask, BindingPolicy::compact, 8), (Numbers{5, 5, 133, 133, 70, 70, 71, 71}));
}

TEST_F(CpuBindings, LetsTheBarrierCrossBetweenTwoNumaNodesOnce) {
  std::vector<TopologyLocation> locations;
  for (const CpuBinding& binding : compute_bindings(all, BindingPolicy::compact, 128))
    locations.push_back({0, binding.domain});
  const Counts counts = simulate_exchange(locations, [](Pid, Pid) { return 0; });
  EXPECT_TRUE(counts.is_correct);
  // Two rounds among the 16 cores of a domain, before and after one between the domains.
  EXPECT_EQ(counts.round_count, 5U);
  EXPECT_EQ(counts.cross_domain_line_count, 8U * 7);
}

TEST(DeviceNodes, OneWithoutPermissionNamesItsGroup) {
  const TemporaryDirectory directory;
  const auto node = directory.write("kfd", "");
  EXPECT_EQ(gpu::format_device_node_error(node.c_str()), "");
  std::filesystem::permissions(directory.path(), std::filesystem::perms::all);
  std::filesystem::permissions(node, std::filesystem::perms::none);
  const auto explain_as_a_user = [&] {
    if (getuid() == 0 && setuid(65534) != 0) std::abort();
    std::fputs(gpu::format_device_node_error(node.c_str()).c_str(), stderr);
    _exit(0);
  };
  EXPECT_EXIT(explain_as_a_user(), testing::ExitedWithCode(0),
              "may not open .*kfd; join the group");
}

TEST(DeviceRuntimes, TwoLoadedVersionsAreRejected) {
  gpu::Vendor vendor = gpu::vendors.front();
  vendor.library = "/libc.so";
  EXPECT_NO_THROW(gpu::require_single_runtime(vendor));
  vendor.library = "/lib";
  EXPECT_THROW(gpu::require_single_runtime(vendor), std::runtime_error);
}

TEST(FdServer, SendsTheFileOnlyToClientsWithTheCredentials) {
  const shm::FdServer server;
  shm::SocketCredentials guessed = server.get_credentials();
  ++guessed.secret[1];
  const FileDescriptor unauthenticated = shm::connect_to_server(guessed);
  const FileDescriptor authenticated = shm::connect_to_server(server.get_credentials());
  ASSERT_TRUE(unauthenticated && authenticated);
  server.send_fd(shm::SharedSegment::create_file(shm::SegmentLayout(2)));
  EXPECT_FALSE(shm::receive_fd(unauthenticated));
  EXPECT_TRUE(shm::receive_fd(authenticated));
  ++guessed.name[0];
  EXPECT_FALSE(shm::connect_to_server(guessed));
}

}  // namespace
}  // namespace lpf::test
