#pragma once

#include <cstdint>

#include "tools/common/options.hpp"

namespace lpf::tools {

/// The options that exist only for scripts written for LPF 1.0. Values are validated and ignored.
inline void add_run_compat_options(std::vector<Option>& options, bool& help) {
  const auto check_size = [](OptionValue text) {
    parse_number_in_range<size_t>(text, 0, SIZE_MAX);
  };
  options.push_back(make_flag_option("hilfe|ausecours|alaide", help));
  options.emplace_back("write-conflict-block-size|max-mpi-msg-size", check_size);
  options.emplace_back("tiny-msg-size", [=](OptionValue sizes) {
    check_size(sizes.substr(0, sizes.find(':')));
    check_size(sizes.substr(sizes.find(':') + 1));
  });
  options.emplace_back("spinlock", [](OptionValue mode) {
    require_one_of(mode, {"fast", "pause", "yield", "cond"});
  });
  options.emplace_back("a2amode", [](OptionValue mode) {
    require_one_of(mode, {"sparse", "dense", "hoefler"});
  });
}

}  // namespace lpf::tools
