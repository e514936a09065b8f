#include "tools/common/options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace lpf::tools {
namespace {

/// Returns how many arguments the option at `index` consists of; 0 if it is not a known option.
size_t apply_option(const Arguments& arguments, size_t index, const std::vector<Option>& options) {
  const std::string& argument = arguments[index];
  if (!argument.starts_with('-')) return 0;
  const size_t name_start = argument.starts_with("--") ? 2 : 1;
  const size_t name_end = std::min(argument.find_first_of("=,"), argument.size());
  const std::string name = argument.substr(name_start, name_end - name_start);
  const char separator = argument[name_end];  // '\0' without a value.
  const auto option =
      std::ranges::find_if(options, [&](const Option& each) { return contains(each.names, name); });
  if (option == options.end()) return 0;

  const bool needs_comma = option->syntax == ValueSyntax::after_comma;
  if (separator == ',' && !needs_comma) return 0;
  if (separator != ',' && needs_comma) reject_input("-{0} is written -{0},VALUE", name);
  if (separator == '=' && option->syntax == ValueSyntax::none) {
    reject_input("-{} takes no value", name);
  }
  const bool uses_next = separator == '\0' && option->syntax == ValueSyntax::required;
  if (uses_next && index + 1 == arguments.size()) reject_input("-{} needs a value", name);
  const std::string value =
      uses_next ? arguments[index + 1] : argument.substr(std::min(name_end + 1, argument.size()));
  call_with_error_prefix(fmt::format("-{}: ", name), [&] { option->handler(value); });
  return uses_next ? 2 : 1;
}

}  // namespace

Arguments parse_options(const Arguments& arguments, const std::vector<Option>& options,
                        UnknownArgumentPolicy policy) {
  Arguments unknown;
  bool has_ended = false;
  for (size_t index = 0; index < arguments.size();) {
    const size_t consumed_count = has_ended ? 0 : apply_option(arguments, index, options);
    const std::string& argument = arguments[index];
    index += std::max<size_t>(consumed_count, 1);
    if (consumed_count > 0) continue;
    if (!has_ended && policy != UnknownArgumentPolicy::pass_through) {
      has_ended = true;
      if (argument == "--") continue;
      if (argument.starts_with('-'))
        reject_input("unknown option '{}' (-help lists them)", argument);
    }
    if (policy == UnknownArgumentPolicy::reject) reject_input("unexpected argument '{}'", argument);
    unknown.push_back(argument);
  }
  return unknown;
}

std::string require_one_of(const std::string& text, const Arguments& choices) {
  if (contains(choices, text)) return text;
  reject_input("'{}' is not one of {}", text, fmt::join(choices, ", "));
}

const EngineInfo& parse_engine(const std::string& name) {
  const EngineInfo* engine = find_engine(name);
  if (!engine) reject_input("unknown engine '{}' (available: {})", name, format_built_engines());
  if (!engine->is_built) reject_input("{} is not in this build: {}", name, engine->install_hint);
  return *engine;
}

std::string format_built_engines() {
  std::vector<std::string_view> names;
  for (const EngineInfo& engine : engines) {
    if (engine.is_built) names.push_back(engine.name);
  }
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace lpf::tools
