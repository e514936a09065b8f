#include <pwd.h>
#include <sys/mman.h>

#include "support/affinity.hpp"
#include "support/settings.hpp"
#include "support/sockets.hpp"
#include "support/topology.hpp"
#include "tools/common/build_config.hpp"
#include "tools/lpfrun/job_supervisor.hpp"
#include "tools/lpfrun/launch.hpp"

namespace lpf::tools {
namespace {

/// Open MPI keeps its files in TMPDIR, or else TEMP, or else TMP. Empty if that is writable.
std::string find_fallback_temporary_directory(const Environment& variables) {
  const auto is_writable = [](const std::string& path) {
    return path.starts_with('/') && access((path + "/.").c_str(), W_OK | X_OK) == 0;
  };
  std::string selected = "/tmp";
  for (const char* name : {"TMP", "TEMP", "TMPDIR"})
    selected = find_value(variables, name).value_or(selected);
  if (is_writable(selected)) return "";
  return is_writable("/tmp") ? "/tmp" : "/dev/shm";
}

/// From the configuration files that Open MPI reads.
Environment read_mca_parameters(const Environment& variables) {
  const auto trim = [](std::string text) {
    text.erase(text.find_last_not_of(" \t\r") + 1);
    return text.erase(0, text.find_first_not_of(" \t\r"));
  };
  Arguments paths;  // In descending order of precedence.
  if (variables.contains("HOME")) paths = {variables.at("HOME") + "/.openmpi/mca-params.conf"};
  paths.push_back(std::string(build_config::open_mpi_sysconfdir) + "/openmpi-mca-params.conf");
  for (const char* name : {"OMPI_MCA_mca_param_files", "OMPI_MCA_mca_base_param_files"}) {
    if (variables.contains(name)) paths = split(variables.at(name), ",");
  }
  Environment parameters;
  for (const std::string& path : paths) {
    Environment file_parameters;
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
      const size_t equals = line.find('=');
      if (equals == line.npos || line.find('#') < equals) continue;
      file_parameters[trim(line.substr(0, equals))] = trim(line.substr(equals + 1));
    }
    parameters.merge(file_parameters);
  }
  return parameters;
}

/// What the launcher prints for --version. That can take as long as starting a job, so the text
/// that CMake has recorded is used until the launcher's file changes.
std::string get_launcher_version() {
  struct stat file {};
  if (stat(build_config::mpiexec, &file) != 0 ||
      std::to_string(file.st_mtime) == build_config::mpiexec_modification_time) {
    return build_config::mpiexec_version;
  }
  const FileDescriptor input = open_null_input();
  const FileDescriptor output(memfd_create("launcher-version", MFD_CLOEXEC));
  const FileDescriptor errors(memfd_create("launcher-errors", MFD_CLOEXEC));
  if (!output || !errors) raise_errno("memfd_create");
  const ExitStatus status = run_child_process({{build_config::mpiexec, "--version"}},
                                              {.descriptors = {{STDIN_FILENO, input.get()},
                                                               {STDOUT_FILENO, output.get()},
                                                               {STDERR_FILENO, errors.get()}}});
  if (status.termination_signal != 0) std::exit(status.code);
  return read_file(fmt::format("/proc/self/fd/{}", output.get())) +
         read_file(fmt::format("/proc/self/fd/{}", errors.get()));
}

const LauncherDialect& detect_dialect() {
  const std::string version = get_launcher_version();
  const LauncherDialect& dialect = identify_launcher(version);
  if (dialect.launcher == Launcher::unknown) {
    print_diagnostic(
        "the launcher {} is unknown (its --version is '{:.80}'), so it gets only -n; give options "
        "for placement and binding with -mpirun,",
        build_config::mpiexec, version.substr(0, version.find('\n')));
  }
  return dialect;
}

LaunchEnvironment detect_launch_environment(const EngineInfo& engine) {
  const LauncherDialect& dialect = engine.uses_mpi ? detect_dialect() : identify_launcher("");
  Environment variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    variables.emplace(text.substr(0, text.find('=')), text.substr(text.find('=') + 1));
  }
  // No path leads to it if it has been deleted, or if a parent cannot be searched.
  std::error_code error;
  const std::string directory = std::filesystem::current_path(error);
  const bool has_directory = !error && access(directory.c_str(), X_OK) == 0;
  const passwd* user = variables.contains("HOME") ? nullptr : getpwuid(geteuid());
  return {.variables = variables,
          .usable_cpu_count = find_cpus().get_usable_count(),
          .online_cpu_count = std::thread::hardware_concurrency(),
          .has_rdma_device = has_rdma_device(),
          .mpiexec = build_config::mpiexec,
          .dialect = &dialect,
          .rank_wrapper = get_install_prefix() + "/libexec/lpf/lpf-rank",
          .host_name = get_host_name(),
          .working_directory = has_directory ? directory : fmt::format("/proc/{}/cwd", getpid()),
          .has_working_directory = has_directory,
          .default_home = user != nullptr ? user->pw_dir : "/",
          .has_remote_shell = search_path("ssh") || search_path("rsh"),
          .fallback_temporary_directory = find_fallback_temporary_directory(variables),
          .mca_parameters = dialect.is_open_mpi() ? read_mca_parameters(variables) : Environment{},
          .count_sockets = count_sockets};
}

/// Rejects a path that the job could not write at its end. An existing file is not modified.
void resolve_profile_paths(Environment& settings) {
  for (auto& [name, path] : settings) {
    if (!contains({env::profile, env::trace, env::report}, name)) continue;
    if (LPF_HAVE_VIEWS == 0) {
      raise_error(
          "profiles are not in this build: install libdw-dev and nlohmann-json3-dev, and build LPF "
          "again");
    }
    if (name == env::profile && path == ProfilePaths::on_stderr) continue;
    const bool is_new = access(path.c_str(), F_OK) != 0;
    if (!FileDescriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666))) {
      raise_errno("cannot write " + path);
    }
    if (is_new) unlink(path.c_str());
    path = std::filesystem::absolute(path);  // The program may change its working directory.
  }
}

ExitStatus run_job(RunOptions run, LaunchEnvironment host) {
  const auto build_command = [&] {
    Command command = build_launch_command(run, host);
    if (run.verbose) print_diagnostic("{}", format_command(command));
    return command;
  };
  if (!run.engine->uses_mpi) return run_child_process(build_command());
  if (access(host.mpiexec.c_str(), X_OK) != 0) {
    raise_error(
        "the MPI launcher {} is missing: install that MPI, or build LPF again with --with-mpiexec",
        host.mpiexec);
  }
  (void)find_program(host.rank_wrapper);
  const ChannelServer server(!is_local_job(run, host));
  run.settings[address_variable] = server.get_address();
  // Like the user's variables it is inherited, and so appears in no command.
  setenv(token_variable, server.get_token().c_str(), 1);
  host.variables[token_variable] = server.get_token();
  const std::string directory = host.has_working_directory ? "" : "/";
  return JobSupervisor(build_command(), directory, server, find_launcher_streams(run)).run_job();
}

int run_lpfrun(const Arguments& arguments) {
  // Keeps other files off the numbers 0 to 2. Using a stream that was closed still gives EBADF.
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (is_closed(number)) open("/dev/null", number == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
  const bool is_bsprun = std::string_view(program_invocation_short_name) == "bsprun";
  const char* engine_variable = std::getenv(env::engine);
  RunOptions run = parse_run_options(
      arguments,
      is_bsprun ? get_bsprun_defaults(engine_variable ? engine_variable : "") : RunOptions{});
  if (run.help || run.version) {
    fmt::print("{}", run.help ? format_run_usage() : "LPF " LPF_VERSION_TEXT "\n");
    return 0;
  }
  if (!run.engine->uses_mpi && !run.launcher_arguments.empty()) {
    print_diagnostic("the {} engine ignores -mpirun options", run.engine->name);
  }
  if (!run.host_file.empty()) run.hosts = parse_hosts(read_file(run.host_file), run.host_file);

  const LaunchEnvironment host = detect_launch_environment(*run.engine);
  if (run.show) {
    fmt::print("{}\n", format_command(build_launch_command(run, host)));
    return 0;
  }
  // A launcher would report a missing program once for every process.
  run.program.front() = find_program(run.program.front());
  resolve_profile_paths(run.settings);

  const ExitStatus status = run_job(run, host);
  if (status.fatal_signal != 0 && status.fatal_signal != SIGPIPE) {
    print_diagnostic("{} died of {}", run.engine->uses_mpi ? host.mpiexec : run.program.front(),
                     format_signal(status.fatal_signal));
  }
  return status.code;
}

}  // namespace
}  // namespace lpf::tools

int main(int argc, char** argv) { return lpf::tools::run_tool(argc, argv, lpf::tools::run_lpfrun); }
