#include "engines/shm/mailbox.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/annotations.hpp"
#include "support/clock.hpp"
#include "support/copy.hpp"

namespace lpf {
namespace {

/// In PeerStates; at least two cache lines.
constexpr std::size_t padding_count = 6;

/// Where membarrier is denied, a wake-up can be lost.
constexpr std::chrono::milliseconds unfenced_timeout{20};

/// Unique between two processes, and never 0.
std::uint64_t make_sequence_tag(std::uint64_t sequence_number, Pid sender, Pid receiver) {
  return 2 * sequence_number + (sender < receiver ? 1 : 0);
}

void call_futex(std::atomic<Pid>& word, int operation, Pid value,
                const timespec* timeout = nullptr) {
  syscall(SYS_futex, &word, operation, value, timeout);
}

}  // namespace

bool call_membarrier(membarrier_cmd command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

MailboxEndpoint::MailboxEndpoint(std::byte* memory, std::size_t stride, Pid pid, Pid nprocs,
                                 membarrier_cmd barrier_command)
    : memory_(memory),
      stride_(stride),
      pid_(pid),
      nprocs_(nprocs),
      barrier_command_(barrier_command),
      padded_peers_(nprocs + 2 * padding_count),
      peers_(&padded_peers_[padding_count]) {}

[[gnu::always_inline]] inline void MailboxEndpoint::write_mailbox(Pid peer, PacketHeader header,
                                                                  Bytes payload,
                                                                  std::uint64_t flags) {
  PeerState& state = peers_[peer];
  const std::uint64_t number = ++state.sent_count;
  Mailbox* mailbox = &get_mailboxes(peer, pid_).queue[number % Transport::max_outstanding_packets];
  if (state.line_balance >= 0) {
    mailbox = &get_ping_pong_line(peer, !state.sends_in_peer_line);
    if (state.line_balance-- == 1) state.receives_in_own_line = !state.sends_in_peer_line;
    state.sends_in_peer_line = !state.sends_in_peer_line;
  }
  if (!payload.empty()) copy_bytes(mailbox->payload.data(), payload.data(), payload.size());
  mailbox->header = header;
  annotate_release(mailbox);
  mailbox->control.store(make_sequence_tag(number, pid_, peer) << 8 | flags | payload.size(),
                         std::memory_order_release);

  // A hardware fence would cost every superstep a cache miss. The sleeper's membarrier replaces it.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (get_futex_word(peer).awaited_pid.load(std::memory_order_relaxed) == pid_ + 1) [[unlikely]]
    wake_process(peer);
}

bool MailboxEndpoint::has_capacity(Pid peer) const {
  const PeerState& state = peers_[peer];
  return state.line_balance >= 0 ||
         state.sent_count - get_received_count(peer, pid_).load(std::memory_order_acquire) <
             Transport::max_outstanding_packets;
}

void MailboxEndpoint::send_message(Pid peer, PacketHeader header, Bytes payload,
                                   std::uint64_t flags, Completion& completion) {
  PeerState& state = peers_[peer];
  if (!state.checks_capacity || (!state.has_backlog && has_capacity(peer))) [[likely]] {
    state.checks_capacity |= header.is_unsolicited();
    return write_mailbox(peer, header, payload, flags);
  }
  append_to_backlog(peer, header, payload, flags, completion);
}

void MailboxEndpoint::append_to_backlog(Pid peer, PacketHeader header, Bytes payload,
                                        std::uint64_t flags, Completion& completion) {
  backlog_.push_back({peer, header, flags, payload.size(), {}, &completion});
  std::ranges::copy(payload, backlog_.back().payload.begin());
  peers_[peer].has_backlog = true;
  completion.add_operation();
}

bool MailboxEndpoint::send_backlog() {
  for (const BackloggedMessage& message : backlog_) peers_[message.peer].has_backlog = false;
  for (auto& [peer, header, flags, size, payload, completion] : backlog_) {
    bool& has_backlog = peers_[peer].has_backlog;
    has_backlog = has_backlog || !has_capacity(peer);
    if (has_backlog) continue;
    write_mailbox(peer, header, {payload.data(), size}, flags);
    std::exchange(completion, nullptr)->finish_operation();
  }
  std::erase_if(backlog_, [](const BackloggedMessage& each) { return each.completion == nullptr; });
  return !backlog_.empty();
}

inline const MailboxEndpoint::Mailbox* MailboxEndpoint::find_message(Pid peer,
                                                                     std::uint64_t& control) const {
  const PeerState& state = peers_[peer];
  const std::uint64_t number = state.received_count + 1;
  const std::uint64_t tag = make_sequence_tag(number, peer, pid_);
  // If this process owns both lines, this one has an old tag.
  const Mailbox* mailbox = &get_ping_pong_line(peer, state.receives_in_own_line);
  control = mailbox->control.load(std::memory_order_acquire);
  if (control >> 8 == tag) return mailbox;
  mailbox = &get_mailboxes(pid_, peer).queue[number % Transport::max_outstanding_packets];
  control = mailbox->control.load(std::memory_order_acquire);
  return control >> 8 == tag ? mailbox : nullptr;
}

bool MailboxEndpoint::try_receive(Pid peer, Fragment& fragment) {
  std::uint64_t control = 0;
  const Mailbox* mailbox = find_message(peer, control);
  if (mailbox == nullptr) return false;
  annotate_acquire(mailbox);

  received_payload_ = mailbox->payload;
  fragment.bytes = {received_payload_.data(), control & (indirect_flag - 1)};
  fragment.header = mailbox->header;
  fragment.is_last = (control & indirect_flag) == 0;
  PeerState& state = peers_[peer];
  ++state.received_count;
  state.publishes_count |= fragment.header.is_unsolicited();
  if (state.publishes_count)
    get_received_count(pid_, peer).store(state.received_count, std::memory_order_release);
  if (mailbox == &get_ping_pong_line(peer, state.receives_in_own_line)) {
    prefetch_for_write(mailbox);
    if (state.line_balance++ == -1) state.sends_in_peer_line = !state.receives_in_own_line;
    state.receives_in_own_line = !state.receives_in_own_line;
  }
  if (has_requested_wakeup_) [[unlikely]] {
    has_requested_wakeup_ = false;
    get_futex_word(pid_).awaited_pid.store(0, std::memory_order_relaxed);
  }
  return true;
}

void MailboxEndpoint::request_wakeup(Pid peer) {
  std::atomic<Pid>& awaited_pid = get_futex_word(pid_).awaited_pid;
  // The barrier interrupts running threads, so it is not repeated after a timeout.
  if (awaited_pid.load(std::memory_order_relaxed) == peer + 1) return;
  has_requested_wakeup_ = true;
  awaited_pid = peer + 1;
  is_fenced_ = call_membarrier(barrier_command_);
}

void MailboxEndpoint::sleep(Pid peer, std::optional<Clock::duration> timeout) {
  if (std::uint64_t control = 0; find_message(peer, control) != nullptr) return;
  const timespec duration = to_timespec(timeout.value_or(unfenced_timeout));
  call_futex(get_futex_word(pid_).awaited_pid, FUTEX_WAIT, peer + 1,
             timeout || !is_fenced_ ? &duration : nullptr);
}

void MailboxEndpoint::wake_process(Pid pid) {
  std::atomic<Pid>& awaited_pid = get_futex_word(pid).awaited_pid;
  awaited_pid = 0;
  call_futex(awaited_pid, FUTEX_WAKE, 1);
}

}  // namespace lpf
