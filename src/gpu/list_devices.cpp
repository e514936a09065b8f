// lpf-devices-gpu VENDOR: what lpfinfo shows of a GPU runtime. The first line is the status.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "gpu/vendors.hpp"
#include "support/topology.hpp"

namespace lpf::gpu {
namespace {

std::string format_inter_host_route() {
  if (!has_rdma_device()) return "staged through pinned memory, since there is no RDMA device";
  const bool has_peer_memory = access("/sys/kernel/mm/memory_peers", F_OK) == 0 ||
                               access("/sys/module/nvidia_peermem", F_OK) == 0;
  return fmt::format(
      "on ibverbs, dma-buf if the driver supports it, else {}; `lpfrun -log 1` shows which",
      has_peer_memory ? "peer memory" : "staged, since no peer-memory module is loaded");
}

void list_devices(const Vendor& vendor) {
  Runtime& runtime = open_runtime(vendor, "../../lib/lpf");
  const std::vector<DeviceInfo> devices = runtime.list_devices();
  std::string device_lines;
  for (int device = 0; const auto& [name, architecture, bus_id] : devices) {
    const auto memory = runtime.allocate_pinned(device, 2);
    const Copy probe{memory.get(), memory.get() + 1, 1};
    const auto stream = runtime.create_stream(device);
    stream->start_copies({.thread_copies = {probe}});
    stream->wait_for_copies();
    device_lines += fmt::format(
        "device {}: {} ({}) at {}{}\n", device++, name, architecture, bus_id,
        stream->has_kernel() ? "" : "; LPF has no kernel for it, so small messages are slow");
  }
  fmt::print("a copy ran ({})\n{}", runtime.format_version(), device_lines);
  fmt::print("in a process: one kernel, and the copy engines\n");
  fmt::print("between processes of a host: on hybrid, IPC mappings where they open; else staged\n");
  fmt::print("between hosts: {}\n", format_inter_host_route());
}

}  // namespace
}  // namespace lpf::gpu

int main(int argc, char** argv) try {
  using namespace lpf::gpu;
  const auto* vendor = std::ranges::find(vendors, argc == 2 ? argv[1] : "", &Vendor::name);
  if (vendor == vendors.end())
    throw std::runtime_error("usage: lpf-devices-gpu hip|cuda (run by lpfinfo)");
  list_devices(*vendor);
} catch (const std::exception& error) {
  std::puts(error.what());
  return EXIT_FAILURE;
}
