#pragma once

#include <string>
#include <vector>

#include "core/context.hpp"
#include "core/side_channel.hpp"
#include "debug/interval_list.hpp"

namespace lpf {

/// Where the program made a call.
struct SourceLocation {
  const char* file;
  int line;
  const char* call;
};

/// The debug layer's state for one context. A check that fails aborts the job.
///
/// It decodes the incoming messages from the fragments of the superstep. Peers send their slot
/// sizes and capacities on a side channel, and only when these change.
class DebugValidator final : public Observer {
 public:
  enum Resource { slots, messages };

  explicit DebugValidator(Context& context);
  ~DebugValidator() override;

  void check_registration(const SourceLocation& location, bool is_non_collective) const;
  void record_registration(lpf_memslot_t handle, std::size_t size);
  void check_deregistration(const SourceLocation& location, lpf_memslot_t handle);
  void record_resize(Resource resource, std::size_t capacity);
  void check_message(const SourceLocation& location, const Message& message);

  /// The fast path of check_message(): a valid message with the same slots and peer as the previous
  /// one. Returns false, having done nothing, for any other.
  [[gnu::always_inline]] bool try_check_cached(const Message& message) {
    if (message.local_slot != cached_.local_slot || message.remote_slot != cached_.remote_slot ||
        message.peer != cached_.peer || outgoing_count_ >= cached_.capacity ||
        message.size - 1 >= std::min(cached_.local.size(), cached_.remote_size) ||
        message.local_offset > cached_.local.size() - message.size ||
        message.remote_offset > cached_.remote_size - message.size) {
      return false;
    }
    ++outgoing_count_;
    (message.is_get() ? writes_ : reads_)
        .add_interval(&cached_.local[message.local_offset], message.size);
    return true;
  }

  /// Collective: a checked superstep. It returns on no process unless the checks pass on all.
  bool sync(const SourceLocation& location);

  /// The messages so far have left the queue.
  void clear_messages();

  /// Recorded messages are checked otherwise than queued ones.
  void clear_cached_check() { cached_ = {}; }
  /// Collective: Context::end_capture(), with the checks of a superstep.
  bool end_capture(const SourceLocation& location, lpf_plan_t* plan);

  template <typename... Values>
  [[noreturn]] void report_violation(const SourceLocation& location,
                                     fmt::format_string<Values...> format,
                                     Values&&... values) const {
    abort_with_reason(location, fmt::format(format, std::forward<Values>(values)...));
  }

  /// Of lpf_noc_resize_memory_register.
  std::size_t non_collective_capacity = 0;

 private:
  struct SlotMetadata {
    lpf_memslot_t handle = LPF_INVALID_MEMSLOT;
    /// False for a global slot until the sync after its registration.
    bool is_active = true;
    std::uint64_t last_used_superstep = 0;
    /// Of an active global slot, by pid.
    std::vector<std::size_t> sizes{};
  };

  /// An item of the side channel.
  struct Update {
    enum Kind : std::uint64_t { registered, deregistered, resized, empty_message } kind;
    /// A slot's handle, or a Resource.
    std::uint64_t key;
    std::size_t size;
  };

  struct Capacity {
    /// The minimum of `requested` at the last sync.
    std::size_t effective = 0;
    /// By pid.
    std::vector<std::size_t> requested;
  };

  /// The result of the last check_message(). Its slots cannot be deregistered before the sync.
  struct CachedCheck {
    lpf_memslot_t local_slot = 0;
    lpf_memslot_t remote_slot = 0;
    Pid peer = 0;
    std::size_t capacity = 0;
    Bytes local;
    std::size_t remote_size = 0;
  };

  void handle_fragment(Pid origin, Bytes fragment) override;
  [[noreturn]] void abort_with_reason(const SourceLocation& location,
                                      const std::string& reason) const;

  /// Of a registered slot.
  SlotMetadata& get_metadata(lpf_memslot_t handle);
  Slot& check_slot(const SourceLocation& location, lpf_memslot_t handle, const char* side);
  /// Returns the size of the remote slot.
  std::size_t check_remote_range(const SourceLocation& location, const Message& message);

  void send_updates();
  void apply_updates(const SourceLocation& location);
  void apply_slot_updates(const SourceLocation& location, Pid peer,
                          const std::vector<Update>& remote_updates);

  Context& context_;
  MessageQueue& queue_;
  SideChannel channel_;
  /// By Resource.
  std::array<Capacity, 2> capacities_;
  std::vector<SlotMetadata> slot_metadata_;
  std::size_t slot_count_ = 0;
  /// Among these.
  std::size_t non_collective_count_ = 0;
  /// Advanced by clear_messages().
  std::uint64_t superstep_ = 1;

  // Of the current superstep.
  std::vector<Update> slot_updates_;
  std::vector<Update> resize_updates_;
  CachedCheck cached_;
  std::size_t outgoing_count_ = 0;
  std::size_t incoming_count_ = 0;
  IntervalList reads_;
  IntervalList writes_;
};

}  // namespace lpf
