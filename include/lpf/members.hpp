/**
 * @file
 * The members of a group, and messages between them. Part of lpf/lpf.hpp.
 */
#ifndef LPF_MEMBERS_HPP
#define LPF_MEMBERS_HPP

#include <cstring>
#include <lpf/section_state.hpp>
#include <memory>
#include <vector>

namespace lpf {
inline namespace v2 {

namespace detail {

/**
 * The processes of a Group, addressed by rank.
 *
 * Subgroups share the section's syncs and global slots. So the number of either must not depend on
 * anything that may differ between subgroups, such as the size of a range.
 */
struct Members {
  [[nodiscard]] bool is_section() const { return pids.empty(); }
  [[nodiscard]] lpf_pid_t get_pid(lpf_pid_t member) const {
    return is_section() ? member : pids[member];
  }
  [[nodiscard]] lpf_pid_t get_next_rank(lpf_pid_t member) const {
    return member + 1 < count ? member + 1 : 0;
  }

  void check_rank(const char* parameter, lpf_pid_t member) const {
    if (member < count) return;
    throw_invalid_argument(parameter, "=", member, " is not a member: the ",
                           is_section() ? "section" : "group", " has ", count, " processes");
  }

  /** In place of a global slot that other subgroups may register. Being empty, it costs little.
   * The debug layer must reach check_equal_sizes() with equal slots in a section too. */
  [[nodiscard]] Registration register_placeholder() const {
    return is_section() && !has_debug_layer ? Registration()
                                            : Registration::register_global(ctx, nullptr, 0);
  }

  /** A sync within a collective, which leaves the queues as they are. */
  LPF_INLINE void sync_internally() const { check_result(lpf_sync(ctx, 0)); }

  LPF_INLINE void put(lpf_memslot_t from, std::size_t offset, lpf_pid_t member, lpf_memslot_t to,
                      std::size_t to_offset, std::size_t size) const {
    if (size > 0) check_result(lpf_put(ctx, from, offset, get_pid(member), to, to_offset, size, 0));
  }

  LPF_INLINE void put_to_others(lpf_memslot_t from, std::size_t offset, lpf_memslot_t to,
                                std::size_t to_offset, std::size_t size) const {
    if (is_section())
      return check_result(lpf_multicast(ctx, from, offset, count, to, to_offset, size));
    for (lpf_pid_t member = get_next_rank(rank); member != rank; member = get_next_rank(member))
      put(from, offset, member, to, to_offset, size);
  }

  /** Puts to the members after the caller, and perhaps to the others too. */
  LPF_INLINE void put_to_higher_ranks(lpf_memslot_t from, std::size_t offset, lpf_memslot_t to,
                                      std::size_t to_offset, std::size_t size) const {
    if (is_section() && count > max_unicast_count)
      return put_to_others(from, offset, to, to_offset, size);
    for (lpf_pid_t member = rank + 1; member < count; ++member)
      put(from, offset, member, to, to_offset, size);
  }

  /**
   * After the next sync, the result has the @p size bytes of each member; with @p is_prefix, only
   * of those up to the caller.
   */
  LPF_INLINE const char* start_gather(const void* data, std::size_t size, bool is_prefix) const {
    const SectionState::Staging& staging = state->get_staging(size);
    const lpf_memslot_t slot = staging.slot.handle();
    const std::size_t offset = staging.receive_offset + rank * size;
    std::memcpy(staging.slot.data() + offset, data, size);
    is_prefix ? put_to_higher_ranks(slot, offset, slot, offset, size)
              : put_to_others(slot, offset, slot, offset, size);
    return staging.slot.data() + staging.receive_offset;
  }

  /** Under the debug layer: compares the sizes of a range, in the sync that new slots need. */
  LPF_INLINE void check_equal_sizes(const char* call, std::size_t size) const {
    if (!has_debug_layer) return;
    const auto* sizes =
        reinterpret_cast<const std::size_t*>(start_gather(&size, sizeof size, false));
    sync_internally();
    for (lpf_pid_t member = 0; member < count; ++member) {
      if (sizes[member] == size) continue;
      throw_invalid_argument(call, ": the range has ", size, " elements on process ", get_pid(rank),
                             ", but ", sizes[member], " on process ", get_pid(member));
    }
  }

  /** Among more processes, the exchange relays a multicast at less cost than separate puts. */
  static constexpr lpf_pid_t max_unicast_count = 32;

  lpf_t ctx;
  lpf_pid_t rank;
  lpf_pid_t count;
  /** By rank; empty for the whole section. */
  std::vector<lpf_pid_t> pids;
  std::shared_ptr<SectionState> state;
};

}  // namespace detail

}  // namespace v2
}  // namespace lpf

#endif
