#pragma once

#include <csignal>
#include <span>

#include "support/clock.hpp"
#include "tools/common/command.hpp"
#include "tools/common/descriptors.hpp"

namespace lpf::tools {

/// From a termination signal until SIGKILL: the time for writing a checkpoint.
inline constexpr std::chrono::seconds grace_period{10};

/// A process that dies of signal n has the exit code signal_code_base + n.
inline constexpr int signal_code_base = 128;

/// Makes an MPI launcher end its job, since it runs with SIGTERM blocked.
inline constexpr int launcher_termination_signal = SIGHUP;

/// The timeout in milliseconds for a call of poll or epoll_wait that is to return at `deadline`.
[[nodiscard]] int get_poll_timeout(Clock::time_point deadline);

/// Whether process `pid` has a handler for the signal, or blocks it as for sigwait.
[[nodiscard]] bool handles_signal(pid_t pid, int number);
[[nodiscard]] bool ignores_signal(pid_t pid, int number);

/// The disposition in this process.
[[nodiscard]] bool is_signal_ignored(int number);

/// "signal 11 (Segmentation fault)"
[[nodiscard]] std::string format_signal(int number);

[[nodiscard]] inline bool is_termination_signal(int number) {
  return number != SIGUSR1 && number != SIGUSR2 && number != SIGTSTP;
}

struct ExitStatus {
  int code = 0;                ///< The child's exit code, or 128 plus one of the two signals below.
  int fatal_signal = 0;        ///< Has killed the child. 0 if termination_signal is set.
  int termination_signal = 0;  ///< Has made this process terminate the child.
};

struct ReceivedSignal {
  int number;
  bool is_from_keyboard = false;  ///< The terminal has sent it to the foreground process group.
  pid_t sender = 0;
};

struct SpawnOptions {
  /// An MPI launcher reacts to a signal by killing its ranks, so it gets a process group of its
  /// own, and SIGTERM, SIGUSR1 and SIGUSR2 blocked. The parent then receives SIGTSTP too. If the
  /// parent dies, a launcher gets launcher_termination_signal, to clean up; any other child gets
  /// SIGKILL.
  bool is_launcher = false;
  /// From a descriptor number in the child to the parent's descriptor that it duplicates.
  std::map<int, int> descriptors = {};
  std::string directory = {};  ///< Empty: inherited.
};

/// A running command. While the object exists, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGUSR1
/// and SIGUSR2 are blocked and reported by wait_for_event. Create it before any thread.
class ChildProcess {
 public:
  ChildProcess(const Command& command, const SpawnOptions& options);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  /// Returns when a signal arrives, the child ends, one of `requests` is ready or `deadline`
  /// passes.
  std::optional<ReceivedSignal> wait_for_event(Clock::time_point deadline,
                                               std::span<pollfd> requests = {});

  /// Set once the child has been reaped.
  [[nodiscard]] const std::optional<ExitStatus>& get_exit_status() const { return exit_status_; }
  [[nodiscard]] pid_t get_pid() const { return pid_; }

  /// The child and the processes that it has started, except those below one that `is_leaf`.
  [[nodiscard]] std::set<pid_t> list_descendants(bool (*is_leaf)(pid_t) = nullptr) const;

  void send_signal(int number) const;

  /// Kills the child and every process that it has started.
  void kill_descendants();

 private:
  sigset_t previous_mask_{};
  FileDescriptor signals_;
  /// A shell that execs lpfrun can leave it children, as in `lpfrun ... > >(tee log)`.
  std::set<pid_t> earlier_children_;
  pid_t pid_;
  std::optional<ExitStatus> exit_status_;
};

/// Runs `command` to its end and forwards signals to it; `deadline` acts as SIGALRM. It is killed
/// grace_period after a termination signal. After death by a signal, so are its descendants.
[[nodiscard]] ExitStatus run_child_process(const Command& command, const SpawnOptions& options = {},
                                           Clock::time_point deadline = Clock::time_point::max());

}  // namespace lpf::tools
