#pragma once

#include <memory>
#include <vector>

#include "engines/mpirma/window.hpp"
#include "transport/transport.hpp"

namespace lpf::mpi {

/// The slots that peers can access by RMA. MPI allows few attached regions, and none that overlap;
/// a slot that cannot be attached gets no remote descriptor.
class DynamicWindow {
 public:
  explicit DynamicWindow(Window window);

  /// Collective, when no memory handle is left.
  void free() { window_.free(); }

  [[nodiscard]] std::unique_ptr<MemoryHandle> register_memory(const MemoryRange& range);

  /// Attaches `memory`, if it is not attached yet.
  [[nodiscard]] RemoteDescriptor get_remote_descriptor(MemoryHandle& memory, Bytes part);

  /// Starts a get or a put, which flush() completes.
  void start_rma(Pid peer, Direction direction, const TransferDescriptor& transfer) const;
  void flush() const { LPF_MPI(MPI_Win_flush_all, window_.handle); }

 private:
  struct Region;

  [[nodiscard]] bool try_attach(Region& region);

  Window window_;
  std::vector<Region*> attached_regions_;
};

}  // namespace lpf::mpi
