#pragma once

#include "tools/common/options.hpp"

namespace lpf::tools {

/// The options that exist only for scripts written for LPF 1.0.
inline void add_probe_compat_options(std::vector<Option>& options, bool& help) {
  options.push_back(make_flag_option("help-params", help));
  options.emplace_back(
      "unit-period-usec|unit-sample-size|whole-sample-size|number-of-samples|checkpoint|"
      "checkpoint-interval|view",
      ValueSyntax::optional, [](OptionValue) {});
}

}  // namespace lpf::tools
