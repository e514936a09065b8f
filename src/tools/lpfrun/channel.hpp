#pragma once

#include <array>

#include "support/raii.hpp"
#include "tools/common/command.hpp"

// The connections between lpfrun and the rank wrappers of its job. They bypass the MPI launcher,
// which loses signals, descriptors and write errors. Ranks on lpfrun's host use a Unix socket,
// which carries descriptors; the others use TCP.

namespace lpf::tools {

/// The job's identifier, then the host and port of each TCP listener; separated by commas.
inline constexpr const char* address_variable = "LPF_SUPERVISOR_ADDRESS";
/// The secret that authenticates a TCP connection. It is never on a command line.
inline constexpr const char* token_variable = "LPF_SUPERVISOR_TOKEN";

struct Message {
  enum class Kind {
    // From lpfrun, before the program starts. `value` is a descriptor number in the program.
    descriptor,        ///< It is attached.
    input_stream,      ///< Open another connection, and relay its data to the program.
    output_stream,     ///< Likewise, from the program.
    stdout_duplicate,  ///< The same file as standard output.
    // Likewise, with other values.
    ignored_signal,
    file_mode_mask,
    start,
    // From lpfrun. `value` is a signal number.
    signal,
    keyboard_signal,  ///< For the program's whole process group.
    forced_signal,    ///< For a program to which the previous signal was not forwarded.
    // From the rank. `value` is the program's exit code. lpfrun responds by closing the connection.
    exit,
    failure,  ///< The other ranks cannot finish.
    // From lpfrun. The rank responds with `running`, unless it is about to send one of those two.
    status_request,
    running,
    // On an input stream. `value` is a size in bytes.
    input_data,
    input_consumed,
  };

  Kind kind;
  int value = 0;
};

/// The first message on each connection.
struct Hello {
  static constexpr int control = -1;

  std::array<char, 32> token{};
  unsigned rank = 0;
  int stream = control;  ///< Else the descriptor number of an input or output stream.
};

/// A disconnected peer is not an error here: the next receive reports it.
void send_message(const FileDescriptor& socket, Message message, int attachment = -1);

/// Blocks. Empty if the connection has ended.
[[nodiscard]] std::optional<Message> receive_message(const FileDescriptor& socket,
                                                     FileDescriptor* attachment = nullptr);

/// lpfrun's side.
class ChannelServer {
 public:
  struct Connection {
    FileDescriptor socket;
    bool is_local = false;
  };

  /// Listens on TCP, on each network interface, only if `has_remote_ranks`.
  explicit ChannelServer(bool has_remote_ranks);

  [[nodiscard]] const std::string& get_address() const { return address_; }
  [[nodiscard]] const std::string& get_token() const { return token_; }
  [[nodiscard]] const std::vector<FileDescriptor>& get_listeners() const { return listeners_; }

  /// For a listener that is ready. The socket is empty if the client has disconnected.
  [[nodiscard]] Connection accept_connection(size_t listener_index) const;

  /// For a connection that is ready; does not block. Empty unless the peer belongs to the job.
  [[nodiscard]] std::optional<Hello> receive_hello(const Connection& connection) const;

 private:
  std::string job_id_;
  std::string token_;
  std::string address_;
  std::vector<FileDescriptor> listeners_;  ///< The Unix socket is the first.
};

/// A rank's side. `address` and `token` are the values of the two variables.
struct ChannelClient {
  std::string address;
  std::string token;
  unsigned rank;

  /// Empty if no listener responds.
  [[nodiscard]] FileDescriptor open_connection(int stream = Hello::control) const;
};

}  // namespace lpf::tools
