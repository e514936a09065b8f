#pragma once

#include <atomic>
#include <cstdint>

#include "support/raii.hpp"
#include "support/types.hpp"

namespace lpf::shm {

/// What one peer publishes to the owner of a partition.
struct RingControl {
  alignas(cache_line) std::atomic<std::uint64_t> producer_index;
  alignas(cache_line) std::atomic<std::uint64_t> consumer_index;
  /// Whether the peer can access the owner's memory by cross-memory attach.
  bool has_cma;
};

struct alignas(2 * cache_line) PartitionControl {
  /// Of the owner's heap, in its own address space.
  std::uintptr_t heap_address;

  // See CmaChannel.
  /// The origin whose request the owner of the partition must serve, plus one; or 0.
  std::atomic<Pid> requester;
  /// The owner's own request, for memory of the target.
  Access access;
  std::uint64_t address;
  std::size_t size;
};

/// Each process has a *partition* of whole pages: its inbox, a PartitionControl, a RingControl per
/// peer, and a receive ring per peer. Its ring from itself is its staging buffer.
///
/// The file continues with a sparse range per process, for its SharedHeap.
struct SegmentLayout {
  explicit SegmentLayout(Pid process_count);
  /// `bytes_per_ring` is a power of two.
  SegmentLayout(Pid process_count, std::size_t bytes_per_ring);

  [[nodiscard]] std::size_t get_total_size() const { return nprocs * partition_size; }

  /// The heap of each process, on a host with `memory_size` bytes.
  [[nodiscard]] std::size_t choose_heap_size(std::size_t memory_size) const;

  Pid nprocs;
  std::size_t ring_size;
  std::size_t control_offset;
  std::size_t ring_controls_offset;
  std::size_t rings_offset;
  std::size_t partition_size;
};

/// A mapping of the memfd that the processes of a host share. The calls throw with the reason.
class SharedSegment {
 public:
  /// A file without pages yet.
  [[nodiscard]] static FileDescriptor create_file(const SegmentLayout& layout);

  SharedSegment(FileDescriptor file, const SegmentLayout& segment_layout);

  /// Allocates the pages of a partition near the calling thread: the mailboxes of a few peers, or
  /// all if a later access could fail.
  void reserve_partition(Pid owner) const;

  /// Whether this process's limits and the overcommit policy allow a huge sparse mapping.
  [[nodiscard]] static bool are_heaps_allowed();

  /// Extends the file by heaps of `heap_size` bytes, and maps them.
  [[nodiscard]] bool try_map_heaps(std::size_t heap_size);
  void unmap_heaps() { heaps_.reset(); }

  /// Empty unless the heaps are mapped.
  [[nodiscard]] std::span<std::byte> get_heap(Pid owner) const {
    if (!heaps_) return {};
    const std::size_t size = heaps_.get_deleter().size / layout.nprocs;
    return {heaps_.get() + owner * size, size};
  }

  /// Reads `chunk` into the staging buffer of `origin`, or writes it from there.
  void copy_staged(Pid origin, Access access, std::span<std::byte> chunk) const;

  [[nodiscard]] std::byte* get_partition(Pid owner) const {
    return pages_.get() + owner * layout.partition_size;
  }
  [[nodiscard]] PartitionControl& get_partition_control(Pid owner) const {
    return *reinterpret_cast<PartitionControl*>(get_partition(owner) + layout.control_offset);
  }
  [[nodiscard]] RingControl& get_ring_control(Pid owner, Pid peer) const {
    return reinterpret_cast<RingControl*>(get_partition(owner) + layout.ring_controls_offset)[peer];
  }
  [[nodiscard]] std::byte* get_ring(Pid owner, Pid peer) const {
    return get_partition(owner) + layout.rings_offset + peer * layout.ring_size;
  }

  const SegmentLayout layout;

 private:
  FileDescriptor file_;
  MappedMemory pages_;
  MappedMemory heaps_;
};

}  // namespace lpf::shm
