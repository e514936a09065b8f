#pragma once

#include <optional>

#include "MPI/communicator.hpp"
#include "transport/bootstrap.hpp"

namespace lpf::mpi {

/// An MPI window in a permanent passive-target epoch. Copies refer to the same window.
struct Window {
  /// Collective; `communicator` has the ranks of `bootstrap`. Empty on all ranks if MPI failed on
  /// any.
  [[nodiscard]] static std::optional<Window> allocate(Bootstrap& bootstrap, MPI_Comm communicator,
                                                      std::size_t size);
  [[nodiscard]] static std::optional<Window> create_dynamic(Bootstrap& bootstrap,
                                                            MPI_Comm communicator);

  /// Collective.
  void free();

  MPI_Win handle = MPI_WIN_NULL;
  /// Of an allocated window.
  std::byte* base = nullptr;
};

}  // namespace lpf::mpi
