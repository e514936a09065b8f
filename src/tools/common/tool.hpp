#pragma once

#include <array>
#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "support/error.hpp"
#include "tools/common/command.hpp"

namespace lpf::tools {

/// Prints one line on stderr, after the tool's name. Control characters become '?'.
template <typename... Values>
void print_diagnostic(fmt::format_string<Values...> format, Values&&... values) {
  std::string line = fmt::format(format, std::forward<Values>(values)...);
  const auto is_control = [](unsigned char byte) { return std::iscntrl(byte) != 0; };
  std::ranges::replace_if(line, is_control, '?');
  std::fprintf(stderr, "%s: %s\n", program_invocation_short_name, line.c_str());
}

/// Converts an exception from `action` to a diagnostic and an exit code.
int report_exceptions(const auto& action) {
  try {
    return action();
  } catch (const std::exception& error) {
    print_diagnostic("{}", error.what());
    const auto* exec_error = dynamic_cast<const ExecError*>(&error);
    return exec_error != nullptr ? exec_error->exit_code : EXIT_FAILURE;
  }
}

/// The body of main.
inline int run_tool(int argc, char** argv, int (*tool)(const Arguments& arguments)) {
  return report_exceptions([&] {
    const int exit_code = tool(Arguments(argv + 1, argv + argc));
    if (std::fflush(stdout) != 0) raise_errno("cannot write the output");
    return exit_code;
  });
}

/// Relative to this executable, so that an installed tree can be moved.
[[nodiscard]] inline std::string get_install_prefix() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
}

/// Throws std::runtime_error for a file that cannot be read or has more than 16 MiB.
[[nodiscard]] inline std::string read_file(const std::string& path) {
  constexpr size_t max_mebibytes = 16;
  std::string text;
  std::ifstream file(path, std::ios::binary);
  for (std::array<char, 4096> block{}; file.read(block.data(), block.size()).gcount() > 0;) {
    text.append(block.data(), static_cast<size_t>(file.gcount()));
    if (text.size() > max_mebibytes << 20) {
      raise_error("{} is larger than {} MiB", path, max_mebibytes);
    }
  }
  if (!file.eof()) raise_errno("cannot read " + path);
  return text;
}

}  // namespace lpf::tools
