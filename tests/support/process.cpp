#include "support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ostream>
#include <set>
#include <sstream>
#include <system_error>
#include <thread>

namespace lpf::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// The commands that have not been waited for. Any other child of ours is an orphan.
std::set<pid_t>& get_running_commands() {
  static std::set<pid_t> pids;
  return pids;
}

template <typename Condition>
bool poll_until(Clock::time_point deadline, Condition condition) {
  while (!condition()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(2ms);
  }
  return true;
}

/// Returns the running orphans with their names, and reaps the terminated ones.
std::map<pid_t, std::string> find_orphans() {
  std::map<pid_t, std::string> found;
  siginfo_t ignored{};
  if (waitid(P_ALL, 0, &ignored, WEXITED | WNOHANG | WNOWAIT) != 0) return found;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const pid_t pid = std::atoi(entry.path().filename().c_str());
    // waitpid returns 0 only for a running child of this process.
    if (pid > 0 && !get_running_commands().contains(pid) && waitpid(pid, nullptr, WNOHANG) == 0) {
      std::getline(std::istringstream(read_file(entry.path() / "comm")), found[pid]);
    }
  }
  return found;
}

/// Killing an orphan reparents its children to this process, so repeat until none is left.
void kill_orphans() {
  poll_until(Clock::now() + 30s, [] {
    const auto alive = find_orphans();
    for (const auto& [pid, name] : alive) kill(pid, SIGKILL);
    return alive.empty();
  });
}

std::vector<std::string> make_environment(const std::map<std::string, std::string>& extra) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!text.starts_with("LPF_") && !extra.contains(text.substr(0, text.find('=')))) {
      entries.push_back(text);
    }
  }
  for (const auto& [name, value] : extra) entries.emplace_back(name).append("=").append(value);
  return entries;
}

std::vector<char*> make_pointer_array(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  for (std::size_t i = 0; i < strings.size(); ++i) pointers[i] = strings[i].data();
  return pointers;
}

}  // namespace

Strings operator+(Strings first, const Strings& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::ostream& operator<<(std::ostream& stream, const CommandResult& result) {
  stream << "\ncommand:";
  for (const std::string& argument : result.argv) stream << ' ' << argument;
  stream << "\nstatus " << result.status << ", signal " << result.signal
         << (result.timed_out ? ", timed out" : "");
  for (const std::string& name : result.leaked_processes) stream << ", left running: " << name;
  return stream << "\nstdout:\n" << result.out << "stderr:\n" << result.err;
}

Process::Process(const Command& command)
    : argv_(command.argv), deadline_(Clock::now() + command.timeout) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);

  // Files rather than pipes: a writer never blocks on them.
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  const auto redirect = [&](int descriptor, const char* name, std::string_view bytes, int flags) {
    posix_spawn_file_actions_addopen(&files, descriptor, streams_.write(name, bytes).c_str(), flags,
                                     0);
  };
  redirect(STDIN_FILENO, "in", command.input, O_RDONLY);
  redirect(STDOUT_FILENO, "out", "", O_WRONLY | O_APPEND);
  redirect(STDERR_FILENO, "err", "", O_WRONLY | O_APPEND);
  if (!command.directory.empty()) {
    posix_spawn_file_actions_addchdir_np(&files, command.directory.c_str());
  }

  // A shell that runs the tests in the background ignores SIGINT, which the command would inherit.
  sigset_t all_signals;
  sigfillset(&all_signals);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &all_signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  std::vector<std::string> environment = make_environment(command.env);
  const int error =
      posix_spawnp(&pid_, argv_.at(0).c_str(), &files, &attributes,
                   make_pointer_array(argv_).data(), make_pointer_array(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) throw std::system_error(error, std::generic_category(), argv_[0]);
  get_running_commands().insert(pid_);
}

Process::~Process() {
  if (get_running_commands().erase(pid_) != 0) kill_orphans();
}

std::string Process::read_output() const { return read_file(streams_.path() / "out"); }

bool Process::has_ended() const {
  siginfo_t info{};
  return waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         info.si_pid != 0;
}

bool Process::wait_for_output(std::string_view text) const {
  const auto has_text = [&] { return read_output().find(text) != std::string::npos; };
  poll_until(deadline_, [&] { return has_text() || has_ended(); });
  return has_text();
}

void Process::send_signal(int number) const { kill(pid_, number); }

void Process::send_group_signal(int number) const { kill(-pid_, number); }

CommandResult Process::wait() {
  CommandResult result;
  result.argv = argv_;
  result.timed_out = !poll_until(deadline_, [&] { return has_ended(); });
  if (result.timed_out) send_signal(SIGKILL);
  int status = 0;
  waitpid(pid_, &status, 0);
  get_running_commands().erase(pid_);
  if (WIFEXITED(status)) result.status = WEXITSTATUS(status);
  if (WIFSIGNALED(status)) result.signal = WTERMSIG(status);

  poll_until(Clock::now() + (result.timed_out ? 0s : 5s), [] { return find_orphans().empty(); });
  for (const auto& [pid, name] : find_orphans()) result.leaked_processes.push_back(name);
  kill_orphans();

  result.out = read_output();
  result.err = read_file(streams_.path() / "err");
  return result;
}

CommandResult run_command(const Command& command) { return Process(command).wait(); }

}  // namespace lpf::test
