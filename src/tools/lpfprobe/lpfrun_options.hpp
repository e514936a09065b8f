#pragma once

#include "tools/common/command.hpp"

namespace lpf::tools {

/// Appends "-NAME" and "VALUE" to `lpfrun_arguments` for each --lpfrun-NAME[=VALUE], and returns
/// the other arguments.
[[nodiscard]] inline Arguments extract_lpfrun_options(const Arguments& arguments,
                                                      Arguments& lpfrun_arguments) {
  constexpr std::string_view prefix = "--lpfrun-";
  Arguments other_arguments;
  for (const std::string& argument : arguments) {
    if (!argument.starts_with(prefix)) {
      other_arguments.push_back(argument);
      continue;
    }
    // The value after "-mpirun," may contain a "=".
    const std::string option = argument.substr(prefix.size() - 1);
    const size_t end = option.find_first_of("=,");
    const bool has_value = end != option.npos && option[end] == '=';
    append(lpfrun_arguments, has_value ? Arguments{option.substr(0, end), option.substr(end + 1)}
                                       : Arguments{option});
  }
  return other_arguments;
}

}  // namespace lpf::tools
