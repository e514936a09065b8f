#include "transport/local_rails.hpp"

#include "support/affinity.hpp"
#include "support/text.hpp"
#include "support/topology.hpp"
#include "transport/memlock.hpp"

namespace lpf {

std::uint32_t find_local_rails(const std::vector<const NetworkDevice*>& rails,
                               const std::vector<unsigned>& cpus) {
  std::uint32_t mask = 0;
  for (std::size_t rail = 0; rail < rails.size(); ++rail) {
    if (is_device_local(rails[rail]->sysfs_directory, cpus)) mask |= 1U << rail;
  }
  return mask;
}

std::size_t get_max_rail_count(const NetworkDevice& best_device, const Settings& settings) {
  // Each rail registers a slot again, so a low limit is not divided.
  constexpr std::size_t min_memlock_per_rail = 1024 * mebibyte;
  const std::size_t limit =
      best_device.locks_memory ? get_memlock_limit().value_or(SIZE_MAX) : SIZE_MAX;
  return std::min(std::max<std::size_t>(limit / min_memlock_per_rail, 1),
                  settings.max_network_device_count);
}

void print_device_choice(const std::vector<NetworkDevice>& devices, const Settings& settings) {
  if (devices.empty()) return;
  const std::vector<RailGroup> groups =
      plan_rails({{"", devices}}, get_max_rail_count(devices.front(), settings));
  std::vector<const NetworkDevice*> rails;
  for (const RailDevices& rail : groups.front()) rails.push_back(&devices[rail.front()]);
  const std::vector<unsigned> cpus = get_affinity();
  std::vector<ProcessLocality> processes;
  processes.reserve(cpus.size());
  for (const unsigned cpu : cpus) processes.push_back({0, find_local_rails(rails, {cpu})});
  const std::vector<RailAssignment> assignments = assign_rails(processes, rails.size());
  for (std::size_t rail = 0; rail < rails.size(); ++rail) {
    std::vector<unsigned> primary_cpus;
    for (std::size_t pid = 0; pid < cpus.size(); ++pid) {
      if (assignments[pid].rails[0] == rail) primary_cpus.push_back(cpus[pid]);
    }
    fmt::print("choice: {}; {}\n", rails[rail]->description,
               primary_cpus.empty()
                   ? "only for large messages"
                   : "primary for the processes on CPUs " + format_ranges(primary_cpus));
  }
}

}  // namespace lpf
