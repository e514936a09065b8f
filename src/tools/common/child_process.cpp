#include "tools/common/child_process.hpp"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <climits>
#include <cstring>

#include "tools/common/tool.hpp"

namespace lpf::tools {
namespace {

FileDescriptor block_signals(bool with_suspend, sigset_t& previous_mask) {
  sigset_t mask;
  sigemptyset(&mask);
  for (const int number : {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGALRM, SIGUSR1, SIGUSR2}) {
    sigaddset(&mask, number);
    std::signal(number, SIG_DFL);
  }
  if (!is_signal_ignored(SIGHUP)) sigaddset(&mask, SIGHUP);  // Not under nohup.
  if (with_suspend && !is_signal_ignored(SIGTSTP)) sigaddset(&mask, SIGTSTP);
  sigprocmask(SIG_BLOCK, &mask, &previous_mask);
  FileDescriptor signals(signalfd(-1, &mask, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals) raise_errno("signalfd");
  return signals;
}

std::set<pid_t> list_children(pid_t parent = getpid()) {
  std::set<pid_t> children;
  std::ifstream list(fmt::format("/proc/{0}/task/{0}/children", parent));
  for (pid_t child = 0; list >> child;) children.insert(child);
  return children;
}

void install_descriptors(const std::map<int, int>& descriptors) {
  // A source may have the number of another entry's target.
  std::map<int, int> separated;
  for (const auto& [target, source] : descriptors) {
    separated[target] = avoid_collision(source, descriptors, F_DUPFD_CLOEXEC);
  }
  for (const auto& [target, source] : separated) {
    if (dup2(source, target) < 0) raise_errno(fmt::format("cannot set up descriptor {}", target));
  }
}

pid_t spawn_process(const Command& command, const SpawnOptions& options, sigset_t mask) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) raise_errno("cannot fork");
  if (child > 0) return child;

  prctl(PR_SET_PDEATHSIG, options.is_launcher ? launcher_termination_signal : SIGKILL);
  if (getppid() != parent) _exit(EXIT_FAILURE);
  if (options.is_launcher) {
    setpgid(0, 0);
    std::signal(SIGTTOU, SIG_IGN);  // A background process group may then write despite TOSTOP.
    std::signal(launcher_termination_signal, SIG_DFL);
  }
  // Schedulers send these to every process. A launcher would install its handlers over SIG_IGN,
  // and Hydra passes its mask on to the ranks.
  for (const int number : {SIGTERM, SIGUSR1, SIGUSR2}) {
    (options.is_launcher ? sigaddset : sigdelset)(&mask, number);
  }
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  _exit(report_exceptions([&]() -> int {
    install_descriptors(options.descriptors);
    if (!options.directory.empty()) std::filesystem::current_path(options.directory);
    exec_command(command);
  }));
}

/// Whether signal `number` is in the mask `field` of the status file of process `pid`.
bool is_in_signal_mask(pid_t pid, std::string_view field, int number) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  for (std::string line; std::getline(status, line);) {
    if (!line.starts_with(field)) continue;
    return ((std::stoull(line.substr(field.size()), nullptr, 16) >> (number - 1)) & 1) != 0;
  }
  return false;
}

ExitStatus decode_wait_status(int status) {
  if (WIFEXITED(status)) return {.code = WEXITSTATUS(status)};
  return {.code = signal_code_base + WTERMSIG(status), .fatal_signal = WTERMSIG(status)};
}

}  // namespace

int get_poll_timeout(Clock::time_point deadline) {
  const auto remaining = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return static_cast<int>(std::clamp<std::int64_t>(remaining.count(), 0, INT_MAX));
}

ChildProcess::ChildProcess(const Command& command, const SpawnOptions& options)
    : signals_(block_signals(options.is_launcher, previous_mask_)),
      earlier_children_(list_children()),
      pid_(spawn_process(command, options, previous_mask_)) {}

ChildProcess::~ChildProcess() {
  // A repeated Ctrl-C must not turn the exit status into a raw signal.
  for (signalfd_siginfo info{}; read(signals_.get(), &info, sizeof info) > 0;) {
  }
  sigprocmask(SIG_SETMASK, &previous_mask_, nullptr);
}

std::optional<ReceivedSignal> ChildProcess::wait_for_event(Clock::time_point deadline,
                                                           std::span<pollfd> requests) {
  std::vector<pollfd> all_requests(requests.begin(), requests.end());
  all_requests.push_back({signals_.get(), POLLIN, 0});
  poll(all_requests.data(), all_requests.size(), get_poll_timeout(deadline));
  std::copy_n(all_requests.begin(), requests.size(), requests.begin());

  // The lowest number comes first, so a termination signal is seen before the SIGCHLD that it
  // causes.
  signalfd_siginfo info{};
  if (read(signals_.get(), &info, sizeof info) <= 0) return std::nullopt;
  const int number = static_cast<int>(info.ssi_signo);
  if (number != SIGCHLD) {
    return ReceivedSignal{number, info.ssi_code == SI_KERNEL && number != SIGHUP,
                          static_cast<pid_t>(info.ssi_pid)};
  }
  int status = 0;
  // Adopted orphans are reaped as well.
  for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
    if (pid == pid_) exit_status_ = decode_wait_status(status);
  }
  return std::nullopt;
}

std::set<pid_t> ChildProcess::list_descendants(bool (*is_leaf)(pid_t)) const {
  std::set<pid_t> descendants;
  for (std::set<pid_t> pending = list_children(); !pending.empty();) {
    const pid_t pid = pending.extract(pending.begin()).value();
    if (earlier_children_.contains(pid)) continue;
    descendants.insert(pid);
    if (is_leaf == nullptr || !is_leaf(pid)) pending.merge(list_children(pid));
  }
  return descendants;
}

bool handles_signal(pid_t pid, int number) {
  return is_in_signal_mask(pid, "SigCgt:", number) || is_in_signal_mask(pid, "SigBlk:", number);
}

bool ignores_signal(pid_t pid, int number) { return is_in_signal_mask(pid, "SigIgn:", number); }

bool is_signal_ignored(int number) {
  struct sigaction action {};
  return sigaction(number, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

std::string format_signal(int number) {
  return fmt::format("signal {} ({})", number, strsignal(number));
}

void ChildProcess::send_signal(int number) const {
  if (!exit_status_) kill(pid_, number);
}

// A subreaper inherits the orphans of each process that it kills, so this reaches all
// descendants. A process group would not, and would detach the job from the terminal.
void ChildProcess::kill_descendants() {
  if (!exit_status_) {
    int status = 0;
    kill(pid_, SIGKILL);
    waitpid(pid_, &status, 0);
    exit_status_ = decode_wait_status(status);
  }
  for (;;) {
    std::set<pid_t> children = list_children();
    std::erase_if(children, [&](pid_t child) {
      return earlier_children_.contains(child) || kill(child, SIGKILL) != 0;
    });
    if (children.empty()) return;
    for (const pid_t child : children) waitpid(child, nullptr, 0);
  }
}

ExitStatus run_child_process(const Command& command, const SpawnOptions& options,
                             Clock::time_point deadline) {
  ChildProcess child(command, options);
  int termination_signal = 0;
  while (!child.get_exit_status()) {
    auto signal = child.wait_for_event(deadline);
    const bool has_timed_out = Clock::now() >= deadline;
    if (termination_signal != 0 && (has_timed_out || (signal && signal->is_from_keyboard))) break;
    if (!signal && has_timed_out) signal = {SIGALRM};
    if (!signal) continue;
    if (!signal->is_from_keyboard) child.send_signal(signal->number);
    if (termination_signal == 0 && is_termination_signal(signal->number)) {
      termination_signal = signal->number;
      deadline = Clock::now() + grace_period;
    }
  }
  ExitStatus status = child.get_exit_status().value_or(ExitStatus{});
  if (termination_signal != 0)
    status = {signal_code_base + termination_signal, 0, termination_signal};
  if (status.code > signal_code_base) child.kill_descendants();
  return status;
}

}  // namespace lpf::tools
