#pragma once

#include <cstring>

#include "support/process_state.hpp"
#include "tools/lpfrun/job_streams.hpp"

namespace lpf::tools {

/// Runs an MPI launcher, and serves the rank wrappers that connect to `server`: they get lpfrun's
/// descriptors, except `launcher_streams`, and its signals.
class JobSupervisor {
 public:
  JobSupervisor(const Command& launcher, const std::string& directory, const ChannelServer& server,
                std::set<int> launcher_streams)
      : server_(server),
        streams_(std::move(launcher_streams)),
        launcher_(launcher, {.is_launcher = true,
                             .descriptors = streams_.open_launcher_streams(),
                             .directory = directory}) {
    streams_.attach_launcher();
  }

  /// The code is that of the first rank to end with one other than 0, or else the launcher's.
  ExitStatus run_job() {
    while (!launcher_.get_exit_status()) {
      const bool is_shutting_down = termination_signal_ != 0 || has_failed_;
      const auto deadline = awaits_status() ? status_deadline_ : grace_deadline_;
      handle_events(
          launcher_deadline_.value_or(is_shutting_down ? deadline : Clock::time_point::max()));
      advance_shutdown();
    }
    ExitStatus status = launcher_.get_exit_status().value_or(ExitStatus{});
    if (exit_code_ != 0) status = {.code = exit_code_, .termination_signal = termination_signal_};
    clients_.clear();
    if (status.code > signal_code_base || termination_signal_ != 0) launcher_.kill_descendants();
    status.code = finish_outputs(status.code);
    return status;
  }

 private:
  using Kind = Message::Kind;

  /// From the end of the job until SIGKILL. Open MPI's launcher can deadlock when a rank dies
  /// during MPI_Init.
  static constexpr std::chrono::seconds launcher_timeout{5};
  static constexpr std::chrono::seconds status_timeout{2};
  static constexpr int broken_pipe_code = signal_code_base + SIGPIPE;

  struct Client {
    enum class State { connected, running, ended };

    ChannelServer::Connection connection;
    State state = State::connected;
    unsigned rank = 0;
    bool has_status_request = false;  ///< One to which it has not responded.
  };

  /// Returns what a rank on another host would not inherit through the launcher. Also clears the
  /// owner's bits of the umask, since the launcher must enter the directories that it creates.
  static std::vector<Message> save_process_attributes() {
    const mode_t mask = umask(0);
    umask(mask & ~mode_t{S_IRWXU});
    std::vector<Message> messages{{Kind::file_mode_mask, static_cast<int>(mask)}};
    for (int number = 1; number < NSIG; ++number) {
      if (is_signal_ignored(number)) messages.push_back({Kind::ignored_signal, number});
    }
    return messages;
  }

  void handle_events(Clock::time_point deadline) {
    std::vector<pollfd> requests;
    for (const Client& client : clients_) {
      requests.push_back({client.connection.socket.get(), POLLIN, 0});
    }
    const size_t client_count = requests.size();
    for (const FileDescriptor& listener : server_.get_listeners()) {
      requests.push_back({listener.get(), POLLIN, 0});
    }
    if (const auto signal = launcher_.wait_for_event(deadline, requests)) handle_signal(*signal);
    for (size_t i = 0; i < requests.size(); ++i) {
      if (requests[i].revents == 0) continue;
      if (i >= client_count) {
        clients_.push_back({server_.accept_connection(i - client_count)});
      } else if (clients_[i].state == Client::State::connected) {
        handle_hello(clients_[i]);
      } else {
        handle_report(clients_[i]);
      }
    }
    std::erase_if(clients_, [](const Client& client) { return !client.connection.socket; });
  }

  void handle_hello(Client& client) {
    FileDescriptor& socket = client.connection.socket;
    const auto hello = server_.receive_hello(client.connection);
    if (!hello) {
      socket = FileDescriptor();
    } else if (hello->stream != Hello::control) {
      streams_.attach_stream(hello->stream, std::move(socket));
    } else if (termination_signal_ != 0) {
      client.state = Client::State::ended;  // It waits, without a program, until it is killed.
    } else {
      client.state = Client::State::running;
      client.rank = hello->rank;
      streams_.send_descriptors(client.connection, client.rank);
      for (const Message& message : process_attributes_) send_message(socket, message);
      send_message(socket, {Kind::start});
    }
  }

  void handle_report(Client& client) {
    const auto report = receive_message(client.connection.socket);
    client.has_status_request = false;
    if (report && report->kind == Kind::running) return;
    client.state = Client::State::ended;
    const bool is_failure = report && report->kind == Kind::failure;
    if (is_failure && exit_code_ == 0 && report->value == EXIT_FAILURE) request_statuses();
    if (report && (exit_code_ == 0 || is_cause_of_failure(report->value)))
      exit_code_ = report->value;
    if (is_failure && !std::exchange(has_failed_, true) && Clock::now() < grace_deadline_) {
      broadcast({Kind::forced_signal, last_signal_});
    }
    // While its connection is open a rank wrapper waits, so the launcher kills no other rank.
    const bool must_keep_connection = termination_signal_ != 0 || is_failure;
    if (!report || !must_keep_connection) client.connection.socket = FileDescriptor();
  }

  /// The peers of a process that aborts or is killed get MPI errors, and end with EXIT_FAILURE.
  /// Their reports can overtake its own, so the job ends only when each other rank has responded.
  void request_statuses() {
    status_deadline_ = Clock::now() + status_timeout;
    for (Client& client : clients_) client.has_status_request = is_running(client);
    broadcast({Kind::status_request});
  }

  [[nodiscard]] bool awaits_status() const {
    return Clock::now() < status_deadline_ &&
           std::ranges::any_of(clients_, &Client::has_status_request);
  }

  /// Whether a rank's `code` takes precedence over that of an earlier report.
  [[nodiscard]] bool is_cause_of_failure(int code) const {
    return exit_code_ == EXIT_FAILURE && has_failed_ && !launcher_deadline_ &&
           (code == abort_status || code == signal_code_base + SIGKILL);
  }

  void handle_signal(const ReceivedSignal& signal) {
    if (signal.number == SIGTSTP) {
      broadcast({Kind::signal, SIGSTOP});
      raise(SIGSTOP);
      broadcast({Kind::signal, SIGCONT});
      return;
    }
    if (termination_signal_ != 0 && signal.is_from_keyboard) {
      grace_deadline_ = Clock::now();
      return;
    }
    last_signal_ = signal.number;
    broadcast({signal.is_from_keyboard ? Kind::keyboard_signal : Kind::signal, signal.number});
    if (termination_signal_ == 0) grace_deadline_ = Clock::now() + grace_period;
    if (!is_termination_signal(signal.number)) return;
    if (termination_signal_ == 0) termination_signal_ = signal.number;
    if (exit_code_ == 0) exit_code_ = signal_code_base + signal.number;
    const auto runs_main = [](const Client& client) {
      return is_running(client) && client.rank == 0;
    };
    if (has_failed_ || std::ranges::none_of(clients_, runs_main)) {
      broadcast({Kind::forced_signal, signal.number});
    }
  }

  /// Lets the launcher end a failed or interrupted job, once no rank can be writing a checkpoint.
  void advance_shutdown() {
    if ((termination_signal_ == 0 && !has_failed_) || awaits_status()) return;
    if (Clock::now() < grace_deadline_ && std::ranges::any_of(clients_, is_running)) return;
    // Otherwise the launcher would print an error message, which is unwanted after `| head`.
    const bool must_terminate = termination_signal_ != 0 || exit_code_ == broken_pipe_code;
    if (!launcher_deadline_) {
      launcher_deadline_ = Clock::now() + launcher_timeout;
      if (must_terminate) launcher_.send_signal(launcher_termination_signal);
    }
    // A wrapper that loses its connection kills its program, if that still runs, and exits.
    std::erase_if(clients_, [&](const Client& client) {
      return must_terminate ? is_running(client) : client.state == Client::State::ended;
    });
    if (Clock::now() >= *launcher_deadline_) launcher_.kill_descendants();
  }

  /// Waits for the job's output to be written. Returns `exit_code`, or that of a failed write.
  int finish_outputs(int exit_code) {
    const auto deadline =
        termination_signal_ != 0 ? Clock::now() + launcher_timeout : Clock::time_point::max();
    for (auto& [number, result] : streams_.finish_outputs()) {
      while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
        if (Clock::now() >= deadline) return exit_code;
        const auto signal = launcher_.wait_for_event(Clock::now());
        if (signal && is_termination_signal(signal->number))
          return signal_code_base + signal->number;
      }
      const int error = result.get();
      if (error == 0) continue;
      if (error != EPIPE) {
        print_diagnostic("cannot write the job's output to descriptor {}: {}", number,
                         std::strerror(error));
      }
      if (exit_code == 0 || exit_code == broken_pipe_code) {
        exit_code = error == EPIPE ? broken_pipe_code : EXIT_FAILURE;
      }
    }
    return exit_code;
  }

  static bool is_running(const Client& client) { return client.state == Client::State::running; }

  void broadcast(Message message) const {
    for (const Client& client : clients_) {
      if (is_running(client)) send_message(client.connection.socket, message);
    }
  }

  const ChannelServer& server_;
  const std::vector<Message> process_attributes_ = save_process_attributes();
  JobStreams streams_;
  ChildProcess launcher_;
  std::vector<Client> clients_;

  int exit_code_ = 0;
  bool has_failed_ = false;
  int termination_signal_ = 0;  ///< The first termination signal.
  int last_signal_ = 0;
  Clock::time_point grace_deadline_;
  Clock::time_point status_deadline_;
  std::optional<Clock::time_point> launcher_deadline_;
};

}  // namespace lpf::tools
