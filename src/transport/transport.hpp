#pragma once

#include <cassert>
#include <compare>
#include <cstring>
#include <memory>
#include <stdexcept>

#include "support/backoff.hpp"
#include "support/types.hpp"

// A transport moves two kinds of data between the processes of a section:
//
// - A *packet* is a header and a chain of segments. It arrives as one *fragment* per segment.
// - A *transfer* moves bytes between two user buffers, either by RMA or two-sided.
//
// It reports its capabilities, and the core selects the protocol.

namespace lpf {

class SharedHeap;

/// Transports deliver it unchanged. core/wire_format.hpp defines the values.
struct alignas(8) PacketHeader {
  /// From this opcode on a packet is *unsolicited*: it belongs to no round of a superstep.
  static constexpr std::uint8_t min_unsolicited_opcode = 16;

  std::uint32_t immediate;
  /// Of at most FragmentHeader::opcode_bits.
  std::uint8_t opcode;
  std::uint8_t context_id;

  [[nodiscard]] bool is_unsolicited() const { return opcode >= min_unsolicited_opcode; }
  bool operator==(const PacketHeader&) const = default;
};

struct Fragment {
  Bytes bytes;
  PacketHeader header;
  bool is_last;
};

/// Precedes each fragment between address spaces. With a second word, an empty superstep on Open
/// MPI takes 13% longer, and 8-byte puts straddle cache lines.
struct FragmentHeader {
  static constexpr unsigned opcode_bits = 5;
  static constexpr unsigned size_bits = 18;

  std::uint32_t immediate;
  std::uint32_t opcode : opcode_bits;
  std::uint32_t context_id : 8;
  std::uint32_t is_last : 1;
  std::uint32_t size : size_bits;

  [[nodiscard]] Fragment make_fragment(const std::byte* bytes) const {
    return {{bytes, size},
            {immediate, static_cast<std::uint8_t>(opcode), static_cast<std::uint8_t>(context_id)},
            is_last != 0};
  }
};

/// A part of an outgoing packet. Its bytes follow it in memory.
struct Segment {
  Segment* next = nullptr;
  std::size_t size = 0;
  FragmentHeader wire_header{};

  [[nodiscard]] std::byte* data() { return reinterpret_cast<std::byte*>(this + 1); }
  [[nodiscard]] Bytes bytes() const { return {reinterpret_cast<const std::byte*>(this + 1), size}; }

  /// Returns a FragmentHeader and the bytes as one contiguous buffer.
  Bytes prepend_header(PacketHeader header) {
    assert(header.opcode < 1U << FragmentHeader::opcode_bits &&
           size < 1U << FragmentHeader::size_bits);
    wire_header = {header.immediate, header.opcode, header.context_id, next == nullptr ? 1U : 0U,
                   static_cast<std::uint32_t>(size)};
    return {reinterpret_cast<const std::byte*>(&wire_header), sizeof wire_header + size};
  }
};

enum class PollResult {
  empty,
  in_progress,  ///< Data is arriving, and needs this process to keep polling.
  received,
};

/// Counts incomplete operations. A transport adds those that it cannot complete during the call.
class Completion {
 public:
  void add_operation() { ++pending_count_; }
  void finish_operation() {
    assert(pending_count_ > 0);
    --pending_count_;
  }
  [[nodiscard]] bool is_done() const { return pending_count_ == 0; }

 private:
  std::size_t pending_count_ = 0;
};

/// What a peer needs for RMA. The address of byte i of the range is `address + i`.
struct RemoteDescriptor {
  std::uint64_t address = 0;
  std::uint64_t key = 0;

  [[nodiscard]] static RemoteDescriptor from_pointer(const std::byte* pointer) {
    return {.address = reinterpret_cast<std::uintptr_t>(pointer)};
  }
  [[nodiscard]] bool is_rma_accessible() const { return address != 0; }
  bool operator==(const RemoteDescriptor&) const = default;
};

/// What a transport may do with the memory of one GPU, which the CPU must not access.
class DeviceAccess {
 public:
  /// To or from the device; synchronous.
  virtual void copy_bytes(std::byte* destination, Bytes source) = 0;

  /// A new dma-buf for whole pages, and their offset in it; a negative descriptor if there is none.
  virtual std::pair<int, std::uint64_t> export_pages(Bytes pages) = 0;

 protected:
  ~DeviceAccess() = default;
};

/// The memory of a slot.
struct MemoryRange {
  std::span<std::byte> bytes;
  /// Whether peers may access it by RMA.
  bool is_global;
  /// Null for host memory.
  DeviceAccess* device;
};

/// A transport's registration state for a slot. It is destroyed with the slot.
struct MemoryHandle {
  explicit MemoryHandle(const MemoryRange& registered_range) : range(registered_range) {}
  virtual ~MemoryHandle() = default;

  const MemoryRange range;
};

/// The local end of a transfer, in a linked list.
struct TransferDescriptor {
  TransferDescriptor* next;
  std::byte* local;
  std::size_t size;      ///< Never 0 when a transport sees it.
  MemoryHandle* memory;  ///< Of `local`; may be null for host memory.
  RemoteDescriptor remote;
};

enum class Direction { inbound, outbound };

/// Executes RMA transfers, in order, whose remote ends are in the caller's address space.
inline void copy_in_address_space(Direction direction, const TransferDescriptor* transfer) {
  for (; transfer != nullptr; transfer = transfer->next) {
    void* remote = reinterpret_cast<void*>(transfer->remote.address);
    direction == Direction::inbound ? std::memmove(transfer->local, remote, transfer->size)
                                    : std::memmove(remote, transfer->local, transfer->size);
  }
}

/// Splits a list of transfers into chunks.
class TransferCursor {
 public:
  explicit TransferCursor(const TransferDescriptor* transfers = nullptr) : transfer_(transfers) {}

  [[nodiscard]] bool is_at_end() const { return transfer_ == nullptr; }
  [[nodiscard]] const TransferDescriptor& get_transfer() const { return *transfer_; }

  /// Advances by at most `max_size` bytes of the current transfer, and returns these.
  TransferDescriptor take_chunk(std::size_t max_size) {
    const auto& [next, local, size, memory, remote] = *transfer_;
    const TransferDescriptor chunk{nullptr,
                                   local + offset_,
                                   std::min(size - offset_, max_size),
                                   memory,
                                   {remote.address + offset_, remote.key}};
    offset_ += chunk.size;
    if (offset_ == size) *this = TransferCursor(next);
    return chunk;
  }

 private:
  const TransferDescriptor* transfer_;
  std::size_t offset_ = 0;
};

/// Copies between a bounce buffer and memory that `handle` describes, which may be on a GPU.
inline void copy_bounce_buffer(const MemoryHandle* handle, std::byte* destination, Bytes source) {
  if (handle != nullptr && handle->range.device != nullptr) {
    handle->range.device->copy_bytes(destination, source);
  } else {
    std::memcpy(destination, source.data(), source.size());
  }
}

enum class Locality { same_process, same_host, remote_host };

/// Where a process runs. Traffic costs more between cache domains, and most between hosts.
struct TopologyLocation {
  Pid host = 0;
  Pid domain = 0;

  auto operator<=>(const TopologyLocation&) const = default;
};

/// The capabilities of a transport for one peer.
struct PeerAttributes {
  /// The largest message that is faster copied through a packet than transferred.
  std::size_t eager_threshold;
  /// As far as the transport knows; equal on both processes.
  Locality locality = Locality::remote_host;
  /// Equal on all processes.
  TopologyLocation location = {};
  /// Whether each of the two has the other's SharedHeap mapped.
  bool has_shared_heap = false;
};

/// Equal on all processes.
struct TransportLimits {
  /// Bounds every eager_threshold; at most 64 KiB.
  std::size_t max_eager_size;
  /// At least twice max_eager_size, and at most 128 KiB.
  std::size_t max_fragment_size;
  /// Among up to this many processes or groups across a network, each sends to every other in an
  /// exchange.
  Pid max_direct_peer_count = 32;
  /// Of the relay rounds among more. Among 4,096 processes this gives 4 rounds of 7 messages.
  Pid max_radix = 8;
};

struct WaitPolicy {
  /// See Backoff::wait_until.
  unsigned spin_count;
  /// Whether the peer's packet ends wait_for_event(), and needs no polling to be sent.
  bool has_wakeup = false;
};

/// The awaited peer of a process that waits for a Completion.
inline constexpr Pid no_peer = ~Pid{0};

/// The connection of one process to the others. One thread at a time uses it. Only
/// get_attributes() takes its own pid as a peer.
///
/// Only wait_for_event() blocks. An operation starts no later than the next poll() or progress(),
/// and advances during these. Any exception other than PeerFailureError ends the job.
class Transport : public ProgressSource {
 public:
  /// The most packets from one process to another that are sent and not yet received. After an
  /// unsolicited one to that peer there is no limit, and further sends may complete late.
  static constexpr unsigned max_outstanding_packets = 8;

  Transport(Pid local_pid, Pid process_count, const TransportLimits& transport_limits)
      : pid(local_pid), nprocs(process_count), limits(transport_limits) {}
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  [[nodiscard]] virtual PeerAttributes get_attributes(Pid peer) const = 0;

  /// Packets to one peer arrive in order; null `segments` arrive as one empty fragment. The
  /// operation is complete when it no longer needs this process. The peer may read `segments` in
  /// place, so they stay unchanged until it is also known to have received them.
  virtual void send_packet(Pid peer, PacketHeader header, Segment* segments,
                           Completion& completion) = 0;

  /// Sets `fragment` to the next one from `peer`, if it has arrived. Peers may be polled in any
  /// order. Its bytes are valid until the next poll() or start of a transfer.
  virtual PollResult poll(Pid peer, Fragment& fragment) = 0;

  /// Null unless a peer has it mapped. It lasts as long as the transport.
  [[nodiscard]] virtual SharedHeap* get_shared_heap() { return nullptr; }

  /// The local address of `size` bytes at `address` of `peer`, which is in the same process or has
  /// them in its SharedHeap. Throws if they are outside that heap.
  [[nodiscard]] virtual std::byte* map_remote_range(Pid /*peer*/, std::uintptr_t address,
                                                    std::size_t /*size*/) {
    return reinterpret_cast<std::byte*>(address);
  }

  /// Called when a slot first carries a rendezvous message. It must not access the memory, which
  /// may be read-only or partly unmapped. A transport that returns null for device memory is never
  /// given an address in it.
  virtual std::unique_ptr<MemoryHandle> register_memory(const MemoryRange& /*range*/) {
    return nullptr;
  }

  /// Allows `peer` to `access` a part of a global slot by RMA, if that is possible and faster.
  virtual RemoteDescriptor get_remote_descriptor(Pid /*peer*/, MemoryHandle* /*memory*/,
                                                 Bytes /*part*/, Access /*access*/) {
    return {};
  }

  /// Reads or writes memory of `peer`, which only has to progress. A packet that is sent after the
  /// completion arrives after the written bytes. `transfers` stay valid until then. Any address of
  /// a peer in the same process is a descriptor, and so is one in a mapped SharedHeap. Such
  /// transfers are copied in order during the call.
  virtual void start_rma(Pid /*peer*/, Direction /*direction*/,
                         const TransferDescriptor* /*transfers*/, Completion& /*completion*/) {
    assert(false && "the transport has given out no remote descriptor");
  }

  /// Sends or receives; `peer` makes the opposite call with a list of the same sizes. The receiver
  /// calls it after it has received the sender's earlier packets, and before it polls for later
  /// ones. Not used for a peer in the same process.
  virtual void start_two_sided(Pid /*peer*/, Direction /*direction*/,
                               const TransferDescriptor* /*transfers*/,
                               Completion& /*completion*/) {
    assert(false && "the transport has given out a remote descriptor for every transfer");
  }

  /// `peer` may be no_peer in these two.
  [[nodiscard]] virtual WaitPolicy get_wait_policy(Pid peer) const = 0;

  /// Sleeps until a packet from `peer` or a completion may have arrived, or a limit has passed.
  virtual void wait_for_event(Pid /*peer*/, const Backoff::SleepLimits& sleep_limits) {
    std::this_thread::sleep_for(sleep_limits.backoff);
  }

  /// Called by the thread that is going to use the transport.
  virtual void attach_thread() {}

  /// Collective, after a barrier that follows all traffic. Releases what the destructor cannot,
  /// since that must not wait for other processes.
  virtual void close() {}

  /// Cancels all operations. Afterwards neither it nor a peer accesses the program's memory, and
  /// only the destructor is called.
  virtual void abort() {}

  const Pid pid;
  const Pid nprocs;
  const TransportLimits limits;
};

}  // namespace lpf
