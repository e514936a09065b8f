#pragma once

#include <linux/membarrier.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <vector>

#include "support/containers.hpp"
#include "transport/transport.hpp"

namespace lpf {

/// Returns whether the call succeeded. Registering takes milliseconds once a process has several
/// threads, so it is done when the library is loaded.
bool call_membarrier(membarrier_cmd command);

[[nodiscard]] constexpr WaitPolicy get_mailbox_wait_policy(bool is_oversubscribed) {
  return {.spin_count = is_oversubscribed ? 0U : 256U, .has_wakeup = true};
}

/// One process's end of the mailboxes: single cache lines in shared memory. Each process has an
/// *inbox* there, which starts as zeros and may be mapped at different addresses.
///
/// Each pair shares two *ping-pong lines*, whose ownership passes with every message in them. The
/// sender has just read its line, and so need not fetch it; that saves a third of an empty
/// superstep. A sender that owns neither uses a short queue in the peer's inbox, so a receiver
/// polls two lines.
///
/// A message is an inline packet, or announces an *indirect* one that the transport delivers.
///
/// Supersteps cannot overrun a queue. Unsolicited packets can, so from the first on the receiver
/// publishes its count of received messages, and the sender keeps a backlog of what does not fit.
class MailboxEndpoint {
 public:
  static constexpr std::size_t max_inline_size =
      cache_line - sizeof(std::uint64_t) - sizeof(PacketHeader);

  [[nodiscard]] static std::size_t get_inbox_size(Pid nprocs) {
    return get_mailboxes_offset(nprocs) +
           (std::size_t{nprocs} + 15) / 16 * 16 * sizeof(ReceivedCount);
  }

  /// Of the mailboxes for `peer`, in an inbox.
  [[nodiscard]] static std::size_t get_mailboxes_offset(Pid peer) {
    return sizeof(FutexWord) + peer * sizeof(PeerMailboxes);
  }

  [[nodiscard]] static bool fits_inline(const Segment* segments) {
    return segments == nullptr || (segments->next == nullptr && segments->size <= max_inline_size);
  }

  /// Inboxes are `stride` bytes apart. `barrier_command` must reach every sender.
  MailboxEndpoint(std::byte* memory, std::size_t stride, Pid pid, Pid nprocs,
                  membarrier_cmd barrier_command);

  /// Returns false if the packet does not fit.
  bool try_send_inline(Pid peer, PacketHeader header, const Segment* segments,
                       Completion& completion) {
    if (!fits_inline(segments)) return false;
    send_message(peer, header, segments == nullptr ? Bytes{} : segments->bytes(), 0, completion);
    return true;
  }

  void send_indirect(Pid peer, PacketHeader header, Bytes descriptor, Completion& completion) {
    send_message(peer, header, descriptor, indirect_flag, completion);
  }

  /// Returns whether a backlog remains.
  bool progress() { return !backlog_.empty() && send_backlog(); }

  /// Sets `fragment` to the next message, which is valid until the next call. For an indirect
  /// packet, `is_last` is false and `bytes` is the descriptor. Transports pass their caller's
  /// `fragment`, since a copy of it would stall behind the pending store to a ping-pong line.
  bool try_receive(Pid peer, Fragment& fragment);

  /// For the transport: whether an indirect packet from `peer` is partly received. It is here to
  /// share a cache line with the rest of the peer's state.
  [[nodiscard]] bool has_partial_packet(Pid peer) const { return peers_[peer].has_partial_packet; }
  void set_partial_packet(Pid peer, bool value) { peers_[peer].has_partial_packet = value; }

  /// From now on a message from `peer`, or wake_process(), ends or prevents the next sleep().
  void request_wakeup(Pid peer);

  /// Follows request_wakeup(). Returns at once if a message from `peer` has arrived.
  void sleep(Pid peer, std::optional<Clock::duration> timeout);

  void wake_process(Pid pid);

 private:
  static constexpr std::uint64_t indirect_flag = 0x80;

  struct alignas(cache_line) Mailbox {
    /// A sequence tag above one byte, which holds indirect_flag and the payload size.
    std::atomic<std::uint64_t> control;
    PacketHeader header;
    std::array<std::byte, max_inline_size> payload;
  };

  /// What an inbox has for one peer. Prefetchers fetch cache lines in pairs.
  struct PeerMailboxes {
    /// The one that the peer owns first.
    alignas(2 * cache_line) Mailbox ping_pong;
    alignas(2 * cache_line) std::array<Mailbox, Transport::max_outstanding_packets> queue;
  };

  struct alignas(2 * cache_line) FutexWord {
    /// Plus one; 0 while the process needs no wake-up.
    std::atomic<Pid> awaited_pid;
  };

  /// An inbox ends in one for each peer, in whole pairs of cache lines.
  using ReceivedCount = std::atomic<std::uint64_t>;

  struct BackloggedMessage {
    Pid peer;
    PacketHeader header;
    std::uint64_t flags;
    std::size_t size;
    std::array<std::byte, max_inline_size> payload;
    /// Null once it is sent.
    Completion* completion;
  };

  /// Each side uses ping-pong lines in the order in which it acquired them, so the other knows
  /// which is next. A process's *own* line is the one that it owned first.
  struct PeerState {
    std::uint64_t sent_count = 0;
    std::uint64_t received_count = 0;
    /// The number of ping-pong lines that this process owns, minus one.
    std::int8_t line_balance = 0;
    bool sends_in_peer_line = false;
    bool receives_in_own_line = false;
    bool has_partial_packet = false;
    /// Whether an unsolicited packet has been sent, and received.
    bool checks_capacity = false;
    bool publishes_count = false;
    bool has_backlog = false;
  };

  void send_message(Pid peer, PacketHeader header, Bytes payload, std::uint64_t flags,
                    Completion& completion);
  void write_mailbox(Pid peer, PacketHeader header, Bytes payload, std::uint64_t flags);
  [[nodiscard]] bool has_capacity(Pid peer) const;
  [[gnu::cold, gnu::noinline]] void append_to_backlog(Pid peer, PacketHeader header, Bytes payload,
                                                      std::uint64_t flags, Completion& completion);
  [[gnu::cold, gnu::noinline]] bool send_backlog();

  /// The mailbox with the next message from `peer`, or null. Sets `control` to its control word.
  const Mailbox* find_message(Pid peer, std::uint64_t& control) const;

  [[nodiscard]] FutexWord& get_futex_word(Pid pid) const {
    return *reinterpret_cast<FutexWord*>(memory_ + pid * stride_);
  }
  [[nodiscard]] PeerMailboxes& get_mailboxes(Pid receiver, Pid sender) const {
    return reinterpret_cast<PeerMailboxes*>(&get_futex_word(receiver) + 1)[sender];
  }
  [[nodiscard]] ReceivedCount& get_received_count(Pid receiver, Pid sender) const {
    return reinterpret_cast<ReceivedCount*>(&get_mailboxes(receiver, nprocs_))[sender];
  }
  [[nodiscard]] Mailbox& get_ping_pong_line(Pid peer, bool is_own) const {
    return (is_own ? get_mailboxes(peer, pid_) : get_mailboxes(pid_, peer)).ping_pong;
  }

  std::byte* const memory_;
  const std::size_t stride_;
  const Pid pid_;
  const Pid nprocs_;
  const membarrier_cmd barrier_command_;
  /// Padded at each end, which keeps other threads' data off its cache lines.
  ZeroedArray<PeerState> padded_peers_;
  PeerState* const peers_;
  bool has_requested_wakeup_ = false;
  /// Whether the membarrier after the last request for a wake-up succeeded.
  bool is_fenced_ = false;
  std::vector<BackloggedMessage> backlog_;
  /// A copy, since a ping-pong line may carry the next send while the fragment is in use.
  alignas(16) std::array<std::byte, max_inline_size> received_payload_{};
};

}  // namespace lpf
