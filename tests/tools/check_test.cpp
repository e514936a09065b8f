// lpfinfo --check. installed_test.cpp has the cases that need a damaged installation.

#include <set>

#include "engines/registry.hpp"
#include "expectations.hpp"
#include "tools/lpfinfo/findings.hpp"

namespace lpf::test {
namespace {

using testing::ContainsRegex;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using tools::Route;

const Strings check{get_tool_path("lpfinfo"), "--check"};

void expect_engines_verified(const std::string& output, const std::string& job_size) {
  for (const EngineInfo& engine : engines) {
    if (!engine.is_built || !engine.uses_mpi || engine.requires_rdma_device) continue;
    EXPECT_THAT(output,
                HasSubstr(fmt::format("{}:\n  data verified among {}\n", engine.name, job_size)));
  }
  EXPECT_THAT(output,
              ContainsRegex("pthread:\n[^\n]*\n  between threads: [0-9.]+ us, [0-9.]+ GB/s"));
  EXPECT_THAT(output, EndsWith("The check has passed.\n"));
}

TEST(Check, TheScheduleCoversAllPairsOfHostsInLinearlyManyRounds) {
  for (const size_t host_count : {2, 3, 8, 500, 501}) {
    constexpr size_t processes_per_host = 3;
    std::vector<tools::ProcessLocation> locations;
    for (size_t pid = 0; pid < host_count * processes_per_host; ++pid)
      locations.push_back({std::to_string(pid % host_count), static_cast<int>(pid)});
    const std::vector<tools::Round> rounds = tools::build_schedule(locations);
    std::vector<bool> is_pair_covered(host_count * host_count);
    std::set<size_t> measured_hosts;
    for (const auto& [route, is_measured, pairs] : rounds) {
      std::vector<int> use_counts(locations.size());
      for (const auto& [first, second] : pairs) {
        ASSERT_EQ(++use_counts.at(first) + ++use_counts.at(second), 2);
        const size_t first_host = first % host_count;
        const size_t second_host = second % host_count;
        ASSERT_EQ(route == Route::between_hosts, first_host != second_host);
        is_pair_covered[first_host * host_count + second_host] = true;
        is_pair_covered[second_host * host_count + first_host] = true;
        if (is_measured && route == Route::between_hosts)
          measured_hosts.insert({first_host, second_host});
      }
    }
    EXPECT_EQ(std::ranges::count(is_pair_covered, false), 0) << host_count;
    EXPECT_EQ(measured_hosts.size(), host_count);
    EXPECT_LE(rounds.size(), host_count + 2 * processes_per_host);
    EXPECT_LE(std::ranges::count(rounds, true, &tools::Round::is_measured), 7);
  }
}

TEST(Check, ASlowHostIsNamedButNotItsPartners) {
  const tools::LinkSpeed fast{2e-6, 10e9};
  const tools::LinkSpeed half_width{2e-6, 5e9};
  const tools::LinkSpeed distant{20e-6, 10e9};
  EXPECT_EQ(tools::format_route(Route::between_hosts, {{"a", {fast, half_width, distant}},
                                                       {"b", {half_width, distant, fast}},
                                                       {"c", {half_width, half_width}},
                                                       {"d", {distant, distant}}}),
            "  between hosts:   2.00 us, 10 GB/s\n"
            "  WARNING: slow between hosts: c (2.00 us, 5 GB/s), d (20.00 us, 10 GB/s)\n");
}

TEST(Check, HostsThatDifferFromMostAreNamedAndLongListsAreCut) {
  tools::HostProperties hosts;
  for (int i = 100; i < 400; ++i) hosts[std::to_string(i)]["MTUs"] = i == 234 ? "1500" : "9000";
  EXPECT_EQ(tools::format_hosts(hosts),
            "  names:           100, 101, 102, 103, 104, 105, 106, 107 and 292 more\n"
            "  MTUs:            9000\n"
            "  WARNING: different MTUs on 234: 1500\n");
}

TEST(Check, InvalidOptionsPrintOneErrorLine) {
  expect_error({check + Strings{"--json"}}, 1, "not both");
  expect_error({check + Strings{"--engine=pthread,none"}}, 1, "unknown engine 'none'");
  expect_error({{get_tool_path("lpfinfo"), "--lpfrun-n=2"}}, 1, "need --check");
}

TEST(Check, RunsWithoutALauncherAndPrintsSettingsButNoSecret) {
  const std::string output = get_output(
      {check, {{"LPF_EAGER_LIMIT", "512"}, {"LPF_JOIN_KEY", "a secret of many characters"}}});
  expect_engines_verified(output, "2 processes on 1 host");
  EXPECT_THAT(output, HasSubstr("LPF_EAGER_LIMIT=512"));
  EXPECT_THAT(output, Not(HasSubstr("secret")));
}

TEST(Check, RunsAllEnginesUnderABareLauncher) {
  if (!LPF_HAVE_MPI) GTEST_SKIP() << "this build has no MPI";
  const std::string header = get_output({check + Strings{"--engine=pthread"}});
  constexpr std::string_view label = "MPI launcher: ";
  const size_t start = header.find(label) + label.size();
  const std::string output = get_output(
      {Strings{header.substr(start, header.find('\n', start) - start), "-n", "3"} + check,
       {{"OMPI_ALLOW_RUN_AS_ROOT", "1"},
        {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"},
        {"OMPI_MCA_rmaps_base_oversubscribe", "1"},
        {"PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe"}}});
  expect_engines_verified(output, "3 processes on 1 host");
  EXPECT_EQ(output.find("LPF " LPF_VERSION_TEXT), output.rfind("LPF " LPF_VERSION_TEXT));
}

TEST(SlowCheck, NamesAHostWithALimitedLinkAndOneWithAnotherMtu) {
  if (!LPF_HAVE_MPI) GTEST_SKIP() << "this build has no MPI";
  const std::string with_hosts = LPF_SOURCE_DIR "/tests/support/with-hosts";
  const Strings on_hosts{with_hosts,
                         "--rates",
                         "100gbit",
                         "4",
                         "sh",
                         "-ec",
                         R"(tc qdisc add dev port0-3 root tbf rate 100mbit burst 64kb latency 50ms
                            ssh host4 ip link set eth0 mtu 1400
                            "$@")",
                         "sh"};
  const std::string hosts = "host1,host2,host3,host4";
  for (const Strings& command :
       {Strings{get_tool_path("lpfrun"), "-engine", "mpimsg", "-hosts", hosts} + check,
        check + Strings{"--lpfrun-hosts=" + hosts}}) {
    const CommandResult result =
        run_command({.argv = on_hosts + command, .timeout = std::chrono::minutes(5)});
    if (result.status == 77) GTEST_SKIP() << result.err;
    EXPECT_EQ(result.status, 0) << result;
    expect_engines_verified(result.out, "4 processes on 4 hosts");
    EXPECT_THAT(result.out,
                ContainsRegex("WARNING: slow between hosts: host3 \\([0-9.]+ us, 0\\.0[01]"));
    EXPECT_THAT(result.out, HasSubstr("WARNING: different MTUs on host4: 1400\n"));
  }
}

}  // namespace
}  // namespace lpf::test
