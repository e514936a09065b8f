// Launching the programs in jobs/, and reading what they print.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>
#include <vector>

#include "jobs/status.h"
#include "support/process.hpp"
#include "support/setup.hpp"

namespace lpf::test {

/// The path of a file built from jobs/.
[[nodiscard]] std::string get_job_path(std::string_view name);

[[nodiscard]] std::string get_api_tests_path();

/// A command prefix that adds `setting`, VARIABLE=VALUE, to the environment of MPI rank `rank`.
[[nodiscard]] Strings make_rank_env_wrapper(const std::string& rank, const std::string& setting);

/// Runs the program `scenario` through lpfrun.
[[nodiscard]] CommandResult run_scenario(unsigned process_count, const Strings& arguments);

/// The lines of `text` that contain all of `substrings`.
[[nodiscard]] Strings find_lines(const std::string& text, const Strings& substrings = {});

/// Parses whitespace-separated numbers.
[[nodiscard]] std::vector<double> parse_numbers(const std::string& line);

/// The command exited without a timeout, a signal or leaked processes.
[[nodiscard]] testing::AssertionResult exited_cleanly(const CommandResult& result);
/// Likewise, with this status.
[[nodiscard]] testing::AssertionResult exited_with(int status, const CommandResult& result);
/// Likewise, with any status but 0.
[[nodiscard]] testing::AssertionResult exited_with_failure(const CommandResult& result);

/// Exactly `count` lines of standard output contain `text`.
[[nodiscard]] testing::AssertionResult has_stdout_lines(const CommandResult& result,
                                                        const std::string& text,
                                                        std::size_t count = 1);
/// Some line of standard error contains all of `substrings`.
[[nodiscard]] testing::AssertionResult has_stderr_line(const CommandResult& result,
                                                       const Strings& substrings);

/// The line that a group of `process_count` processes prints after a successful exchange.
[[nodiscard]] std::string format_exchange_line(unsigned process_count);

/// The program `plain` ran as one job of `process_count` processes, with main on one of them, and
/// exited with `status`.
[[nodiscard]] testing::AssertionResult ran_as_one_job(unsigned process_count,
                                                      const CommandResult& result, int status = 0);

/// The job failed before main, with all of `substrings` on one line of standard error.
void expect_failure_before_main(const CommandResult& result, const Strings& substrings);

/// Runs "lifetime fail" on three processes through `launcher`, and expects all their files.
void expect_complete_logs_despite_failure(const Strings& launcher,
                                          const std::map<std::string, std::string>& env = {});

/// For tests on host1 to host3, which are simulated with namespaces.
class MultiHostTest : public testing::Test {
 protected:
  void SetUp() override;
  static CommandResult run_on_hosts(const Strings& command);
};

}  // namespace lpf::test
