/**
 * @file
 * The algorithms of the element-wise reductions and scans. Part of lpf/lpf.hpp.
 */
#ifndef LPF_RANGE_FOLD_HPP
#define LPF_RANGE_FOLD_HPP

#include <lpf/collectives.h>

#include <algorithm>
#include <exception>
#include <lpf/members.hpp>
#include <utility>

namespace lpf {
inline namespace v2 {

namespace detail {

/** One collective call on @p count elements at @p data, which it replaces with the result. */
template <typename T, typename Fold>
struct RangeFold {
  LPF_INLINE void reduce() const {
    if (members.is_section()) return reduce_by_library();
    if (is_gathered()) {
      const T* arrays = gather_arrays(false);
      std::copy_n(arrays, count, data);
      for (lpf_pid_t member = 1; member < members.count; ++member)
        fold_into_left(data, arrays + member * count, count);
      return;
    }
    fold_by_chunks(true, [&](auto get_chunk, T* /*spare_chunk*/, std::size_t size) {
      for (lpf_pid_t member = 0; member < members.count; ++member) {
        if (member != members.rank)
          fold_into_left(get_chunk(members.rank), get_chunk(member), size);
      }
    });
  }

  LPF_INLINE void scan() const {
    if (is_gathered()) {
      const T* arrays = gather_arrays(true);
      for (lpf_pid_t member = members.rank; member-- > 0;)
        fold_into_right(arrays + member * count, data, count);
      return;
    }
    fold_by_chunks(false, [&](auto get_chunk, T* /*spare_chunk*/, std::size_t size) {
      for (lpf_pid_t member = 1; member < members.count; ++member)
        fold_into_right(get_chunk(member - 1), get_chunk(member), size);
    });
  }

  LPF_INLINE void scan_exclusively(T initial) const {
    if (is_gathered()) {
      const T* arrays = gather_arrays(true);
      std::fill_n(data, count, initial);
      for (lpf_pid_t member = 0; member < members.rank; ++member)
        fold_into_left(data, arrays + member * count, count);
      return;
    }
    fold_by_chunks(false, [&](auto get_chunk, T* prefix, std::size_t size) {
      std::fill_n(prefix, size, initial);
      for (lpf_pid_t member = 0; member + 1 < members.count; ++member) {
        T* chunk = get_chunk(member);
        for (std::size_t i = 0; i < size; ++i)
          chunk[i] = std::exchange(prefix[i], static_cast<T>(fold(prefix[i], chunk[i])));
      }
      std::copy_n(prefix, size, get_chunk(members.count - 1));
    });
  }

  void fold_into_left(T* left, const T* right, std::size_t size) const {
    for (std::size_t i = 0; i < size; ++i) left[i] = fold(left[i], right[i]);
  }
  void fold_into_right(const T* left, T* right, std::size_t size) const {
    for (std::size_t i = 0; i < size; ++i) right[i] = fold(left[i], right[i]);
  }

  [[nodiscard]] bool is_short() const {
    return count * sizeof(T) <= members.state->get_short_size();
  }

  /** Only a section can grow the staging area for the size of a range. */
  [[nodiscard]] bool is_gathered() const {
    return is_short() ||
           (members.is_section() && count * sizeof(T) * members.count <= max_gathered_size);
  }

  /** The arrays of the other members, by rank; with @p is_prefix, of those before the caller. */
  [[nodiscard]] LPF_INLINE const T* gather_arrays(bool is_prefix) const {
    // A subgroup must match the slots and the syncs of those that call fold_by_chunks().
    const Registration placeholders[] = {members.register_placeholder(),
                                         members.register_placeholder()};
    members.check_equal_sizes(call, count);
    const std::size_t size = count * sizeof(T);
    const SectionState::Staging& staging =
        members.state->get_staging(std::max<std::size_t>(size, 1));
    Registration from;
    if (!is_short()) {
      from = Registration::register_local(members.ctx, data, size);
      members.put_to_higher_ranks(from.handle(), 0, staging.slot.handle(),
                                  staging.receive_offset + members.rank * size, size);
    } else if (size > 0) {
      members.start_gather(data, size, is_prefix);
    }
    if (!members.is_section()) members.sync_internally();
    members.state->sync();
    return reinterpret_cast<const T*>(staging.slot.data() + staging.receive_offset);
  }

  /**
   * Divides the array into one chunk per member, and sends each chunk to its member. That calls
   * `fold_chunks(get_chunk, spare_chunk, size)`, where `get_chunk(k)` is the chunk from rank k.
   * Then each chunk returns to its rank; with @p is_reduction, the member's own goes to all.
   */
  template <typename FoldChunks>
  LPF_INLINE void fold_by_chunks(bool is_reduction, FoldChunks fold_chunks) const {
    const lpf_pid_t rank = members.rank;
    const std::size_t size = count * sizeof(T);
    const std::size_t stride = (count + members.count - 1) / members.count * sizeof(T);
    const auto get_extent = [&](lpf_pid_t member) {
      const std::size_t offset = std::min(member * stride, size);
      return Extent{offset, std::min(stride, size - offset)};
    };
    const auto array = Registration::register_global(members.ctx, data, size);
    const auto chunks = Registration::register_global(
        members.ctx, members.state->get_scratch(stride * members.count), stride * members.count);
    members.check_equal_sizes(call, count);
    for (lpf_pid_t member = members.get_next_rank(rank); member != rank;
         member = members.get_next_rank(member)) {
      const Extent chunk = get_extent(member);
      members.put(array.handle(), chunk.offset, member, chunks.handle(), rank * stride, chunk.size);
    }
    members.sync_internally();

    const Extent own = get_extent(rank);
    const auto get_chunk = [&](lpf_pid_t member) {
      return reinterpret_cast<T*>(member == rank ? array.data() + own.offset
                                                 : chunks.data() + member * stride);
    };
    std::exception_ptr exception;
    try {
      fold_chunks(get_chunk, reinterpret_cast<T*>(chunks.data() + rank * stride),
                  own.size / sizeof(T));
    } catch (...) {
      exception = std::current_exception();  // The others wait in the next sync.
    }
    for (lpf_pid_t member = members.get_next_rank(rank); member != rank;
         member = members.get_next_rank(member)) {
      members.put(is_reduction ? array.handle() : chunks.handle(),
                  is_reduction ? own.offset : member * stride, member, array.handle(), own.offset,
                  own.size);
    }
    members.state->sync();
    if (exception) std::rethrow_exception(exception);
  }

  LPF_INLINE void reduce_by_library() const {
    // An lpf_combiner_t has no parameter for these.
    static thread_local std::pair<const RangeFold*, std::exception_ptr> active;
    const lpf_combiner_t combiner = [](std::size_t size, const void* from, void* into) {
      try {
        active.first->fold_into_left(static_cast<T*>(into), static_cast<const T*>(from), size);
      } catch (...) {
        active.second = std::current_exception();
      }
    };
    active = {this, nullptr};
    const auto slot = Registration::register_global(members.ctx, data, count * sizeof(T));
    members.check_equal_sizes(call, count);
    check_result(lpf_allcombine(members.state->get_coll(sizeof(T), count * sizeof(T)), data,
                                slot.handle(), count, sizeof(T), combiner));
    members.state->sync();
    if (active.second) std::rethrow_exception(active.second);
  }

  /** In bytes. Up to this much from all members, a second superstep costs more than it saves. */
  static constexpr std::size_t max_gathered_size = std::size_t{32} << 10;

  const Members& members;
  const char* call;
  T* data;
  std::size_t count;
  Fold& fold;
};

}  // namespace detail

}  // namespace v2
}  // namespace lpf

#endif
