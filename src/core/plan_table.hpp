#pragma once

#include <list>
#include <optional>

#include "core/endpoint.hpp"
#include "core/schedule.hpp"

namespace lpf {

/// The plans of a context, and the protocol of their runs. In a run, each two neighbours:
///
/// 1. send each other a *start* packet, with the eager bytes;
/// 2. once that has arrived, read what they can reach of the other's memory, enqueue their
///    DirectCopies to it, and send a FIN;
/// 3. and send the rest two-sided, after a packet that announces it.
///
/// A run ends only after the neighbour's start packet, so no process is more than one run ahead,
/// and no packet is in flight between two that are not running.
class PlanTable final : private PlanHandler {
 public:
  /// Equal on all processes.
  using PlanId = std::uint32_t;

  /// Why a neighbour takes no part in a run.
  struct Refusal {
    Pid pid;
    enum Reason { has_failed, has_left, has_destroyed, is_in_collective } reason;
  };

 private:
  /// A process that has been a neighbour in any plan.
  struct Neighbor {
    /// Unless the capture that has added it is incomplete or has failed.
    bool is_confirmed = false;
    /// Its last packet before an lpf_rehook has arrived.
    bool has_fence = false;
    /// It starts no more runs.
    bool has_failed = false;
    /// Set by its last packet of all.
    std::optional<Refusal::Reason> close_reason;
    /// The exchanges in which it has reported that it waits for this process, and the reverse.
    std::uint64_t blocked_exchange = 0;
    std::uint64_t reported_exchange = 0;

    [[nodiscard]] bool can_poll() const { return !has_fence && !close_reason; }
  };

  /// The state of one plan with one neighbour.
  struct Link {
    Pid pid;
    Neighbor* neighbor;
    PeerSchedule* schedule;
    /// The start packets that have arrived whole, and the fragments of the next.
    std::uint64_t arrived_count = 0;
    std::size_t fragment_index = 0;
    bool must_start_transfers = false;
    bool must_enqueue_copies = false;
    bool must_send_fin = false;
    bool expects_fin = false;
    bool expects_data = false;
    bool is_destroyed_by_neighbor = false;
    Completion reads{};
    Completion other_operations{};

    [[nodiscard]] bool is_flushed() const { return reads.is_done() && other_operations.is_done(); }
  };

 public:
  struct Plan {
    PlanId id;
    Schedule schedule;
    /// Ordered by pid.
    std::vector<Link> links{};
    /// Those that are incomplete in this run.
    std::vector<Link*> pending_links{};
    std::uint64_t run_count = 0;
    bool is_running = false;
    bool is_destroyed = false;
    std::optional<Refusal> refusal{};
  };

  explicit PlanTable(Endpoint& endpoint) : endpoint_(endpoint) {}

  /// Neighbours may start a plan before this process knows that the capture has succeeded. So it is
  /// added first, and then confirmed or removed.
  void add_plan(Schedule schedule);
  PlanId confirm_plan() noexcept;
  void remove_unconfirmed_plan() noexcept;

  /// Whether any capture has succeeded; equal on all processes.
  [[nodiscard]] bool has_had_plans() const { return last_id_ > 0; }
  /// Null if there is none, or it is destroyed.
  [[nodiscard]] Plan* find_plan(PlanId id) const;
  /// Any that accesses `slot`, or null.
  [[nodiscard]] Plan* find_running_plan(lpf_memslot_t slot) const;
  [[nodiscard]] std::span<Plan* const> get_running_plans() const { return running_plans_; }

  void start_run(Plan& plan);
  /// Advances all runs. Returns whether that of `plan` is complete.
  bool test_run(const Plan& plan);
  /// Afterwards no neighbour accesses local memory for it, even if it has a refusal.
  void finish_run(Plan& plan);
  /// Its buffers last until the neighbours have destroyed it too.
  void destroy_plan(Plan& plan);

  void release_destroyed_plans();
  /// For a slot that ends while no running plan uses it.
  void release_slot(lpf_memslot_t slot);
  void wait_for_enqueued_runs();
  /// Tells the neighbours, once, that this process starts no more runs.
  void announce_failure();

  /// These two enclose the barrier of an lpf_rehook, after which no packet is in flight.
  void send_fences();
  void receive_fences();

  /// Ends all runs and tells the neighbours, once.
  void close_links(bool has_failed);
  /// When all processes are known to call close_links(). Peers may read buffers until the next
  /// exchange.
  void wait_for_closes();

 private:
  void handle_packet(Pid pid, const Fragment& fragment) override;
  bool progress() override;
  void handle_stall(std::uint64_t exchange) override;
  [[nodiscard]] bool is_listening_to(Pid pid) const override;

  void receive_start_fragment(const Plan& plan, Link& link, const Fragment& fragment) const;
  void receive_data(const Plan& plan, Link& link);
  /// Returns whether the link is complete.
  bool advance_link(Plan& plan, Link& link);
  bool try_finish_link(Plan& plan, Link& link);
  void start_transfers(const Plan& plan, Link& link);
  /// Returns false if they should wait for those of other links.
  bool try_enqueue_copies(Plan& plan, Link& link) const;
  [[nodiscard]] std::optional<Refusal::Reason> find_refusal(const Plan& plan,
                                                            const Link& link) const;
  /// Returns whether a fragment has arrived.
  bool poll_neighbor(Pid pid, const Neighbor& neighbor);
  /// Receives pending packets. A superstep's packet is copied to get past it, so only its first
  /// fragment is unless `is_draining`.
  void poll_neighbors(bool is_draining = false);
  /// Whether a poll that no run needs is safe.
  [[nodiscard]] bool can_defer(Pid pid) {
    return !endpoint_.has_deferred_fragment(pid) && endpoint_.reserve_deferral();
  }
  void send_to_neighbors(PacketOpcode opcode, std::uint32_t immediate);
  template <typename Ready>
  void poll_neighbors_until(Ready&& ready);
  [[nodiscard]] Plan* find_any_plan(PlanId id) const;

  Endpoint& endpoint_;
  /// Ordered by id.
  std::vector<std::unique_ptr<Plan>> plans_;
  std::vector<Plan*> running_plans_;
  const Plan* awaited_plan_ = nullptr;
  std::map<Pid, Neighbor> neighbors_;
  PlanId last_id_ = 0;
  bool has_announced_failure_ = false;
  bool has_sent_fences_ = false;
  bool is_closed_ = false;
  /// The last progress() has seen a transfer or a packet that needs this process to keep polling.
  bool is_transferring_ = false;
  /// Until a wait sleeps, direct copies wait for all their targets, to share one kernel. Any longer
  /// would make one neighbour depend on another.
  bool is_batching_copies_ = false;
  /// Of the packets that belong to no link.
  Completion completion_;
  /// For two-sided data that arrives after close_links().
  std::list<Buffer> discard_buffers_;
  Backoff backoff_;
};

}  // namespace lpf
