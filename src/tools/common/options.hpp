#pragma once

#include <functional>

#include "engines/registry.hpp"
#include "support/text.hpp"
#include "tools/common/command.hpp"

// The functions here throw std::invalid_argument for invalid input, with a one-line message.

namespace lpf::tools {

template <typename... Values>
[[noreturn]] void reject_input(fmt::format_string<Values...> format, Values&&... values) {
  throw std::invalid_argument(fmt::format(format, std::forward<Values>(values)...));
}

/// Prepends `prefix` to the message of a std::invalid_argument from `action`.
auto call_with_error_prefix(const std::string& prefix, const auto& action) {
  try {
    return action();
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(prefix + error.what());
  }
}

template <typename Number>
Number parse_number_in_range(const std::string& text, Number min, Number max) {
  const auto number = parse_number<Number>(text);
  if (number && *number >= min && *number <= max) return *number;
  reject_input("'{}' is not a number from {} to {}", text, min, max);
}

std::string require_one_of(const std::string& text, const Arguments& choices);

/// Also rejects an engine that this build lacks.
const EngineInfo& parse_engine(const std::string& name);

/// "pthread, mpimsg, ..."
[[nodiscard]] std::string format_built_engines();

enum class ValueSyntax {
  none,
  required,    ///< -name VALUE or -name=VALUE
  optional,    ///< -name or -name=VALUE
  after_comma  ///< -name,VALUE
};

using OptionValue = const std::string&;

/// Written with one dash or two. Unlike getopt_long_only, the parser accepts no abbreviation, which
/// would take the compiler's -s for -show.
struct Option {
  using Handler = std::function<void(OptionValue)>;

  Option(const char* name_list, ValueSyntax value_syntax, Handler value_handler)
      : names(split(name_list, "|")), syntax(value_syntax), handler(std::move(value_handler)) {}
  Option(const char* name_list, Handler value_handler)
      : Option(name_list, ValueSyntax::required, std::move(value_handler)) {}

  Arguments names;
  ValueSyntax syntax;
  Handler handler;
};

[[nodiscard]] inline Option make_flag_option(const char* names, bool& flag) {
  return {names, ValueSyntax::none, [&flag](OptionValue) { flag = true; }};
}

template <typename Number>
[[nodiscard]] Option make_number_option(const char* names, Number& number, Number min, Number max) {
  return {names,
          [=, &number](OptionValue text) { number = parse_number_in_range(text, min, max); }};
}

enum class UnknownArgumentPolicy {
  reject,
  end_options,  ///< An unknown option is an error; "--" or a positional argument ends the options.
  pass_through  ///< Options may be anywhere, among arguments for another program.
};

/// Calls the handlers in the order of `arguments`, and returns the unknown arguments.
Arguments parse_options(const Arguments& arguments, const std::vector<Option>& options,
                        UnknownArgumentPolicy policy);

}  // namespace lpf::tools
