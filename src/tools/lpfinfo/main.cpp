#if LPF_HAVE_JSON
#include <nlohmann/json.hpp>
#endif

#include "gpu/vendors.hpp"
#include "support/affinity.hpp"
#include "tools/common/build_config.hpp"
#include "tools/common/tool.hpp"
#include "tools/lpfinfo/check.hpp"
#include "tools/lpfinfo/self_test_job.hpp"

namespace lpf::tools {
namespace {

constexpr const char* usage = R"(Usage: lpfinfo [options]

Shows LPF's version and CPUs, and runs a small job on each engine to see whether it works here.

Options:
  --json              one JSON object instead of text
  --check             verifies data between all hosts on each engine, measures each route, and
                      names slow or different hosts; start it with lpfrun, mpiexec or srun
  --engine E,F        with --check: only these engines
  --lpfrun-hosts=A,B  with --check and no launcher: passes "-hosts A,B" to a separate lpfrun for
                      each engine; likewise any other option
  --timeout SECONDS   time allowed for each engine (default: 20, or 60 with --check)
)";

struct SystemInfo {
  std::string prefix = get_install_prefix();
  std::string mpiexec = LPF_HAVE_MPI ? build_config::mpiexec : "";
  CpuSet cpus = find_cpus();
  std::vector<SelfTestResult> engines;
  std::vector<SelfTestResult> gpus;
};

SelfTestResult test_engine(const EngineInfo& engine, unsigned timeout) {
  if (!engine.is_built)
    return {engine.name, false, fmt::format("not in this build: {}", engine.install_hint)};
  const Command command = build_self_test_command(engine, "verify");
  const auto [status, output] = capture_output(command, timeout);
  SelfTestResult result = evaluate_self_test(engine, command.arguments, status, output);
  result.device_lines = list_device_lines(engine, timeout);
  return result;
}

SelfTestResult test_gpu(std::string_view vendor, const std::string& prefix, unsigned timeout) {
  const auto [status, output] =
      capture_output({{prefix + "/libexec/lpf/lpf-devices-gpu", std::string(vendor)}}, timeout);
  const Arguments lines = split(output, "\n");
  if (lines.empty()) {
    return {vendor, false, fmt::format("lpf-devices-gpu ended with status {}", status.code)};
  }
  return {vendor, status.code == 0, lines.front(), {lines.begin() + 1, lines.end()}};
}

void print_header(const SystemInfo& info) {
  const CpuSet& cpus = info.cpus;
  fmt::print("LPF {} in {}\n", LPF_VERSION_TEXT, info.prefix);
  fmt::print("CPUs: {} usable (affinity mask: {}; quota: {})\n", cpus.get_usable_count(),
             format_ranges(cpus.allowed), cpus.quota ? fmt::format("{:g}", *cpus.quota) : "none");
  if (!info.mpiexec.empty()) fmt::print("MPI launcher: {}\n", info.mpiexec);
}

void print_text(const SystemInfo& info) {
  print_header(info);
  for (const auto& [heading, results] : {std::pair("Engines", info.engines), {"GPUs", info.gpus}}) {
    fmt::print("{}:\n", heading);
    for (const auto& [name, is_usable, reason, device_lines] : results) {
      fmt::print("  {:<8} {}: {}\n", name, is_usable ? "works" : "NOT USABLE", reason);
      for (const std::string& line : device_lines) fmt::print("{:11}{}\n", "", line);
    }
  }
}

#if LPF_HAVE_JSON
void print_json(const SystemInfo& info) {
  using Json = nlohmann::ordered_json;
  Json json{{"version", LPF_VERSION_TEXT},
            {"prefix", info.prefix},
            {"mpi_launcher", info.mpiexec.empty() ? Json() : Json(info.mpiexec)}};
  json["cpus"] = {{"usable", info.cpus.get_usable_count()},
                  {"allowed", info.cpus.allowed},
                  {"quota", info.cpus.quota ? Json(*info.cpus.quota) : Json()}};
  for (const auto& [key, results] : {std::pair("engines", info.engines), {"gpu", info.gpus}}) {
    for (const auto& [name, is_usable, reason, device_lines] : results) {
      json[key].push_back(
          {{"name", name}, {"usable", is_usable}, {"reason", reason}, {"devices", device_lines}});
    }
  }
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}
#else
void print_json(const SystemInfo& /*info*/) {
  raise_error("--json is not in this build: install nlohmann-json3-dev and rebuild");
}
#endif

int run_lpfinfo(const Arguments& arguments) {
  const InfoOptions options = parse_info_options(arguments);
  if (options.help) {
    fmt::print(usage);
    return 0;
  }
  SystemInfo info;
  if (options.check) return run_check(options, arguments, [&] { print_header(info); });
  for (const auto& engine : engines) info.engines.push_back(test_engine(engine, options.timeout));
  for (const auto& vendor : gpu::vendors)
    info.gpus.push_back(test_gpu(vendor.name, info.prefix, options.timeout));
  (options.json ? print_json : print_text)(info);
  return 0;
}

}  // namespace
}  // namespace lpf::tools

int main(int argc, char** argv) {
  return lpf::tools::run_tool(argc, argv, lpf::tools::run_lpfinfo);
}
