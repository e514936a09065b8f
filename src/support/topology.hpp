#pragma once

#include <filesystem>
#include <stdexcept>
#include <vector>

#include "support/settings.hpp"

// The CPUs and devices of this host. The build selects topology_hwloc.cpp or topology_plain.cpp.

namespace lpf {

struct CpuBinding {
  unsigned cpu;
  /// Equal for CPUs that share their last cache and their memory; grows in the machine's order.
  unsigned domain;
};

/// A CPU out of `allowed` for each of `count` processes, so that adjacent pids are
/// adjacent in the topology. `compact` takes the first cores, and `scatter` spreads over all; both
/// give each process a core of its own while there are enough.
[[nodiscard]] std::vector<CpuBinding> compute_bindings(const std::vector<unsigned>& allowed,
                                                       BindingPolicy pinning, unsigned count);

/// The domain of each CPU of `allowed`, indexed by its number. It is a hint, so it is empty if the
/// topology is unknown.
[[nodiscard]] inline std::vector<unsigned> find_cpu_domains(
    const std::vector<unsigned>& allowed) try {
  std::vector<unsigned> domains;
  for (const auto [cpu, domain] :
       compute_bindings(allowed, BindingPolicy::compact, allowed.size())) {
    if (cpu >= domains.size()) domains.resize(cpu + 1);
    domains[cpu] = domain;
  }
  return domains;
} catch (const std::runtime_error&) {
  return {};
}

/// The indices of those PCI devices that are local to any of `cpus`; of all, if none is known to
/// be.
[[nodiscard]] std::vector<std::size_t> find_nearest_devices(const std::vector<std::string>& bus_ids,
                                                            const std::vector<unsigned>& cpus);

/// Whether the device at `sysfs_directory` is local to any of `cpus`; true if that is unknown.
[[nodiscard]] bool is_device_local(const std::filesystem::path& sysfs_directory,
                                   const std::vector<unsigned>& cpus);

/// Of this machine; at least 1.
[[nodiscard]] unsigned count_sockets();

/// The index, among `available` CPUs or cores, for process `index` of `count`.
[[nodiscard]] inline std::size_t distribute_evenly(BindingPolicy pinning, std::size_t index,
                                                   std::size_t count, std::size_t available) {
  return pinning == BindingPolicy::compact && count <= available ? index
                                                                 : index * available / count;
}

/// Whether the kernel has an RDMA device, usable or not. Loads no RDMA library.
[[nodiscard]] inline bool has_rdma_device() {
  std::error_code absent;
  const auto has_entries = [&](const char* path) {
    return !std::filesystem::is_empty(path, absent) && !absent;
  };
  return has_entries("/sys/class/infiniband") || has_entries("/sys/class/cxi");
}

/// Whether the kernel has a Slingshot device, which has no verbs, or an Omni-Path device, whose
/// verbs have at most half the bandwidth of its libfabric provider.
[[nodiscard]] inline bool has_libfabric_device() {
  namespace fs = std::filesystem;
  std::error_code absent;
  for (const auto& device : fs::directory_iterator("/sys/class/infiniband", absent)) {
    if (fs::read_symlink(device.path() / "device/driver", absent).filename() == "hfi1") return true;
  }
  return fs::directory_iterator("/sys/class/cxi", absent) != fs::directory_iterator();
}

}  // namespace lpf
