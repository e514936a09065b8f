#include "engines/shm/peer_heaps.hpp"

#include "support/error.hpp"
#include "transport/shared_heap.hpp"

namespace lpf::shm {

void PeerHeaps::extend_access(Pid peer, std::uintptr_t address, std::size_t size) {
  const std::span<std::byte> range = segment_.get_heap(peer);
  PeerHeap& heap = heaps_[peer];
  heap.remote_start = segment_.get_partition_control(peer).heap_address;
  heap.local_start = range.data();
  if (!heap.contains_range(address, size, range.size())) {
    raise_error("protocol error: {} bytes at {:#x} are outside the heap of this host's process {}",
                size, address, peer);
  }
  heap.accessible_size = SharedHeap::enable_access(range, address - heap.remote_start + size);
  if (heap.accessible_size == 0) raise_errno("mprotect of a peer's heap (check vm.max_map_count)");
}

}  // namespace lpf::shm
