#pragma once

#include <mpi.h>

#include <functional>
#include <string>

#include "support/backoff.hpp"
#include "support/types.hpp"

/// Calls an MPI function, and throws with its name unless it succeeds.
#define LPF_MPI(function, ...) ::lpf::mpi::check_result(function(__VA_ARGS__), #function)

namespace lpf::mpi {

[[noreturn]] void raise_mpi_error(int result, const char* function);

inline void check_result(int result, const char* function) {
  if (result != MPI_SUCCESS) [[unlikely]]
    raise_mpi_error(result, function);
}

[[nodiscard]] std::string get_library_version();

/// Whether `request` is complete.
[[nodiscard]] inline bool test_request(MPI_Request& request) {
  int is_complete = 0;
  LPF_MPI(MPI_Test, &request, &is_complete, MPI_STATUS_IGNORE);
  return is_complete != 0;
}

/// Calls `start`, which starts a collective with the given request, and waits for it with a
/// Backoff. MPI's blocking calls never yield, and progress no transport.
void run_collective(WaitHint hint, const std::function<void(MPI_Request*)>& start);

[[nodiscard]] Pid get_rank(MPI_Comm communicator);
[[nodiscard]] Pid get_size(MPI_Comm communicator);

/// A private duplicate of a communicator, on which errors are returned.
class Communicator {
 public:
  /// Collective.
  explicit Communicator(MPI_Comm original);
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;

  /// Collective.
  void free() { LPF_MPI(MPI_Comm_free, &handle_); }

  [[nodiscard]] const MPI_Comm& get_handle() const { return handle_; }

  /// Runs MPI's progress engine, for all communicators of the process.
  void poll() const;

 private:
  MPI_Comm handle_ = MPI_COMM_NULL;
  int rank_;
};

}  // namespace lpf::mpi
