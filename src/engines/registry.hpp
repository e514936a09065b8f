#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace lpf {

/// What the tools and the library know of an engine without loading it.
struct EngineInfo {
  std::string_view name;
  /// Its transports are from lib/lpf/engine-PLUGIN.so.
  std::string_view plugin = name;
  /// An MPI launcher starts its ranks.
  bool uses_mpi = true;
  /// Whether a job can run on it. Without MPI, its plug-in may still exist for lpf_tcp_initialize.
  bool is_built = LPF_HAVE_MPI != 0;
  std::string_view install_hint =
      "install an MPI (libopenmpi-dev or libmpich-dev) and build LPF again";
  /// Its ranks run several LPF processes each.
  bool has_threads = false;
  /// Its sections have counting syncs, and a second thread that uses their transport.
  bool has_async_messages = false;
  /// Whether hybrid can use it between hosts. It prefers the later ones.
  bool is_network = false;
  /// Its transport calls MPI, and so cannot start on another bootstrap.
  bool has_mpi_transport = false;
  /// On MPI, hybrid selects it automatically only where the hosts have RDMA devices.
  bool prefers_rdma_device = false;
  bool requires_rdma_device = false;
};

inline constexpr std::array engines{
    EngineInfo{.name = "pthread", .uses_mpi = false, .is_built = true},
    EngineInfo{.name = "mpimsg", .is_network = true, .has_mpi_transport = true},
    EngineInfo{.name = "mpirma", .has_mpi_transport = true},
    EngineInfo{.name = "ofi",
               .is_built = LPF_HAVE_MPI != 0 && LPF_HAVE_OFI != 0,
               .install_hint = "install an MPI and libfabric-dev, and build LPF again",
               .is_network = true,
               .prefers_rdma_device = true},
    EngineInfo{
        .name = "ibverbs",
        .is_built = LPF_HAVE_MPI != 0 && LPF_HAVE_VERBS != 0,
        .install_hint = "install an MPI, libibverbs-dev and libhwloc-dev, and build LPF again",
        .is_network = true,
        .prefers_rdma_device = true,
        .requires_rdma_device = true},
    EngineInfo{.name = "hybrid", .has_threads = true},
    EngineInfo{.name = "zero", .plugin = "hybrid", .has_async_messages = true},
};

/// Null for an unknown name.
[[nodiscard]] constexpr const EngineInfo* find_engine(std::string_view name) {
  const auto* found = std::ranges::find(engines, name, &EngineInfo::name);
  return found == engines.end() ? nullptr : found;
}

}  // namespace lpf
