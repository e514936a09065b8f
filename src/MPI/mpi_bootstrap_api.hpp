#pragma once

#include <memory>

#include "support/settings.hpp"
#include "transport/bootstrap.hpp"

namespace lpf {

/// The entry points of bootstrap-mpi.so. They throw with the reason when they fail.
struct MpiPlugin {
  /// Collective over MPI_COMM_WORLD. Initialises MPI unless the program has. `settings`
  /// must outlive MPI.
  std::unique_ptr<Bootstrap> (*create_world_bootstrap)(const Settings& settings,
                                                       bool is_multithreaded);

  /// Collective over the MPI_Comm that `communicator` points to.
  std::unique_ptr<Bootstrap> (*create_bootstrap)(const Settings& settings,
                                                 const void* communicator);

  /// Collective; does nothing if MPI is finalised. Calls the shutdown handlers of open bootstraps.
  void (*finalize)();

  /// For an exit handler: finalize() follows the program's remaining exit handlers and destructors.
  void (*finalize_after_destructors)();

  /// Ends every rank of the job; returns only if there are no others.
  void (*abort)(int status);
};

}  // namespace lpf

extern "C" const lpf::MpiPlugin* lpf_get_mpi_plugin();
