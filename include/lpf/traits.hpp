/**
 * @file
 * Which types can be copied between processes. Part of lpf/lpf.hpp.
 */
#ifndef LPF_TRAITS_HPP
#define LPF_TRAITS_HPP

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <string>
#include <type_traits>
#include <vector>

namespace lpf {
inline namespace v2 {

namespace detail {

/** Saturates at SIZE_MAX, which fails every range check. */
template <typename T>
constexpr std::size_t get_byte_count(std::size_t count) {
  std::size_t size = 0;
  return __builtin_mul_overflow(count, sizeof(T), &size) ? SIZE_MAX : size;
}

template <typename T, typename = void>
inline constexpr bool is_pointer_like =
    std::is_pointer_v<T> || std::is_member_function_pointer_v<T>;
/** Matches views and iterators. std::array is an aggregate, and is judged by its elements. */
template <typename T>
inline constexpr bool is_pointer_like<T, std::void_t<typename T::value_type, typename T::pointer>> =
    !std::is_aggregate_v<T> || is_pointer_like<std::remove_cv_t<typename T::value_type>>;
template <typename T>
inline constexpr bool is_pointer_like<std::initializer_list<T>> = true;
template <typename T>
inline constexpr bool is_pointer_like<std::reference_wrapper<T>> = true;

/** Whether a bytewise copy is valid in another process, as far as the type shows. */
template <typename T>
inline constexpr bool is_bitwise_copyable =
    std::is_trivially_copyable_v<T> && !is_pointer_like<std::remove_cv_t<T>>;

template <typename T>
inline constexpr bool is_sequence = std::is_same_v<T, std::string>;
template <typename T>
inline constexpr bool is_sequence<std::vector<T>> =
    is_bitwise_copyable<T> && !std::is_same_v<T, bool>;

template <typename Range>
using Element = std::remove_pointer_t<decltype(std::data(std::declval<Range&>()))>;

/** The alignment of the buffers that hold elements. */
inline constexpr std::size_t max_alignment = 64;

/** Keeps a parameter out of template argument deduction. */
template <typename T>
using NonDeduced = std::enable_if_t<true, T>;

}  // namespace detail

}  // namespace v2
}  // namespace lpf

#endif
