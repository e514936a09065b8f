#include "engines/pthread/thread_transport.hpp"

#include <new>

#include "support/affinity.hpp"

namespace lpf {
namespace {

[[gnu::constructor]] void register_for_membarrier() {
  call_membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
}

/// Negative while the sections of this process have more threads than it has CPUs.
std::atomic<int>& get_spare_cpu_count() {
  static std::atomic<int> count = static_cast<int>(get_job_cpus().get_usable_count()) - 1;
  return count;
}

const void* keep_address(const void* address, std::size_t /*size*/) { return address; }

}  // namespace

MailboxRegion::MailboxRegion(Pid thread_count) : nprocs(thread_count) {
  if (nprocs > 1) {
    inboxes_ = map_pages(nprocs * MailboxEndpoint::get_inbox_size(nprocs),
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
    if (!inboxes_) throw std::bad_alloc();
  }
  set_active(true);
}

MailboxRegion::~MailboxRegion() { set_active(false); }

void MailboxRegion::set_active(bool is_active) {
  if (nprocs == 1 || std::exchange(is_active_, is_active) == is_active) return;
  get_spare_cpu_count() += (is_active ? -1 : 1) * (static_cast<int>(nprocs) - 1);
}

ThreadTransport::ThreadTransport(MailboxRegion& region, Pid local_pid)
    : Transport(local_pid, region.nprocs, thread_limits),
      region_(region),
      spare_cpu_count_(get_spare_cpu_count()),
      mailboxes_(region.get_inboxes(), MailboxEndpoint::get_inbox_size(nprocs), pid, nprocs,
                 MEMBARRIER_CMD_PRIVATE_EXPEDITED),
      packets_(mailboxes_, nprocs) {}

PeerAttributes ThreadTransport::get_attributes(Pid peer) const {
  return {.eager_threshold = limits.max_eager_size,
          .locality = Locality::same_process,
          .location = {.domain = region_.domains.empty() ? 0 : region_.domains[peer]}};
}

void ThreadTransport::send_packet(Pid peer, PacketHeader header, Segment* segments,
                                  Completion& completion) {
  if (!mailboxes_.try_send_inline(peer, header, segments, completion))
    packets_.send_packet(peer, header, segments, completion);
}

PollResult ThreadTransport::poll(Pid peer, Fragment& fragment) {
  if (mailboxes_.has_partial_packet(peer)) [[unlikely]] {
    packets_.read_next_fragment(peer, fragment, keep_address);
  } else if (!mailboxes_.try_receive(peer, fragment)) {
    return PollResult::empty;
  } else if (!fragment.is_last) {
    packets_.read_first_fragment(peer, fragment, keep_address);
  }
  return PollResult::received;
}

RemoteDescriptor ThreadTransport::get_remote_descriptor(Pid /*peer*/, MemoryHandle* /*memory*/,
                                                        Bytes part, Access /*access*/) {
  return RemoteDescriptor::from_pointer(part.data());
}

void ThreadTransport::start_rma(Pid /*peer*/, Direction direction,
                                const TransferDescriptor* transfers, Completion& /*completion*/) {
  copy_in_address_space(direction, transfers);
}

WaitPolicy ThreadTransport::get_wait_policy(Pid /*peer*/) const {
  return get_mailbox_wait_policy(spare_cpu_count_.load(std::memory_order_relaxed) < 0);
}

void ThreadTransport::wait_for_event(Pid peer, const Backoff::SleepLimits& sleep_limits) {
  if (peer == no_peer) return Transport::wait_for_event(peer, sleep_limits);
  if (mailboxes_.has_partial_packet(peer)) return;
  mailboxes_.request_wakeup(peer);
  mailboxes_.sleep(peer, sleep_limits.timeout);
}

}  // namespace lpf
