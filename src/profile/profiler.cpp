// Each process records its supersteps in batches. Process 0 gathers the batches and aggregates them
// into the section's ProfileData, which is merged into that of the enclosing section or program.

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <unordered_map>

#include "profile/call_sites.hpp"
#include "profile/observers.hpp"
#include "support/clock.hpp"
#include "support/loaded_objects.hpp"
#include "support/process_state.hpp"

namespace lpf::profile {
namespace {

/// In supersteps.
constexpr std::size_t batch_size = 1024;
constexpr int clock_round_trip_count = 3;

struct Volume {
  std::uint64_t message_count = 0;
  std::uint64_t byte_count = 0;

  bool operator==(const Volume&) const = default;
  void operator+=(const Volume& other) {
    message_count += other.message_count;
    byte_count += other.byte_count;
  }
};

/// A superstep, which starts at the end of the previous one or of a LocalWait. The times are ticks
/// until the gather.
struct Step {
  Nanoseconds start = 0;
  Nanoseconds arrival = 0;
  Nanoseconds end = 0;
  Volume sent{};
  Volume received{};
};

/// The steps of one process, of which the first has only an end.
struct Batch {
  std::vector<Step> steps;
  /// The last prediction, and its step: most programs repeat the same volumes.
  Step cached_step;
  double cached_prediction = -1;
};

/// Adds an outermost section to the profile that this operating-system process writes at exit.
void add_to_program_profile(const ProfileData& section_data) {
  struct ProgramProfile {
    std::mutex mutex;
    ProfileData data;
  };
  // Loaded before atexit is called, the plug-in is finalised after the handler has run.
  static const OutputPlugin& plugin = load_output_plugin();
  static ProgramProfile& profile = *new ProgramProfile;
  [[maybe_unused]] static const int status = std::atexit([] {
    if (is_forked_child()) return;
    const std::lock_guard lock(profile.mutex);
    try {
      plugin.write_outputs(profile.data, get_settings().profile_paths);
    } catch (const std::exception& error) {
      log_error("cannot write the profile: {}", error.what());
    }
  });
  const std::lock_guard lock(profile.mutex);
  profile.data.merge(section_data, 0, std::nullopt);
}

class Profiler;
thread_local Profiler* innermost_profiler = nullptr;

class Profiler final : public Observer {
 public:
  Profiler(Context& context, const CostModel& model, bool needs_events)
      : endpoint_(context.endpoint),
        queue_(context.queue),
        model_(model),
        needs_events_(needs_events),
        outer_(innermost_profiler),
        channel_(context.endpoint),
        batches_(endpoint_.pid == 0 ? endpoint_.nprocs : 0),
        sent_bytes_(endpoint_.nprocs) {
    steps_.reserve(batch_size + 1);
    call_sites_.reserve(batch_size + 1);
    start_batch();
    innermost_profiler = this;
  }

  ~Profiler() override {
    innermost_profiler = outer_;
    if (endpoint_.pid != 0) return;
    try {
      if (outer_ == nullptr) {
        add_to_program_profile(data_);
      } else {
        const Endpoint& parent = outer_->endpoint_;
        const bool is_rehook = &parent.transport == &endpoint_.transport && endpoint_.nprocs > 1;
        outer_->data_.merge(data_, 0, is_rehook ? std::nullopt : std::optional(parent.pid));
      }
    } catch (const std::exception& error) {
      log_error("a section is missing from the profile: {}", error.what());
    }
  }

  void enter_collective(const CollectiveCall& call) override {
    if (call.operation != SyncFlags::sync) return;
    drop_incomplete_step();
    steps_.push_back(
        {.start = last_end_, .arrival = read_ticks(), .sent = {call.side_message_count, 0}});
    call_sites_.push_back(call.call_site);
  }

  void inspect_send_buffers() override {
    for (const Pid target : queue_.get_active_pids()) {
      for (const Segment* segment = queue_.get_peer(target).send_buffer.finalize();
           segment != nullptr; segment = segment->next) {
        count_messages(target, segment->bytes(), true);
      }
    }
  }

  void handle_fragment(Pid origin, Bytes fragment) override {
    count_messages(origin, fragment, false);
  }

  bool leave_collective(SyncFlags::Operation operation, bool is_synchronized) override {
    if (operation == SyncFlags::sync && is_synchronized) {
      steps_.back().end = last_end_ = read_ticks();
      if (++complete_step_count_ > batch_size) gather_batches(false);
    }
    if (operation == SyncFlags::exit) gather_batches(true);
    return operation == SyncFlags::exit;
  }

  void enter_wait(const LocalWait& /*wait*/) noexcept override { wait_arrival_ = read_ticks(); }
  void leave_wait(const LocalWait& wait, const WaitTraffic& traffic) noexcept override;
  void record_sent_bytes(Pid peer, std::uint64_t size) noexcept override {
    sent_bytes_[peer] += static_cast<double>(size);
  }

 private:
  /// A superstep in which not all processes took part has no end.
  void drop_incomplete_step() {
    steps_.resize(complete_step_count_);
    call_sites_.resize(complete_step_count_);
  }

  void count_messages(Pid peer, Bytes segment, bool is_origin);
  std::uint32_t find_or_add_site(const void* call_site);
  void start_batch();
  void convert_ticks();
  /// Collective, between two exchanges.
  [[gnu::noinline]] void gather_batches(bool is_last);
  /// How far the clock of `pid` is ahead of this process's.
  Nanoseconds measure_clock_offset(Pid pid);
  void aggregate_batches();
  void aggregate_step(std::size_t index, std::uint32_t site_index);
  [[nodiscard]] double predict_seconds(const Step& step, Batch& batch) const;

  const Endpoint& endpoint_;
  MessageQueue& queue_;
  const CostModel& model_;
  bool needs_events_;
  /// From a sum of nanoseconds over the processes to the mean in seconds.
  double mean_scale_ = 1e-9 / endpoint_.nprocs;
  Profiler* outer_;
  ControlChannel channel_;
  Nanoseconds batch_start_ = 0;
  /// In ticks: the end of the last superstep or LocalWait, and the start of the current one.
  std::int64_t last_end_ = 0;
  std::int64_t wait_arrival_ = 0;
  std::vector<Step> steps_;
  std::size_t complete_step_count_ = 0;
  /// By step.
  std::vector<const void*> call_sites_;
  /// By pid; only on process 0.
  std::vector<Batch> batches_;
  std::unordered_map<const void*, std::uint32_t> site_indices_;
  /// By destination.
  std::vector<double> sent_bytes_;
  ProfileData data_;
};

void Profiler::count_messages(Pid peer, Bytes segment, bool is_origin) {
  Volume puts;
  Volume gets;
  const auto marker = wire::decode_marker(segment);
  if (marker) segment = segment.subspan(sizeof(wire::Word));
  if (!marker || marker->content == wire::SideChannelId::records) {
    wire::for_each_message(is_origin ? endpoint_.pid : peer, segment,
                           [&](const wire::DecodedMessage& message) {
                             (message.is_get ? gets : puts) += {1, message.size};
                           });
  } else if (marker->content == wire::SideChannelId::payload) {
    puts.byte_count = segment.size();
  }
  const Volume sent = is_origin ? puts : gets;
  steps_.back().sent += sent;
  steps_.back().received += is_origin ? gets : puts;
  sent_bytes_[peer] += static_cast<double>(sent.byte_count);
}

std::uint32_t Profiler::find_or_add_site(const void* call_site) {
  const auto found = site_indices_.find(call_site);
  if (found != site_indices_.end()) return found->second;
  const std::uint32_t index = data_.find_or_add_site(pack_code_address(call_site));
  return site_indices_[call_site] = index;
}

// These are not collective, so each process adds its share to its own data, which the last gather
// merges. A wait for a neighbour cannot be told from the transfer, and all counts as the latter.
void Profiler::leave_wait(const LocalWait& wait, const WaitTraffic& traffic) noexcept try {
  const Nanoseconds end = get_steady_nanoseconds();
  const std::int64_t end_tick = read_ticks();
  const std::int64_t start_tick = std::exchange(last_end_, end_tick);
  const double period =
      static_cast<double>(end - batch_start_) /
      static_cast<double>(std::max<std::int64_t>(end_tick - steps_.front().end, 1));
  const auto to_nanoseconds = [&](std::int64_t tick) {
    return end - static_cast<Nanoseconds>(
                     period * static_cast<double>(std::max<std::int64_t>(end_tick - tick, 0)));
  };
  const Nanoseconds arrival = to_nanoseconds(wait_arrival_);
  const Nanoseconds start = std::min(to_nanoseconds(start_tick), arrival);
  const std::uint64_t h = std::max(traffic.sent_size, traffic.received_size);
  const double share = 1.0 / endpoint_.nprocs;
  const std::uint32_t site_index = find_or_add_site(wait.call_site);
  data_.sites[site_index].totals += {.superstep_count = share,
                                     .message_count = static_cast<double>(traffic.message_count),
                                     .h = share * static_cast<double>(h),
                                     .compute = mean_scale_ * static_cast<double>(arrival - start),
                                     .transfer = mean_scale_ * static_cast<double>(end - arrival)};
  if (needs_events_)
    data_.add_event({{endpoint_.pid, 0}, site_index, start, arrival, arrival, end, h});
} catch (const std::bad_alloc&) {
  ++data_.dropped_event_count;
}

void Profiler::start_batch() {
  batch_start_ = get_steady_nanoseconds();
  last_end_ = read_ticks();
  steps_.assign(1, {.end = last_end_});
  call_sites_.assign(1, nullptr);
  complete_step_count_ = 1;
}

void Profiler::convert_ticks() {
  const std::int64_t first_tick = steps_.front().end;
  const auto tick_count = static_cast<double>(std::max<std::int64_t>(read_ticks() - first_tick, 1));
  const double period = static_cast<double>(get_steady_nanoseconds() - batch_start_) / tick_count;
  // Keeps the times monotonic if the thread has migrated between CPUs whose counters differ.
  std::int64_t max_tick = first_tick;
  const auto to_nanoseconds = [&](std::int64_t tick) {
    max_tick = std::max(max_tick, tick);
    const double elapsed_ticks = std::min(static_cast<double>(max_tick - first_tick), tick_count);
    return batch_start_ + static_cast<Nanoseconds>(period * elapsed_ticks);
  };
  for (Step& step : steps_) {
    step.start = to_nanoseconds(step.start);
    step.arrival = to_nanoseconds(step.arrival);
    step.end = to_nanoseconds(step.end);
  }
}

Nanoseconds Profiler::measure_clock_offset(Pid pid) {
  // The peer reads its clock between the request and the response.
  Nanoseconds min_offset = INT64_MIN;
  Nanoseconds max_offset = INT64_MAX;
  for (int i = 0; i < clock_round_trip_count; ++i) {
    const Nanoseconds request_time = get_steady_nanoseconds();
    channel_.send_blob(pid, "");
    const auto remote_time = from_bytes<Nanoseconds>(channel_.receive_blob(pid));
    min_offset = std::max(min_offset, remote_time - get_steady_nanoseconds());
    max_offset = std::min(max_offset, remote_time - request_time);
  }
  channel_.send_blob(pid, "");
  // If the bounds allow it, the two most likely share a clock.
  return min_offset <= 0 && max_offset >= 0 ? 0 : min_offset / 2 + max_offset / 2;
}

void Profiler::gather_batches(bool is_last) {
  channel_.release_buffers();
  for (Pid target = 0; is_last && target < endpoint_.nprocs; ++target) {
    if (sent_bytes_[target] > 0)
      data_.traffic[{{endpoint_.pid, 0}, {target, 0}}] += sent_bytes_[target];
  }
  drop_incomplete_step();
  convert_ticks();
  if (endpoint_.pid != 0) {
    channel_.request_from_root(vector_to_bytes(steps_));
    for (int i = 0; i < clock_round_trip_count; ++i)
      channel_.request_from_root(to_bytes(get_steady_nanoseconds()));
    if (is_last) channel_.request_from_root(data_.serialize());
    return start_batch();
  }
  batches_[0].steps.swap(steps_);
  for (Pid pid = 1; pid < endpoint_.nprocs; ++pid) {
    batches_[pid].steps = vector_from_bytes<Step>(channel_.receive_blob(pid));
    const Nanoseconds clock_offset = measure_clock_offset(pid);
    for (Step& step : batches_[pid].steps) {
      step.start -= clock_offset;
      step.arrival -= clock_offset;
      step.end -= clock_offset;
    }
    if (!is_last) continue;
    data_.merge(ProfileData::deserialize(channel_.receive_blob(pid)), clock_offset, std::nullopt);
    channel_.send_blob(pid, "");
  }
  if (needs_events_ && !is_last) data_.reserve_events();
  aggregate_batches();
  start_batch();
}

double Profiler::predict_seconds(const Step& step, Batch& batch) const {
  if (batch.cached_prediction >= 0 && step.sent == batch.cached_step.sent &&
      step.received == batch.cached_step.received) {
    return batch.cached_prediction;
  }
  const auto predict_volume = [&](const Volume& volume) {
    const std::size_t size = volume.byte_count / std::max<std::uint64_t>(volume.message_count, 1);
    return static_cast<double>(volume.byte_count) * model_.get_g(size) +
           model_.get_l(endpoint_.nprocs, size);
  };
  batch.cached_step = step;
  batch.cached_prediction = std::max(predict_volume(step.sent), predict_volume(step.received));
  return batch.cached_prediction;
}

void Profiler::aggregate_batches() {
  std::size_t step_count = SIZE_MAX;
  for (const Batch& batch : batches_) step_count = std::min(step_count, batch.steps.size());
  std::uint32_t site_index = 0;
  for (std::size_t i = 1; i < step_count; ++i) {
    if (i == 1 || call_sites_[i] != call_sites_[i - 1])
      site_index = find_or_add_site(call_sites_[i]);
    aggregate_step(i, site_index);
  }
}

void Profiler::aggregate_step(std::size_t index, std::uint32_t site_index) {
  const auto slowest = std::ranges::max_element(
      batches_, {}, [&](const Batch& batch) { return batch.steps[index].arrival; });
  Nanoseconds compute = 0;
  Nanoseconds wait = 0;
  Nanoseconds transfer = 0;
  std::uint64_t message_count = 0;
  std::uint64_t max_h = 0;
  double predicted = 0;
  for (Pid pid = 0; pid < endpoint_.nprocs; ++pid) {
    const Step& step = batches_[pid].steps[index];
    const Nanoseconds start = step.start;
    const auto last_arrival = std::clamp(slowest->steps[index].arrival, step.arrival, step.end);
    const std::uint64_t h = std::max(step.sent.byte_count, step.received.byte_count);
    compute += step.arrival - start;
    wait += last_arrival - step.arrival;
    transfer += step.end - last_arrival;
    message_count += step.sent.message_count;
    max_h = std::max(max_h, h);
    predicted = std::max(predicted, predict_seconds(step, batches_[pid]));
    if (needs_events_)
      data_.add_event({{pid, 0}, site_index, start, step.arrival, last_arrival, step.end, h});
  }
  const auto to_mean_seconds = [&](Nanoseconds sum) {
    return mean_scale_ * static_cast<double>(sum);
  };
  CallSite& site = data_.sites[site_index];
  site.totals += {.superstep_count = 1,
                  .message_count = static_cast<double>(message_count),
                  .h = static_cast<double>(max_h),
                  .compute = to_mean_seconds(compute),
                  .wait = to_mean_seconds(wait),
                  .transfer = to_mean_seconds(transfer),
                  .predicted = predicted};
  site.caused_wait_seconds[{static_cast<Pid>(slowest - batches_.begin()), 0}] +=
      to_mean_seconds(wait);
}

}  // namespace

void subscribe_profiler(Context& context, const CostModel& model, bool needs_events) {
  context.subscribe_observer(context.add_observer<Profiler>(context, model, needs_events));
}

}  // namespace lpf::profile
