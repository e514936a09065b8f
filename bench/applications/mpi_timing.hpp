// What the application benchmarks on MPI share.
#pragma once

#include <mpi.h>

#include <vector>

#include "timing.hpp"

namespace bench {

/// MPI_COMM_WORLD, after MPI_Init.
struct World {
  World() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
  }

  template <typename Run>
  void time_runs(unsigned exponent, Run run, std::size_t iteration_count = 1) const {
    const auto allreduce_max = [](double value) {
      MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
      return value;
    };
    time_application(rank, exponent, run, allreduce_max, iteration_count);
  }

  int rank = 0;
  int size = 1;
};

/// Persistent requests that are started together, in the order in which they were added.
class PersistentRequests {
 public:
  PersistentRequests() = default;
  PersistentRequests(const PersistentRequests&) = delete;
  PersistentRequests& operator=(const PersistentRequests&) = delete;
  ~PersistentRequests() {
    for (MPI_Request& request : requests_) MPI_Request_free(&request);
  }

  /// For MPI_Send_init or MPI_Recv_init.
  [[nodiscard]] MPI_Request* add_request() { return &requests_.emplace_back(); }

  template <typename Overlap>
  void run(Overlap overlap) {
    const auto count = static_cast<int>(requests_.size());
    if (count > 0) MPI_Startall(count, requests_.data());
    overlap();
    MPI_Waitall(count, requests_.data(), MPI_STATUSES_IGNORE);
  }

 private:
  std::vector<MPI_Request> requests_;
};

}  // namespace bench
