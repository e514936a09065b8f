#pragma once

#include <lpf/core.h>

#include <array>
#include <map>
#include <vector>

#include "core/copy_list.hpp"
#include "core/direct_copies.hpp"
#include "gpu/batch.hpp"
#include "transport/buffer.hpp"
#include "transport/transport.hpp"

namespace lpf {

/// The eager bytes of one direction between two processes, packed without headers.
class PackedStream {
 public:
  /// Adds `size` bytes at a local address.
  void append_range(std::byte* address, std::size_t size) { ranges_.emplace_back(address, size); }

  /// Cuts the stream into fragments, and allocates `copy_count` packets of them. `heap` may be
  /// null.
  void compile_fragments(Direction direction, std::size_t max_fragment_size, std::size_t copy_count,
                         SharedHeap* heap);

  [[nodiscard]] std::size_t get_fragment_count() const { return fragments_.size(); }
  [[nodiscard]] std::size_t get_fragment_size(std::size_t index) const {
    return fragments_[index].size;
  }

  /// Of one of the packets.
  [[nodiscard]] Segment& get_segment(std::size_t copy_index, std::size_t index) const {
    std::byte* data = buffer_.data() + copy_index * packet_size_ + fragments_[index].offset;
    return reinterpret_cast<Segment*>(data)[-1];
  }

  /// Fills a packet from the ranges, and returns it; null if there are none.
  [[nodiscard]] Segment* pack_packet(std::size_t copy_index, bool is_read_in_place) const;

  void unpack_fragment(std::size_t index, const std::byte* bytes) const {
    fragments_[index].copies.run_copies(nullptr, bytes);
  }

 private:
  struct PackedFragment {
    /// Of its bytes in a packet; they start a cache line.
    std::size_t offset;
    std::size_t size;
    CopyList copies;
  };

  /// Until compile_fragments().
  std::vector<std::span<std::byte>> ranges_;
  std::vector<PackedFragment> fragments_;
  std::size_t packet_size_ = 0;
  Buffer buffer_;
};

/// What a process exchanges with one neighbour. Only the owner of a destination writes to it,
/// except in DirectCopies.
struct PeerSchedule {
  /// Two packets alternate, since the neighbour may read one in place after a run has ended here.
  PackedStream outbound;
  /// Its packet stores what arrives before the run starts here.
  PackedStream inbound;
  /// From the neighbour's memory: where it is mapped, and by RMA.
  CopyList mapped_reads;
  std::vector<TransferDescriptor> rma_reads;
  /// Two-sided.
  std::vector<TransferDescriptor> sends;
  std::vector<TransferDescriptor> receives;
  /// Whether this process's GPU writes to the neighbour's.
  bool has_direct_copies = false;
  /// Whether the neighbour has reads or direct copies.
  bool expects_fin = false;
  bool is_mapped = false;
  std::size_t sent_size = 0;

  [[nodiscard]] bool has_reads() const { return !mapped_reads.empty() || !rma_reads.empty(); }
};

/// Pinned memory that mirrors the device memory of the messages that pass through the host.
class DeviceMirror {
 public:
  explicit DeviceMirror(gpu::StreamPool& streams) : streams_(streams), arena_(streams.runtime) {}

  /// Returns the pinned address. A source is outbound, and a destination inbound.
  [[nodiscard]] std::byte* add_range(Direction direction, int device, std::byte* address,
                                     std::size_t size);

  /// Copies all sources from their devices, or all destinations to theirs, after the program's
  /// work.
  void copy_ranges(Direction direction, void* user_stream);

 private:
  gpu::StreamPool& streams_;
  gpu::PinnedArena arena_;
  gpu::CopyBatch batch_;
  /// By direction and device.
  std::array<std::map<int, std::vector<gpu::Copy>>, 2> copies_;
};

/// The resolved form of a set of messages, at one process.
struct Schedule {
  /// The messages of the process to itself.
  CopyList local_copies;
  std::map<Pid, PeerSchedule> peers;
  /// All that it accesses here.
  std::vector<lpf_memslot_t> slots;
  /// Of the local slots that neighbours read by RMA, by slot.
  std::map<lpf_memslot_t, std::unique_ptr<MemoryHandle>> registrations;
  /// For the slots on GPUs; each is null if no message takes its route.
  std::shared_ptr<DirectCopies> direct_copies;
  std::unique_ptr<DeviceMirror> mirror;
  /// Whether any message is not one of `direct_copies`.
  bool has_host_messages = false;
  /// Of the process's own puts and gets.
  std::size_t message_count = 0;
  std::size_t sent_size = 0;
  std::size_t received_size = 0;
};

}  // namespace lpf
