// What the sections of a ThreadLauncher get: mailboxes, wait policies and cache domains.

#include "engines/pthread/thread_launcher.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "engines/pthread/mailbox_cache.hpp"
#include "engines/pthread/thread_team.hpp"
#include "support/affinity.hpp"

namespace lpf::test {
namespace {

/// Returns the domains that process 0 sees, and expects the same on the others.
std::vector<Pid> get_section_domains(Pid nprocs) {
  std::vector<std::vector<Pid>> domains(nprocs);
  ThreadLauncher(nprocs).run_section(
      nprocs, {}, [&](Transport& transport, ProcessPool& /*pool*/, const SpmdTask& /*task*/) {
        for (Pid peer = 0; peer < nprocs; ++peer)
          domains[transport.pid].push_back(transport.get_attributes(peer).location.domain);
        return true;
      });
  EXPECT_EQ(domains, std::vector(nprocs, domains[0]));
  return domains[0];
}

TEST(ThreadLauncher, GivesThreadsAboveTheDirectLimitTheDomainsOfTheirCpus) {
  if (!LPF_HAVE_HWLOC) GTEST_SKIP() << "LPF was built without hwloc";
  const std::vector<unsigned>& cpus = get_job_cpus().allowed;
  const AffinityGuard guard;
  set_affinity({cpus.back()});
  // The first section that loads the topology would keep this one.
  setenv("HWLOC_SYNTHETIC", fmt::format("pack:1 pu:{}", cpus.back() + 1).c_str(), 1);
  EXPECT_EQ(get_section_domains(max_direct_local_count), std::vector<Pid>(max_direct_local_count));
  // Here each CPU's domain is its number.
  setenv("HWLOC_SYNTHETIC", fmt::format("pack:{} pu:1", cpus.back() + 1).c_str(), 1);
  for (int round = 0; round < 2; ++round) {
    const std::vector<Pid> domains = get_section_domains(max_direct_local_count + 1);
    EXPECT_EQ(domains[0], cpus.back());
    for (const Pid domain : domains) EXPECT_TRUE(std::ranges::binary_search(cpus, domain));
    unsetenv("HWLOC_SYNTHETIC");
  }
}

TEST(ThreadLauncher, IdleThreadsAreNoOversubscription) {
  const Pid cpu_count = get_job_cpus().get_usable_count();
  const auto is_oversubscribed = [](Pid nprocs) {
    return ThreadLauncher(nprocs).run_section(
        nprocs, {}, [](Transport& transport, ProcessPool& /*pool*/, const SpmdTask& /*task*/) {
          return transport.get_wait_policy(no_peer).spin_count == 0;
        });
  };
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(is_oversubscribed(cpu_count + 1));
    EXPECT_FALSE(is_oversubscribed(cpu_count));
  }
}

TEST(ThreadTeam, SpreadsThreadsThatSleep) {
  ThreadTeam team(2);
  team.run_task({[](Pid /*pid*/) {}, 0});
  team.for_each_thread([](const PooledThread& thread, Pid /*pid*/) {
    while (!thread.is_sleeping()) std::this_thread::yield();
  });
  EXPECT_TRUE(team.spread_threads(true));
}

TEST(CachedMailboxes, KeepsRecentEntriesUpToItsBound) {
  const auto mark_entry = [](Pid nprocs) {
    CachedMailboxes mailboxes(nprocs);
    std::vector<Pid>& domains = mailboxes.get_entry().region.domains;
    return !std::exchange(domains, std::vector<Pid>(nprocs)).empty();
  };
  EXPECT_FALSE(mark_entry(301));
  EXPECT_FALSE(mark_entry(101));
  EXPECT_TRUE(mark_entry(301));
  EXPECT_FALSE(mark_entry(201));
  EXPECT_TRUE(mark_entry(301));
  EXPECT_FALSE(mark_entry(101));
}

}  // namespace
}  // namespace lpf::test
