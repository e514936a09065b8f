#include "core/failure_report.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "support/text.hpp"

namespace lpf {
namespace {

std::string format_report(const std::vector<ProcessStatus>& statuses, std::uint64_t superstep_count,
                          CallSiteFormatter format_call_site) {
  // Processes that have left come first.
  std::map<std::pair<int, std::string>, std::vector<Pid>, std::greater<>> groups;
  for (Pid pid = 0; pid < statuses.size(); ++pid) {
    const auto& [operation, detail] = statuses[pid];
    if (operation != SyncFlags::failure) {
      groups[{operation, detail}].push_back(pid);
    } else if (!detail.empty()) {  // One that has received a NAK has no message of its own.
      return detail;
    }
  }
  std::vector<std::string> descriptions;
  for (const auto& [status, pids] : groups) {
    const auto& [operation, detail] = status;
    const char* call = operation == SyncFlags::sync      ? "lpf_sync"
                       : operation == SyncFlags::rehook  ? "lpf_rehook"
                       : operation == SyncFlags::capture ? "lpf_plan_end_capture"
                                                         : nullptr;
    descriptions.push_back(call != nullptr
                               ? fmt::format("{} called {} at {}", format_processes(pids), call,
                                             format_call_site(detail))
                               : fmt::format("{} {} after {} supersteps", format_processes(pids),
                                             detail, superstep_count));
  }
  std::string report = fmt::format("{}", fmt::join(descriptions, ", while "));
  log_error("{}", report);
  return report;
}

}  // namespace

std::string gather_failure_report(ControlChannel& channel, const Endpoint& endpoint,
                                  const ProcessStatus& local_status, std::uint64_t superstep_count,
                                  CallSiteFormatter format_call_site) {
  if (endpoint.pid != 0)
    return channel.request_from_root(to_bytes(local_status.operation) + local_status.detail);
  std::vector<ProcessStatus> statuses{local_status};
  for (Pid pid = 1; pid < endpoint.nprocs; ++pid) {
    const std::string blob = channel.receive_blob(pid);
    statuses.push_back(
        {from_bytes<SyncFlags::Operation>(blob), blob.substr(sizeof(SyncFlags::Operation))});
  }
  std::string report = format_report(statuses, superstep_count, format_call_site);
  for (Pid pid = 1; pid < endpoint.nprocs; ++pid) channel.send_blob(pid, report);
  return report;
}

}  // namespace lpf
