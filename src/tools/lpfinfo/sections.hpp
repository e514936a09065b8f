#pragma once

#include <lpf/core.h>

#include <string_view>

namespace lpf::tools {

/// The sections of lpfinfo's jobs, by the name that they have on the command line. Process 0 prints
/// the results, and its `output` is a bool that it sets if the section has passed.
///
/// - verify: exchanges data between all hosts, and within each
/// - measure: the same, and measures each route
/// - describe: compares the hosts
[[nodiscard]] lpf_spmd_t find_section(std::string_view name);

}  // namespace lpf::tools
