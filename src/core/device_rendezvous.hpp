#pragma once

#include "core/endpoint.hpp"
#include "core/message_queue.hpp"
#include "core/slot_offer.hpp"
#include "core/staging_pipeline.hpp"

namespace lpf {

/// The part of one superstep's Rendezvous for messages with an end on a GPU.
///
/// The target describes its end of such a message by an *offer* in the CTS. The origin selects a
/// DeviceRoute, and responds with it. This class completes all messages that the transport does not
/// move.
class DeviceRendezvous {
 public:
  static constexpr std::size_t max_offer_size = 128;

  DeviceRendezvous(Endpoint& endpoint, MessageQueue& queue);

  /// Whether the transport must not be given the local end of `request`.
  [[nodiscard]] bool needs_staging(const RendezvousRequest& request, Pid peer) const;

  void append_offer(PacketBuilder& cts, Pid origin, const RendezvousRequest& request);
  void read_offer(FragmentReader& cts, Pid target, std::uint32_t target_window_size,
                  RendezvousRequest& request, Direction direction);

  /// After all CTS packets have been read.
  void start();
  bool test();

  /// This process's bound for the StagingPipeline. A pair uses its smaller one.
  const std::uint32_t window_size;

 private:
  struct Offer {
    std::uint64_t slot_offset : 61;
    std::uint64_t needs_staging : 1;
    /// The target's end is host memory, and it has a GPU on the origin's host.
    std::uint64_t accepts_delegation : 1;
    /// A SlotOffer follows, which describes the slot of this and the next offers.
    std::uint64_t starts_slot : 1;
  };

  static_assert(sizeof(Offer) + sizeof(SlotOffer) <= max_offer_size);

  [[nodiscard]] MappedSlot map_offered_slot(Pid target, const SlotOffer& offer, int local_device);
  void add_direct_copy(RendezvousRequest& request, Direction direction, MappedSlot remote);
  void apply_route(RendezvousRequest& request, Direction direction, DeviceRoute route);
  [[nodiscard]] bool can_delegate(const RendezvousRequest& request) const;
  void send_routes(Pid target);
  /// Calls `read_packet` for each active peer with `is_expected`, once its packet is in `routes_`.
  /// Returns false if the packet of `peer_index` is incomplete.
  bool receive_route_packets(std::size_t& peer_index, bool PeerRendezvous::*is_expected,
                             void (DeviceRendezvous::*read_packet)(Pid));
  template <typename Value>
  Value read_route_value(Pid peer);
  void read_routes(Pid origin);
  /// Of the messages that this process has delegated.
  void read_final_routes(Pid target);
  /// Returns the final route.
  DeviceRoute add_delegated_copy(Pid origin, RendezvousRequest& request, Direction direction);
  void start_pipeline();

  Endpoint& endpoint_;
  MessageQueue& queue_;
  /// The origin and the slot of the last offer that was appended, and the last slot that was read.
  std::pair<Pid, lpf_memslot_t> last_offered_{no_peer, 0};
  MappedSlot mapped_slot_{};
  /// The active peers whose routes and whose final routes are next, and what has arrived of these.
  std::size_t peer_index_ = 0;
  std::size_t final_peer_index_ = 0;
  std::vector<std::byte> routes_;
  std::size_t routes_offset_ = 0;
  std::optional<StagingPipeline> pipeline_;
};

}  // namespace lpf
