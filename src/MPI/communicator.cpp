#include "MPI/communicator.hpp"

#include <array>

#include "support/error.hpp"

namespace lpf::mpi {

void raise_mpi_error(int result, const char* function) {
  std::array<char, MPI_MAX_ERROR_STRING> reason{};
  int length = 0;
  MPI_Error_string(result, reason.data(), &length);
  raise_error("{} failed: {}", function, reason.data());
}

std::string get_library_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  return version.data();
}

void run_collective(WaitHint hint, const std::function<void(MPI_Request*)>& start) {
  MPI_Request request = MPI_REQUEST_NULL;
  start(&request);
  Backoff().wait_until(0, hint, [&] { return test_request(request); });
}

Pid get_rank(MPI_Comm communicator) {
  int rank = 0;
  LPF_MPI(MPI_Comm_rank, communicator, &rank);
  return rank;
}

Pid get_size(MPI_Comm communicator) {
  int size = 0;
  LPF_MPI(MPI_Comm_size, communicator, &size);
  return size;
}

Communicator::Communicator(MPI_Comm original) : rank_(static_cast<int>(get_rank(original))) {
  // A peer may need the transport of an enclosing section, which MPI_Comm_dup would not progress.
  run_collective(WaitHint::unbounded,
                 [&](MPI_Request* request) { LPF_MPI(MPI_Ibarrier, original, request); });
  LPF_MPI(MPI_Comm_dup, original, &handle_);
  LPF_MPI(MPI_Comm_set_errhandler, handle_, MPI_ERRORS_RETURN);
}

void Communicator::poll() const {
  // A probe that finds a message need not progress. No rank sends to itself with this tag, the
  // largest that every MPI supports.
  constexpr int unused_tag = 32767;
  int is_found = 0;
  LPF_MPI(MPI_Iprobe, rank_, unused_tag, handle_, &is_found, MPI_STATUS_IGNORE);
}

}  // namespace lpf::mpi
