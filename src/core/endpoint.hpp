#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "core/wire_format.hpp"
#include "transport/transport.hpp"

namespace lpf {

/// A protocol that runs concurrently with the supersteps, on unsolicited packets. It sends only
/// outside a superstep and during an exchange, so that the later states have exclusive use of the
/// streams.
class PacketHandler {
 public:
  /// It must not send.
  virtual void handle_packet(Pid peer, const Fragment& fragment) = 0;

  /// While another protocol waits. Returns whether it has incomplete work.
  virtual bool progress() = 0;

 protected:
  ~PacketHandler() = default;
};

class PlanHandler : public PacketHandler {
 public:
  /// In a long wait for the exchange with this number.
  virtual void handle_stall(std::uint64_t exchange) = 0;

  /// Whether `peer` may send unsolicited packets; equal on both processes.
  [[nodiscard]] virtual bool is_listening_to(Pid peer) const = 0;

 protected:
  ~PlanHandler() = default;
};

/// A context's access to its transport. It adds and checks packet headers, loops back packets to
/// the process itself, separates unsolicited packets from the others, and waits.
///
/// The protocol's state machines have a test() that returns false when poll() or is_flushed() has
/// found nothing. wait_until() then waits for that one event.
class Endpoint {
 public:
  Endpoint(Transport& context_transport, std::uint8_t id)
      : transport(context_transport),
        pid(transport.pid),
        nprocs(transport.nprocs),
        context_id(id) {}

  void send_packet(Pid peer, PacketOpcode opcode, Segment* segments, std::uint32_t immediate = 0) {
    const PacketHeader header{immediate, static_cast<std::uint8_t>(opcode), context_id};
    if (peer != pid) [[likely]]
      return transport.send_packet(peer, header, segments, completion);
    assert(!loopback_header_ && "the previous packet to this process has not been received");
    loopback_header_ = header;
    loopback_segments_ = segments;
  }

  /// To another process. It counts towards `operations`, not towards is_flushed().
  void send_unsolicited(Pid peer, PacketOpcode opcode, Segment* segments, std::uint32_t immediate,
                        Completion& operations) {
    transport.send_packet(peer, {immediate, static_cast<std::uint8_t>(opcode), context_id},
                          segments, operations);
  }

  /// Receives one fragment from `peer`, for a PacketHandler or else for a later poll().
  PollResult poll_unsolicited(Pid peer) {
    Fragment fragment;
    const PollResult result = transport.poll(peer, fragment);
    if (result != PollResult::received) return result;
    fragment.header.is_unsolicited() ? dispatch_unsolicited(peer, fragment)
                                     : defer_fragment(peer, fragment);
    return result;
  }

  /// Whether `peer` may send unsolicited packets; equal on both processes.
  [[nodiscard]] bool is_listening_to(Pid peer) const {
    return async_handler != nullptr ||
           (plan_handler != nullptr && plan_handler->is_listening_to(peer));
  }

  /// A received fragment cannot be returned to the transport. So this holds memory that is released
  /// if the copy of one finds no other. Returns whether it does.
  bool reserve_deferral() noexcept;

  [[nodiscard]] bool has_deferred_fragment(Pid peer) const {
    return !deferred_fragments_.empty() && deferred_fragments_.contains(peer);
  }

  /// The next fragment from `peer`, which must have `opcode` or be a NAK; null if none has arrived.
  /// `hint` is for the wait that follows then.
  [[gnu::always_inline]] const Fragment* poll(Pid peer, PacketOpcode opcode,
                                              WaitHint hint = WaitHint::short_wait) {
    assert(!has_fragment_ || peer == get_awaited_pid());
    for (;; dispatch_unexpected(peer, opcode)) {
      if (!std::exchange(has_fragment_, false)) {
        const PollResult result = peer != pid ? poll_peer(peer) : poll_loopback();
        if (result != PollResult::received) {
          set_awaited_pid(peer);
          awaited_opcode_ = opcode;
          awaits_completion_ = false;
          is_arriving_ = result == PollResult::in_progress;
          hint_ = fragment_.is_last ? hint : WaitHint::short_wait;
          return nullptr;
        }
      }
      if (fragment_.header.context_id == context_id &&
          (has_opcode(fragment_, opcode) || is_nak(fragment_))) [[likely]]
        return &fragment_;
    }
  }

  [[nodiscard]] static bool is_nak(const Fragment& fragment) {
    return has_opcode(fragment, PacketOpcode::nak);
  }

  /// Whether all sends and transfers are complete.
  [[nodiscard]] bool is_flushed() {
    if (!completion.is_done()) transport.progress();
    awaits_completion_ = true;
    return completion.is_done();
  }

  template <typename Test>
  [[gnu::always_inline]] void wait_until(Test&& test) {
    while (!test()) wait_for_event();
    assert(!has_fragment_);
  }

  void flush() {
    wait_until([this] { return is_flushed(); });
  }

  /// For any thread: the process that was last waited for.
  [[nodiscard]] Pid get_awaited_pid() const { return awaited_pid_.load(std::memory_order_relaxed); }
  void set_awaited_pid(Pid peer) { awaited_pid_.store(peer, std::memory_order_relaxed); }

  Transport& transport;
  const Pid pid;
  const Pid nprocs;
  /// The nesting depth on the transport, modulo 256. It only detects protocol errors.
  const std::uint8_t context_id;
  /// Of all operations of the supersteps.
  Completion completion;
  /// How many exchanges have started.
  std::uint64_t exchange_count = 0;
  PlanHandler* plan_handler = nullptr;
  /// With one, a barrier of its own precedes each exchange and progresses the plans.
  PacketHandler* async_handler = nullptr;

 private:
  [[nodiscard]] static bool has_opcode(const Fragment& fragment, PacketOpcode opcode) {
    return fragment.header.opcode == static_cast<std::uint8_t>(opcode);
  }

  /// A copy of a fragment that preceded an unsolicited one.
  struct DeferredFragment {
    std::vector<std::byte> bytes;
    PacketHeader header{};
    bool is_last = false;
  };

  [[gnu::always_inline]] PollResult poll_peer(Pid peer) {
    if (deferred_fragments_.empty()) [[likely]]
      return transport.poll(peer, fragment_);
    return poll_deferred(peer);
  }

  PollResult poll_loopback();
  PollResult poll_deferred(Pid peer);
  void defer_fragment(Pid peer, const Fragment& fragment);
  void dispatch_unsolicited(Pid peer, const Fragment& fragment);
  /// Throws unless `fragment_` is unsolicited.
  void dispatch_unexpected(Pid peer, PacketOpcode expected_opcode);
  void wait_for_event();
  void sleep_in_exchange(Pid peer, Backoff::SleepLimits limits, bool is_handler_busy);

  Fragment fragment_{{}, {}, true};
  /// wait_for_event() has received `fragment_`, and poll() has not returned it yet.
  bool has_fragment_ = false;
  bool awaits_completion_ = false;
  bool is_arriving_ = false;
  PacketOpcode awaited_opcode_{};
  WaitHint hint_ = WaitHint::unbounded;
  std::atomic<Pid> awaited_pid_ = 0;
  Backoff backoff_;
  std::optional<PacketHeader> loopback_header_;
  const Segment* loopback_segments_ = nullptr;
  /// By sender; no entry is empty.
  std::map<Pid, std::deque<DeferredFragment>> deferred_fragments_;
  std::unique_ptr<std::byte[]> deferral_reserve_;
  /// The bytes of `fragment_`, if it was deferred.
  std::vector<std::byte> deferred_bytes_;
};

}  // namespace lpf
