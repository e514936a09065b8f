#include "tools/lpfinfo/self_test_job.hpp"

#include "support/settings.hpp"
#include "tools/common/tool.hpp"

namespace lpf::tools {

std::pair<ExitStatus, std::string> capture_output(const Command& command, unsigned timeout) {
  const FileDescriptor input = open_null_input();
  const FileDescriptor output(memfd_create("output", MFD_CLOEXEC));
  if (!output) raise_errno("memfd_create");
  const ExitStatus status = run_child_process(
      command, {.descriptors = {{0, input.get()}, {1, output.get()}, {2, output.get()}}},
      Clock::now() + std::chrono::seconds(timeout));
  if (status.termination_signal != 0 && status.termination_signal != SIGALRM)
    std::exit(status.code);
  return {status, read_file(fmt::format("/proc/self/fd/{}", output.get()))};
}

Command build_self_test_command(const EngineInfo& engine, const char* section,
                                const Arguments& lpfrun_arguments) {
  const std::string prefix = get_install_prefix();
  Command command{{prefix + "/bin/lpfrun", "-engine", std::string(engine.name)},
                  {{env::auto_initialize, std::nullopt}, {env::probe_seconds, std::nullopt}}};
  append(command.arguments, lpfrun_arguments.empty() ? Arguments{"-n", "2"} : lpfrun_arguments);
  append(command.arguments, {prefix + "/libexec/lpf/lpf-self-test", section});
  // The new job is no part of the one that this process may be a rank of.
  if (read_launcher_info()) command.variables[env::rank_owner] = std::to_string(getpid());
  return command;
}

Arguments list_device_lines(const EngineInfo& engine, unsigned timeout) {
  const std::string tool =
      fmt::format("{}/libexec/lpf/lpf-devices-{}", get_install_prefix(), engine.name);
  if (access(tool.c_str(), X_OK) != 0) return {};
  return split(capture_output({{tool}}, timeout).second, "\n");
}

}  // namespace lpf::tools
