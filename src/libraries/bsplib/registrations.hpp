#pragma once

#include <lpf/bsplib.h>

#include <map>
#include <vector>

#include "core/side_channel.hpp"

namespace lpf::bsplib {

/// A committed bsp_push_reg: a global slot of the core.
struct Registration {
  lpf_memslot_t slot;
  std::size_t size;
  bool is_popped;
  /// By pid; empty in fast mode.
  std::vector<std::size_t> sizes;
};

struct SlotOffset {
  lpf_memslot_t slot;
  std::size_t offset;
};

/// The state that all processes change collectively: the registered areas and the tag size. A
/// process sends its changes to all others, in the supersteps in which it has any.
class Registrations {
 public:
  Registrations(MessageQueue& queue, bool is_safe)
      : channel(queue, {'B' << 8 | 'r', wire::SideChannelId::metadata}),
        queue_(queue),
        is_safe_(is_safe) {}

  /// The newest one for `base_address`, which is not null; null if there is none.
  [[nodiscard, gnu::always_inline]] const Registration* find(const void* base_address) {
    return base_address == cached_address_ ? cached_registration_ : find_uncached(base_address);
  }

  /// Tries only the nearest registration at or below `bytes`. On a miss the slot is invalid.
  [[nodiscard]] SlotOffset find_containing_slot(Bytes bytes) const;

  void push(const void* base_address, std::size_t size) { pushes_.push_back({base_address, size}); }
  /// Returns whether `base_address` was registered.
  [[nodiscard]] bool pop(const void* base_address);

  [[nodiscard]] std::size_t get_tag_size() const { return tag_size_; }
  void set_next_tag_size(std::size_t size) { next_tag_size_ = size; }

  /// Before the superstep.
  void send_changes() {
    if (!pushes_.empty() || !pops_.empty() || next_tag_size_ != tag_size_) append_changes();
  }

  /// After it. Applies the changes, or drops them and returns the same mismatch on all processes.
  bsplib_err_t commit_changes() {
    return channel.get_received_blocks().empty() ? BSPLIB_SUCCESS : commit_received_changes();
  }

  /// Returns the removed slots, sorted.
  std::vector<lpf_memslot_t> remove_slots();

  SideChannel channel;
  /// Whether commit_changes() throws if threads of one address space push the same static variable.
  bool rejects_shared_statics = false;

 private:
  struct Push {
    const void* base_address;
    std::size_t size;
  };

  /// Followed by each Push, and by the slot of each pop.
  struct ChangeHeader {
    std::size_t push_count;
    std::size_t pop_count;
    std::size_t tag_size;
  };

  const Registration* find_uncached(const void* base_address);
  void append_changes();
  [[nodiscard]] bsplib_err_t find_mismatch() const;
  [[nodiscard]] Push read_push(const SideChannel::ReceivedBlock& block, std::size_t index) const;
  void check_shared_statics() const;
  void apply_changes();
  bsplib_err_t commit_received_changes();

  const void* cached_address_ = nullptr;
  const Registration* cached_registration_ = nullptr;
  MessageQueue& queue_;
  bool is_safe_;
  /// By base address. In each stack the newest is last, and so are the popped ones.
  std::map<const void*, std::vector<Registration>> stacks_;
  std::vector<Push> pushes_;
  std::vector<const void*> pops_;
  /// One for each of pops_, but sorted in fast mode.
  std::vector<lpf_memslot_t> popped_slots_;
  std::size_t tag_size_ = 0;
  std::size_t next_tag_size_ = 0;
};

}  // namespace lpf::bsplib
