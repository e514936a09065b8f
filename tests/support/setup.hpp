#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "support/process.hpp"

namespace lpf::test {

/// The top of the build tree, which has the layout of an installed one.
[[nodiscard]] std::filesystem::path get_build_directory();

/// The full path of a program in the build tree's bin/, such as "lpfrun".
[[nodiscard]] std::string get_tool_path(std::string_view name);

/// The engine of the set-up under test, which LPF_TEST_ENGINE names; by default pthread.
[[nodiscard]] std::string get_engine_name();

/// The start of a command that runs a job on that set-up: lpfrun's other options may follow.
[[nodiscard]] Strings make_lpfrun_command(unsigned process_count);

/// The build's value of -fsanitize=; empty without one.
[[nodiscard]] std::string_view get_sanitizer();

}  // namespace lpf::test
