#include "tools/lpfrun/run_options.hpp"

#include "support/settings.hpp"
#include "tools/lpfrun/compat.hpp"

namespace lpf::tools {
namespace {

std::string require_file_name(OptionValue text) {
  if (text.empty()) reject_input("the file name is empty");
  return text;
}

/// safe|fast[:N|:unlimited]
void parse_bsplib_mode(OptionValue text, Environment& settings) {
  const size_t colon = text.find(':');
  const std::string mode = require_one_of(text.substr(0, colon), {"safe", "fast"});
  const std::string limit = colon == text.npos ? "unlimited" : text.substr(colon + 1);
  settings[env::bsplib_safety] = mode == "safe" ? "1" : "0";
  settings[env::bsplib_max_hp_regs] =
      limit == "unlimited" ? "" : std::to_string(parse_number_in_range<size_t>(limit, 0, SIZE_MAX));
}

std::string require_process_per(OptionValue text) {
  const bool is_count = parse_number<unsigned>(text).value_or(0) > 0;
  if (is_count || contains({"core", "socket", "node"}, text)) return text;
  reject_input("'{}' is not core, socket, node or a count", text);
}

void check_consistency(const RunOptions& run) {
  const EngineInfo& engine = *run.engine;
  if (!engine.uses_mpi && run.process_count > max_threads) {
    reject_input("-n: {} exceeds the {} engine's limit of {}", run.process_count, engine.name,
                 max_threads);
  }
  if (!run.hosts.empty() && !run.host_file.empty())
    reject_input("give -hosts or -hostfile, not both");
  if (!engine.uses_mpi && (!run.hosts.empty() || !run.host_file.empty())) {
    reject_input("the {} engine runs on this host only; for other hosts add -engine mpimsg",
                 engine.name);
  }
  if (run.program.empty()) reject_input("no program to run (-help shows the usage)");
}

}  // namespace

RunOptions get_bsprun_defaults(const std::string& engine_variable) {
  RunOptions run;
  run.separate_address_spaces = engine_variable.empty() && find_engine("hybrid")->is_built;
  if (run.separate_address_spaces) run.engine = find_engine("hybrid");
  if (!engine_variable.empty()) run.engine = &parse_engine(engine_variable);
  return run;
}

RunOptions parse_run_options(const Arguments& arguments, RunOptions run) {
  Environment& settings = run.settings;
  const auto make_choice_setting = [&](const char* name, const char* variable,
                                       const Arguments& choices) {
    return Option(name, [=, &settings](OptionValue text) {
      settings[variable] = require_one_of(text, choices);
    });
  };
  const auto make_number_setting = [&](const char* name, const char* variable, auto min, auto max) {
    return Option(name, [=, &settings](OptionValue text) {
      parse_number_in_range(text, min, max);
      settings[variable] = text;
    });
  };
  const auto set_engine = [&](OptionValue name) {
    run.engine = &parse_engine(name);
    run.separate_address_spaces = false;
  };
  Arguments networks;
  for (const EngineInfo& engine : engines) {
    if (engine.is_network) networks.emplace_back(engine.name);
  }
  std::vector<Option> options{
      {"engine", set_engine},
      make_number_option("n|np|npes", run.process_count, 0U, max_process_count),
      make_number_option("N", run.node_count, 0U, max_process_count),
      {"hosts", [&](OptionValue list) { run.hosts = parse_hosts(list); }},
      {"hostfile", [&](OptionValue path) { run.host_file = require_file_name(path); }},
      {"mpirun", ValueSyntax::after_comma,
       [&](OptionValue text) { run.launcher_arguments.push_back(text); }},
      {"process-per", [&](OptionValue unit) { run.process_per = require_process_per(unit); }},
      make_choice_setting("network", env::network, networks),
      make_choice_setting("pinning", env::pinning, {"none", "compact", "scatter"}),
      make_choice_setting("ibverbs-mtu", env::infiniband_mtu, split("256 512 1024 2048 4096", " ")),
      make_number_setting("probe", env::probe_seconds, 0.0, max_probe_seconds),
      make_number_setting("watchdog", env::watchdog, 0.01, max_watchdog_seconds),
      make_number_setting("log", env::log_level, 0U, ~0U),
      {"no-auto-init", ValueSyntax::none,
       [&](OptionValue) { settings[env::auto_initialize] = "0"; }},
      {"profile", ValueSyntax::optional,
       [&](OptionValue path) {
         settings[env::profile] = path.empty() ? ProfilePaths::on_stderr : path;
       }},
      {"trace", [&](OptionValue path) { settings[env::trace] = require_file_name(path); }},
      {"report", [&](OptionValue path) { settings[env::report] = require_file_name(path); }},
      {"bsplib", [&](OptionValue mode) { parse_bsplib_mode(mode, settings); }},
      make_flag_option("show", run.show),
      make_flag_option("verbose", run.verbose),
      make_flag_option("version", run.version),
      make_flag_option("h|help", run.help)};
  add_run_compat_options(options, run.help);

  run.program = parse_options(arguments, options, UnknownArgumentPolicy::end_options);
  if (run.node_count != 0 || !run.process_per.empty()) run.separate_address_spaces = false;
  if (!run.help && !run.version) check_consistency(run);
  return run;
}

std::string format_run_usage() {
  return fmt::format(R"(Usage: lpfrun [options] program [arguments]

Runs an LPF program and exits with its status, or with 128+n after signal n.

Options:
  -n, -np, -npes N    processes; may exceed the cores. Default: the usable CPUs (pthread),
                      the slots of the hosts given, or else the MPI launcher's choice
                      (hybrid: Slurm's tasks, or 1)
  -engine E           {} (default: pthread;
                      for bsprun LPF_ENGINE, or else hybrid with one process per MPI rank)
  -hosts A,B:N        hosts for an MPI engine, each with 1 or N slots
  -hostfile FILE      the same from lines HOST, HOST:N or HOST slots=N
  -N NODES            hybrid: distributes the processes over NODES nodes (default: Slurm's, or -n)
  -process-per P      hybrid: MPI processes on a node: core, socket, node or a count
  -network E          hybrid: the engine between hosts (default: the first that works)
  -ibverbs-mtu BYTES  an upper bound on the MTU of RDMA connections
  -bsplib MODE[:N]    bsp.h: safe (default) or fast, and at most N unbuffered transfers
  -mpirun,ARG         passes ARG to the MPI launcher; repeatable
  -no-auto-init       every process runs main and starts MPI itself
  -probe SECONDS      time for measuring g and l; 0 makes both zero
  -pinning P          CPU binding of threads: none (default), compact or scatter
  -profile[=FILE]     at exit, a breakdown of the time: a table on stderr, or JSON
  -trace FILE         every superstep of every process, for Perfetto
  -report FILE.html   one page with the table, a timeline and the traffic
  -watchdog SECONDS   reports the processes that delay a sync by SECONDS
  -log LEVEL          the library's diagnostics on stderr (default: 0)
  -verbose            prints the command, and hybrid's mapping and routes, on stderr
  -show               prints the command and does not run it
  -version, -help     prints the version, or this text

Accepted for existing scripts, without effect: -spinlock, -a2amode, -tiny-msg-size,
-write-conflict-block-size, -max-mpi-msg-size.
)",
                     format_built_engines());
}

}  // namespace lpf::tools
