#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace lpf {

/// Non-empty address intervals, in any order.
class IntervalList {
 public:
  [[gnu::always_inline]] void add_interval(const std::byte* start, std::size_t size) {
    const auto begin = reinterpret_cast<std::uintptr_t>(start);
    if (count_ == storage_.size()) [[unlikely]]
      storage_.resize(2 * count_ + 64);
    storage_[count_++] = {begin, begin + size};
  }

  void clear() { count_ = 0; }

  /// An address that is in both lists; null if there is none. O(m log m). Afterwards the contents
  /// of both lists are unspecified.
  friend const void* find_overlap(IntervalList& first, IntervalList& second) {
    const Interval first_bounds = first.get_bounds();
    const Interval second_bounds = second.get_bounds();
    if (!first_bounds.overlaps(second_bounds)) return nullptr;
    const auto left = first.sort_overlapping(second_bounds);
    const auto right = second.sort_overlapping(first_bounds);
    for (auto a = left.begin(), b = right.begin(); a != left.end() && b != right.end();) {
      if (a->overlaps(*b)) return reinterpret_cast<const void*>(std::max(a->begin, b->begin));
      ++(a->end <= b->begin ? a : b);
    }
    return nullptr;
  }

 private:
  struct Interval {
    std::uintptr_t begin = UINTPTR_MAX;
    std::uintptr_t end = 0;

    [[nodiscard]] bool overlaps(const Interval& other) const {
      return begin < other.end && other.begin < end;
    }
  };

  [[nodiscard]] Interval get_bounds() const {
    Interval bounds;
    for (const Interval& interval : std::span(storage_).first(count_))
      bounds = {std::min(bounds.begin, interval.begin), std::max(bounds.end, interval.end)};
    return bounds;
  }

  /// Returns the intervals that overlap `bounds`, sorted by their start.
  std::span<Interval> sort_overlapping(Interval bounds) {
    Interval* first = storage_.data();
    Interval* last = std::remove_if(first, first + count_,
                                    [&](const Interval& each) { return !each.overlaps(bounds); });
    std::ranges::sort(first, last, {}, &Interval::begin);
    return {first, last};
  }

  std::vector<Interval> storage_;
  std::size_t count_ = 0;
};

}  // namespace lpf
