#pragma once

#include <fmt/core.h>

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lpf {

/// The number that is the whole of `text`, if it fits. Independent of the locale.
template <typename Number>
[[nodiscard]] std::optional<Number> parse_number(std::string_view text) {
  Number value{};
  const char* last = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), last, value);
  if (error != std::errc{} || stop != last) return std::nullopt;
  return value;
}

/// "0-3,8"
[[nodiscard]] inline std::string format_ranges(const std::vector<unsigned>& ascending) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < ascending.size(); first = ++last) {
    while (last + 1 < ascending.size() && ascending[last + 1] == ascending[last] + 1) ++last;
    text += fmt::format("{}{}", first == 0 ? "" : ",", ascending[first]);
    if (last > first) text += fmt::format("-{}", ascending[last]);
  }
  return text;
}

/// "process 3", or "processes 0-2,5".
[[nodiscard]] inline std::string format_processes(const std::vector<unsigned>& ascending) {
  return (ascending.size() == 1 ? "process " : "processes ") + format_ranges(ascending);
}

}  // namespace lpf
