#pragma once

#include "engines/mpirma/window.hpp"
#include "transport/engine.hpp"
#include "transport/ring_channel.hpp"

namespace lpf::mpi {

/// Rings in an allocated window: a producer and a consumer index for each peer, then a ring for
/// each.
class RingWindow final : public RingBackend {
 public:
  /// Collective. Empty on all processes if MPI cannot create the window.
  [[nodiscard]] static std::optional<RingWindow> create(const EngineContext& context,
                                                        MPI_Comm communicator);

  /// Collective.
  void free() { window_.free(); }

  /// Collective. Sets every index to 0.
  void reset_indices(Bootstrap& bootstrap);

  [[nodiscard]] std::size_t get_ring_size() const { return ring_size_; }

  /// What `peer` has published, or is in the middle of publishing. Makes no MPI call.
  [[nodiscard]] std::uint64_t peek_producer_index(Pid peer) const;

  void write_ring(Pid peer, std::size_t offset, Bytes bytes) override;
  void publish_producer_index(Pid peer, std::uint64_t index) override;
  void publish_consumer_index(Pid peer, std::uint64_t index) override;
  std::uint64_t get_producer_index(Pid peer, std::uint64_t last_index) override;
  std::uint64_t get_consumer_index(Pid peer, std::uint64_t last_index) override;
  [[nodiscard]] const std::byte* get_receive_ring(Pid peer) const override;

 private:
  RingWindow(Window window, const Bootstrap& bootstrap, std::size_t ring_size)
      : window_(window),
        pid_(bootstrap.rank),
        nprocs_(bootstrap.rank_count),
        ring_size_(ring_size) {}

  [[nodiscard]] std::size_t get_ring_offset(Pid writer) const;
  [[nodiscard]] std::uint64_t peek_index(std::size_t offset) const;
  void store_index(Pid peer, std::size_t offset, std::uint64_t index) const;
  [[nodiscard]] std::uint64_t load_index(std::size_t offset, std::uint64_t last_index) const;

  Window window_;
  Pid pid_;
  Pid nprocs_;
  std::size_t ring_size_;
};

}  // namespace lpf::mpi
