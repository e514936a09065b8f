// Without hwloc, the numbers of the CPUs have to stand for the machine's order.

#include <numeric>

#include "support/topology.hpp"

namespace lpf {

std::vector<CpuBinding> compute_bindings(const std::vector<unsigned>& allowed,
                                         BindingPolicy pinning, unsigned count) {
  std::vector<CpuBinding> bindings;
  for (unsigned index = 0; index < count; ++index) {
    bindings.push_back({allowed[distribute_evenly(pinning, index, count, allowed.size())], 0});
  }
  return bindings;
}

std::vector<std::size_t> find_nearest_devices(const std::vector<std::string>& bus_ids,
                                              const std::vector<unsigned>& /*cpus*/) {
  std::vector<std::size_t> all(bus_ids.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

bool is_device_local(const std::filesystem::path& /*sysfs_directory*/,
                     const std::vector<unsigned>& /*cpus*/) {
  return true;
}

unsigned count_sockets() { return 1; }

}  // namespace lpf
