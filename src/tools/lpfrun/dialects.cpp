#include "tools/lpfrun/dialects.hpp"

#include <fnmatch.h>

namespace lpf::tools {
namespace {

/// Hydra keeps a command in an array of 1,000 arguments, and crashes past its end.
constexpr size_t max_hydra_argument_count = 900;

constexpr LauncherDialect make_open_mpi_dialect(Launcher launcher, std::string_view name,
                                                std::array<const char*, 2> version_patterns,
                                                std::string_view binding_variables) {
  return {.launcher = launcher,
          .name = name,
          .version_patterns = version_patterns,
          .fixed_options = "--allow-run-as-root",
          .host_syntax = HostSyntax::counts,
          .host_options = "--host {}",
          .ranks_per_node_options = "--map-by ppr:{}:node",
          .directory_option = "-wdir",
          .no_binding_options = "--bind-to none",
          .binding_variables = binding_variables,
          .starts_local_ranks = true};
}

constexpr std::array<LauncherDialect, 6> dialects{{
    make_open_mpi_dialect(Launcher::open_mpi_4, "Open MPI 4",
                          {"* (OpenRTE) *", "* (Open MPI) [34].*"}, "hwloc_base_binding_policy"),
    make_open_mpi_dialect(Launcher::open_mpi_5, "Open MPI 5", {"* (Open MPI) 5.*"},
                          "hwloc_default_binding_policy rmaps_default_mapping_policy"),
    {.launcher = Launcher::hydra,
     .name = "Hydra",
     .version_patterns = {"HYDRA build details*"},
     .host_syntax = HostSyntax::counts,
     .host_options = "-hosts {}",
     .ranks_per_node_options = "-ppn {}",
     .directory_option = "-wdir",
     .starts_local_ranks = true,
     .max_argument_count = max_hydra_argument_count},
    // It accepts Hydra's a:3, but ignores the count.
    {.launcher = Launcher::intel_mpi,
     .name = "Intel MPI",
     .version_patterns = {"Intel(R) MPI Library*"},
     .host_syntax = HostSyntax::any_names,
     .host_options = "-hosts {}",
     .ranks_per_node_options = "-ppn {}",
     .directory_option = "-wdir",
     .no_binding_options = "-genv I_MPI_PIN off",
     .binding_variables = "I_MPI_PIN",
     .starts_local_ranks = true,
     .max_argument_count = max_hydra_argument_count},
    // On a host without a Slurm configuration it prints only an error, after its name.
    {.launcher = Launcher::srun,
     .name = "srun",
     .version_patterns = {"slurm*", "srun: *"},
     .fixed_options = "--kill-on-bad-exit --export=ALL",
     .host_syntax = HostSyntax::repeated_names,
     .host_options = "--distribution=arbitrary --nodelist={}",
     .ranks_per_node_options = "--ntasks-per-node={}"},
    {.launcher = Launcher::pals,
     .name = "PALS",
     .version_patterns = {"mpi* version * revision * built *"},
     .host_syntax = HostSyntax::unique_names,
     .host_options = "--hosts {}",
     .ranks_per_node_options = "--ppn {}",
     .directory_option = "--wdir",
     .no_binding_options = "--cpu-bind none",
     .binding_variables = "PALS_CPU_BIND"},
}};

constexpr LauncherDialect unknown_dialect{Launcher::unknown, "an unknown launcher"};

/// The hosts that get ranks, each with as many slots as ranks.
Hosts fill_slots(const Hosts& hosts, unsigned rank_count) {
  Hosts used_hosts;
  for (const auto& [name, slot_count] : hosts) {
    if (rank_count == 0) break;
    used_hosts.push_back({name, std::min(slot_count, rank_count)});
    rank_count -= used_hosts.back().slot_count;
  }
  return used_hosts;
}

/// The last host may have fewer slots, since it gets the remaining ranks.
bool has_equal_counts(const Hosts& hosts) {
  const unsigned count = hosts.front().slot_count;
  return hosts.back().slot_count <= count &&
         std::all_of(hosts.begin(), hosts.end() - 1,
                     [&](const Host& host) { return host.slot_count == count; });
}

}  // namespace

const LauncherDialect& identify_launcher(std::string_view version_text) {
  const std::string first_line(version_text.substr(0, version_text.find('\n')));
  for (const LauncherDialect& dialect : dialects) {
    for (const char* pattern : dialect.version_patterns) {
      if (pattern != nullptr && fnmatch(pattern, first_line.c_str(), 0) == 0) return dialect;
    }
  }
  return unknown_dialect;
}

Arguments expand_options(std::string_view options, const std::string& value) {
  Arguments arguments = split(options, " ");
  for (std::string& argument : arguments) argument = fmt::format(fmt::runtime(argument), value);
  return arguments;
}

Arguments format_host_options(const LauncherDialect& dialect, const Hosts& hosts,
                              unsigned rank_count) {
  using enum HostSyntax;
  if (hosts.empty()) return {};
  const HostSyntax syntax = dialect.host_syntax;
  // With all slots listed, the user's options may map the ranks in another way.
  const Hosts listed_hosts = syntax == counts ? hosts : fill_slots(hosts, rank_count);
  const bool is_uniform = has_equal_counts(listed_hosts);
  if (syntax == none || (syntax == unique_names && !is_uniform)) {
    reject_input("cannot pass {} to {}; give the launcher's own host options with -mpirun,",
                 syntax == none ? "hosts" : "hosts with unequal slot counts", dialect.name);
  }
  const bool repeats_names = syntax == repeated_names || (syntax == any_names && !is_uniform);
  std::string list;
  for (const auto& [name, count] : listed_hosts) {
    const std::string entry = syntax == counts ? fmt::format("{}:{},", name, count) : name + ",";
    for (unsigned i = 0; i < (repeats_names ? count : 1); ++i) list += entry;
  }
  list.pop_back();
  Arguments options = expand_options(dialect.host_options, list);
  if (syntax == unique_names || syntax == any_names) {
    const unsigned count = repeats_names ? 1 : listed_hosts.front().slot_count;
    append(options, expand_options(dialect.ranks_per_node_options, std::to_string(count)));
  }
  return options;
}

}  // namespace lpf::tools
