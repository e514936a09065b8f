#pragma once

#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "tools/common/tool.hpp"
#include "tools/lpfrun/channel.hpp"
#include "tools/lpfrun/output_merger.hpp"
#include "tools/lpfrun/relay.hpp"

namespace lpf::tools {

/// Connects the processes of an MPI job to the descriptors that lpfrun has inherited.
class JobStreams {
 public:
  /// The ranks get the descriptors in `launcher_streams` through the launcher instead.
  explicit JobStreams(std::set<int> launcher_streams)
      : launcher_streams_(std::move(launcher_streams)) {
    std::erase_if(inherited_,
                  [](int number) { return (fcntl(number, F_GETFD) & FD_CLOEXEC) != 0; });
  }

  /// For SpawnOptions::descriptors.
  [[nodiscard]] std::map<int, int> open_launcher_streams() {
    std::map<int, int> descriptors;
    if (!launcher_streams_.contains(STDIN_FILENO)) descriptors[STDIN_FILENO] = null_input_.get();
    for (const int number : {STDOUT_FILENO, STDERR_FILENO}) {
      if (!needs_merger(number)) continue;
      launcher_pipes_[number] = create_pipe();
      descriptors[number] = launcher_pipes_[number].write_end.get();
    }
    return descriptors;
  }

  /// Call it after the launcher's fork: it starts threads, and changes inheritable attributes.
  void attach_launcher() {
    // With these signals ignored, the system calls fail instead.
    for (const int number : {SIGPIPE, SIGXFSZ, SIGTTIN}) std::signal(number, SIG_IGN);
    // The default follows RLIMIT_STACK, which the user may have raised for the program.
    constexpr size_t thread_stack_size = size_t{1} << 20;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, thread_stack_size);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    // Each rank takes three descriptors.
    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);

    for (auto& [number, pipe] : launcher_pipes_)
      get_merger(number).add_source(std::move(pipe.read_end));
    launcher_pipes_.clear();
  }

  /// Sends a rank the messages that describe its descriptors.
  void send_descriptors(const ChannelServer::Connection& connection, unsigned rank) {
    using enum Message::Kind;
    const FileDescriptor& socket = connection.socket;
    for (const int number : inherited_) {
      if (launcher_streams_.contains(number) || (number == STDIN_FILENO && rank != 0)) continue;
      if (is_stdout_duplicate(number)) {
        send_message(socket, {stdout_duplicate, number});
      } else if (number == STDIN_FILENO && is_controlling_terminal(number)) {
        // No rank is in the foreground process group, so job control requires that lpfrun read it.
        send_message(socket, {input_stream, number});
      } else if (!connection.is_local) {
        if (rank != 0 && !is_standard_output(number)) continue;
        send_message(socket, {is_input(number) ? input_stream : output_stream, number});
      } else if (needs_merger(number)) {
        const FileDescriptor write_end = get_merger(number).create_ordered_source();
        send_message(socket, {descriptor, number}, write_end.get());
      } else {
        send_message(socket, {descriptor, number}, number);
      }
    }
  }

  /// Takes the connection that a rank has opened for descriptor `number`.
  void attach_stream(int number, FileDescriptor connection) {
    if (!inherited_.contains(number)) return;
    if (!is_input(number)) return get_merger(number).add_source(std::move(connection));
    std::thread([number, connection = std::move(connection)] {
      report_exceptions([&] {
        send_input(number, connection);
        return 0;
      });
    }).detach();
  }

  /// OutputMerger::finish for each output, by descriptor number.
  [[nodiscard]] std::map<int, std::future<int>> finish_outputs() {
    std::map<int, std::future<int>> results;
    for (auto& [number, merger] : mergers_) results[number] = merger->finish();
    return results;
  }

 private:
  static int get_access_mode(int number) { return fcntl(number, F_GETFL) & O_ACCMODE; }
  static bool is_input(int number) {
    return number == STDIN_FILENO || get_access_mode(number) == O_RDONLY;
  }
  static bool is_standard_output(int number) {
    return number == STDOUT_FILENO || number == STDERR_FILENO;
  }

  /// A terminal keeps each write whole, and a program must be able to recognise it.
  static bool needs_merger(int number) {
    return is_standard_output(number) && !is_input(number) && isatty(number) == 0;
  }

  static bool is_stdout_duplicate(int number) {
    struct stat file {};
    struct stat output {};
    return number == STDERR_FILENO && get_access_mode(number) == get_access_mode(STDOUT_FILENO) &&
           fstat(number, &file) == 0 && fstat(STDOUT_FILENO, &output) == 0 &&
           file.st_dev == output.st_dev && file.st_ino == output.st_ino;
  }

  OutputMerger& get_merger(int number) {
    const int destination = is_stdout_duplicate(number) ? STDOUT_FILENO : number;
    if (!mergers_.contains(destination)) mergers_[destination] = OutputMerger::start(destination);
    return *mergers_[destination];
  }

  std::set<int> launcher_streams_;
  std::set<int> inherited_ = list_open_descriptors();
  std::map<int, Pipe> launcher_pipes_;
  FileDescriptor null_input_ = open_null_input();
  std::map<int, std::shared_ptr<OutputMerger>> mergers_;
};

}  // namespace lpf::tools
