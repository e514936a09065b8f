#include "engines/shm/shm_transport.hpp"

namespace lpf::shm {
namespace {

[[gnu::constructor]] void register_for_membarrier() {
  call_membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED);
}

}  // namespace

ShmTransport::ShmTransport(const SharedSegment& segment, Pid local_pid, bool is_oversubscribed)
    : Transport(local_pid, segment.layout.nprocs, shm_limits),
      segment_(segment),
      wait_policy_(get_mailbox_wait_policy(is_oversubscribed)),
      mailboxes_(segment.get_partition(0), segment.layout.partition_size, pid, nprocs,
                 MEMBARRIER_CMD_GLOBAL_EXPEDITED),
      in_place_packets_(mailboxes_, nprocs),
      peer_heaps_(segment),
      rings_(*this, nprocs, segment.layout.ring_size, limits.max_fragment_size),
      cma_(segment, mailboxes_, pid),
      has_heap_(!segment.get_heap(pid).empty()),
      heap_(segment.get_heap(pid)) {
  // Peers read it after a message from this process.
  segment.get_partition_control(pid).heap_address =
      reinterpret_cast<std::uintptr_t>(segment.get_heap(pid).data());
}

bool ShmTransport::is_in_heap(const Segment* segments) const {
  while (segments != nullptr && heap_.contains_address(segments)) segments = segments->next;
  return segments == nullptr;
}

void ShmTransport::send_packet(Pid peer, PacketHeader header, Segment* segments,
                               Completion& completion) {
  if (mailboxes_.try_send_inline(peer, header, segments, completion)) return;
  if (is_in_heap(segments))
    return in_place_packets_.send_packet(peer, header, segments, completion);
  // The announcement goes first, so that its latency overlaps with the copy.
  mailboxes_.send_indirect(peer, header, {}, completion);
  rings_.enqueue_packet(peer, header, segments, completion);
  rings_.progress_sends();
}

PollResult ShmTransport::poll(Pid peer, Fragment& fragment) {
  rings_.return_credits();
  progress();
  const auto translate = [&](const void* address, std::size_t size) -> const void* {
    return map_remote_range(peer, reinterpret_cast<std::uintptr_t>(address), size);
  };
  if (!mailboxes_.has_partial_packet(peer)) {
    if (!mailboxes_.try_receive(peer, fragment)) return PollResult::empty;
    if (fragment.is_last) return PollResult::received;
    // The announcement of a packet in the ring is empty.
    if (!fragment.bytes.empty()) {
      in_place_packets_.read_first_fragment(peer, fragment, translate);
      return PollResult::received;
    }
  } else if (in_place_packets_.has_next_fragment(peer)) {
    in_place_packets_.read_next_fragment(peer, fragment, translate);
    return PollResult::received;
  }
  const bool has_fragment = rings_.poll(peer, fragment) == PollResult::received;
  mailboxes_.set_partial_packet(peer, !has_fragment || !fragment.is_last);
  return has_fragment ? PollResult::received : PollResult::in_progress;
}

RemoteDescriptor ShmTransport::get_remote_descriptor(Pid peer, MemoryHandle* /*memory*/, Bytes part,
                                                     Access /*access*/) {
  if (heap_.contains_range(part)) return RemoteDescriptor::from_pointer(part.data());
  if (part.size() <= limits.max_eager_size || !segment_.get_ring_control(pid, peer).has_cma)
    return {};
  return {reinterpret_cast<std::uintptr_t>(part.data()), static_cast<std::uint64_t>(getpid())};
}

void ShmTransport::start_rma(Pid peer, Direction direction, const TransferDescriptor* transfers,
                             Completion& completion) {
  for (; transfers != nullptr; transfers = transfers->next) {
    const auto& [next, local, size, memory, remote] = *transfers;
    if (remote.key != 0) {
      cma_.start_copy(peer, direction, *transfers, completion);
      continue;
    }
    std::byte* mapped = map_remote_range(peer, remote.address, size);
    direction == Direction::inbound ? std::memcpy(local, mapped, size)
                                    : std::memcpy(mapped, local, size);
  }
}

void ShmTransport::start_two_sided(Pid peer, Direction direction,
                                   const TransferDescriptor* transfers, Completion& completion) {
  rings_.start_two_sided(peer, direction, transfers, completion);
  rings_.progress_sends();
}

bool ShmTransport::progress() {
  const bool has_staged_copies = cma_.progress();
  const bool has_backlog = mailboxes_.progress();
  return rings_.progress() || has_staged_copies || has_backlog;
}

void ShmTransport::wait_for_event(Pid peer, const Backoff::SleepLimits& sleep_limits) {
  // A write to a ring or to its indices causes no wake-up.
  if (peer == no_peer || mailboxes_.has_partial_packet(peer))
    return Transport::wait_for_event(peer, sleep_limits);
  mailboxes_.request_wakeup(peer);
  if (!cma_.has_request()) mailboxes_.sleep(peer, sleep_limits.timeout);
}

}  // namespace lpf::shm
