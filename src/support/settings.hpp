#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "support/thresholds.hpp"

namespace lpf {

/// The variables through which lpfrun, or the user, configures a job.
namespace env {
inline constexpr const char* engine = "LPF_ENGINE";
inline constexpr const char* max_procs = "LPF_MAX_PROCS";
inline constexpr const char* probe_seconds = "LPF_MAX_SECONDS_FOR_PROBE";
inline constexpr const char* log_level = "LPF_LOG_LEVEL";
inline constexpr const char* pinning = "LPF_PROC_PINNING";
inline constexpr const char* auto_initialize = "LPF_MPI_AUTO_INITIALIZE";
inline constexpr const char* exchange_radix = "LPF_EXCHANGE_RADIX";
inline constexpr const char* eager_limit = "LPF_EAGER_LIMIT";
inline constexpr const char* relay_limit = "LPF_RELAY_LIMIT";
inline constexpr const char* direct_exchange_limit = "LPF_DIRECT_EXCHANGE_LIMIT";
inline constexpr const char* bsplib_safety = "LPF_BSPLIB_SAFETY_MODE";
inline constexpr const char* bsplib_max_hp_regs = "LPF_BSPLIB_MAX_HP_REGS";
inline constexpr const char* join_key = "LPF_JOIN_KEY";
inline constexpr const char* profile = "LPF_PROFILE";
inline constexpr const char* trace = "LPF_TRACE";
inline constexpr const char* report = "LPF_REPORT";
inline constexpr const char* watchdog = "LPF_WATCHDOG_SECONDS";
inline constexpr const char* network = "LPF_HYBRID_NETWORK";
inline constexpr const char* max_network_devices = "LPF_MAX_NETWORK_DEVICES";
inline constexpr const char* infiniband_device = "LPF_INFINIBAND_DEVICE_NAME";
inline constexpr const char* infiniband_port = "LPF_INFINIBAND_PORT";
inline constexpr const char* infiniband_gid_index = "LPF_INFINIBAND_GID_INDEX";
inline constexpr const char* infiniband_mtu = "LPF_INFINIBAND_MTU_SIZE";
inline constexpr const char* infiniband_pkey_index = "LPF_INFINIBAND_PKEY_INDEX";
inline constexpr const char* infiniband_service_level = "LPF_INFINIBAND_SERVICE_LEVEL";
inline constexpr const char* infiniband_traffic_class = "LPF_INFINIBAND_TRAFFIC_CLASS";
inline constexpr const char* infiniband_max_queue_pairs = "LPF_INFINIBAND_MAX_QUEUE_PAIRS";
/// Set by the processes of an MPI job to their process id, so that an LPF program which one of
/// them starts does not take itself for a rank. lpfrun removes it.
inline constexpr const char* rank_owner = "LPF_RANK_OWNER";
/// The engine for which lpfrun started an MPI launcher.
inline constexpr const char* job_engine = "LPF_JOB_ENGINE";
/// The descriptor of the rank's RankStateFlag.
inline constexpr const char* rank_state_descriptor = "LPF_RANK_STATE_DESCRIPTOR";
}  // namespace env

/// Threads in one section. Mailboxes grow with the square of this: 10 GiB of address space at the
/// limit.
inline constexpr unsigned max_threads = 4096;

/// Of one rank, which keeps a bit for each.
inline constexpr std::size_t max_network_devices = 32;

/// The upper limits of the calibration time and of the watchdog's timeout.
inline constexpr double max_probe_seconds = 3600;
inline constexpr double max_watchdog_seconds = 1e6;

enum class BindingPolicy { none, compact, scatter };

/// What mpiexec or srun says about the job that it started.
struct LauncherInfo {
  std::string name;     ///< For messages.
  unsigned rank_count;  ///< 0 if the launcher does not export it; only MPI knows it then.
  unsigned rank;
  std::optional<int> pmi_connection;
  /// Whether it is MPICH's launcher.
  bool is_hydra = false;
};

/// Overrides of the automatic choice of an RDMA port.
struct PortOverrides {
  std::string device;
  std::optional<unsigned> port;
  std::optional<unsigned> gid_index;
  std::optional<unsigned> mtu;  ///< In bytes; an upper bound.
  std::optional<unsigned> pkey_index;
  unsigned service_level = 0;
  unsigned traffic_class = 0;
};

/// The files to write at exit; empty for those that are not requested.
struct ProfilePaths {
  static constexpr const char* on_stderr = "-";

  std::string profile;
  std::string trace;
  std::string report;

  [[nodiscard]] bool needs_events() const { return !trace.empty() || !report.empty(); }
  [[nodiscard]] bool is_enabled() const { return needs_events() || !profile.empty(); }
};

/// Everything that the library takes from the environment.
struct Settings {
  std::string engine;                   ///< Empty: the program's own choice.
  unsigned max_procs = 0;               ///< Threads in this process; 0: the engine's default.
  std::optional<double> probe_seconds;  ///< Unset: a short calibration.
  unsigned log_level = 0;
  BindingPolicy pinning = BindingPolicy::none;
  bool auto_initialize = true;
  Thresholds thresholds;
  std::string network;  ///< Between the hosts of a hybrid job; empty: the first that works.
  std::size_t max_network_device_count = 8;
  PortOverrides infiniband;
  /// Per rank on ibverbs, with one for each pair of threads; above it the threads share theirs.
  std::size_t max_queue_pair_count = 4096;
  bool bsplib_is_safe = true;
  std::size_t bsplib_max_unbuffered_count = SIZE_MAX;
  std::string join_key;
  std::string home;
  ProfilePaths profile_paths;
  double watchdog_seconds = 0;  ///< 0: off.
  std::optional<LauncherInfo> launcher;
  bool is_child_of_rank = false;   ///< The launcher's variables were meant for an ancestor.
  std::string job_engine;          ///< Empty unless lpfrun started an MPI launcher.
  int rank_state_descriptor = -1;  ///< See env::rank_state_descriptor.

  /// Where the user's key and machine profiles are.
  [[nodiscard]] std::filesystem::path get_user_directory() const;

  /// Under an MPI launcher; else 0.
  [[nodiscard]] unsigned get_threads_per_rank() const {
    return launcher ? std::max(max_procs, 1U) : 0;
  }

  /// The version, and the settings that must be the same on all processes of a group.
  [[nodiscard]] std::string get_signature() const;

  /// Whether a launcher started this process as one of several.
  [[nodiscard]] bool has_other_ranks() const {
    return launcher && launcher->rank_count > 1 && !is_child_of_rank;
  }

  /// Also true under a launcher that exports no job size.
  [[nodiscard]] bool may_have_other_ranks() const {
    return launcher && launcher->rank_count != 1 && !is_child_of_rank;
  }
};

[[nodiscard]] std::optional<LauncherInfo> read_launcher_info();

/// Throws std::runtime_error, naming the variable, for an invalid value.
[[nodiscard]] Settings read_settings();

}  // namespace lpf
