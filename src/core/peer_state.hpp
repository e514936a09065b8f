#pragma once

#include <lpf/core.h>

#include <array>
#include <cstdint>

#include "core/packet_builder.hpp"
#include "core/slot_table.hpp"

namespace lpf {

/// How a rendezvous message with an end on a GPU moves. The origin selects it.
enum class DeviceRoute : std::uint8_t {
  none,       ///< Both ends are in host memory.
  completed,  ///< A GPU has copied the message, or nothing is left of it.
  delegated,  ///< The target tries to map the origin's end, and responds with the final route.
  transport,
  staged,
};

/// The local end of a rendezvous message.
struct RendezvousRequest : TransferDescriptor {
  /// How many leading bytes need not move, because another message overwrites them or they have
  /// been moved already.
  std::size_t trim_offset;
  lpf_memslot_t local_slot;
  /// As the origin gave it.
  std::size_t target_offset;
  /// In a RemoteKeyCache.
  std::uint8_t key_index;
  DeviceRoute route;
  int device;

  [[nodiscard]] bool is_complete() const { return trim_offset == size; }
  void mark_complete() { trim_offset = size; }
};

/// A linked list of requests in an arena.
class RequestList {
 public:
  struct Iterator {
    RendezvousRequest& operator*() const { return static_cast<RendezvousRequest&>(*node); }
    void operator++() { node = node->next; }
    bool operator==(const Iterator&) const = default;

    TransferDescriptor* node;
  };

  [[nodiscard]] bool empty() const { return first_ == nullptr; }
  [[nodiscard]] Iterator begin() const { return {first_}; }
  [[nodiscard]] static Iterator end() { return {nullptr}; }

  void push_back(RendezvousRequest& request) {
    request.next = nullptr;
    (empty() ? first_ : last_->next) = &request;
    last_ = &request;
  }

  RendezvousRequest& pop_front() {
    return static_cast<RendezvousRequest&>(*std::exchange(first_, first_->next));
  }

 private:
  TransferDescriptor* first_ = nullptr;
  TransferDescriptor* last_ = nullptr;
};

/// The descriptors, for offset 0, that one process has last sent another; direct-mapped by slot.
/// The target keeps a copy of the origin's cache, and sends a descriptor only if it differs. So no
/// entry is ever invalidated.
struct RemoteKeyCache {
  static constexpr std::size_t size = 4;

  [[nodiscard]] static std::uint8_t get_index(lpf_memslot_t global_slot) {
    return SlotTable::get_index(global_slot) / 2 % size;
  }

  std::array<RemoteDescriptor, size> entries;
};

/// The rendezvous messages between this process and one peer in a superstep.
struct PeerRendezvous {
  RequestList origin_puts;
  RequestList origin_gets;
  RequestList target_puts;
  RequestList target_gets;
  /// Puts whose RTS has the source address. They need no CTS, and the origin keeps no request.
  RequestList pulled_puts;
  bool must_send_cts = false;
  bool expects_cts = false;
  bool expects_pause = false;
  /// This process accesses the peer's memory by RMA.
  bool must_send_fin = false;
  /// The peer accesses local memory by RMA.
  bool expects_fin = false;
  /// Whether an RTS has come for a pulled put, valid or not.
  bool must_pull = false;

  // See DeviceRendezvous.
  bool must_send_routes = false;
  bool expects_routes = false;
  bool expects_final_routes = false;
  std::uint32_t staging_window_size = 0;
};

/// All that this process keeps for one peer. It starts as zero bytes.
struct alignas(cache_line) PeerState {
  PacketBuilder send_buffer;
  /// Of the last select_slot record.
  lpf_memslot_t selected_slot = 0;
  /// Of the messages above always_eager_size in the send buffer, gets included.
  std::uint32_t eager_byte_count = 0;
  /// Messages up to this size are eager wherever they lie; 0 before the first message.
  std::uint32_t eager_threshold = 0;
  bool is_active = false;
  bool is_in_same_process = false;
  bool has_shared_heap = false;
  bool must_send_get_response = false;
  bool has_rendezvous = false;
  /// A PendingGet for each eager get.
  PacketBuilder pending_gets;
  PacketBuilder get_response;
  PeerRendezvous rendezvous;
  RemoteKeyCache sent_keys{};
  RemoteKeyCache received_keys{};

  /// Ends a superstep. Assigning larger parts would compile to a string store, and cost 10 ns.
  void clear() {
    if (has_rendezvous) rendezvous = {};
    send_buffer = {};
    pending_gets = {};
    get_response = {};
    selected_slot = eager_byte_count = 0;
    is_active = must_send_get_response = has_rendezvous = false;
  }
};

/// What the origin of an eager get keeps until the response arrives.
struct [[gnu::packed]] PendingGet {
  std::byte* destination;
  std::uint16_t size_minus_one;
};

}  // namespace lpf
