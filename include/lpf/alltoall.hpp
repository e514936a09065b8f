/**
 * @file
 * The algorithms of alltoall and alltoallv. Part of lpf/lpf.hpp.
 */
#ifndef LPF_ALLTOALL_HPP
#define LPF_ALLTOALL_HPP

#include <algorithm>
#include <cstring>
#include <functional>
#include <lpf/members.hpp>
#include <lpf/traits.hpp>
#include <vector>

namespace lpf {
inline namespace v2 {

namespace detail {

template <typename Send, typename Receive>
void check_disjoint_ranges(const char* call, const Send& send, const Receive& receive) {
  static_assert(std::is_same_v<const Element<const Send>, const Element<const Receive>>,
                "send and receive must have elements of one type");
  const std::less<const void*> is_before;
  if ((is_before(std::data(send), std::data(receive) + std::size(receive)) &&
       is_before(std::data(receive), std::data(send) + std::size(send))) ||
      static_cast<const void*>(&send) == &receive) {
    throw_invalid_argument(call, ": send and receive overlap");
  }
}

template <typename Count>
void check_send_counts(const Count* counts, std::size_t size, lpf_pid_t member_count,
                       std::size_t element_count) {
  static_assert(std::is_integral_v<Count>, "send_counts must be integers");
  if (size != member_count) {
    throw_invalid_argument("alltoallv: send_counts has ", size, " elements, but there are ",
                           member_count, " members");
  }
  std::size_t sum = 0;
  for (lpf_pid_t member = 0; member < member_count; ++member) {
    const auto count = static_cast<std::size_t>(counts[member]);
    if (count > element_count - sum) {
      throw_invalid_argument("alltoallv: send_counts[", member, "] is negative, or exceeds the ",
                             element_count - sum, " remaining elements of send");
    }
    sum += count;
  }
  if (sum != element_count) {
    throw_invalid_argument("alltoallv: the sum of send_counts is ", sum, ", but send has ",
                           element_count, " elements");
  }
}

/** One superstep. Each array has @p count elements. */
template <typename T>
LPF_INLINE void exchange_blocks(const Members& members, const T* send, T* receive,
                                std::size_t count) {
  const std::size_t size = count * sizeof(T), block_size = size / members.count;
  const std::size_t own_offset = members.rank * block_size;
  const auto* send_bytes = reinterpret_cast<const char*>(send);
  auto* receive_bytes = reinterpret_cast<char*>(receive);
  const auto put_blocks = [&](lpf_memslot_t from, lpf_memslot_t to, std::size_t to_offset) {
    for (lpf_pid_t member = members.get_next_rank(members.rank); member != members.rank;
         member = members.get_next_rank(member)) {
      members.put(from, member * block_size, member, to, to_offset + own_offset, block_size);
    }
  };
  const bool is_short = block_size <= members.state->get_short_size();
  const Registration to = is_short ? members.register_placeholder()
                                   : Registration::register_global(members.ctx, receive, size);
  members.check_equal_sizes("alltoall", count);
  if (is_short) {
    const SectionState::Staging& staging = members.state->get_staging(1);
    char* received = staging.slot.data() + staging.receive_offset;
    std::copy_n(send_bytes, size, staging.slot.data());
    put_blocks(staging.slot.handle(), staging.slot.handle(), staging.receive_offset);
    std::copy_n(send_bytes + own_offset, block_size, received + own_offset);
    members.state->sync();
    std::copy_n(received, size, receive_bytes);
    return;
  }
  const auto from = Registration::register_local(members.ctx, send, size);
  put_blocks(from.handle(), to.handle(), 0);
  std::copy_n(send_bytes + own_offset, block_size, receive_bytes + own_offset);
  members.state->sync();
}

/**
 * Two supersteps. The first sends the extent of each block, followed by its elements if they are
 * short. In the second, each member gets its other blocks.
 */
template <typename T, typename Count>
LPF_INLINE std::vector<std::size_t> exchange_uneven_blocks(const Members& members, const T* send,
                                                           std::size_t send_count,
                                                           const Count* counts,
                                                           std::vector<T>& receive) {
  const SectionState::Staging& staging = members.state->get_staging(1);
  const std::size_t stride = members.state->get_short_size();
  const auto is_inline = [&](Extent block) { return sizeof block + block.size <= stride; };
  const auto* send_bytes = reinterpret_cast<const char*>(send);
  const auto from = Registration::register_global(members.ctx, send, send_count * sizeof(T));
  char* received = staging.slot.data() + staging.receive_offset;
  Extent block{0, 0};
  for (lpf_pid_t member = 0; member < members.count; ++member) {
    block = {block.offset + block.size, static_cast<std::size_t>(counts[member]) * sizeof(T)};
    char* message = (member == members.rank ? received : staging.slot.data()) + member * stride;
    std::memcpy(message, &block, sizeof block);
    if (member == members.rank) continue;
    const std::size_t inline_size = is_inline(block) ? block.size : 0;
    std::copy_n(send_bytes + block.offset, inline_size, message + sizeof block);
    members.put(staging.slot.handle(), member * stride, member, staging.slot.handle(),
                staging.receive_offset + members.rank * stride, sizeof block + inline_size);
  }
  members.sync_internally();

  std::vector<std::size_t> receive_counts(members.count);
  std::size_t size = 0;
  bool has_gets = false;
  for (lpf_pid_t member = 0; member < members.count; ++member) {
    std::memcpy(&block, received + member * stride, sizeof block);
    receive_counts[member] = block.size / sizeof(T);
    size += block.size;
    has_gets |= !is_inline(block);
  }
  receive.resize(size / sizeof(T));
  auto* receive_bytes = reinterpret_cast<char*>(receive.data());
  const Registration to =
      has_gets ? Registration::register_local(members.ctx, receive_bytes, size) : Registration();
  std::size_t offset = 0;
  for (lpf_pid_t member = 0; member < members.count; ++member, offset += block.size) {
    const char* message = received + member * stride;
    std::memcpy(&block, message, sizeof block);
    if (member == members.rank) {
      std::copy_n(send_bytes + block.offset, block.size, receive_bytes + offset);
    } else if (is_inline(block)) {
      std::copy_n(message + sizeof block, block.size, receive_bytes + offset);
    } else {
      check_result(lpf_get(members.ctx, members.get_pid(member), from.handle(), block.offset,
                           to.handle(), offset, block.size, 0));
    }
  }
  members.state->sync();
  return receive_counts;
}

}  // namespace detail

}  // namespace v2
}  // namespace lpf

#endif
