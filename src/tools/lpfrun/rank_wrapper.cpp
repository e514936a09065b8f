// lpf-rank, the parent of each rank. It restores the arguments, variables and working directory
// that lpfrun packed, receives descriptors and signals from lpfrun, and reports how the program
// ended, which launchers do not: MPICH's gives death by SIGABRT the status of lpf_abort.

#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <thread>

#include "support/rank_state.hpp"
#include "support/settings.hpp"
#include "support/sockets.hpp"
#include "tools/common/child_process.hpp"
#include "tools/common/tool.hpp"
#include "tools/lpfrun/channel.hpp"
#include "tools/lpfrun/launch.hpp"
#include "tools/lpfrun/rank_mapping.hpp"
#include "tools/lpfrun/relay.hpp"

namespace lpf::tools {
namespace {

using Kind = Message::Kind;

/// Removes a variable that is addressed to lpf-rank, not to the program.
std::optional<std::string> extract_variable(Command& command, const char* name) {
  return std::exchange(command.variables[name], std::nullopt);
}

void set_thread_count(Command& command, unsigned rank) {
  const auto list = extract_variable(command, thread_counts_variable);
  if (!list) return;
  const auto thread_counts = parse_counts(*list);
  if (rank >= thread_counts.size()) {
    raise_error("the launcher started rank {}, but lpfrun requested {} ranks", rank,
                thread_counts.size());
  }
  command.variables[env::max_procs] = std::to_string(thread_counts[rank]);
}

void enter_working_directory(Command& command, unsigned rank) {
  const auto directory = extract_variable(command, directory_variable);
  if (!directory || chdir(directory->c_str()) == 0) return;
  const std::string reason = std::strerror(errno);
  const char* home = std::getenv("HOME");
  const char* fallback = home != nullptr && chdir(home) == 0 ? home : "/";
  command.variables["PWD"] = fallback;
  print_diagnostic("process {} on {} runs in {}: cannot enter {}: {}", rank, get_host_name(),
                   fallback, *directory, reason);
}

/// What lpfrun has provided for the program. All is empty without a connection.
struct RankResources {
  FileDescriptor connection;
  std::map<int, FileDescriptor> descriptors = {};  ///< By their number in the program.
  std::vector<pid_t> relays = {};
};

RankResources receive_resources(Command& command, unsigned rank) {
  const auto address = extract_variable(command, address_variable);
  if (!address) return {FileDescriptor()};  // The command came from lpfrun -show.
  const char* token = std::getenv(token_variable);
  const ChannelClient client{*address, token == nullptr ? "" : token, rank};
  unsetenv(token_variable);
  RankResources resources{client.open_connection()};
  if (!resources.connection) {
    print_diagnostic(
        "process {} on {} cannot connect to lpfrun over TCP; it gets no input and no signals", rank,
        get_host_name());
    return resources;
  }
  for (auto& descriptors = resources.descriptors;;) {
    FileDescriptor attachment;
    const auto message = receive_message(resources.connection, &attachment);
    if (!message)
      raise_error("process {} on {} lost its connection to lpfrun", rank, get_host_name());
    const auto [kind, value] = *message;
    if (kind == Kind::start) return resources;
    if (kind == Kind::ignored_signal) {
      std::signal(value, SIG_IGN);
    } else if (kind == Kind::file_mode_mask) {
      umask(static_cast<mode_t>(value));
    } else if (kind == Kind::descriptor) {
      descriptors[value] = std::move(attachment);
    } else if (kind == Kind::stdout_duplicate) {
      descriptors[value] =
          FileDescriptor(fcntl(descriptors.at(STDOUT_FILENO).get(), F_DUPFD_CLOEXEC, 0));
    } else {
      const FileDescriptor stream = client.open_connection(value);
      if (!stream) raise_error("process {} cannot connect descriptor {} to lpfrun", rank, value);
      Relay relay = start_relay(stream, kind == Kind::input_stream);
      descriptors[value] = std::move(relay.program_end);
      resources.relays.push_back(relay.pid);
    }
  }
}

/// Distinguishes an LPF program from a script or other wrapper that has started it.
bool has_loaded_lpf(pid_t pid) {
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  for (std::string line; std::getline(maps, line);) {
    if (line.find("/liblpf.so") != line.npos) return true;
  }
  return false;
}

/// Runs the program, and passes it the signals that lpfrun has received.
class RankSupervisor {
 public:
  RankSupervisor(const Command& command, RankResources& resources, unsigned rank,
                 const FileDescriptor& state_flag)
      : connection_(resources.connection),
        state_flag_(state_flag),
        rank_(rank),
        program_(command, get_spawn_options(resources)) {
    resources.descriptors.clear();
  }

  /// The termination_signal is set if the launcher or lpfrun has ended the rank.
  ExitStatus wait_for_program() {
    // A wrapper may die of a signal while the program behind it writes a checkpoint.
    const auto is_alive = [](pid_t pid) { return kill(pid, 0) == 0; };
    while (!program_.get_exit_status() || std::ranges::any_of(terminating_pids_, is_alive)) {
      handle_event(deadline_);
      if (Clock::now() >= deadline_) program_.kill_descendants();
    }
    if (termination_signal_ == 0) return program_.get_exit_status().value_or(ExitStatus{});
    return {.code = signal_code_base + termination_signal_,
            .termination_signal = termination_signal_};
  }

  /// Returns when lpfrun or the launcher allows this process to exit.
  void report_exit_status(Message report) {
    if (!connection_) return;
    send_message(connection_, report);
    while (termination_signal_ == 0) handle_event(Clock::time_point::max());
  }

  [[nodiscard]] bool has_forwarded(int number) const { return number == forwarded_signal_; }
  void kill_descendants() { program_.kill_descendants(); }

 private:
  static SpawnOptions get_spawn_options(const RankResources& resources) {
    SpawnOptions options;
    for (const auto& [number, source] : resources.descriptors) {
      options.descriptors[number] = source.get();
    }
    return options;
  }

  void handle_event(Clock::time_point deadline) {
    pollfd request{connection_.get(), POLLIN, 0};
    const auto signal = program_.wait_for_event(deadline, {&request, 1});
    // The launcher signals the process group, and a scheduler every process, so the program has it
    // too. In the second case lpfrun decides when this process exits, or other ranks are killed.
    if (signal && is_termination_signal(signal->number) && signal->sender != getpid()) {
      terminating_pids_.merge(find_recipients(signal->number));
      // A handler that is already running may have set the signal to be ignored.
      for (const pid_t pid : program_.list_descendants(has_loaded_lpf)) {
        if (ignores_signal(pid, signal->number)) terminating_pids_.insert(pid);
      }
      if (!connection_ || signal->sender == getppid()) termination_signal_ = signal->number;
      deadline_ = std::min(deadline_, Clock::now() + grace_period);
    }
    if (request.revents == 0) return;
    if (const auto message = receive_message(connection_)) {
      if (message->kind != Kind::status_request) return forward_signal(*message);
      if (!is_exiting()) send_message(connection_, {Kind::running});
      return;
    }
    if (termination_signal_ == 0) termination_signal_ = SIGKILL;
    deadline_ = Clock::now();
  }

  /// An exiting process loses its mappings before its peers see its connections close.
  [[nodiscard]] bool is_exiting() const {
    return program_.get_exit_status() ||
           (RankStateFlag::read_state(state_flag_) == RankStateFlag::State::joined &&
            std::ranges::none_of(program_.list_descendants(has_loaded_lpf), has_loaded_lpf));
  }

  /// Only process 0 runs main, and so may be the only one with a handler. While it lives, other
  /// ranks get the signal only if they handle it, as if they were its threads.
  void forward_signal(Message message) {
    const int number = message.value;
    if (number == SIGSTOP || number == SIGCONT) {
      for (const pid_t pid : program_.list_descendants()) kill(pid, number);
      return;
    }
    const std::set<pid_t> recipients = find_recipients(number);
    const auto has_handler = [&](pid_t pid) { return handles_signal(pid, number); };
    const auto is_killed_by_signal = [&](pid_t pid) {
      return has_loaded_lpf(pid) && !has_handler(pid);
    };
    const bool is_handled = std::ranges::any_of(recipients, has_handler) &&
                            std::ranges::none_of(recipients, is_killed_by_signal);
    const bool must_forward =
        message.kind == Kind::forced_signal ? !has_forwarded(number) : rank_ == 0 || is_handled;
    if (!must_forward) return;
    forwarded_signal_ = number;
    if (is_termination_signal(number)) {
      terminating_pids_.insert(recipients.begin(), recipients.end());
    }
    if (message.kind == Kind::keyboard_signal && getpgrp() == getpid()) {
      kill(0, number);
    } else {
      for (const pid_t pid : recipients) kill(pid, number);
    }
  }

  /// The LPF program and, outside its subprocesses, each process with a handler. A wrapper without
  /// one is included if it must not start its next command, or if there is no other recipient.
  [[nodiscard]] std::set<pid_t> find_recipients(int number) const {
    std::set<pid_t> recipients = program_.list_descendants(has_loaded_lpf);
    std::erase_if(recipients,
                  [&](pid_t pid) { return !handles_signal(pid, number) && !has_loaded_lpf(pid); });
    if (!program_.get_exit_status() && (recipients.empty() || is_termination_signal(number))) {
      recipients.insert(program_.get_pid());
    }
    return recipients;
  }

  const FileDescriptor& connection_;
  const FileDescriptor& state_flag_;
  unsigned rank_;
  ChildProcess program_;
  int termination_signal_ = 0;
  int forwarded_signal_ = 0;
  std::set<pid_t> terminating_pids_;  ///< The recipients of termination signals.
  Clock::time_point deadline_ = Clock::time_point::max();
};

/// When a process fails before MPI_Init, Hydra lets the others wait forever. This sends what
/// MPI_Abort would. After MPI_Finalize the connection is closed, and the exit code suffices.
void abort_through_pmi(int connection, int status) {
  // The launcher gets up to a second to read the last output.
  for (int i = 0; i < 1000 && get_unread_size(STDOUT_FILENO) + get_unread_size(STDERR_FILENO) > 0;
       ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  const std::string request = fmt::format("cmd=abort exitcode={}\n", status);
  if (send(connection, request.data(), request.size(), MSG_NOSIGNAL) < 0) return;
  std::this_thread::sleep_for(std::chrono::seconds(1));  // Hydra kills this process sooner.
}

int run_rank(const Arguments& arguments) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // The rank ends if the launcher is killed.
  Command command = unpack_rank_command(arguments);
  const LauncherInfo launcher = read_launcher_info().value_or(LauncherInfo{});
  const unsigned rank = launcher.rank;
  set_thread_count(command, rank);
  enter_working_directory(command, rank);
  RankResources resources = receive_resources(command, rank);
  command.variables[env::job_engine] = command.variables[env::engine];
  const FileDescriptor state_flag = RankStateFlag::create();
  const auto pass_descriptor = [&](const char* variable, int descriptor) {
    command.variables[variable] =
        std::to_string(avoid_collision(descriptor, resources.descriptors, F_DUPFD));
  };
  pass_descriptor(env::rank_state_descriptor, state_flag.get());
  if (launcher.pmi_connection) pass_descriptor("PMI_FD", *launcher.pmi_connection);

  RankSupervisor supervisor(command, resources, rank, state_flag);
  ExitStatus status = supervisor.wait_for_program();
  const auto print_cause = [&](const std::string& cause) {
    print_diagnostic("process {} of {} on {} {}", rank, command.arguments.front(), get_host_name(),
                     cause);
  };
  const RankStateFlag::State state = RankStateFlag::read_state(state_flag);
  if (status.fatal_signal != 0 && status.fatal_signal != SIGPIPE &&
      !supervisor.has_forwarded(status.fatal_signal)) {
    print_cause("died of " + format_signal(status.fatal_signal));
  }
  if (status.code == 0 && state == RankStateFlag::State::joined) {
    print_cause("ended without leaving the job, as _exit does; call exit or return from main");
    status.code = EXIT_FAILURE;
  }
  // The launcher responds to an exit code other than 0 by killing ranks in their exit handlers.
  const bool is_clean_exit =
      status.code == 0 ||
      (resources.connection && status.fatal_signal == 0 && state == RankStateFlag::State::left);
  if (status.termination_signal == 0) {
    supervisor.report_exit_status({is_clean_exit ? Kind::exit : Kind::failure, status.code});
  }
  if (status.code > signal_code_base) supervisor.kill_descendants();
  if (status.termination_signal != 0) return status.code;
  if (is_clean_exit) {
    for (const pid_t relay : resources.relays) waitpid(relay, nullptr, 0);
    return 0;
  }
  if (launcher.pmi_connection) abort_through_pmi(*launcher.pmi_connection, status.code);
  return status.code;
}

}  // namespace
}  // namespace lpf::tools

int main(int argc, char** argv) { return lpf::tools::run_tool(argc, argv, lpf::tools::run_rank); }
