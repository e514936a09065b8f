#pragma once

#include "engines/shm/mailbox.hpp"
#include "support/serialize.hpp"

namespace lpf {

/// Packets that their receiver reads in the sender's memory. A mailbox carries the address.
///
/// `translate(const void* address, size)` returns the receiver's address of the sender's bytes.
class InPlacePackets {
 public:
  InPlacePackets(MailboxEndpoint& mailboxes, Pid nprocs)
      : mailboxes_(mailboxes), cursors_(nprocs) {}

  void send_packet(Pid peer, PacketHeader header, const Segment* segments, Completion& completion) {
    const Descriptor first{segments->bytes(), segments->next};
    mailboxes_.send_indirect(peer, header, std::as_bytes(std::span(&first, 1)), completion);
  }

  /// Replaces the announcement in `fragment` by the packet's first fragment.
  void read_first_fragment(Pid peer, Fragment& fragment, auto&& translate) {
    const std::byte* announcement = fragment.bytes.data();
    read_fragment(peer, fragment, read_unaligned<Descriptor>(announcement), translate);
  }

  [[nodiscard]] bool has_next_fragment(Pid peer) { return cursors_[peer].segment != nullptr; }

  void read_next_fragment(Pid peer, Fragment& fragment, auto&& translate) {
    const auto [address, header] = std::exchange(cursors_[peer], {});
    const auto& segment = *static_cast<const Segment*>(translate(address, sizeof(Segment)));
    fragment.header = header;
    const Bytes bytes(reinterpret_cast<const std::byte*>(address + 1), segment.size);
    read_fragment(peer, fragment, {bytes, segment.next}, translate);
  }

 private:
  /// A segment, in the sender's addresses. Reading the first Segment would add a cache miss.
  struct Descriptor {
    Bytes bytes;
    const Segment* next;
  };

  /// The position in a partly received packet.
  struct Cursor {
    const Segment* segment;
    PacketHeader header;
  };

  void read_fragment(Pid peer, Fragment& fragment, const Descriptor& descriptor, auto&& translate) {
    const auto [bytes, next] = descriptor;
    fragment.bytes = {static_cast<const std::byte*>(translate(bytes.data(), bytes.size())),
                      bytes.size()};
    fragment.is_last = next == nullptr;
    mailboxes_.set_partial_packet(peer, next != nullptr);
    if (next != nullptr) cursors_[peer] = {next, fragment.header};
  }

  MailboxEndpoint& mailboxes_;
  ZeroedArray<Cursor> cursors_;
};

}  // namespace lpf
