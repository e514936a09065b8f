#pragma once

#include "core/observer.hpp"
#include "core/schedule.hpp"
#include "core/side_channel.hpp"

namespace lpf {

/// Turns the recorded messages of all processes into their schedules, in three exchanges:
///
/// 1. Origins send their puts, so that each process knows all writes to its memory.
/// 2. It resolves their overlaps, and requests what remains from the owners of the sources. It
///    offers them the destinations on its GPU.
/// 3. These select a route for each request, and respond with the addresses to read from.
///
/// The exchanges have their own queue, so the program's queued messages stay where they are.
class ScheduleBuilder final : public FragmentHandler {
 public:
  static constexpr unsigned exchange_count = 3;

  ScheduleBuilder(MessageQueue& program_queue, const Exchange& exchange,
                  std::vector<Message> messages, AccessVisitor visit_access);

  /// Step i precedes exchange i, and the last step completes the schedule. Throws if a message is
  /// invalid.
  void run_step(unsigned index);

  void handle_fragment(Pid origin, Bytes fragment) override {
    channel_.try_receive_fragment(origin, fragment);
  }

  /// A write to local memory.
  struct Write {
    std::byte* destination;
    std::size_t size;
    lpf_memslot_t destination_slot;
    lpf_memslot_t source_slot;
    std::size_t source_offset;
    Pid source;
  };

  MessageQueue exchange_queue;
  Schedule schedule;

 private:
  struct Request;
  struct DestinationOffer;

  void send_puts();
  void request_reads();
  void send_requests();
  template <typename Visit>
  static void for_each_request(Bytes bytes, Visit&& visit);
  void select_routes();
  void select_routes(Pid reader, Bytes request_bytes);
  void finish_schedule();
  void add_inbound(std::span<const Write> writes, Bytes routes);

  /// Throws unless the range is valid. `call` and `origin` are for the error message.
  Slot& access_slot(Access access, lpf_memslot_t handle, std::size_t offset, std::size_t size,
                    const char* call, Pid origin);
  /// `address`, or its pinned mirror if the slot is on a GPU.
  std::byte* get_host_address(Direction direction, const Slot& slot, std::byte* address,
                              std::size_t size);
  /// Null unless messages of `slot` may be direct copies.
  DirectCopies* find_direct_copies(const Slot& slot);
  /// Returns whether this process's GPU can write the request to its offered destination.
  bool try_add_direct_copy(Pid reader, const Request& request, const DestinationOffer& offer,
                           std::size_t request_count);
  RemoteDescriptor get_remote_descriptor(Pid reader, Slot& slot, Bytes part);

  template <typename Item>
  void send_item(Pid peer, const Item& item) {
    write_unaligned(channel_.has_capacity(peer, sizeof item)
                        ? channel_.advance_cursor(peer, sizeof item)
                        : channel_.append_bytes(peer, sizeof item),
                    item);
  }

  MessageQueue& queue_;
  const Pid pid_;
  std::vector<Message> messages_;
  AccessVisitor visit_access_;
  SideChannel channel_;
  /// Disjoint and ordered by their source's pid, after request_reads().
  std::vector<Write> writes_;
  /// Peers open its events until the last exchange, even if this process has dropped the schedule.
  std::shared_ptr<DirectCopies> direct_copies_;
};

/// Cuts `writes` until they are disjoint. Where they overlap, the later one wins. O(m log m).
void resolve_overlaps(std::vector<ScheduleBuilder::Write>& writes);

}  // namespace lpf
