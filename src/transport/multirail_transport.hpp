#pragma once

#include <list>
#include <map>

#include "transport/engine.hpp"
#include "transport/rail_plan.hpp"

namespace lpf {

/// Combines one transport per rail. The packets and two-sided transfers of a pair keep to one rail,
/// its *route*, and so stay in order. A large RMA is striped over the rails of its target.
///
/// A RemoteDescriptor has room for one key. For a striped range, that key selects an entry of the
/// target's *key table*, which has a descriptor per stripe. The origin reads it by RMA, once.
///
/// A rail's transport must meet three conditions beyond its interface: a write is visible at its
/// target on completion, start_rma() leaves the last fragment valid, and a descriptor is valid for
/// every peer.
class MultirailTransport final : public Transport {
 public:
  /// By pid; shared by the threads of a rank.
  struct Directory {
    std::vector<RailAssignment> assignments;
    /// On the primary rail. A process without one has no striped ranges.
    std::vector<RemoteDescriptor> key_tables;
  };

  /// Collective. `rails` has this rank's transports by rail, and the result by thread.
  [[nodiscard]] static Transports combine_rails(Bootstrap& bootstrap, std::vector<Transports> rails,
                                                const std::vector<RailAssignment>& assignments);

  MultirailTransport(Transports rails, std::shared_ptr<const Directory> directory);

  [[nodiscard]] PeerAttributes get_attributes(Pid peer) const override {
    return rails_.front()->get_attributes(peer);
  }
  void send_packet(Pid peer, PacketHeader header, Segment* segments,
                   Completion& completion) override {
    activate_rail(get_route(peer)).send_packet(peer, header, segments, completion);
  }
  PollResult poll(Pid peer, Fragment& fragment) override;
  bool progress() override { return progress_rails(~RailMask{0}); }
  bool poll_libraries() override;

  std::unique_ptr<MemoryHandle> register_memory(const MemoryRange& range) override;
  RemoteDescriptor get_remote_descriptor(Pid peer, MemoryHandle* memory, Bytes part,
                                         Access access) override;
  void start_rma(Pid peer, Direction direction, const TransferDescriptor* transfers,
                 Completion& completion) override;
  /// The rails use only the range of these transfers' memory handles.
  void start_two_sided(Pid peer, Direction direction, const TransferDescriptor* transfers,
                       Completion& completion) override {
    activate_rail(get_route(peer)).start_two_sided(peer, direction, transfers, completion);
  }

  [[nodiscard]] WaitPolicy get_wait_policy(Pid peer) const override {
    return get_awaited_rail(peer).get_wait_policy(peer);
  }
  void wait_for_event(Pid peer, const Backoff::SleepLimits& sleep_limits) override {
    // Events on the other rails do not end the sleep.
    get_awaited_rail(peer).wait_for_event(peer, {sleep_limits.backoff, sleep_limits.backoff});
  }
  void attach_thread() override {
    for (const auto& rail : rails_) rail->attach_thread();
  }
  void close() override {
    for (const auto& rail : rails_) rail->close();
  }
  void abort() override {
    for (const auto& rail : rails_) rail->abort();
  }

 private:
  using RailMask = std::uint32_t;
  /// By stripe: the descriptor of the target's address 0.
  using StripeKeys = std::array<RemoteDescriptor, max_stripe_count>;

  struct KeyTable;
  struct SlotHandle;

  /// A copy of an entry of a peer's key table.
  struct CachedKeys {
    std::uint64_t key = 0;
    StripeKeys stripes{};
    TransferDescriptor read{};
    Completion completion;
  };

  struct PendingRma {
    Pid peer;
    Direction direction;
    /// Null once the stripes have started.
    const TransferDescriptor* waiting_transfers;
    Completion* user_completion;
    Completion completion;
    std::vector<TransferDescriptor> stripes;
  };

  [[nodiscard]] unsigned get_primary_rail(Pid process) const {
    return directory_->assignments[process].rails[0];
  }
  [[nodiscard]] unsigned get_route(Pid peer) const {
    return get_primary_rail(select_route_owner(pid, peer));
  }
  [[nodiscard]] Transport& get_awaited_rail(Pid peer) const;

  /// For a call that starts an operation.
  Transport& activate_rail(unsigned rail) {
    busy_rails_ |= RailMask{1} << rail;
    return *rails_[rail];
  }
  bool progress_rails(RailMask mask);

  [[nodiscard]] RemoteDescriptor register_key_table();
  /// Not accessible unless all of this process's rails give access to `part`.
  RemoteDescriptor get_striped_descriptor(Pid peer, SlotHandle& slot, Bytes part, Access access);
  /// Starts to read the entry if it is not cached; null until it has arrived.
  const StripeKeys* find_keys(Pid peer, std::uint64_t key);
  void try_start_stripes(PendingRma& rma);

  const std::shared_ptr<const Directory> directory_;
  // The rails refer to these until they are destroyed.
  std::shared_ptr<KeyTable> key_table_;
  /// By peer and index in its table.
  std::map<std::pair<Pid, std::size_t>, CachedKeys> cached_keys_;
  /// Nodes move between the lists, so the steady state allocates nothing.
  std::list<PendingRma> pending_rmas_;
  std::list<PendingRma> free_rmas_;

  Transports rails_;
  std::unique_ptr<MemoryHandle> key_table_handle_;
  /// Includes every rail that has an incomplete operation.
  RailMask busy_rails_ = 0;
  unsigned poll_count_ = 0;
};

}  // namespace lpf
