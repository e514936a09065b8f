#include "tools/lpfinfo/check.hpp"

#include <cstring>

#include "support/settings.hpp"
#include "tools/common/build_config.hpp"
#include "tools/common/tool.hpp"
#include "tools/lpfinfo/findings.hpp"
#include "tools/lpfinfo/host_properties.hpp"
#include "tools/lpfinfo/self_test_job.hpp"

namespace lpf::tools {
namespace {

/// The settings of LPF and of the network libraries, except secrets and lpfrun's own variables.
bool is_reported_variable(const std::string& name) {
  const Arguments prefixes = split(
      "LPF_ FI_ UCX_ MPICH_ MPIR_CVAR_ I_MPI_ OMPI_MCA_pml OMPI_MCA_btl OMPI_MCA_mtl OMPI_MCA_osc",
      " ");
  const Arguments omitted_parts = split("KEY TOKEN UUID LPF_RANK_ LPF_SUPERVISOR_", " ");
  return std::ranges::any_of(prefixes, [&](auto& prefix) { return name.starts_with(prefix); }) &&
         std::ranges::none_of(omitted_parts,
                              [&](auto& part) { return name.find(part) != name.npos; });
}

void print_configuration(const InfoOptions& options) {
  fmt::print("Compiler: {} ({})\n", build_config::cxx_compiler, __VERSION__);
  if (const auto launcher = read_launcher_info()) fmt::print("Started by: {}\n", launcher->name);
  Arguments variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (is_reported_variable({*entry, std::strcspn(*entry, "=")})) variables.emplace_back(*entry);
  }
  if (!variables.empty())
    fmt::print("Variables: {}\n", format_arguments(variables, Quoting::where_needed));
  for (const EngineInfo& engine : engines) {
    if (!engine.is_built) fmt::print("Not in this build: {}\n", engine.name);
  }
  for (const EngineInfo* engine : options.engines) {
    const Arguments lines = list_device_lines(*engine, options.timeout);
    if (!lines.empty()) fmt::print("Devices of {} on this host:\n", engine->name);
    for (const std::string& line : lines) fmt::print("  {}\n", line);
  }
}

/// In a job of its own, so that a crash or a hang affects no other step. `outputs` has those of the
/// earlier steps, and gets this one's.
bool run_step(const CheckStep& step, const InfoOptions& options, std::string& outputs) {
  fmt::print("{}:\n", step.heading);
  std::fflush(stdout);
  // The job's hosts decide this, since a login node may lack their devices.
  if (step.requires_rdma_port &&
      outputs.find(format_row(rdma_ports_property, empty_property)) != outputs.npos) {
    fmt::print(no_rdma_port_line);
    return true;
  }
  const Arguments lpfrun_arguments = step.engine->uses_mpi ? options.lpfrun_arguments : Arguments{};
  const Command command = build_self_test_command(*step.engine, step.section, lpfrun_arguments);
  const auto [status, output] = capture_output(command, options.timeout);
  outputs += output;
  fmt::print("{}", output);
  if (status.code == 0) return true;
  fmt::print("  FAILED: {}\n",
             evaluate_self_test(*step.engine, command.arguments, status, "").reason);
  return false;
}

}  // namespace

int run_check(const InfoOptions& options, const Arguments& arguments,
              const std::function<void()>& print_header) {
  const Settings settings = read_settings();
  const LauncherInfo launcher = settings.launcher.value_or(LauncherInfo{"", 1, 0, {}});
  const bool is_rank = launcher.rank_count != 1 && !settings.is_child_of_rank;
  const bool is_root = !is_rank || launcher.rank == 0;
  if (is_rank && !options.lpfrun_arguments.empty())
    reject_input("--lpfrun-OPTION starts new jobs; run lpfinfo without a launcher");
  if (is_root) {
    print_header();
    print_configuration(options);
  }
  Arguments failed_steps;
  std::string outputs;
  for (const CheckStep& step : list_check_steps(options)) {
    if (is_rank && step.engine->uses_mpi) {
      Command command{{get_install_prefix() + "/libexec/lpf/lpf-check-ranks",
                       format_arguments(failed_steps, Quoting::none)}};
      append(command.arguments, arguments);
      std::fflush(stdout);
      exec_command(command);
    }
    if (is_root && !run_step(step, options, outputs)) failed_steps.push_back(step.heading);
  }
  return is_root ? print_check_summary(failed_steps) : EXIT_SUCCESS;
}

}  // namespace lpf::tools
