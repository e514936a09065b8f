// Parsing of numbers, and its error messages.
#pragma once

#include <array>
#include <charconv>
#include <cstdio>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <string_view>

namespace cg {

/// The parts, as a stream prints them, with enough digits to tell most values apart.
template <typename Error = std::runtime_error, typename... Parts>
[[nodiscard]] Error make_error(const Parts&... parts) {
  std::ostringstream message;
  message.precision(15);
  (message << ... << parts);
  return Error(message.str());
}

/// The start of `text` in quotes, with the bytes that are not printable ASCII in hexadecimal.
[[nodiscard]] inline std::string quote_text(std::string_view text) {
  std::string quoted = "'";
  for (const unsigned char byte : text.substr(0, 80)) {
    std::array<char, 5> escaped{};
    std::snprintf(escaped.data(), escaped.size(), byte >= ' ' && byte <= '~' ? "%c" : "\\x%02x",
                  byte);
    quoted += escaped.data();
  }
  return quoted + "'";
}

/// Null unless all of `text` is a number that fits in `Number`.
template <typename Number>
[[nodiscard]] std::optional<Number> try_parse_number(std::string_view text) {
  const bool has_plus_sign = text.starts_with('+') && !text.starts_with("+-");
  const char* text_end = text.data() + text.size();
  Number number{};
  const auto [end, error] = std::from_chars(text.data() + has_plus_sign, text_end, number);
  return error == std::errc() && end == text_end ? std::optional(number) : std::nullopt;
}

/// Throws std::runtime_error, which says `name`, unless `text` is a number from `min` to `max`.
template <typename Number>
[[nodiscard]] Number parse_number(std::string_view text, const char* name, Number min, Number max) {
  const std::optional<Number> number = try_parse_number<Number>(text);
  if (number && *number >= min && *number <= max) return *number;
  throw make_error("expected ", name, " from ", min, " to ", max, ", found ", quote_text(text));
}

}  // namespace cg
