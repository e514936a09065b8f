#include "tools/common/command.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace lpf::tools {
namespace {

std::string quote_argument(const std::string& argument, Quoting quoting) {
  const bool is_safe = !argument.empty() && is_alphanumeric_or(argument, "%+,-./:=@_");
  if (quoting == Quoting::none || (quoting == Quoting::where_needed && is_safe)) return argument;
  std::string quoted = "'";
  for (const char byte : argument) quoted += byte == '\'' ? "'\\''" : std::string(1, byte);
  return quoted + "'";
}

/// An errno value; 0 if `path` is executable.
int get_exec_error(const std::string& path) {
  struct stat file {};
  if (stat(path.c_str(), &file) != 0 || access(path.c_str(), X_OK) != 0) return errno;
  return S_ISDIR(file.st_mode) ? EISDIR : 0;
}

}  // namespace

ExecError::ExecError(const std::string& program, int error)
    : std::runtime_error(fmt::format("cannot run '{}': {}", program,
                                     error == ENOENT && get_exec_error(program) == 0
                                         ? "its interpreter is missing"
                                         : std::strerror(error))),
      exit_code(error == ENOENT ? 127 : 126) {}

std::optional<std::string> find_value(const Environment& environment, const std::string& name) {
  return environment.contains(name) ? std::optional(environment.at(name)) : std::nullopt;
}

Arguments split(std::string_view text, std::string_view separators) {
  Arguments fields;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find_first_of(separators, start), text.size());
    if (end > start) fields.emplace_back(text.substr(start, end - start));
  }
  return fields;
}

bool is_alphanumeric_or(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(text, [&](char byte) {
    return std::isalnum(static_cast<unsigned char>(byte)) || punctuation.find(byte) != text.npos;
  });
}

std::string format_arguments(const Arguments& arguments, Quoting quoting) {
  std::string line;
  for (const auto& argument : arguments) {
    line += (line.empty() ? "" : " ") + quote_argument(argument, quoting);
  }
  return line;
}

std::string format_command(const Command& command) {
  Arguments arguments{"env"};
  Arguments assignments;
  for (const auto& [name, value] : command.variables) {
    value ? append(assignments, {name + "=" + *value}) : append(arguments, {"-u", name});
  }
  append(arguments, assignments);
  append(arguments, command.arguments);
  return format_arguments(arguments, Quoting::where_needed);
}

std::optional<std::string> search_path(const std::string& name) {
  const char* path = std::getenv("PATH");
  for (const std::string& directory : split(path == nullptr ? default_path : path, ":")) {
    std::string candidate = fmt::format("{}/{}", directory, name);
    if (get_exec_error(candidate) == 0) return candidate;
  }
  return std::nullopt;
}

std::string find_program(const std::string& program) {
  const bool is_file_name = !program.empty() && program.find('/') == program.npos;
  if (const auto path = is_file_name ? search_path(program) : std::nullopt) return *path;
  if (const int error = get_exec_error(program)) throw ExecError(program, error);
  return is_file_name ? "./" + program : program;
}

void exec_command(Command command) {
  for (const auto& [name, value] : command.variables) {
    value ? setenv(name.c_str(), value->c_str(), 1) : unsetenv(name.c_str());
  }
  std::vector<char*> argv(command.arguments.size() + 1);
  for (size_t i = 0; i < command.arguments.size(); ++i) argv[i] = command.arguments[i].data();
  execv(find_program(argv[0]).c_str(), argv.data());
  throw ExecError(command.arguments.front(), errno);
}

}  // namespace lpf::tools
