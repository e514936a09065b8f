#pragma once

#include "tools/lpfinfo/self_test_result.hpp"

// The programs that lpfinfo starts. `timeout` is in seconds.

namespace lpf::tools {

/// Standard output and error together.
[[nodiscard]] std::pair<ExitStatus, std::string> capture_output(const Command& command,
                                                                unsigned timeout);

/// Runs `section` (sections.hpp) through lpfrun: on two processes, unless it gets other arguments.
[[nodiscard]] Command build_self_test_command(const EngineInfo& engine, const char* section,
                                              const Arguments& lpfrun_arguments = {});

/// The engine's description of this host's network devices, if it has any.
[[nodiscard]] Arguments list_device_lines(const EngineInfo& engine, unsigned timeout);

}  // namespace lpf::tools
