#pragma once

#include "tools/lpfinfo/check_steps.hpp"

namespace lpf::tools {

/// lpfinfo --check, with `options` parsed from `arguments`. Returns the exit status. Of the ranks
/// of a job, only the first calls `print_header`.
int run_check(const InfoOptions& options, const Arguments& arguments,
              const std::function<void()>& print_header);

}  // namespace lpf::tools
