#pragma once

#include <vector>

#include "engines/shm/in_place_packets.hpp"
#include "support/raii.hpp"
#include "transport/transport.hpp"

namespace lpf {

inline constexpr TransportLimits thread_limits{
    .max_eager_size = 8 * kibibyte,
    .max_fragment_size = 128 * kibibyte,
};

/// The mailboxes of the threads of one section. Only the pages of pairs that communicate are
/// touched. While it is active, its threads count towards the oversubscription of the process.
class MailboxRegion {
 public:
  explicit MailboxRegion(Pid thread_count);
  MailboxRegion(const MailboxRegion&) = delete;
  MailboxRegion& operator=(const MailboxRegion&) = delete;
  ~MailboxRegion();

  [[nodiscard]] std::byte* get_inboxes() const { return inboxes_.get(); }

  /// A new region is active.
  void set_active(bool is_active);

  const Pid nprocs;
  /// The cache domain of each thread, or empty. It may change between sections.
  std::vector<Pid> domains;

 private:
  MappedMemory inboxes_;
  bool is_active_ = false;
};

/// Threads read each other's packets in place, and a transfer is one copy.
class alignas(2 * cache_line) ThreadTransport : public Transport {
 public:
  ThreadTransport(MailboxRegion& region, Pid local_pid);

  [[nodiscard]] PeerAttributes get_attributes(Pid peer) const final;
  void send_packet(Pid peer, PacketHeader header, Segment* segments, Completion& completion) final;
  PollResult poll(Pid peer, Fragment& fragment) final;
  RemoteDescriptor get_remote_descriptor(Pid peer, MemoryHandle* memory, Bytes part,
                                         Access access) final;
  void start_rma(Pid peer, Direction direction, const TransferDescriptor* transfers,
                 Completion& completion) final;
  bool progress() final { return mailboxes_.progress(); }
  [[nodiscard]] WaitPolicy get_wait_policy(Pid peer) const final;
  void wait_for_event(Pid peer, const Backoff::SleepLimits& sleep_limits) final;

 private:
  const MailboxRegion& region_;
  const std::atomic<int>& spare_cpu_count_;
  MailboxEndpoint mailboxes_;
  InPlacePackets packets_;
};

}  // namespace lpf
