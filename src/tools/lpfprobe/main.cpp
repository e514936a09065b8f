#include <unistd.h>

#include "tools/common/tool.hpp"
#include "tools/lpfprobe/probe_options.hpp"

namespace lpf::tools {
namespace {

constexpr const char* usage = R"(Usage: lpfprobe [--engine=E] [--lpfrun-OPTION[=VALUE]]... [options]

Measures l, and g for each message size, on the job that lpfrun would start.

Options:
  --engine=E               the engine, as for lpfrun
  --lpfrun-n=4             passes "-n 4" to lpfrun; likewise any other option
  --word-size=BYTES        the message size of the summary (default: 8)
  --maximum-volume=BYTES   the bytes that a process sends per superstep (default: 10000000)
  --confidence=LEVEL       of the intervals (default: 0.95)
  --json                   one JSON object instead of text
  --save                   saves the result, which lpf_probe then returns in such jobs
  --verbose                prints the command

Accepted and ignored: --unit-period-usec, --unit-sample-size, --whole-sample-size,
--number-of-samples, --checkpoint, --checkpoint-interval, --view.
)";

int run_lpfprobe(const Arguments& arguments) {
  const ProbeOptions probe = parse_probe_options(arguments);
  if (probe.help) {
    fmt::print(usage);
    return 0;
  }
  Arguments command{get_install_prefix() + "/bin/lpfrun", "-probe", "0"};
  append(command, probe.lpfrun_arguments);
  if (probe.verbose) command.emplace_back("-verbose");
  command.push_back(get_install_prefix() + "/libexec/lpf/lpf-probe");
  append(command, arguments);
  if (isatty(STDERR_FILENO) != 0) command.emplace_back("--on-terminal");
  exec_command({command});
}

}  // namespace
}  // namespace lpf::tools

int main(int argc, char** argv) {
  return lpf::tools::run_tool(argc, argv, lpf::tools::run_lpfprobe);
}
