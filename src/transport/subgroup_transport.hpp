#pragma once

#include "transport/engine.hpp"

namespace lpf {

/// The transport of a section on some of a job's processes: it translates pids. Two processes
/// share at most one such section at a time, and each ends with no packet in flight.
class SubgroupTransport final : public Transport {
 public:
  SubgroupTransport(Transport& parent, PidRange pids, Pid local_pid, Pid process_count)
      : Transport(local_pid, process_count, parent.limits), parent_(parent), pids_(pids) {}

  [[nodiscard]] PeerAttributes get_attributes(Pid peer) const override {
    return parent_.get_attributes(pids_[peer]);
  }
  void send_packet(Pid peer, PacketHeader header, Segment* segments,
                   Completion& completion) override {
    parent_.send_packet(pids_[peer], header, segments, completion);
  }
  PollResult poll(Pid peer, Fragment& fragment) override {
    return parent_.poll(pids_[peer], fragment);
  }
  [[nodiscard]] SharedHeap* get_shared_heap() override { return parent_.get_shared_heap(); }
  [[nodiscard]] std::byte* map_remote_range(Pid peer, std::uintptr_t address,
                                            std::size_t size) override {
    return parent_.map_remote_range(pids_[peer], address, size);
  }
  std::unique_ptr<MemoryHandle> register_memory(const MemoryRange& range) override {
    return parent_.register_memory(range);
  }
  RemoteDescriptor get_remote_descriptor(Pid peer, MemoryHandle* memory, Bytes part,
                                         Access access) override {
    return parent_.get_remote_descriptor(pids_[peer], memory, part, access);
  }
  void start_rma(Pid peer, Direction direction, const TransferDescriptor* transfers,
                 Completion& completion) override {
    parent_.start_rma(pids_[peer], direction, transfers, completion);
  }
  void start_two_sided(Pid peer, Direction direction, const TransferDescriptor* transfers,
                       Completion& completion) override {
    parent_.start_two_sided(pids_[peer], direction, transfers, completion);
  }
  [[nodiscard]] WaitPolicy get_wait_policy(Pid peer) const override {
    return parent_.get_wait_policy(translate_awaited(peer));
  }
  void wait_for_event(Pid peer, const Backoff::SleepLimits& sleep_limits) override {
    parent_.wait_for_event(translate_awaited(peer), sleep_limits);
  }
  bool progress() override { return parent_.progress(); }
  bool poll_libraries() override { return parent_.poll_libraries(); }

 private:
  [[nodiscard]] Pid translate_awaited(Pid peer) const {
    return peer == no_peer ? no_peer : pids_[peer];
  }

  Transport& parent_;
  PidRange pids_;
};

}  // namespace lpf
