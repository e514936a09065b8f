#pragma once

#include "support/settings.hpp"
#include "transport/rail_plan.hpp"

// Which rails are local to which CPUs of this host.

namespace lpf {

/// See ProcessLocality::local_rails. `rails` has this host's device of each rail.
[[nodiscard]] std::uint32_t find_local_rails(const std::vector<const NetworkDevice*>& rails,
                                             const std::vector<unsigned>& cpus);

/// The limit from the settings, and from locked memory if `best_device` uses that.
[[nodiscard]] std::size_t get_max_rail_count(const NetworkDevice& best_device,
                                             const Settings& settings);

/// For lpfinfo: the devices that a job of such hosts tries first, each with the processes whose
/// primary rail it is, for one process on each CPU.
void print_device_choice(const std::vector<NetworkDevice>& devices, const Settings& settings);

}  // namespace lpf
