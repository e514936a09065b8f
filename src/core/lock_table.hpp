#pragma once

#include <vector>

#include "core/async_slots.hpp"

namespace lpf {

/// The requests to change a lock word in this process's memory, which are served in order.
class LockTable {
 public:
  using Word = std::uint64_t;

  struct Request {
    Pid origin;
    SlotRange word;
    bool is_unlock;
  };

  [[nodiscard]] bool has_requests() const { return !requests_.empty(); }
  void add_request(const Request& request) { requests_.push_back(request); }

  /// Calls `respond(origin, is_granted)` for each request that has ended. One is refused if its
  /// slot has ended, or if `has_closed(pid)` is true for its origin or for the lock's holder.
  template <typename HasClosed, typename Respond>
  void serve_requests(const AsyncSlots& slots, HasClosed&& has_closed, Respond&& respond) {
    for (std::size_t index = 0; index < requests_.size();) {
      const Request request = requests_[index];
      const bool is_valid =
          !has_closed(request.origin) && slots.queue.slots.find(request.word.slot) != nullptr;
      const bool is_granted = is_valid && try_change_word(slots, request);
      if (is_valid && !is_granted && !is_abandoned(request, has_closed)) {
        ++index;
        continue;
      }
      requests_.erase(requests_.begin() + static_cast<std::ptrdiff_t>(index));
      respond(request.origin, is_granted);
      // An earlier request may have waited for this change.
      index = 0;
    }
  }

 private:
  static bool has_same_word(const Request& left, const Request& right) {
    return left.word.slot == right.word.slot && left.word.offset == right.word.offset;
  }

  bool try_change_word(const AsyncSlots& slots, const Request& request) {
    const Word expected = request.is_unlock ? 1 : 0;
    if (slots.read_word(request.word) != expected) return false;
    slots.write_word(request.word, 1 - expected);
    std::erase_if(held_locks_, [&](const Request& held) { return has_same_word(held, request); });
    if (!request.is_unlock) held_locks_.push_back(request);
    return true;
  }

  template <typename HasClosed>
  bool is_abandoned(const Request& request, HasClosed&& has_closed) const {
    return !request.is_unlock && std::ranges::any_of(held_locks_, [&](const Request& held) {
      return has_same_word(held, request) && has_closed(held.origin);
    });
  }

  std::vector<Request> requests_;
  std::vector<Request> held_locks_;
};

}  // namespace lpf
