#pragma once

#include "engines/shm/cma_channel.hpp"
#include "engines/shm/in_place_packets.hpp"
#include "engines/shm/peer_heaps.hpp"
#include "transport/ring_channel.hpp"
#include "transport/shared_heap.hpp"

namespace lpf::shm {

inline constexpr TransportLimits shm_limits{
    // Up to this size, two copies in the cache are faster than the kernel's one.
    .max_eager_size = 64 * kibibyte,
    .max_fragment_size = 128 * kibibyte,
};

/// Between the address spaces of a host. What lies in a SharedHeap is accessed in place. Any other
/// packet that does not fit in a mailbox is announced there, and follows through a ring. Any other
/// transfer uses cross-memory attach if that is allowed, and else the ring.
class alignas(2 * cache_line) ShmTransport final : public Transport, private RingBackend {
 public:
  ShmTransport(const SharedSegment& segment, Pid local_pid, bool is_oversubscribed);

  [[nodiscard]] PeerAttributes get_attributes(Pid /*peer*/) const override {
    return {.eager_threshold = limits.max_eager_size,
            .locality = Locality::same_host,
            .has_shared_heap = has_heap_};
  }
  [[nodiscard]] SharedHeap* get_shared_heap() override { return has_heap_ ? &heap_ : nullptr; }
  [[nodiscard]] std::byte* map_remote_range(Pid peer, std::uintptr_t address,
                                            std::size_t size) override {
    return peer_heaps_.translate_range(peer, address, size);
  }
  void send_packet(Pid peer, PacketHeader header, Segment* segments,
                   Completion& completion) override;
  PollResult poll(Pid peer, Fragment& fragment) override;
  RemoteDescriptor get_remote_descriptor(Pid peer, MemoryHandle* memory, Bytes part,
                                         Access access) override;
  void start_rma(Pid peer, Direction direction, const TransferDescriptor* transfers,
                 Completion& completion) override;
  void start_two_sided(Pid peer, Direction direction, const TransferDescriptor* transfers,
                       Completion& completion) override;
  bool progress() override;
  [[nodiscard]] WaitPolicy get_wait_policy(Pid /*peer*/) const override { return wait_policy_; }
  void wait_for_event(Pid peer, const Backoff::SleepLimits& sleep_limits) override;

 private:
  void write_ring(Pid peer, std::size_t offset, Bytes bytes) override {
    std::memcpy(segment_.get_ring(peer, pid) + offset, bytes.data(), bytes.size());
  }
  void publish_producer_index(Pid peer, std::uint64_t index) override {
    segment_.get_ring_control(peer, pid).producer_index.store(index, std::memory_order_release);
  }
  void publish_consumer_index(Pid peer, std::uint64_t index) override {
    segment_.get_ring_control(peer, pid).consumer_index.store(index, std::memory_order_release);
  }
  std::uint64_t get_producer_index(Pid peer, std::uint64_t /*last_index*/) override {
    return segment_.get_ring_control(pid, peer).producer_index.load(std::memory_order_acquire);
  }
  std::uint64_t get_consumer_index(Pid peer, std::uint64_t /*last_index*/) override {
    return segment_.get_ring_control(pid, peer).consumer_index.load(std::memory_order_acquire);
  }
  [[nodiscard]] const std::byte* get_receive_ring(Pid peer) const override {
    return segment_.get_ring(pid, peer);
  }

  [[nodiscard]] bool is_in_heap(const Segment* segments) const;

  const SharedSegment& segment_;
  const WaitPolicy wait_policy_;
  MailboxEndpoint mailboxes_;
  InPlacePackets in_place_packets_;
  PeerHeaps peer_heaps_;
  RingChannel rings_;
  CmaChannel cma_;
  const bool has_heap_;
  SharedHeap heap_;
};

}  // namespace lpf::shm
