#include "launch.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <iterator>
#include <sstream>
#include <system_error>

namespace bench {
namespace {

using Arguments = std::vector<std::string>;

Arguments make_command(const Job& job) {
  const auto bench_directory = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  Arguments arguments{"timeout", "--foreground", "--kill-after=5",
                      fmt::format("{:.0f}", 120 + 10 * job.expected_seconds), "env"};
  arguments.insert(arguments.end(), job.environment.begin(), job.environment.end());
  if (!job.engine.empty()) {
    arguments.insert(arguments.end(),
                     {bench_directory.parent_path() / "bin/lpfrun", "-engine",
                      std::string(job.engine), "-n", std::to_string(job.process_count)});
    arguments.insert(arguments.end(), job.options.begin(), job.options.end());
    if (!job.hosts.empty()) arguments.insert(arguments.end(), {"-hosts", job.hosts});
  }
  arguments.push_back(bench_directory / job.program);
  arguments.insert(arguments.end(), job.arguments.begin(), job.arguments.end());
  return arguments;
}

std::string capture_output(Arguments command) {
  std::vector<char*> argv;
  for (std::string& argument : command) argv.push_back(argument.data());
  argv.push_back(nullptr);
  std::array<int, 2> pipe_fds{};
  if (pipe2(pipe_fds.data(), O_CLOEXEC) != 0)
    throw std::system_error(errno, std::generic_category());
  posix_spawn_file_actions_t file_actions;
  posix_spawn_file_actions_init(&file_actions);
  posix_spawn_file_actions_addopen(&file_actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&file_actions, pipe_fds[1], STDOUT_FILENO);
  pid_t child = 0;
  std::fflush(stdout);
  const int error = posix_spawnp(&child, argv[0], &file_actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&file_actions);
  close(pipe_fds[1]);

  std::string output;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = read(pipe_fds[0], buffer.data(), buffer.size())) > 0;) {
    output.append(buffer.data(), size);
  }
  close(pipe_fds[0]);
  if (error != 0) throw std::system_error(error, std::generic_category(), command.front());
  int status = 0;
  waitpid(child, &status, 0);
  if (status == 0) return output;
  throw std::runtime_error(fmt::format(
      "status {} from: {}", WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
      fmt::join(command, " ")));
}

}  // namespace

Rows run_job(const Job& job, std::string_view keyword) {
  Rows rows;
  std::istringstream lines(capture_output(make_command(job)));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    if (std::string first; fields >> first && first == keyword) {
      rows.emplace_back(std::istream_iterator<double>(fields), std::istream_iterator<double>());
    }
  }
  if (rows.empty())
    throw std::runtime_error(
        fmt::format("{} printed no line that starts with '{}'", job.program, keyword));
  return rows;
}

}  // namespace bench
