#include "jobs.hpp"

#include <algorithm>
#include <iterator>
#include <sstream>

namespace lpf::test {
namespace {

testing::AssertionResult make_assertion_result(bool condition, const std::string& expected,
                                               const CommandResult& result) {
  if (condition) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "expected " << expected << result;
}

}  // namespace

std::string get_job_path(std::string_view name) {
  return get_build_directory() / "tests/functional/jobs" / name;
}

std::string get_api_tests_path() { return get_build_directory() / "tests/api/api_tests"; }

Strings make_rank_env_wrapper(const std::string& rank, const std::string& setting) {
  return {LPF_SOURCE_DIR "/tests/functional/jobs/with-rank-env", rank, setting};
}

CommandResult run_scenario(unsigned process_count, const Strings& arguments) {
  return run_command(
      {make_lpfrun_command(process_count) + Strings{get_job_path("scenario")} + arguments});
}

Strings find_lines(const std::string& text, const Strings& substrings) {
  Strings lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) {
    const auto is_in_line = [&](const std::string& substring) {
      return line.find(substring) != line.npos;
    };
    if (std::all_of(substrings.begin(), substrings.end(), is_in_line)) lines.push_back(line);
  }
  return lines;
}

std::vector<double> parse_numbers(const std::string& line) {
  std::istringstream stream(line);
  return {std::istream_iterator<double>(stream), {}};
}

testing::AssertionResult exited_cleanly(const CommandResult& result) {
  return make_assertion_result(
      !result.timed_out && result.signal == 0 && result.leaked_processes.empty(),
      "an exit without timeout, signal or leaked processes", result);
}

testing::AssertionResult exited_with(int status, const CommandResult& result) {
  if (result.status == status) return exited_cleanly(result);
  return make_assertion_result(false, "status " + std::to_string(status), result);
}

testing::AssertionResult exited_with_failure(const CommandResult& result) {
  if (result.status != 0 && result.status != requirement_failed) return exited_cleanly(result);
  return make_assertion_result(false, "a failure", result);
}

testing::AssertionResult has_stdout_lines(const CommandResult& result, const std::string& text,
                                          std::size_t count) {
  return make_assertion_result(find_lines(result.out, {text}).size() == count,
                               std::to_string(count) + " lines with '" + text + "'", result);
}

testing::AssertionResult has_stderr_line(const CommandResult& result, const Strings& substrings) {
  return make_assertion_result(!find_lines(result.err, substrings).empty(),
                               "an error line with " + testing::PrintToString(substrings), result);
}

std::string format_exchange_line(unsigned process_count) {
  return std::to_string(process_count) + " processes exchanged the right bytes";
}

testing::AssertionResult ran_as_one_job(unsigned process_count, const CommandResult& result,
                                        int status) {
  if (result.out == "main runs\n" + format_exchange_line(process_count) + "\n")
    return exited_with(status, result);
  return make_assertion_result(false, "one job of " + std::to_string(process_count), result);
}

void expect_failure_before_main(const CommandResult& result, const Strings& substrings) {
  EXPECT_TRUE(exited_with_failure(result));
  EXPECT_TRUE(has_stdout_lines(result, "main runs", 0));
  EXPECT_TRUE(has_stderr_line(result, substrings));
}

void expect_complete_logs_despite_failure(const Strings& launcher,
                                          const std::map<std::string, std::string>& env) {
  const TemporaryDirectory directory;
  EXPECT_TRUE(
      exited_with(3, run_command({.argv = launcher + Strings{get_job_path("lifetime"), "fail"},
                                  .env = env,
                                  .directory = directory.path()})));
  for (const char* name : {"log.0", "log.1", "log.2"})
    EXPECT_EQ(read_file(directory.path() / name), "complete") << name;
}

void MultiHostTest::SetUp() {
  const CommandResult probe = run_on_hosts({"true"});
  if (probe.status == 77) GTEST_SKIP() << probe.err;
}

CommandResult MultiHostTest::run_on_hosts(const Strings& command) {
  CommandResult result =
      run_command({.argv = Strings{LPF_SOURCE_DIR "/tests/support/with-hosts", "3"} + command,
                   .timeout = std::chrono::minutes(2)});
  result.leaked_processes = result.leaked_processes + find_lines(result.err, {"left running:"});
  return result;
}

}  // namespace lpf::test
