#include "tools/lpfinfo/host_properties.hpp"

#include <gnu/libc-version.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <set>

#include "support/sockets.hpp"
#include "tools/lpfinfo/findings.hpp"

namespace lpf::tools {
namespace {

namespace fs = std::filesystem;

/// The rest of the first line that starts with `prefix`; empty if there is none.
std::string read_line(const fs::path& path, const std::string& prefix = "") {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(prefix)) return line.substr(prefix.size());
  }
  return "";
}

std::string format_values(const auto& values) {
  return values.empty() ? empty_property : format_list({values.begin(), values.end()});
}

/// Without the devices' names, which may differ between equal hosts.
std::string format_rdma_ports() {
  std::multiset<std::string> ports;
  std::error_code absent;
  for (const auto& device : fs::directory_iterator("/sys/class/infiniband", absent)) {
    for (const auto& port : fs::directory_iterator(device.path() / "ports", absent)) {
      const std::string layer = read_line(port.path() / "link_layer");
      // EFA has another link layer, and none of the queue pairs that ibverbs needs.
      if (layer != "InfiniBand" && layer != "Ethernet") continue;
      if (read_line(port.path() / "state").ends_with(" ACTIVE"))
        ports.insert(fmt::format("{} {}", layer, read_line(port.path() / "rate")));
    }
  }
  return format_values(ports);
}

/// Of the running interfaces that have an IP address.
std::string format_mtus() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return "unknown";
  const Handle<ifaddrs, freeifaddrs> interfaces(first);
  const FileDescriptor query_socket(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  std::set<std::string> mtus;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if ((entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) != IFF_RUNNING) continue;
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family == AF_PACKET) continue;
    ifreq request{};
    std::string_view(entry->ifa_name).copy(request.ifr_name, IFNAMSIZ - 1);
    if (ioctl(query_socket.get(), SIOCGIFMTU, &request) == 0)
      mtus.insert(std::to_string(request.ifr_mtu));
  }
  return format_values(mtus);
}

std::string format_locked_memory_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? "unlimited"
                                         : fmt::format("{} KiB", limit.rlim_cur / kibibyte);
}

}  // namespace

std::map<std::string, std::string> read_host_properties() {
  utsname system{};
  uname(&system);
  const std::string cpu_model = read_line("/proc/cpuinfo", "model name\t: ");
  const auto memory_size = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return {{"system", fmt::format("Linux {}, glibc {}", system.release, gnu_get_libc_version())},
          {"CPUs", fmt::format("{} x {}", sysconf(_SC_NPROCESSORS_ONLN),
                               cpu_model.empty() ? system.machine : cpu_model.c_str())},
          {"memory", fmt::format("{:.0f} GiB", std::ldexp(memory_size, -30))},
          {"ulimit -l", format_locked_memory_limit()},
          {rdma_ports_property, format_rdma_ports()},
          {"MTUs", format_mtus()}};
}

}  // namespace lpf::tools
