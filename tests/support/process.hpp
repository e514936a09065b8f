#pragma once

#include <sys/types.h>

#include <chrono>
#include <filesystem>
#include <iosfwd>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "support/files.hpp"

namespace lpf::test {

using Strings = std::vector<std::string>;

[[nodiscard]] Strings operator+(Strings first, const Strings& second);

struct Command {
  /// The program, looked up in PATH unless it has a slash, and its arguments. No shell sees them.
  std::vector<std::string> argv;
  /// Added to our own environment, from which the LPF_ variables are dropped first.
  std::map<std::string, std::string> env{};
  /// Standard input.
  std::string input{};
  /// Empty: our own working directory.
  std::filesystem::path directory{};
  /// A command that runs longer is killed with its descendants.
  std::chrono::seconds timeout{60};
};

struct CommandResult {
  std::vector<std::string> argv;
  int status = -1;  ///< The exit status; -1 after a signal.
  int signal = 0;   ///< The signal that ended the command itself, if one did.
  bool timed_out = false;
  std::string out;
  std::string err;
  /// Descendants that outlived the command by five seconds. They have been killed since.
  std::vector<std::string> leaked_processes;
};

/// Prints all fields, for `EXPECT_EQ(result.status, 0) << result`.
std::ostream& operator<<(std::ostream& stream, const CommandResult& result);

/// A running command, in a process group of its own. Its orphans become our children, which is how
/// they are found; so run one command at a time when CommandResult::leaked_processes matters.
class Process {
 public:
  /// Throws std::system_error if the program cannot be started.
  explicit Process(const Command& command);
  /// Kills the command and its descendants, unless it has been waited for.
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }

  /// Standard output so far.
  [[nodiscard]] std::string read_output() const;

  /// Waits for `text` on standard output. False if the command ends or times out first.
  [[nodiscard]] bool wait_for_output(std::string_view text) const;

  /// Signals the command alone, as kill does.
  void send_signal(int number) const;

  /// Signals its whole process group, as a terminal does for Ctrl-C.
  void send_group_signal(int number) const;

  /// Waits for the command and its descendants. Call it once.
  CommandResult wait();

 private:
  [[nodiscard]] bool has_ended() const;

  std::vector<std::string> argv_;
  TemporaryDirectory streams_;
  std::chrono::steady_clock::time_point deadline_;
  pid_t pid_ = 0;
};

/// Starts `command` and waits for it.
[[nodiscard]] CommandResult run_command(const Command& command);

}  // namespace lpf::test
