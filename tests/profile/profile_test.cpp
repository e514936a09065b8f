// The profile, the trace, the report, the watchdog and lpfprobe.
#include <nlohmann/json.hpp>
#include <set>

#include "functional/jobs.hpp"

namespace lpf::test {
namespace {

using nlohmann::json;

const std::string workload_path = get_build_directory() / "tests/profile/workload";

class Profile : public testing::Test {
 protected:
  CommandResult run_workload(unsigned processes, const Strings& options,
                             const std::string& mode = "") const {
    return run_command(
        {.argv = make_lpfrun_command(processes) + options + Strings{workload_path, mode},
         .directory = directory.path()});
  }
  json read_json(const char* name) const { return json::parse(read_file(directory.path() / name)); }

  /// The rows of profile.json, by line.
  std::map<int, json> read_sites() const {
    std::map<int, json> by_line;
    const json profile = read_json("profile.json");
    for (const json& site : profile.at("sites")) by_line[site.at("line")] = site;
    return by_line;
  }

  TemporaryDirectory directory;
};

TEST_F(Profile, ReportsSlowestProcessAndHRelation) {
  ASSERT_TRUE(exited_with(0, run_workload(3, {"-profile=profile.json"})));
  auto by_line = read_sites();
  EXPECT_EQ(by_line[100]["function"], "run_section");
  EXPECT_EQ(by_line[100]["supersteps"], 3);
  EXPECT_EQ(by_line[100]["slowest"], "1");
  EXPECT_GT(by_line[100]["wait_seconds"], 0.03);
  EXPECT_EQ(by_line[200]["h_bytes"], 3 << 20);
  EXPECT_EQ(by_line[200]["messages"], 3);
  EXPECT_GT(by_line[200]["predicted_seconds"], by_line[300]["predicted_seconds"]);
  EXPECT_EQ(by_line[300]["messages"], 6);
  EXPECT_EQ(by_line.size(), 4);
  EXPECT_EQ(read_json("profile.json")["traffic"][0],
            json({{"from", "0"}, {"to", "1"}, {"bytes", (3 << 20) + 8}}));
}

class ProfileOutput : public Profile {};

TEST_F(ProfileOutput, TableGoesToStandardError) {
  const CommandResult result = run_workload(2, {"-profile"});
  EXPECT_TRUE(has_stderr_line(result, {"3.00 MiB", "run_section (workload.c:200)"}));
  EXPECT_EQ(result.out, "");
}

TEST_F(ProfileOutput, BsplibAndNestedSyncsAreAttributedToUserCallSite) {
  ASSERT_TRUE(exited_with(0, run_workload(2, {"-profile=profile.json"}, "bsp")));
  EXPECT_EQ(read_sites()[600]["function"], "main");
  EXPECT_EQ(read_sites()[600]["messages"], 10);
  ASSERT_TRUE(
      exited_with(0, run_workload(4, {"-profile=profile.json", "-trace", "trace.json"}, "nested")));
  EXPECT_EQ(read_sites()[500]["supersteps"], 2);
  EXPECT_NE(read_file(directory.path() / "trace.json").find("process 1.1"), std::string::npos);
}

TEST_F(ProfileOutput, FailedSectionIsTracedAndReportsCallSites) {
  const CommandResult result = run_workload(3, {"-trace", "trace.json"}, "fails");
  EXPECT_TRUE(
      has_stderr_line(result, {"process 1 left the section after 6 supersteps",
                               "processes 0,2 called lpf_sync at run_section (workload.c:400)"}));
  std::map<int, double> ends;
  std::set<std::string> names;
  const json trace = read_json("trace.json");
  for (const json& event : trace.at("traceEvents")) {
    if (event.at("ph") != "X") continue;
    names.insert(event.at("name").get<std::string>());
    EXPECT_GE(event.at("ts").get<double>() + 1e-4, ends[event.at("tid")]);
    ends[event.at("tid")] = event.at("ts").get<double>() + event.at("dur").get<double>();
  }
  EXPECT_EQ(names, (std::set<std::string>{"compute", "transfer", "wait"}));
  EXPECT_EQ(ends.size(), 3);
}

TEST_F(ProfileOutput, CancelledSuperstepIsNotCounted) {
  ASSERT_TRUE(exited_with(0, run_workload(2, {"-profile=profile.json"}, "cancel")));
  EXPECT_EQ(read_sites()[500]["supersteps"], 2000);
}

TEST_F(ProfileOutput, LongRunTruncatesTraceButCountsAllSupersteps) {
  ASSERT_TRUE(
      exited_with(0, run_workload(2, {"-profile=profile.json", "-trace", "trace.json"}, "long")));
  EXPECT_EQ(read_sites()[400]["supersteps"], 150'000);
  const std::string trace = read_file(directory.path() / "trace.json");
  EXPECT_NE(trace.find("\"supersteps_left_out\":100012"), std::string::npos)
      << trace.substr(0, 100);
}

TEST_F(ProfileOutput, ReportEscapesHtml) {
  ASSERT_TRUE(exited_with(0, run_workload(2, {"-report", "my report.html"})));
  const std::string page = read_file(directory.path() / "my report.html");
  EXPECT_NE(page.find("&#60;b&#62;&#38;&#34;odd&#39;.c:100"), std::string::npos);
  for (const char* part : {"Timeline", "0 to 1: 3.00 MiB", "Measured against predicted"}) {
    EXPECT_NE(page.find(part), std::string::npos) << part;
  }
}

TEST_F(ProfileOutput, UnwritablePathFailsBeforeJobAndKeepsExistingFiles) {
  directory.write("old", "kept");
  for (const char* path : {"no/such/directory", "."}) {
    const CommandResult result = run_workload(2, {"-trace", "old", "-report", path});
    EXPECT_TRUE(exited_with(1, result));
    EXPECT_TRUE(has_stderr_line(result, {"cannot write", path}));
  }
  EXPECT_EQ(read_file(directory.path() / "old"), "kept");
}

TEST_F(ProfileOutput, WatchdogReportsLateProcessAndItsLastSync) {
  const CommandResult result = run_workload(3, {"-watchdog", "0.2"}, "late");
  EXPECT_TRUE(exited_with(0, result));
  EXPECT_TRUE(
      has_stderr_line(result, {"process 1: not arrived", "last sync: superstep 2", "odd'.c:100"}));
  EXPECT_TRUE(has_stderr_line(result, {"waiting over 0.2 s in superstep 3 for process 1"}));
}

TEST_F(ProfileOutput, PlansHaveTheirOwnRowsEventsAndHangReports) {
  const CommandResult result = run_workload(
      2, {"-profile=profile.json", "-trace", "trace.json", "-watchdog", "0.2"}, "plan");
  ASSERT_TRUE(exited_with(0, result));
  EXPECT_TRUE(has_stderr_line(
      result,
      {"process 0: waiting over 0.2 s in run 2 of a plan for process 1", "workload.c:700"}));
  auto by_line = read_sites();
  EXPECT_EQ(by_line[700]["supersteps"], 4);
  EXPECT_EQ(by_line[700]["messages"], 8);
  EXPECT_EQ(by_line[700]["h_bytes"], 400);
  EXPECT_GT(by_line[700]["transfer_seconds"], 0.2);
  EXPECT_GT(by_line[700]["compute_seconds"], 0.2);
  EXPECT_LT(by_line[500]["compute_seconds"], by_line[700]["compute_seconds"]);
  EXPECT_EQ(read_json("profile.json")["traffic"][0]["bytes"], 400);
  EXPECT_NE(read_file(directory.path() / "trace.json").find("workload.c:700"), std::string::npos);
}

TEST_F(ProfileOutput, CountingSyncsHaveTheirOwnRowsAndHangReports) {
  if (get_engine_name() != "zero") GTEST_SKIP() << "it needs the engine zero";
  const CommandResult result =
      run_workload(2, {"-profile=profile.json", "-watchdog", "0.2"}, "counting");
  ASSERT_TRUE(exited_with(0, result));
  EXPECT_TRUE(
      has_stderr_line(result, {"process 0: waiting over 0.2 s for slot ",
                               "sent 2 of 2 and received 1 of 2 messages", "workload.c:800"}));
  auto by_line = read_sites();
  EXPECT_EQ(by_line[800]["supersteps"], 4);
  EXPECT_EQ(by_line[800]["messages"], 8);
  EXPECT_GT(by_line[800]["transfer_seconds"], 0.2);
  EXPECT_EQ(read_json("profile.json")["traffic"][0]["bytes"], 400);
}

TEST_F(ProfileOutput, WatchdogReportsStoppedProcess) {
  if (get_engine_name() == "pthread") GTEST_SKIP() << "a signal stops all threads";
  Process job({Strings{"sh", "-c", R"(exec "$@" 2>&1)", "sh"} + make_lpfrun_command(2) +
               Strings{"-watchdog", "0.2", workload_path, "stopped"}});
  EXPECT_TRUE(job.wait_for_output("process 0: waiting over 0.2 s in superstep 2 for process 1"));
}

class ProfileOnHosts : public MultiHostTest {};

TEST_F(ProfileOnHosts, ClocksAreAligned) {
  const TemporaryDirectory directory;
  // This rank's steady clock is a day ahead.
  const auto clock_wrapper = directory.write(
      "shifted",
      "[ $(hostname) = host2 ] && exec unshare --time --monotonic 86400 \"$@\"; exec \"$@\"");
  if (get_engine_name() == "pthread" || run_command({{"unshare", "--time", "true"}}).status != 0)
    GTEST_SKIP() << "needs MPI and time namespaces";
  const std::string path = directory.path() / "trace.json";
  ASSERT_TRUE(exited_with(
      0, run_on_hosts(make_lpfrun_command(2) + Strings{"-hosts", "host1,host2", "-trace", path,
                                                       "sh", clock_wrapper, workload_path})));
  const json trace = json::parse(read_file(path));
  for (const json& event : trace.at("traceEvents")) EXPECT_LT(event.value("ts", 0.0), 60e6);
}

TEST(Lpfprobe, SavedProfileAppliesOnlyToSameMachineAndCorruptionIsReported) {
  const TemporaryDirectory home;
  const auto run_with_home = [&](const Strings& argv) {
    return run_command({argv, {{"HOME", home.path()}}});
  };
  const auto query_latency = [&](unsigned processes) {
    const CommandResult result =
        run_with_home(make_lpfrun_command(processes) + Strings{get_job_path("scenario"), "costs"});
    return std::pair(parse_numbers(find_lines(result.out).at(0)).at(2), result);
  };
  const CommandResult probe = run_with_home(
      {get_tool_path("lpfprobe"), "--engine=" + get_engine_name(), "--lpfrun-n=2",
       "--word-size=100", "--maximum-volume=300000", "--unit-sample-size=5", "--json", "--save"});
  ASSERT_TRUE(exited_with(0, probe));
  EXPECT_TRUE(has_stderr_line(probe, {"round 1 of"}));
  const json results = json::parse(probe.out);
  const double l = results.at("g").at(0).at("l_seconds").at("mean");
  EXPECT_LT(results.at("g").at(0).at("l_seconds").at("low"), l);
  EXPECT_EQ(results.at("l_seconds"), results.at("g").at(2).at("l_seconds"));
  EXPECT_EQ(results.at("g").at(2).at("message_bytes"), 100);
  EXPECT_EQ(query_latency(2).first, l);
  EXPECT_NE(query_latency(3).first, l);

  const auto file = std::filesystem::directory_iterator(home.path() / ".lpf/profiles")->path();
  const std::string text = read_file(file);
  std::string resaved = "\xef\xbb\xbf";
  for (const std::string& line : find_lines(text)) resaved += line + " \r\n\r\n";
  home.write(file, resaved);
  EXPECT_EQ(query_latency(2).first, l);
  home.write(file, text.substr(0, text.size() - 9));
  const auto [measured, result] = query_latency(2);
  EXPECT_TRUE(measured > 0 && measured != l);
  EXPECT_TRUE(has_stderr_line(result, {file.string(), "corrupt"}));
}

TEST(Lpfprobe, ProfileSavedWithPinningIsFound) {
  const TemporaryDirectory home;
  const CommandResult probe =
      run_command({{get_tool_path("lpfprobe"), "--engine=" + get_engine_name(), "--lpfrun-n=2",
                    "--lpfrun-pinning=compact", "--maximum-volume=8", "--json", "--save"},
                   {{"HOME", home.path()}}});
  ASSERT_TRUE(exited_with(0, probe));
  const CommandResult costs =
      run_command({make_lpfrun_command(2) + Strings{get_job_path("scenario"), "costs"},
                   {{"HOME", home.path()}}});
  EXPECT_EQ(parse_numbers(find_lines(costs.out).at(0)).at(2),
            json::parse(probe.out).at("l_seconds").at("mean"));
}

TEST(Lpfprobe, RejectsInvalidOption) {
  EXPECT_TRUE(has_stderr_line(run_command({{get_tool_path("lpfprobe"), "--confidence=2"}}),
                              {"confidence", "not a number from"}));
}

}  // namespace
}  // namespace lpf::test
