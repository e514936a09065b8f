#include "tools/lpfrun/launch.hpp"

#include <span>

#include "support/settings.hpp"
#include "support/sockets.hpp"
#include "tools/lpfrun/channel.hpp"
#include "tools/lpfrun/rank_mapping.hpp"

namespace lpf::tools {
namespace {

constexpr char escape_prefix = '+';
constexpr std::string_view end_of_variables = "run";

bool starts_with_any(const std::string& text, const Arguments& prefixes) {
  return std::ranges::any_of(prefixes, [&](auto& prefix) { return text.starts_with(prefix); });
}

bool contains_any(const std::string& text, const Arguments& substrings) {
  return std::ranges::any_of(substrings, [&](auto& part) { return text.find(part) != text.npos; });
}

bool has_launcher_argument(const RunOptions& run, const Arguments& substrings) {
  return contains_any(format_arguments(run.launcher_arguments, Quoting::none), substrings);
}

bool has_default_hosts(const LaunchEnvironment& host) {
  return std::ranges::any_of(host.variables, [](const auto& variable) {
    return contains_any(variable.first, {"_default_hostfile", "_default_dash_host"});
  });
}

bool has_scheduler(const LaunchEnvironment& host) {
  return std::ranges::any_of(host.variables, [](const auto& variable) {
    return starts_with_any(variable.first, {"SLURM_", "PBS_", "LSB_", "PE_HOSTFILE", "FLUX_",
                                            "COBALT_", "LOADL_", "HYDRA_", "I_MPI_HYDRA_"});
  });
}

/// The options become variables. The user's variables are inherited, since they may be secret.
Command build_program_command(const RunOptions& run, const LaunchEnvironment& host) {
  Command job{run.program};
  // A job that a rank starts must not see the outer job's launcher.
  Arguments launcher_prefixes =
      split("OMPI_ PRTE_ PMIX_ PMI_ HYDI_ MPI_LOCAL PALS_RANKID SLURM_STEP_", " ");
  append(launcher_prefixes, {env::rank_owner, env::auto_initialize});
  const bool is_nested = host.variables.contains(env::rank_owner);
  for (const auto& [name, value] : host.variables) {
    if (name == env::job_engine || (is_nested && starts_with_any(name, launcher_prefixes))) {
      job.variables[name] = std::nullopt;
    }
  }
  const unsigned thread_count =
      run.process_count != 0 ? run.process_count : std::min(host.usable_cpu_count, max_threads);
  job.variables[env::engine] = run.engine->name;
  job.variables[env::max_procs] = std::to_string(run.engine->uses_mpi ? 1 : thread_count);
  for (const auto& [name, value] : run.settings) {
    job.variables[name] = value.empty() ? std::nullopt : std::optional(value);
  }
  if (!host.variables.contains(env::log_level)) {
    job.variables.try_emplace(env::log_level, run.verbose && run.engine->has_threads ? "1" : "0");
  }
  return job;
}

/// The ranks that the launcher is to start.
struct RankPlacement {
  unsigned rank_count = 0;  ///< 0 leaves it to the launcher.
  Hosts hosts;
  Counts thread_counts = {};    ///< By rank; empty unless ranks have threads.
  unsigned ranks_per_node = 0;  ///< On each node of a Slurm allocation; 0 leaves it open.
};

RankPlacement place_ranks(const RunOptions& run, const LaunchEnvironment& host) {
  const unsigned count = run.process_count != 0 ? run.process_count : count_slots(run.hosts);
  if (run.separate_address_spaces) {
    return {count == 0 && !has_scheduler(host) ? host.usable_cpu_count : count, run.hosts};
  }
  if (!run.engine->has_threads) return {count, run.hosts};
  const RankMapping mapping = compute_rank_mapping(run, host.variables, host.count_sockets);
  const bool uses_allocation = mapping.is_in_slurm && mapping.hosts.empty() &&
                               !has_launcher_argument(run, {"map-by", "rankfile", "-rf", "-ppn",
                                                            "pernode", "tasks-per-node"});
  return {static_cast<unsigned>(mapping.thread_counts.size()), mapping.hosts, mapping.thread_counts,
          uses_allocation ? mapping.ranks_per_node : 0};
}

/// Builds the MPI launcher's command around that of the program.
struct LauncherCommandBuilder {
  Command build_command() {
    for (const auto& [name, value] : job.variables) {
      if (!value) launcher.variables[name] = std::nullopt;
    }
    // The new launcher sets some of these again, for the ranks.
    std::erase_if(job.variables, [](const auto& variable) { return !variable.second; });
    set_working_directory();
    // UCX, which both MPIs may load, would catch SIGHUP to start logging.
    if (!host.variables.contains("UCX_DEBUG_SIGNO")) job.variables["UCX_DEBUG_SIGNO"] = "0";
    append(launcher.arguments, expand_options(dialect.fixed_options));
    if (!has_user_binding()) append(launcher.arguments, expand_options(dialect.no_binding_options));
    if (dialect.is_open_mpi()) {
      configure_open_mpi();
      forward_environment();
    }
    if (dialect.launcher == Launcher::srun) configure_srun();
    add_placement_options();
    append(launcher.arguments, user_arguments);
    if (ranks.rank_count != 0) append(launcher.arguments, {"-n", std::to_string(ranks.rank_count)});
    launcher.arguments.push_back(host.rank_wrapper);
    const Arguments packed = pack_rank_command(job);
    if (packed.size() > dialect.max_argument_count) {
      reject_input("{} takes at most {} arguments and variables, not {}", host.mpiexec,
                   dialect.max_argument_count, packed.size());
    }
    append(launcher.arguments, packed);
    return launcher;
  }

  /// Launchers differ about a directory that a host lacks, so the rank wrapper enters it.
  void set_working_directory() {
    const bool has_user_directory =
        has_launcher_argument(run, {"-wd", "--chdir"}) ||
        std::ranges::any_of(run.launcher_arguments,
                            [](const auto& each) { return each.starts_with("-D"); });
    if (host.working_directory.empty() || has_user_directory) return;
    // Relative paths in LD_PRELOAD and LD_LIBRARY_PATH apply to the rank wrapper too.
    if ((!host.has_working_directory || !is_local) && !dialect.directory_option.empty()) {
      append(launcher.arguments, {std::string(dialect.directory_option), "/"});
    }
    job.variables[directory_variable] = host.working_directory;
  }

  void add_placement_options() {
    if (!ranks.thread_counts.empty()) {
      job.variables[thread_counts_variable] = format_counts(ranks.thread_counts);
    }
    if (ranks.ranks_per_node != 0) {
      append(launcher.arguments,
             expand_options(dialect.ranks_per_node_options, std::to_string(ranks.ranks_per_node)));
    }
    const Hosts hosts = oversubscribe_hosts(ranks.hosts, ranks.rank_count);
    append(launcher.arguments, format_host_options(dialect, hosts, ranks.rank_count));
  }

  /// Whether the user's options or variables bind the ranks, or map them, which implies a binding.
  [[nodiscard]] bool has_user_binding() const {
    const Arguments settings = split(dialect.binding_variables, " ");
    const auto is_binding_variable = [&](const auto& variable) {
      return contains_any(variable.first, settings) && !is_removed(variable.first);
    };
    return has_launcher_argument(run,
                                 {"bind-to", "map-by", "rankfile", "-rf", "-cpu", "slot-list"}) ||
           contains(run.launcher_arguments, "-binding") || has_launcher_argument(run, settings) ||
           std::ranges::any_of(host.variables, is_binding_variable);
  }

  /// False if only the launcher knows the slots.
  [[nodiscard]] bool exceeds_slots() const {
    if (!ranks.hosts.empty()) return ranks.rank_count > count_slots(ranks.hosts);
    return ranks.rank_count > host.online_cpu_count && !has_scheduler(host) &&
           !has_default_hosts(host) && !has_launcher_argument(run, {"-H", "host", "file", "-rf"});
  }

  void configure_srun() {
    if (ranks.ranks_per_node != 0) {
      launcher.arguments.push_back(
          fmt::format("--nodes={}", ranks.rank_count / ranks.ranks_per_node));
    }
    const Counts cpu_counts = read_slurm_counts(host.variables, "SLURM_JOB_CPUS_PER_NODE");
    const unsigned cpu_count = std::accumulate(cpu_counts.begin(), cpu_counts.end(), 0U);
    const Counts& thread_counts = ranks.thread_counts;
    const unsigned thread_count = thread_counts.empty() ? 1 : std::ranges::max(thread_counts);
    // In an allocation the largest count may not fit on each node. Without --cpus-per-task, the
    // step gets all of the allocation's CPUs. Outside one, --overcommit would request one per node.
    const bool fits_allocation =
        ranks.hosts.empty() && std::uint64_t{ranks.rank_count} * thread_count <= cpu_count &&
        (thread_counts.empty() || std::ranges::min(thread_counts) == thread_count);
    if (cpu_count != 0 && !fits_allocation) {
      launcher.arguments.emplace_back("--overcommit");
    } else if (thread_count > 1) {
      launcher.arguments.push_back(fmt::format("--cpus-per-task={}", thread_count));
    }
  }

  void configure_open_mpi() {
    const bool is_version_5 = dialect.launcher == Launcher::open_mpi_5;
    // In version 5, --oversubscribe cancels each binding except that of --bind-to.
    if (!is_version_5 || !has_user_binding() || has_launcher_argument(run, {"bind-to"}) ||
        exceeds_slots()) {
      launcher.arguments.emplace_back("--oversubscribe");
    }
    // From 5.0.10 on, it rejects these options with one dash.
    for (std::string& argument : user_arguments) {
      if (contains({"-bind-to", "-map-by", "-rank-by"}, argument)) argument.insert(0, 1, '-');
    }
    // It refuses to bind more processes than there are CPUs, where Hydra wraps around.
    for (size_t i = 1; i < user_arguments.size(); ++i) {
      std::string& value = user_arguments[i];
      if (user_arguments[i - 1] != "--bind-to") continue;
      if (value != "none" && value.find(':') == value.npos) value += ":overload-allowed";
    }
    // Otherwise it sleeps for up to two seconds before it returns any status but 0.
    if (!is_version_5) set_default("OMPI_MCA_odls_base_sigkill_timeout", "0");
    // Loading the PSM libraries takes 0.2 s, half of the start-up, even without their hardware.
    if (!host.has_rdma_device && is_local) {
      set_default("OMPI_MCA_pml", "ob1");
      // Likewise libfabric's providers, which take a second.
      if (is_version_5 && !host.mca_parameters.contains("btl")) set_default("OMPI_MCA_btl", "^ofi");
    }
    // It requires a remote shell even for a job that uses none.
    const auto is_this_host = [&](auto& entry) {
      return is_loopback(entry.name) || entry.name == host.host_name;
    };
    if (!host.has_remote_shell && !has_scheduler(host) &&
        std::ranges::all_of(run.hosts, is_this_host)) {
      set_default(is_version_5 ? "PRTE_MCA_plm_ssh_agent" : "OMPI_MCA_plm_rsh_agent", "/bin/false");
    }
    if (!host.variables.contains("PATH")) launcher.variables["PATH"] = default_path;
    // Without it MPI_Init fails in version 5, and PMIx crashes if there is no passwd entry either.
    if (!host.variables.contains("HOME")) launcher.variables["HOME"] = host.default_home;
    // It prepends its directories to the search paths, and sets PWD to the value of -wdir.
    for (const char* name : {"PATH", "LD_LIBRARY_PATH"}) restore_variable(name);
    if (job.variables.contains(directory_variable)) restore_variable("PWD");
    if (!host.fallback_temporary_directory.empty()) {
      launcher.variables["TMPDIR"] = host.fallback_temporary_directory;
      restore_variable("TMPDIR");
    }
  }

  /// As a variable, so that the user's variables and options take precedence.
  void set_default(const std::string& name, const char* value) {
    if (!host.variables.contains(name) || is_removed(name)) launcher.variables[name] = value;
  }

  /// Whether the launcher does not inherit the variable, since it belongs to an enclosing job.
  [[nodiscard]] bool is_removed(const std::string& name) const {
    const auto variable = launcher.variables.find(name);
    return variable != launcher.variables.end() && !variable->second;
  }

  /// Makes the rank wrapper restore lpfrun's value, unless a launcher option assigns the variable.
  void restore_variable(const std::string& name) {
    for (const std::string& argument : run.launcher_arguments) {
      if (argument == name || contains_any(";" + argument, {";" + name + "="})) return;
    }
    job.variables[name] = find_value(host.variables, name);
  }

  /// The others forward the environment. Open MPI takes the names from -x, or else from the
  /// parameter mca_base_env_list, and rejects a mixture. A later entry overrides an earlier one.
  void forward_environment() {
    const auto find_parameter = [&](const std::string& name) {
      const auto variable = find_value(host.variables, "OMPI_MCA_" + name);
      return variable ? variable : find_value(host.mca_parameters, name);
    };
    const std::string parameter = "mca_base_env_list";
    const std::string delimiter = find_parameter(parameter + "_delimiter").value_or(";");
    Arguments options;
    std::string list;
    for (const auto& [name, value] : host.variables) {
      if (is_removed(name) || !is_forwarded(name)) continue;
      append(options, {"-x", name});
      list += name + delimiter;
    }
    const auto user_option = std::ranges::find(user_arguments, parameter);
    if (user_arguments.end() - user_option > 1) {
      user_option[1].insert(0, list);
    } else if (const auto user_list = find_parameter(parameter)) {
      launcher.variables["OMPI_MCA_" + parameter] = list + *user_list;
    } else {
      append(launcher.arguments, options);
    }
  }

  /// False for a variable that describes a host or a login, or that Open MPI forwards itself.
  [[nodiscard]] bool is_forwarded(const std::string& name) const {
    // Open MPI's configuration files may name hosts too, and all ranks need LPF's settings.
    if (is_local) return name.starts_with("LPF_") && name != token_variable;
    if (has_scheduler(host) && contains_any(name, {"_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"}))
      return false;
    return !contains({"", "HOSTNAME", "HOST", "DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"}, name) &&
           !starts_with_any(name, {"-", "SSH_", "SLURM", "OMPI_", "PMIX_", "PMI_"});
  }

  const RunOptions& run;
  const LaunchEnvironment& host;
  const LauncherDialect& dialect = *host.dialect;
  const bool is_local = is_local_job(run, host);
  const RankPlacement ranks = place_ranks(run, host);
  Command job = build_program_command(run, host);
  Command launcher{{host.mpiexec}};
  Arguments user_arguments = run.launcher_arguments;
};

}  // namespace

Command build_launch_command(const RunOptions& run, const LaunchEnvironment& host) {
  if (!run.engine->uses_mpi) return build_program_command(run, host);
  return LauncherCommandBuilder{run, host}.build_command();
}

bool is_local_job(const RunOptions& run, const LaunchEnvironment& host) {
  return host.dialect->starts_local_ranks && run.hosts.empty() && run.launcher_arguments.empty() &&
         !has_scheduler(host) && !has_default_hosts(host);
}

std::set<int> find_launcher_streams(const RunOptions& run) {
  std::set<int> streams;
  if (has_launcher_argument(run, {"-stdin", "--input"})) streams.insert(STDIN_FILENO);
  if (contains(run.launcher_arguments, "-l") ||
      has_launcher_argument(run, {"-output", "_output", "-prepend-", "file-pattern",
                                  "-merge-stderr", "-xml", "-xterm", "--label", "--error"})) {
    streams.insert({STDOUT_FILENO, STDERR_FILENO});
  }
  return streams;
}

Arguments pack_rank_command(const Command& command) {
  Arguments packed;
  for (const auto& [name, value] : command.variables)
    packed.push_back(value ? name + "=" + *value : name);
  packed.emplace_back(end_of_variables);
  for (const std::string& argument : command.arguments) {
    const bool needs_escape =
        argument.empty() || starts_with_any(argument, {"-", ":", {escape_prefix}});
    packed.push_back(needs_escape ? escape_prefix + argument : argument);
  }
  return packed;
}

Command unpack_rank_command(const Arguments& packed) {
  const auto end = std::ranges::find(packed, end_of_variables);
  if (packed.end() - end < 2)
    reject_input("no program in the arguments; only lpfrun starts lpf-rank");
  Command command;
  for (const std::string& variable : std::span(packed.begin(), end)) {
    const size_t equals = variable.find('=');
    command.variables[variable.substr(0, equals)] =
        equals == variable.npos ? std::nullopt : std::optional(variable.substr(equals + 1));
  }
  for (const std::string& argument : std::span(end + 1, packed.end())) {
    command.arguments.push_back(argument.substr(argument.starts_with(escape_prefix) ? 1 : 0));
  }
  return command;
}

}  // namespace lpf::tools
