#pragma once

#include <set>

#include "tools/lpfrun/dialects.hpp"
#include "tools/lpfrun/run_options.hpp"

// From lpfrun's options to the command that starts the job, without I/O.

namespace lpf::tools {

/// For the rank wrapper: LaunchEnvironment::working_directory and RankMapping::thread_counts.
inline constexpr const char* directory_variable = "LPF_WORKING_DIRECTORY";
inline constexpr const char* thread_counts_variable = "LPF_THREADS_BY_RANK";

struct LaunchEnvironment {
  Environment variables;
  unsigned usable_cpu_count = 1;
  unsigned online_cpu_count = 1;  ///< Regardless of the affinity mask and the quota.
  bool has_rdma_device = false;
  std::string mpiexec;
  const LauncherDialect* dialect = &identify_launcher("");
  std::string rank_wrapper;
  std::string host_name = {};
  std::string working_directory = {};  ///< A path by which a process on this host can enter it.
  bool has_working_directory = true;   ///< False if only a link in /proc leads to it.
  std::string default_home = "/";      ///< For when HOME is not set: that of the passwd entry.
  bool has_remote_shell = true;        ///< PATH has ssh or rsh.
  /// Set if the directory that TMPDIR and its synonyms select is not writable.
  std::string fallback_temporary_directory = {};
  Environment mca_parameters = {};  ///< From Open MPI's configuration files.
  unsigned (*count_sockets)() = [] { return 1U; };
};

/// The program itself, or the MPI launcher with the rank wrapper in front of the program.
/// Throws std::invalid_argument for a job that exceeds a limit.
[[nodiscard]] Command build_launch_command(const RunOptions& run, const LaunchEnvironment& host);

/// False if the launcher may start ranks on other hosts.
[[nodiscard]] bool is_local_job(const RunOptions& run, const LaunchEnvironment& host);

/// The standard descriptors that the user's launcher options affect, such as --tag-output.
[[nodiscard]] std::set<int> find_launcher_streams(const RunOptions& run);

/// The rank wrapper's arguments for `command`. They include its variables, so those must not be
/// secret, and escape the arguments that a launcher would interpret (":", "--mca").
[[nodiscard]] Arguments pack_rank_command(const Command& command);
[[nodiscard]] Command unpack_rank_command(const Arguments& packed);

}  // namespace lpf::tools
