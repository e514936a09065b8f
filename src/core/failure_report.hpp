#pragma once

#include "core/control_channel.hpp"
#include "core/exchange.hpp"

namespace lpf {

/// Turns a result of pack_code_address() into a source location.
using CallSiteFormatter = std::string (*)(const std::string& packed_address);

/// What one process was doing in the exchange that failed its section.
struct ProcessStatus {
  SyncFlags::Operation operation;
  /// The packed call site of a sync or rehook; else the error message, or the action.
  std::string detail;
};

/// Collective. Returns why the section failed. Process 0 prints it, unless a process has failed and
/// so has printed it already.
std::string gather_failure_report(ControlChannel& channel, const Endpoint& endpoint,
                                  const ProcessStatus& local_status, std::uint64_t superstep_count,
                                  CallSiteFormatter format_call_site);

}  // namespace lpf
