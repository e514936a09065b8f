#pragma once

#include "engines/shm/shared_segment.hpp"
#include "support/containers.hpp"

namespace lpf::shm {

/// Translates addresses in the SharedHeap of another process to this process's mapping of it.
class PeerHeaps {
 public:
  explicit PeerHeaps(const SharedSegment& segment)
      : segment_(segment), heaps_(segment.layout.nprocs) {}

  /// Throws if the range is outside the heap of `peer`.
  [[nodiscard]] std::byte* translate_range(Pid peer, std::uintptr_t address, std::size_t size) {
    const PeerHeap& heap = heaps_[peer];
    if (!heap.contains_range(address, size, heap.accessible_size)) [[unlikely]]
      extend_access(peer, address, size);
    return heap.local_start + (address - heap.remote_start);
  }

 private:
  struct PeerHeap {
    std::uintptr_t remote_start;
    std::byte* local_start;
    std::size_t accessible_size;

    [[nodiscard]] bool contains_range(std::uintptr_t address, std::size_t size,
                                      std::size_t heap_size) const {
      return address - remote_start < heap_size && size <= heap_size - (address - remote_start);
    }
  };

  void extend_access(Pid peer, std::uintptr_t address, std::size_t size);

  const SharedSegment& segment_;
  ZeroedArray<PeerHeap> heaps_;
};

}  // namespace lpf::shm
