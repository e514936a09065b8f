#pragma once

#include <array>
#include <map>

#include "core/slot_offer.hpp"
#include "gpu/batch.hpp"

namespace lpf {

/// The messages of a plan that go from GPU to GPU within a host, at one process.
///
/// The source's GPU writes them, in a stream. Events order the streams: a process records *ready*
/// before it sends its start packets, and *done* before its FINs. A stream thus waits only for work
/// that is enqueued already, which no scheduling of the streams can turn into a deadlock.
class DirectCopies {
 public:
  struct EventOffer {
    /// Valid in the same process.
    void* event;
    gpu::VendorHandle handle;
  };
  /// For even and for odd runs, since a source may begin its next run before a target has enqueued
  /// its wait.
  using DoneOffer = std::array<EventOffer, 2>;

  DirectCopies(MessageQueue& queue, int slot_device);

  // For the ScheduleBuilder.

  [[nodiscard]] EventOffer describe_ready_event(Pid source);
  [[nodiscard]] DoneOffer describe_done_events(Pid target);
  [[nodiscard]] MappedSlot map_destination(Pid target, const SlotOffer& offer);
  void add_copy(Pid target, const gpu::DeviceCopy& copy) { added_copies_[target].push_back(copy); }
  void add_target(Pid target, const EventOffer& ready_event);
  void add_source(Pid source, const DoneOffer& done_events);
  /// Returns whether there is any message.
  bool upload_copies();

  // For a run.

  /// Without a `stream`, the run takes LPF's own, and end_run() waits for it.
  void begin_run(std::optional<void*> stream);
  /// Once the start packets of these targets have arrived. The first is one kernel for all targets,
  /// and is for a run in which the second has not been called.
  void enqueue_all_copies();
  void enqueue_copies(Pid target);
  [[nodiscard]] bool has_enqueued_copies() const { return has_enqueued_copies_; }
  /// Once all FINs have arrived. These two say whether end_run() would return at once, and wait.
  bool test_run();
  void end_run();

  /// Until no stream accesses memory or events for this plan.
  void wait_for_runs();
  /// These wait too, and unmap what belongs to other processes.
  void release_slot(lpf_memslot_t slot);
  void release_peers();

  /// Of the local slots. Those on other devices take another route.
  const int device;

 private:
  /// One for threads and one for other processes, which is slower. Each is created on demand.
  struct OwnEvent {
    std::shared_ptr<void> local;
    std::shared_ptr<void> exported;
    gpu::VendorHandle handle{};
  };

  struct Target {
    gpu::ResidentBatch copies;
    std::shared_ptr<void> ready_event;
  };

  [[nodiscard]] EventOffer describe_event(OwnEvent& own, Pid peer);
  [[nodiscard]] std::shared_ptr<void> open_event(Pid peer, const EventOffer& offer) const;
  void record_event(const OwnEvent& own);
  void enqueue_waits();

  MessageQueue& queue_;
  gpu::StreamPool& streams_;
  gpu::CopyStream& access_;
  gpu::IpcCache mappings_;
  OwnEvent ready_event_;
  std::array<OwnEvent, 2> done_events_;
  /// Until upload_copies().
  std::map<Pid, std::vector<gpu::DeviceCopy>> added_copies_;
  std::map<Pid, Target> targets_;
  gpu::ResidentBatch local_copies_;
  gpu::ResidentBatch all_copies_;
  std::vector<std::array<std::shared_ptr<void>, 2>> source_events_;
  void* stream_ = nullptr;
  /// Of the run's number.
  unsigned parity_ = 0;
  bool has_enqueued_copies_ = false;
  bool has_enqueued_waits_ = false;
  /// Whether LPF's stream, and any of the program's, may hold work for this plan.
  bool is_own_stream_busy_ = false;
  bool is_user_stream_busy_ = false;
};

}  // namespace lpf
