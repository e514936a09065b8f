#pragma once

#include "tools/common/options.hpp"
#include "tools/lpfprobe/lpfrun_options.hpp"

// What lpfinfo and lpf-check-ranks share: the options, the steps of the check and its summary.

namespace lpf::tools {

struct InfoOptions {
  bool check = false;
  bool json = false;
  bool help = false;
  unsigned timeout = 0;
  std::vector<const EngineInfo*> engines;  ///< Those to check.
  Arguments lpfrun_arguments;
};

[[nodiscard]] inline InfoOptions parse_info_options(const Arguments& arguments) {
  InfoOptions info;
  const auto add_engines = [&](OptionValue names) {
    if (split(names, ",").empty()) reject_input("the list is empty");
    for (const std::string& name : split(names, ",")) info.engines.push_back(&parse_engine(name));
  };
  parse_options(extract_lpfrun_options(arguments, info.lpfrun_arguments),
                {make_flag_option("check", info.check),
                 make_flag_option("json", info.json),
                 make_flag_option("h|help", info.help),
                 make_number_option("timeout", info.timeout, 1U, 3600U),
                 {"engine", add_engines}},
                UnknownArgumentPolicy::reject);
  if (info.check && info.json) reject_input("give --check or --json, not both");
  if (!info.check && !(info.engines.empty() && info.lpfrun_arguments.empty()))
    reject_input("--engine and --lpfrun-OPTION need --check");
  if (info.timeout == 0) info.timeout = info.check ? 60 : 20;
  if (!info.engines.empty()) return info;
  for (const EngineInfo& engine : engines) {
    if (engine.is_built) info.engines.push_back(&engine);
  }
  return info;
}

struct CheckStep {
  std::string heading;
  const EngineInfo* engine;
  const char* section;
  bool requires_rdma_port = false;  ///< It is skipped on hosts without one.
};

/// The hosts are compared on the first engine that reaches all of them. Steps without MPI are
/// first.
[[nodiscard]] inline std::vector<CheckStep> list_check_steps(const InfoOptions& info) {
  const auto mpi_engine = std::ranges::find(info.engines, true, &EngineInfo::uses_mpi);
  std::vector<CheckStep> steps{
      {"Hosts", mpi_engine != info.engines.end() ? *mpi_engine : info.engines[0], "describe"}};
  for (const EngineInfo* engine : info.engines)
    steps.push_back({std::string(engine->name), engine, "measure", engine->requires_rdma_device});
  std::stable_partition(steps.begin(), steps.end(),
                        [](const CheckStep& step) { return !step.engine->uses_mpi; });
  return steps;
}

inline constexpr const char* no_rdma_port_line = "  skipped: there is no active RDMA port\n";

/// Prints the last line, and returns the exit status.
inline int print_check_summary(const Arguments& failed_steps) {
  fmt::print("{}\n", failed_steps.empty()
                         ? "The check has passed."
                         : "FAILED: " + format_arguments(failed_steps, Quoting::none) +
                               ". For a bug report, include all of this output.");
  return failed_steps.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace lpf::tools
