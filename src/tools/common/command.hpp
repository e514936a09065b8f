#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace lpf::tools {

using Arguments = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

/// What execvp searches when PATH is not set.
inline constexpr const char* default_path = "/bin:/usr/bin";

struct Command {
  Arguments arguments;  ///< The first is the program.
  /// Changes to the inherited environment; nullopt removes the variable.
  std::map<std::string, std::optional<std::string>> variables = {};
};

struct ExecError : std::runtime_error {
  ExecError(const std::string& program, int error);
  int exit_code;  ///< As in the shell: 127 if the program is missing, else 126.
};

enum class Quoting { none, where_needed, always };

inline void append(Arguments& arguments, const Arguments& suffix) {
  arguments.insert(arguments.end(), suffix.begin(), suffix.end());
}

[[nodiscard]] inline bool contains(const Arguments& arguments, std::string_view argument) {
  return std::ranges::find(arguments, argument) != arguments.end();
}

[[nodiscard]] std::optional<std::string> find_value(const Environment& environment,
                                                    const std::string& name);

/// Splits at each character of `separators`, and omits empty fields.
[[nodiscard]] Arguments split(std::string_view text, std::string_view separators);

/// Whether `text` has only letters, digits and characters of `punctuation`.
[[nodiscard]] bool is_alphanumeric_or(std::string_view text, std::string_view punctuation);

/// One line. Unless `quoting` is none, a POSIX shell parses it back to `arguments`.
[[nodiscard]] std::string format_arguments(const Arguments& arguments, Quoting quoting);

/// An equivalent POSIX shell command.
[[nodiscard]] std::string format_command(const Command& command);

/// The first executable file called `name` in the directories of PATH.
[[nodiscard]] std::optional<std::string> search_path(const std::string& name);

/// A name without a slash is looked up in PATH and then, as MPI launchers do, in the working
/// directory. Throws ExecError.
[[nodiscard]] std::string find_program(const std::string& program);

/// Replaces this process. Throws ExecError.
[[noreturn]] void exec_command(Command command);

}  // namespace lpf::tools
