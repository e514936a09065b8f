#include "support/settings.hpp"

#include <fmt/core.h>
#include <pwd.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <climits>
#include <cstdlib>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "support/text.hpp"
#include "support/types.hpp"

namespace lpf {
namespace {

std::string_view get_variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

template <typename Number>
std::optional<Number> read_number(const char* name, Number max_value) {
  const std::string_view text = get_variable(name);
  if (text.empty()) return std::nullopt;
  const auto value = parse_number<Number>(text);
  if (value && *value >= Number{} && *value <= max_value) return value;
  throw std::runtime_error(
      fmt::format("{}={} is not a number from 0 to {}", name, text, max_value));
}

BindingPolicy read_pinning() {
  const std::string_view text = get_variable(env::pinning);
  if (text.empty() || text == "none") return BindingPolicy::none;
  if (text == "compact") return BindingPolicy::compact;
  if (text == "scatter") return BindingPolicy::scatter;
  throw std::runtime_error(
      fmt::format("{}={} is not none, compact or scatter", env::pinning, text));
}

PortOverrides read_port_overrides() {
  const auto mtu = read_number(env::infiniband_mtu, UINT_MAX);
  if (mtu && (!std::has_single_bit(*mtu) || *mtu < 256 || *mtu > 4096)) {
    throw std::runtime_error(
        fmt::format("{}={} is not 256, 512, 1024, 2048 or 4096", env::infiniband_mtu, *mtu));
  }
  return {std::string(get_variable(env::infiniband_device)),
          read_number(env::infiniband_port, 255U),
          read_number(env::infiniband_gid_index, 255U),
          mtu,
          read_number(env::infiniband_pkey_index, 65535U),
          read_number(env::infiniband_service_level, 15U).value_or(0),
          read_number(env::infiniband_traffic_class, 255U).value_or(0)};
}

std::size_t read_network_device_count() {
  const auto count = read_number(env::max_network_devices, max_network_devices);
  return count.value_or(0) == 0 ? Settings().max_network_device_count : *count;
}

Thresholds read_thresholds() {
  return {.eager_size = read_number(env::eager_limit, 64 * kibibyte).value_or(0),
          .relay_size = read_number(env::relay_limit, 4 * kibibyte).value_or(0),
          .direct_peer_count = read_number(env::direct_exchange_limit, UINT_MAX).value_or(0),
          .exchange_radix = read_number(env::exchange_radix, UINT_MAX).value_or(0)};
}

/// Each hooked group's process 0 writes the profile of its own sections.
ProfilePaths read_profile_paths(unsigned rank) {
  const auto get_path = [&](const char* variable) {
    std::string path(get_variable(variable));
    if (path.empty() || path == ProfilePaths::on_stderr) return path;
    // The file is written at exit, when the program may have changed its working directory.
    return std::filesystem::absolute(rank > 0 ? fmt::format("{}.{}", path, rank) : path).string();
  };
  return {get_path(env::profile), get_path(env::trace), get_path(env::report)};
}

}  // namespace

std::filesystem::path Settings::get_user_directory() const {
  const passwd* user = home.empty() ? getpwuid(geteuid()) : nullptr;
  return std::filesystem::path(user != nullptr ? user->pw_dir : home.empty() ? "/" : home) / ".lpf";
}

std::string Settings::get_signature() const {
  // Raise this when core/wire_format.hpp or the launch command changes.
  constexpr int protocol_version = 6;
  std::string signature = fmt::format("LPF {}, protocol {}", LPF_VERSION_TEXT, protocol_version);
  const auto append_setting = [&](const char* name, const auto& value) {
    signature += fmt::format(", {}={}", name, value);
  };
  append_setting(env::eager_limit, thresholds.eager_size);
  append_setting(env::relay_limit, thresholds.relay_size);
  append_setting(env::direct_exchange_limit, thresholds.direct_peer_count);
  append_setting(env::exchange_radix, thresholds.exchange_radix);
  append_setting(env::probe_seconds, probe_seconds ? fmt::format("{}", *probe_seconds) : "");
  append_setting(env::network, network);
  return signature + (profile_paths.is_enabled() ? ", profiled" : "");
}

std::optional<LauncherInfo> read_launcher_info() {
  struct LauncherVariables {
    const char* name;
    const char* rank;
    const char* size = nullptr;
  };
  // Slurm comes last, because an mpiexec inside an allocation starts its daemons with srun.
  constexpr std::array<LauncherVariables, 6> launchers{{
      {"Open MPI's mpiexec", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
      {"a PMI launcher (MPICH's mpiexec, or srun --mpi=pmi2)", "PMI_RANK", "PMI_SIZE"},
      {"MPICH's mpiexec -pmi-port", "PMI_ID"},
      {"PALS's mpiexec", "PALS_RANKID"},
      {"a PMIx launcher", "PMIX_RANK"},
      {"srun", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
  }};
  for (const LauncherVariables& launcher : launchers) {
    const char* marker = launcher.size != nullptr ? launcher.size : launcher.rank;
    if (!parse_number<unsigned>(get_variable(marker))) continue;
    // srun --mpi=pmix is a PMIx launcher that exports the size. Without any launcher, Open MPI 4's
    // MPI_Init sets the variable itself.
    if (marker == std::string_view("PMIX_RANK") &&
        (get_variable("PMIX_NAMESPACE").starts_with("slurm.pmix.") ||
         get_variable("OMPI_MCA_ess") == "singleton")) {
      continue;
    }
    const auto read_or_zero = [](const char* name) {
      return name == nullptr ? 0 : parse_number<unsigned>(get_variable(name)).value_or(0);
    };
    return LauncherInfo{launcher.name, read_or_zero(launcher.size), read_or_zero(launcher.rank),
                        parse_number<int>(get_variable("PMI_FD")),
                        !get_variable("MPI_LOCALNRANKS").empty()};
  }
  return std::nullopt;
}

Settings read_settings() {
  const std::optional<LauncherInfo> launcher = read_launcher_info();
  const auto owner = parse_number<pid_t>(get_variable(env::rank_owner));
  const bool is_child_of_rank = owner && *owner != getpid();
  return {
      .engine = std::string(get_variable(env::engine)),
      .max_procs = read_number(env::max_procs, max_threads).value_or(0),
      .probe_seconds = read_number(env::probe_seconds, max_probe_seconds),
      .log_level = read_number(env::log_level, UINT_MAX).value_or(0),
      .pinning = read_pinning(),
      .auto_initialize = read_number(env::auto_initialize, 1U).value_or(1) != 0,
      .thresholds = read_thresholds(),
      .network = std::string(get_variable(env::network)),
      .max_network_device_count = read_network_device_count(),
      .infiniband = read_port_overrides(),
      .max_queue_pair_count = read_number(env::infiniband_max_queue_pairs, SIZE_MAX)
                                  .value_or(Settings().max_queue_pair_count),
      .bsplib_is_safe = read_number(env::bsplib_safety, 1U).value_or(1) != 0,
      .bsplib_max_unbuffered_count =
          read_number(env::bsplib_max_hp_regs, SIZE_MAX).value_or(SIZE_MAX),
      .join_key = std::string(get_variable(env::join_key)),
      .home = std::string(get_variable("HOME")),
      .profile_paths =
          is_child_of_rank ? ProfilePaths{} : read_profile_paths(launcher ? launcher->rank : 0),
      .watchdog_seconds = read_number(env::watchdog, max_watchdog_seconds).value_or(0),
      .launcher = launcher,
      .is_child_of_rank = is_child_of_rank,
      .job_engine = std::string(get_variable(env::job_engine)),
      .rank_state_descriptor =
          is_child_of_rank ? -1 : read_number(env::rank_state_descriptor, INT_MAX).value_or(-1),
  };
}

}  // namespace lpf
