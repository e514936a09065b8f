#include "transport/rail_plan.hpp"

#include <gtest/gtest.h>

#include "support/error.hpp"

namespace lpf {
namespace {

using Groups = std::vector<RailGroup>;

/// At 10.`subnet`.`host`, in a /16 network.
NetworkDevice make_device(char subnet, char host, std::uint64_t rate = 0) {
  return {"ip", {'p', subnet, host}, {subnet}, {10, subnet, host}, rate};
}

Groups plan_for_hosts(const std::vector<std::vector<NetworkDevice>>& hosts,
                      std::size_t max_rail_count = 8) {
  std::vector<RankDevices> ranks;
  ranks.reserve(hosts.size());
  for (const auto& devices : hosts) ranks.push_back({std::to_string(ranks.size()), devices});
  return plan_rails(ranks, max_rail_count);
}

TEST(RailPlan, MatchesDevicesBySubnetInAnyOrder) {
  const Groups groups = plan_for_hosts(
      {{make_device(1, 1), make_device(2, 1)}, {make_device(2, 2), make_device(1, 2)}});
  EXPECT_EQ(groups.front(), (RailGroup{{0, 1}, {1, 0}}));
}

TEST(RailPlan, HostWithFewerDevicesReusesOneOnlyWithinItsSubnet) {
  EXPECT_EQ(plan_for_hosts({{make_device(1, 1)}, {make_device(1, 2), make_device(1, 3)}}),
            (Groups{{{0, 0}, {0, 1}}}));
  EXPECT_EQ(
      plan_for_hosts({{make_device(1, 1, 100), make_device(2, 1, 100)}, {make_device(1, 2, 100)}}),
      (Groups{{{0, 0}}, {{1, 0}}}));
}

TEST(RailPlan, TriesARoutedDeviceBeforeTheBridgesOfContainers) {
  const auto make_host = [](char subnet) {
    return std::vector{make_device(100, 1), make_device(101, 1), make_device(subnet, 1)};
  };
  EXPECT_EQ(plan_for_hosts({make_host(1), make_host(2)}).front(), (RailGroup{{2, 2}}));
}

TEST(RailPlan, CombinesRoutedDevicesOnlyIfTheyAreHardware) {
  const auto plan_at_rate = [](std::uint64_t rate) {
    return plan_for_hosts({{make_device(0x11, 1, rate), make_device(0x21, 1, rate)},
                           {make_device(0x12, 1, rate), make_device(0x22, 1, rate)}});
  };
  EXPECT_EQ(plan_at_rate(100), (Groups{{{0, 0}, {1, 1}}}));
  EXPECT_EQ(plan_at_rate(0), (Groups{{{0, 0}}, {{1, 1}}}));
}

TEST(RailPlan, RailHasTheRateOfItsSlowestDevice) {
  EXPECT_EQ(plan_for_hosts({{make_device(1, 1, 100), make_device(2, 1, 100)},
                            {make_device(1, 2, 25), make_device(2, 2, 100)}}),
            (Groups{{{1, 1}}, {{0, 0}}}));
}

TEST(RailPlan, AddressThatTwoHostsHaveIsTriedLast) {
  EXPECT_EQ(plan_for_hosts(
                {{make_device(17, 1), make_device(1, 1)}, {make_device(17, 1), make_device(1, 2)}}),
            (Groups{{{1, 1}}, {{0, 0}}}));
}

TEST(RailPlan, SecondAddressOfAPortIsNoSecondRail) {
  std::vector devices{make_device(1, 1), make_device(2, 1)};
  devices[1].port = devices[0].port;
  EXPECT_EQ(plan_for_hosts({devices}), (Groups{{{0}}, {{1}}}));
}

TEST(RailPlan, GroupIsLimitedToTheMaximumRailCount) {
  EXPECT_EQ(plan_for_hosts({{make_device(1, 1), make_device(2, 1), make_device(3, 1)}}, 2),
            (Groups{{{0}, {1}}, {{2}}}));
}

TEST(RailPlan, RanksWithoutACommonKindAreAnError) {
  NetworkDevice other = make_device(1, 2);
  other.kind = "other";
  EXPECT_THROW(plan_for_hosts({{make_device(1, 1)}, {other}}), CollectiveError);
}

std::vector<std::vector<int>> list_assigned_rails(const std::vector<ProcessLocality>& processes,
                                                  unsigned rail_count) {
  std::vector<std::vector<int>> lists;
  for (const auto& [rails, count] : assign_rails(processes, rail_count))
    lists.emplace_back(rails.begin(), rails.begin() + count);
  return lists;
}

TEST(RailAssignment, ProcessesOfEachHostSpreadOverTheirLocalRails) {
  // The ranks of host 0 alternate between its two sockets.
  EXPECT_EQ(
      list_assigned_rails({{0, 0b0011}, {0, 0b1100}, {0, 0b0011}, {0, 0b1100}, {1, 0b1111}}, 4),
      (std::vector<std::vector<int>>{{0, 1}, {2, 3}, {1, 0}, {3, 2}, {0, 1, 2, 3}}));
}

TEST(RailAssignment, StripesUseARemoteRailOnlyIfItIsIdle) {
  EXPECT_EQ(list_assigned_rails({{0, 0b10}, {1, 0b10}, {1, 0b01}}, 2),
            (std::vector<std::vector<int>>{{1, 0}, {1}, {0}}));
}

TEST(RailAssignment, RouteIsSymmetricAndBalanced) {
  std::array<unsigned, 9> owned_counts{};
  for (Pid first = 0; first < owned_counts.size(); ++first) {
    for (Pid second = 0; second < first; ++second) {
      EXPECT_EQ(select_route_owner(first, second), select_route_owner(second, first));
      ++owned_counts[select_route_owner(first, second)];
    }
  }
  for (const unsigned count : owned_counts) EXPECT_EQ(count, 4);
}

}  // namespace
}  // namespace lpf
