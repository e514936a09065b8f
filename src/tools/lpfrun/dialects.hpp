#pragma once

#include <array>

#include "tools/lpfrun/hosts.hpp"

// The options in which MPI launchers differ.

namespace lpf::tools {

enum class Launcher { open_mpi_4, open_mpi_5, hydra, intel_mpi, srun, pals, unknown };

/// How a launcher takes three ranks on host a and one on host b.
enum class HostSyntax {
  none,
  counts,          ///< a:3,b:1
  repeated_names,  ///< a,a,a,b
  unique_names,    ///< a,b and the ranks per node, so only the last count may be smaller.
  any_names,       ///< unique_names if possible, or else repeated_names with one rank per node.
};

/// Options are separated by spaces, with {} for the value. Empty means that there is none.
struct LauncherDialect {
  Launcher launcher;
  std::string_view name;
  /// The first line that --version prints matches one of these shell patterns.
  std::array<const char*, 2> version_patterns = {};
  std::string_view fixed_options = {};
  HostSyntax host_syntax = HostSyntax::none;
  std::string_view host_options = {};
  std::string_view ranks_per_node_options = {};
  std::string_view directory_option = {};
  /// A launcher's default binding would confine a rank's threads, or concurrent jobs, to one core.
  std::string_view no_binding_options = {};
  /// Substrings of the names of the variables with which the user binds or maps ranks.
  std::string_view binding_variables = {};
  /// Whether ranks are its descendants on this host, unless options or a scheduler name hosts.
  bool starts_local_ranks = false;
  size_t max_argument_count = SIZE_MAX;

  [[nodiscard]] bool is_open_mpi() const {
    return launcher == Launcher::open_mpi_4 || launcher == Launcher::open_mpi_5;
  }
};

/// The dialect of the launcher whose --version prints `version_text`. Launcher::unknown has no
/// options, and takes only the MPI standard's -n.
[[nodiscard]] const LauncherDialect& identify_launcher(std::string_view version_text);

/// `options` of a LauncherDialect as arguments, with `value` in place of {}.
[[nodiscard]] Arguments expand_options(std::string_view options, const std::string& value = "");

/// The options that fill the slots of `hosts` in order with `rank_count` ranks, which must fit.
/// Throws std::invalid_argument if the launcher has none.
[[nodiscard]] Arguments format_host_options(const LauncherDialect& dialect, const Hosts& hosts,
                                            unsigned rank_count);

}  // namespace lpf::tools
