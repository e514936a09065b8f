#include <hwloc.h>
#include <hwloc/linux.h>

#include <algorithm>
#include <numeric>

#include "support/error.hpp"
#include "support/raii.hpp"
#include "support/topology.hpp"

namespace lpf {
namespace {

using Topology = Handle<hwloc_topology, hwloc_topology_destroy>;

Topology load_topology(hwloc_type_filter_e devices = HWLOC_TYPE_FILTER_KEEP_NONE) {
  hwloc_topology_t handle = nullptr;
  if (hwloc_topology_init(&handle) != 0) throw std::bad_alloc();
  Topology topology(handle);
  hwloc_topology_set_type_filter(handle, HWLOC_OBJ_PCI_DEVICE, devices);
  // That plugin leaks a table of names on every load, and the Linux one finds the same devices.
  hwloc_topology_set_components(handle, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "pci");
  if (hwloc_topology_load(handle) != 0) raise_error("hwloc cannot describe this machine");
  return topology;
}

/// The nearest ancestor that is a last cache, has memory of its own, or is a socket.
hwloc_obj_t find_domain(hwloc_obj_t object) {
  while (object->parent != nullptr && object->type != HWLOC_OBJ_L3CACHE &&
         object->type != HWLOC_OBJ_PACKAGE && object->memory_arity == 0) {
    object = object->parent;
  }
  return object;
}

}  // namespace

std::vector<CpuBinding> compute_bindings(const std::vector<unsigned>& allowed,
                                         BindingPolicy pinning, unsigned count) {
  const Topology topology = load_topology();
  std::vector<CpuBinding> cpus;
  std::vector<CpuBinding> cores;
  hwloc_obj_t last_core = nullptr;
  hwloc_obj_t last_domain = nullptr;
  unsigned domain = 0;
  for (hwloc_obj_t cpu = hwloc_get_obj_by_type(topology.get(), HWLOC_OBJ_PU, 0); cpu != nullptr;
       cpu = cpu->next_cousin) {
    if (std::exchange(last_domain, find_domain(cpu)) != find_domain(cpu))
      domain = cpu->logical_index;
    if (!std::binary_search(allowed.begin(), allowed.end(), cpu->os_index)) continue;
    cpus.push_back({cpu->os_index, domain});
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology.get(), HWLOC_OBJ_CORE, cpu);
    if (core == nullptr || std::exchange(last_core, core) != core) cores.push_back(cpus.back());
  }
  if (cpus.empty()) raise_error("hwloc knows none of the CPUs that this process may use");

  const std::vector<CpuBinding>& candidates = count <= cores.size() ? cores : cpus;
  std::vector<CpuBinding> bindings;
  for (unsigned index = 0; index < count; ++index) {
    bindings.push_back(candidates[distribute_evenly(pinning, index, count, candidates.size())]);
  }
  return bindings;
}

std::vector<std::size_t> find_nearest_devices(const std::vector<std::string>& bus_ids,
                                              const std::vector<unsigned>& cpus) {
  const Topology topology = load_topology(HWLOC_TYPE_FILTER_KEEP_ALL);
  std::vector<std::size_t> all(bus_ids.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<std::size_t> nearest = all;
  std::erase_if(nearest, [&](std::size_t index) {
    hwloc_obj_t device = hwloc_get_pcidev_by_busidstring(topology.get(), bus_ids[index].c_str());
    if (device == nullptr) return true;
    hwloc_const_cpuset_t local = hwloc_get_non_io_ancestor_obj(topology.get(), device)->cpuset;
    return std::ranges::none_of(cpus, [&](unsigned cpu) { return hwloc_bitmap_isset(local, cpu); });
  });
  return nearest.empty() ? all : nearest;
}

bool is_device_local(const std::filesystem::path& sysfs_directory,
                     const std::vector<unsigned>& cpus) {
  const Handle<hwloc_bitmap_s, hwloc_bitmap_free> local(hwloc_bitmap_alloc());
  if (!local) throw std::bad_alloc();
  const std::filesystem::path path = sysfs_directory / "local_cpus";
  return hwloc_linux_read_path_as_cpumask(path.c_str(), local.get()) < 0 ||
         hwloc_bitmap_iszero(local.get()) != 0 ||
         std::ranges::any_of(cpus, [&](auto cpu) { return hwloc_bitmap_isset(local.get(), cpu); });
}

unsigned count_sockets() {
  return std::max(1, hwloc_get_nbobjs_by_type(load_topology().get(), HWLOC_OBJ_PACKAGE));
}

}  // namespace lpf
