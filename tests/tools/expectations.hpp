#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <string>
#include <vector>

#include "support/process.hpp"
#include "support/setup.hpp"

namespace lpf::test {

/// Expects exit status 0 and no leaked process, and returns the output.
inline std::string get_output(const Command& command) {
  const CommandResult result = run_command(command);
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_EQ(result.leaked_processes, Strings{}) << result;
  return result.out;
}

/// Expects `status`, no output, and one line on stderr that contains `message`.
inline void expect_error(const Command& command, int status, const std::string& message) {
  const CommandResult result = run_command(command);
  EXPECT_EQ(result.status, status) << result;
  EXPECT_EQ(result.out, "") << result;
  EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result;
  EXPECT_THAT(result.err, testing::HasSubstr(message));
}

}  // namespace lpf::test
