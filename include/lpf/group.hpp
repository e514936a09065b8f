/**
 * @file
 * Collectives, on a section or a subgroup. Part of lpf/lpf.hpp.
 */
#ifndef LPF_GROUP_HPP
#define LPF_GROUP_HPP

#include <lpf/collectives.h>

#include <cstring>
#include <iterator>
#include <lpf/alltoall.hpp>
#include <lpf/members.hpp>
#include <lpf/range_fold.hpp>
#include <lpf/slot.hpp>
#include <lpf/traits.hpp>
#include <utility>
#include <vector>

namespace lpf {
inline namespace v2 {

/**
 * The processes of a section, or some of them; see split(). Its members have *ranks* from 0.
 *
 * Each collective ends the superstep, and returns with its result. A sync involves the whole
 * section, so all of its processes make the same call with the same types, each on its own group.
 * Roots and the sizes of ranges may differ between groups. A range is contiguous, in host memory.
 */
class Group {
 public:
  /** This process's rank. In a Section it is the pid. */
  [[nodiscard]] lpf_pid_t rank() const { return members_.rank; }
  /** The number of members. */
  [[nodiscard]] lpf_pid_t size() const { return members_.count; }
  /** The pid of the member with the given rank, for put(), get() and queues. */
  [[nodiscard]] lpf_pid_t get_pid(lpf_pid_t member_rank) const {
    members_.check_rank("get_pid: member_rank", member_rank);
    return members_.get_pid(member_rank);
  }

  /** The group of the members that pass the same @p color, in their present order. */
  [[nodiscard]] LPF_INLINE Group split(std::size_t color) const {
    const std::vector<std::size_t> colors = allgather(color);
    detail::Members subgroup{members_.ctx, 0, 0, {}, members_.state};
    for (lpf_pid_t member = 0; member < size(); ++member) {
      if (colors[member] != color) continue;
      if (member == rank()) subgroup.rank = subgroup.count;
      subgroup.pids.push_back(members_.get_pid(member));
      ++subgroup.count;
    }
    return Group(std::move(subgroup));
  }

  /** The @p value of every member, indexed by rank. */
  template <typename T>
  LPF_INLINE std::vector<T> allgather(const T& value) const {
    std::vector<T> values(size(), value);
    std::memcpy(values.data(), gather_values(value, false), size() * sizeof value);
    return values;
  }

  /** The values reduced with `fold(T, T)`, in the order of the ranks. */
  template <typename T, typename Fold>
  LPF_INLINE T allreduce(T value, Fold fold) const {
    const char* values = gather_values(value, false);
    std::memcpy(&value, values, sizeof value);
    return fold_values(value, values + sizeof value, size() - 1, fold);
  }

  /** The same for the ranks up to and including the caller's. */
  template <typename T, typename Fold>
  LPF_INLINE T scan(T value, Fold fold) const {
    const char* values = gather_values(value, true);
    std::memcpy(&value, values, sizeof value);
    return fold_values(value, values + sizeof value, rank(), fold);
  }

  /** The same for @p initial and the ranks before the caller's. */
  template <typename T, typename Fold>
  LPF_INLINE T exclusive_scan(T value, detail::NonDeduced<T> initial, Fold fold) const {
    return fold_values(initial, gather_values(value, true), rank(), fold);
  }

  /** The @p value of the member whose rank is @p root. */
  template <typename T>
  LPF_INLINE T broadcast(T value, lpf_pid_t root) const {
    check_value_type<T>();
    members_.check_rank("broadcast: root", root);
    const detail::Registration& slot = members_.state->get_staging(sizeof value).slot;
    // lpf_broadcast() must allow a local destination, and so takes two rounds for its gets.
    if (rank() == root) {
      std::memcpy(slot.data(), &value, sizeof value);
      members_.put_to_others(slot.handle(), 0, slot.handle(), 0, sizeof value);
    }
    members_.state->sync();
    std::memcpy(&value, slot.data(), sizeof value);
    return value;
  }

  /** Copies the root's elements to all. The slot has the same size on all members. */
  template <typename T>
  LPF_INLINE void broadcast(const Shared<T>& slot, lpf_pid_t root) const {
    static_assert(!std::is_const_v<T>, "the slot must be writable");
    members_.check_rank("broadcast: root", root);
    const std::size_t byte_count = detail::get_byte_count<T>(slot.size());
    if (members_.is_section()) {
      detail::check_result(lpf_broadcast(members_.state->get_coll(1, byte_count), slot.handle(),
                                         slot.handle(), byte_count, root));
    } else {
      members_.check_equal_sizes("broadcast", slot.size());
      if (rank() == root) members_.put_to_others(slot.handle(), 0, slot.handle(), 0, byte_count);
    }
    members_.state->sync();
  }

  /** The same; without it, the overload for a value would match better. */
  template <typename T>
  LPF_INLINE void broadcast(const Allocated<T>& slot, lpf_pid_t root) const {
    broadcast(static_cast<const Shared<T>&>(slot), root);
  }

  /**
   * Reduces @p range element-wise across the members, on all of which it has the same size.
   * @p fold must be associative and commutative.
   */
  template <typename Range, typename Fold>
  LPF_INLINE void allcombine(Range& range, Fold fold) const {
    prepare_fold("allcombine", range, fold).reduce();
  }

  /**
   * scan() for each element of @p range, in place. The range has the same size on all members, and
   * @p fold must be associative.
   */
  template <typename Range, typename Fold>
  LPF_INLINE void scan_elements(Range& range, Fold fold) const {
    prepare_fold("scan_elements", range, fold).scan();
  }

  /** The same for exclusive_scan(). All members pass the same @p initial. */
  template <typename Range, typename Fold>
  LPF_INLINE void exclusive_scan_elements(Range& range, detail::Element<Range> initial,
                                          Fold fold) const {
    prepare_fold("exclusive_scan_elements", range, fold).scan_exclusively(initial);
  }

  /**
   * Copies block k of @p send to the member of rank k, and block k of @p receive from it. The two
   * ranges are disjoint, and have size() blocks of one size on all members.
   */
  template <typename Send, typename Receive>
  LPF_INLINE void alltoall(const Send& send, Receive& receive) const {
    check_destination_type<detail::Element<Receive>>();
    detail::check_disjoint_ranges("alltoall", send, receive);
    const std::size_t count = std::size(send);
    if (count % size() != 0 || std::size(receive) != count) {
      detail::throw_invalid_argument("alltoall: send has ", count, " elements and receive has ",
                                     std::size(receive), "; expected the same multiple of the ",
                                     size(), " members");
    }
    detail::exchange_blocks(members_, std::data(send), std::data(receive), count);
  }

  /**
   * The same for blocks of any sizes: block k of @p send has `send_counts[k]` elements. Resizes
   * @p receive to the blocks that arrive, and returns their sizes by rank.
   */
  template <typename Send, typename Counts, typename T>
  LPF_INLINE std::vector<std::size_t> alltoallv(const Send& send, const Counts& send_counts,
                                                std::vector<T>& receive) const {
    check_destination_type<T>();
    detail::check_disjoint_ranges("alltoallv", send, receive);
    detail::check_send_counts(std::data(send_counts), std::size(send_counts), size(),
                              std::size(send));
    return detail::exchange_uneven_blocks(members_, std::data(send), std::size(send),
                                          std::data(send_counts), receive);
  }

 private:
  friend class Section;

  explicit Group(detail::Members members) : members_(std::move(members)) {}

  template <typename T>
  static void check_value_type() {
    static_assert(
        detail::is_bitwise_copyable<T>,
        "a collective's value is copied as bytes, so it cannot be a pointer or own resources");
  }

  template <typename T>
  static void check_destination_type() {
    check_value_type<T>();
    static_assert(!std::is_const_v<T>, "the range must be writable");
    static_assert(alignof(T) <= detail::max_alignment, "elements are aligned to at most 64 bytes");
  }

  template <typename Range, typename Fold>
  detail::RangeFold<detail::Element<Range>, Fold> prepare_fold(const char* call, Range& range,
                                                               Fold& fold) const {
    check_destination_type<detail::Element<Range>>();
    return {members_, call, std::data(range), std::size(range), fold};
  }

  template <typename T>
  LPF_INLINE const char* gather_values(const T& value, bool is_prefix) const {
    check_value_type<T>();
    const char* values = members_.start_gather(&value, sizeof value, is_prefix);
    members_.state->sync();
    return values;
  }

  template <typename T, typename Fold>
  static T fold_values(T result, const char* values, lpf_pid_t count, Fold& fold) {
    T next = result;
    for (lpf_pid_t index = 0; index < count; ++index) {
      std::memcpy(&next, values + index * sizeof next, sizeof next);
      result = fold(result, next);
    }
    return result;
  }

  detail::Members members_;
};

}  // namespace v2
}  // namespace lpf

#endif
