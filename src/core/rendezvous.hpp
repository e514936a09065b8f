#pragma once

#include <memory>

#include "core/endpoint.hpp"
#include "core/message_queue.hpp"

namespace lpf {

class DeviceRendezvous;

struct SuperstepErrors {
  /// This process is the target of an invalid record.
  bool is_rejecting = false;
  bool has_received_nak = false;

  [[nodiscard]] bool has_error() const { return is_rejecting || has_received_nak; }
  void record_nak(Pid source);
};

/// Sets each `trim_offset` so that the remaining ranges are disjoint, and may be written at the
/// same time. The result is that of applying whole messages from the highest address to the lowest.
/// Reorders `writes`; O(m log m).
void trim_overlaps(std::span<RendezvousRequest*> writes);

/// The rendezvous protocol of a superstep, which moves messages between user buffers:
///
/// 1. The origin's RTS travels in the exchange.
/// 2. Each process trims the overlapping writes to its own memory, and sends a CTS.
/// 3. The origin moves the bytes by RMA and sends a FIN, or both ends do a two-sided transfer.
///
/// If the target of a put has its source mapped, the RTS has the source address. The target then
/// *pulls* the bytes and sends the FIN, and there is no CTS.
class Rendezvous {
 public:
  Rendezvous(Endpoint& endpoint, MessageQueue& queue);
  ~Rendezvous();

  /// During the exchange. `slot` is null if the record is invalid.
  void handle_rts(Pid origin, const wire::Record& rts, Slot* slot, std::size_t offset);

  void start(SuperstepErrors& errors);
  bool test();

 private:
  enum class State { cts, device_routes, transfers, fin };

  void resolve_conflicts();
  void send_cts(Pid pid, PeerState& peer);
  bool receive_cts();
  void read_cts_fragment(Pid pid, PeerState& peer, const Fragment& fragment);
  void start_transfers(Pid pid, Direction direction);
  void send_fins();
  bool receive_fins();
  DeviceRendezvous& get_device_rendezvous();

  Endpoint& endpoint_;
  MessageQueue& queue_;
  SuperstepErrors* errors_ = nullptr;
  State state_ = State::cts;
  /// The active peer whose packet is next.
  std::size_t peer_index_ = 0;
  /// The requests for which the CTS that is arriving has had no entry yet, in their order.
  std::array<RequestList, 3> requests_awaiting_cts_;
  bool is_cts_partial_ = false;
  /// Null unless a message of this superstep has an end on a GPU.
  std::unique_ptr<DeviceRendezvous> device_rendezvous_;
};

}  // namespace lpf
