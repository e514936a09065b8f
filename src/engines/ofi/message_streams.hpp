#pragma once

#include <functional>
#include <list>
#include <vector>

#include "transport/transport.hpp"

namespace lpf::ofi {

/// Positions count the payload bytes from one process to another, modulo 2^32.
using StreamPosition = std::uint32_t;

/// Starts every message. One without a payload only returns credits.
struct MessageHeader {
  /// The job's secret.
  std::uint64_t token;
  Pid source;
  /// Of the payload's first byte.
  StreamPosition position;
  /// Up to which the source has consumed the opposite stream.
  StreamPosition consumed_position;
  std::uint32_t padding;
};

inline constexpr std::size_t max_fragment_size = 128 * kibibyte;
inline constexpr std::size_t max_payload_size = sizeof(FragmentHeader) + max_fragment_size;
inline constexpr std::size_t max_message_size = sizeof(MessageHeader) + max_payload_size;

/// Ordering and flow control for the messages to and from each peer. It does no I/O.
///
/// FI_ORDER_SAS would not replace the positions: it orders the matching of receives, but not their
/// completions (fi_endpoint(3), comp_order).
class MessageStreams {
 public:
  /// The most unconsumed bytes of one stream. Credits are piggybacked, or sent alone once half a
  /// window is due, so the sender has capacity for a full message when its stream is drained.
  static constexpr std::size_t window_size = 4 * max_payload_size;

  /// Further messages are copied, so that peers that are not polled cannot use up the receives.
  static constexpr std::size_t max_retained_count = 12;

  /// Takes the start of a retained message that has been consumed.
  using BufferReleaser = std::function<void(const std::byte*)>;

  MessageStreams(Pid pid, Pid nprocs, std::uint64_t token, BufferReleaser release_buffer);

  /// Whether a message of any size may be sent to `peer`.
  [[nodiscard]] bool has_credits(Pid peer) const {
    const PeerStreams& streams = peers_[peer];
    return streams.sent_position - streams.credited_position + max_payload_size <= window_size;
  }

  /// Counts the message as sent.
  [[nodiscard]] MessageHeader make_header(Pid peer, std::size_t payload_size);

  /// A peer that needs a message for its credits, or no_peer.
  [[nodiscard]] Pid find_peer_awaiting_credits();

  /// Drops a message that is not from the job. Returns whether it retains the buffer.
  [[nodiscard]] bool accept_message(Bytes message);

  /// The unconsumed bytes of the next message from `peer`; empty if it has not arrived.
  [[nodiscard]] Bytes peek_bytes(Pid peer) const;

  /// The bytes stay valid until release_consumed().
  void consume_bytes(Pid peer, std::size_t size);
  void release_consumed();

 private:
  struct Message {
    StreamPosition position = 0;
    Bytes unconsumed;
    /// Null if the payload is in `copy`.
    const std::byte* retained_buffer = nullptr;
    std::vector<std::byte> copy;
  };

  struct PeerStreams {
    StreamPosition sent_position = 0;
    StreamPosition credited_position = 0;
    StreamPosition consumed_position = 0;
    StreamPosition returned_position = 0;
    /// Sorted by position.
    std::list<Message> messages;

    [[nodiscard]] bool is_awaiting_credits() const {
      return consumed_position - returned_position >= window_size / 2;
    }
  };

  Pid pid_;
  std::uint64_t token_;
  BufferReleaser release_buffer_;
  std::vector<PeerStreams> peers_;
  /// Includes every peer that is awaiting credits.
  std::vector<Pid> credit_candidates_;
  /// Nodes move between the lists, so the steady state allocates nothing.
  std::list<Message> consumed_messages_;
  std::list<Message> free_messages_{max_retained_count};
  std::size_t retained_count_ = 0;
};

}  // namespace lpf::ofi
