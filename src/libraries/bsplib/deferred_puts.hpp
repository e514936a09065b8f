#pragma once

#include <map>

#include "core/message_queue.hpp"

namespace lpf::bsplib {

/// On their target: the parts of deferred puts that no later put overwrites. They are disjoint, so
/// they may be fetched in any order. Keyed by address, since registered areas may overlap.
class DeferredPuts {
 public:
  [[nodiscard]] bool empty() const { return gets_.empty(); }
  void clear() noexcept { gets_.clear(); }

  /// `get` fetches the put's bytes into `destination`. It overrides the earlier puts.
  void insert(const std::byte* destination, const Message& get) {
    erase_range({destination, get.size});
    gets_.emplace(destination, get);
  }

  /// Removes `overwritten` from the earlier puts.
  void erase_range(Bytes overwritten) {
    const auto last = split_at(overwritten.data() + overwritten.size());
    gets_.erase(split_at(overwritten.data()), last);
  }

  void enqueue_gets(MessageQueue& queue) const {
    for (const auto& [destination, get] : gets_) queue.add(get);
  }

 private:
  using GetMap = std::map<const std::byte*, Message>;

  /// Splits the get that straddles `address`, if any. Returns the first one from `address` on.
  GetMap::iterator split_at(const std::byte* address) {
    const auto next = gets_.lower_bound(address);
    if (next == gets_.begin()) return next;
    auto& [start, head] = *std::prev(next);
    const auto head_size = static_cast<std::size_t>(address - start);
    if (head_size >= head.size) return next;
    Message tail = head;
    tail.local_offset += head_size;
    tail.remote_offset += head_size;
    tail.size -= head_size;
    head.size = head_size;
    return gets_.emplace_hint(next, address, tail);
  }

  GetMap gets_;
};

}  // namespace lpf::bsplib
