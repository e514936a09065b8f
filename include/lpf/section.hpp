/**
 * @file
 * Sections: slots, messages and syncs. Part of lpf/lpf.hpp.
 */
#ifndef LPF_SECTION_HPP
#define LPF_SECTION_HPP

#include <lpf/core.h>

#include <algorithm>
#include <lpf/group.hpp>
#include <lpf/plan.hpp>
#include <lpf/queue.hpp>
#include <lpf/slot.hpp>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

namespace lpf {
inline namespace v2 {

/** At most this many processes, for run(). */
struct Processes {
  lpf_pid_t count; /**< At least 1. */
};

/** The positions of equally spaced blocks in a slot, in elements. */
struct Strided {
  std::size_t start;  /**< The index of the first block. */
  std::size_t stride; /**< From the start of one block to that of the next. */
};

namespace detail {

template <typename Body, typename... Arguments>
auto run(lpf_t ctx, Processes processes, Body body, Arguments&&... arguments);

/** Copies the bytes of process @p root to all processes. */
inline void broadcast_string(const Section& section, std::string& bytes, lpf_pid_t root);

}  // namespace detail

/** One process's view of a section. Its collectives are those of the Group of all processes. */
class Section : public Group {
 public:
  /** For a context of the C API, such as that of an lpf_hook(). Collective; it syncs. */
  Section(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs)
      : Group({ctx, pid, nprocs, {}, std::make_shared<detail::SectionState>(ctx, pid, nprocs)}) {
    detail::check_result(lpf_resize_memory_register(ctx, queue_capacity / 16));
    detail::check_result(lpf_resize_message_queue(ctx, queue_capacity + std::size_t{2} * nprocs));
    sync();
  }

  /** This process's pid, from 0. */
  [[nodiscard]] lpf_pid_t pid() const { return rank(); }
  /** The number of processes in the section. */
  [[nodiscard]] lpf_pid_t nprocs() const { return size(); }
  /** For the C API. */
  [[nodiscard]] lpf_t context() const { return members_.ctx; }

  /** Registers a contiguous range, whose size may differ between processes. Collective. */
  template <typename Range>
  [[nodiscard]] Shared<detail::Element<Range>> share(Range& range) const {
    return share(std::data(range), std::size(range));
  }
  /** The same for @p size elements at @p data. */
  template <typename T>
  [[nodiscard]] Shared<T> share(T* data, std::size_t size) const {
    return {detail::Registration::register_global(context(), data, detail::get_byte_count<T>(size)),
            size};
  }

  /** Like share(), on @p size new elements: the fastest memory between processes. Collective. */
  template <typename T>
  [[nodiscard]] Allocated<T> allocate(std::size_t size) const {
    return {detail::Registration::allocate_zeroed(context(), detail::get_byte_count<T>(size)),
            size};
  }

  /** Registers a range for this process's side of its own messages. */
  template <typename Range>
  [[nodiscard]] Slot<detail::Element<Range>> local(Range& range) const {
    return local(std::data(range), std::size(range));
  }
  /** The same for @p size elements at @p data. */
  template <typename T>
  [[nodiscard]] Slot<T> local(T* data, std::size_t size) const {
    return {detail::Registration::register_local(context(), data, detail::get_byte_count<T>(size)),
            size};
  }

  /** An empty queue, which each sync() delivers. Collective, but never waits. */
  template <typename T>
  [[nodiscard]] Queue<T> create_queue() const {
    return {members_.state, context(), pid(), nprocs()};
  }

  /** Copies @p count elements from `from[at]` here to `to[to_at]` on @p pid, by the next sync(). */
  template <typename From, typename To>
  LPF_INLINE void put(const Slot<From>& from, std::size_t at, lpf_pid_t pid, const Shared<To>& to,
                      std::size_t to_at, std::size_t count = 1) const {
    check_element_types<From, To>();
    detail::check_result(lpf_put(context(), from.handle(), detail::get_byte_count<To>(at), pid,
                                 to.handle(), detail::get_byte_count<To>(to_at),
                                 detail::get_byte_count<To>(count), 0));
  }

  /** Copies @p count elements from `from[at]` on @p pid to `to[to_at]` here, by the next sync(). */
  template <typename From, typename To>
  LPF_INLINE void get(lpf_pid_t pid, const Shared<From>& from, std::size_t at, const Slot<To>& to,
                      std::size_t to_at, std::size_t count = 1) const {
    check_element_types<From, To>();
    detail::check_result(lpf_get(context(), pid, from.handle(), detail::get_byte_count<To>(at),
                                 to.handle(), detail::get_byte_count<To>(to_at),
                                 detail::get_byte_count<To>(count), 0));
  }

  /**
   * put() for @p block_count blocks of @p block_size elements, such as a column of a matrix. The
   * blocks of the destination must not overlap. In a Plan, they become one strided copy.
   */
  template <typename From, typename To>
  LPF_INLINE void put_strided(const Slot<From>& from, Strided at, lpf_pid_t pid,
                              const Shared<To>& to, Strided to_at, std::size_t block_count,
                              std::size_t block_size = 1) const {
    copy_blocks<From, To>("put_strided", at, to_at, block_count, block_size,
                          [=, ctx = context(), source = from.handle(), destination = to.handle()](
                              std::size_t offset, std::size_t to_offset, std::size_t byte_count) {
                            return lpf_put(ctx, source, offset, pid, destination, to_offset,
                                           byte_count, 0);
                          });
  }

  /** The same for get(). */
  template <typename From, typename To>
  LPF_INLINE void get_strided(lpf_pid_t pid, const Shared<From>& from, Strided at,
                              const Slot<To>& to, Strided to_at, std::size_t block_count,
                              std::size_t block_size = 1) const {
    copy_blocks<From, To>("get_strided", at, to_at, block_count, block_size,
                          [=, ctx = context(), source = from.handle(), destination = to.handle()](
                              std::size_t offset, std::size_t to_offset, std::size_t byte_count) {
                            return lpf_get(ctx, pid, source, offset, destination, to_offset,
                                           byte_count, 0);
                          });
  }

  /** Ends the superstep, and delivers the queues. Collective. */
  LPF_INLINE void sync() const { members_.state->sync(); }

  /**
   * The plan of the puts and gets that `record()` issues; none moves yet. Collective. `record()`
   * must not sync or call a collective. If it throws, its messages are dropped.
   */
  template <typename Record>
  [[nodiscard]] LPF_INLINE Plan capture(Record&& record) const {
    detail::check_result(lpf_plan_begin_capture(context()));
    try {
      std::forward<Record>(record)();
    } catch (...) {
      lpf_plan_cancel_capture(context());
      throw;
    }
    lpf_plan_t handle = nullptr;
    detail::check_result(lpf_plan_end_capture(context(), &handle));
    return {context(), handle};
  }

  /** lpf::run(), on the free processes of this process. */
  template <typename Body, typename... Arguments>
  auto run(Processes processes, Body body, Arguments&&... arguments) const {
    return detail::run(context(), processes, body, std::forward<Arguments>(arguments)...);
  }

  /**
   * Calls `function()`, which must not communicate. If it throws std::runtime_error on any process,
   * all throw CollectiveError with the message of the lowest such pid. Collective; it syncs.
   */
  template <typename Function>
  LPF_INLINE void call_and_share_error(Function&& function) const {
    std::string message;
    lpf_pid_t failed_pid = nprocs();
    try {
      std::forward<Function>(function)();
    } catch (const std::runtime_error& error) {
      message = error.what();
      failed_pid = pid();
    }
    failed_pid = allreduce(failed_pid, [](lpf_pid_t a, lpf_pid_t b) { return std::min(a, b); });
    if (failed_pid == nprocs()) return;
    detail::broadcast_string(*this, message, failed_pid);
    throw CollectiveError(message);
  }

 private:
  /** The queue grows beyond this on demand, except under the debug layer. */
  static constexpr std::size_t queue_capacity = detail::has_debug_layer ? 1 << 20 : 64;

  template <typename From, typename To>
  static void check_element_types() {
    static_assert(std::is_same_v<std::remove_const_t<From>, To>,
                  "the destination must be writable, and of the source's type");
  }

  /** Calls `copy(offset, to_offset, size)` for each block, in bytes. */
  template <typename From, typename To, typename Copy>
  LPF_INLINE static void copy_blocks(const char* call, Strided at, Strided to_at,
                                     std::size_t block_count, std::size_t block_size, Copy copy) {
    check_element_types<From, To>();
    if (block_count == 0 || block_size == 0) return;
    if (block_count > 1 && to_at.stride < block_size) {
      detail::throw_invalid_argument(call, ": to_at.stride=", to_at.stride,
                                     " is less than block_size=", block_size,
                                     ", so the blocks of the destination overlap");
    }
    for (const auto [start, stride] : {at, to_at}) {
      std::size_t end = 0;
      if (__builtin_mul_overflow(block_count - 1, stride, &end) ||
          __builtin_add_overflow(end, start, &end) ||
          __builtin_add_overflow(end, block_size, &end) || end > SIZE_MAX / sizeof(To)) {
        detail::throw_invalid_argument(call, ": block_count=", block_count, " with start=", start,
                                       " and stride=", stride, " exceeds every slot");
      }
    }
    if (at.stride == block_size && to_at.stride == block_size)
      block_size *= std::exchange(block_count, 1);
    for (std::size_t block = 0; block < block_count; ++block) {
      detail::check_result(copy((at.start + block * at.stride) * sizeof(To),
                                (to_at.start + block * to_at.stride) * sizeof(To),
                                block_size * sizeof(To)));
    }
  }
};

namespace detail {

inline void broadcast_string(const Section& section, std::string& bytes, lpf_pid_t root) {
  std::size_t size = bytes.size();
  const auto broadcast_array = [&](auto* data, std::size_t count) {
    const auto slot = section.share(data, count);
    section.sync();
    if (section.pid() != root) section.get(root, slot, 0, slot, 0, count);
    section.sync();
  };
  broadcast_array(&size, 1);
  bytes.resize(size);
  broadcast_array(bytes.data(), size);
}

}  // namespace detail

}  // namespace v2
}  // namespace lpf

#endif
