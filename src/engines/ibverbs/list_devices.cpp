// Prints this host's RDMA devices for lpfinfo, which must run without libibverbs.

#include <fmt/core.h>

#include "engines/ibverbs/ports.hpp"
#include "transport/local_rails.hpp"

namespace lpf::verbs {
namespace {

void print_port(const Port& port) {
  if (!port.error_message.empty()) {
    fmt::print("{} {}\n", port.name, port.error_message);
    return;
  }
  fmt::print("{}: {:g} Gbit/s, MTU {}, queue depth {}, completions {}, largest message {}\n",
             port.name, static_cast<double>(port.rate) / 1000,
             get_mtu_size(port.attributes.active_mtu), port.device_attributes.max_qp_wr,
             port.device_attributes.max_cqe, port.attributes.max_msg_sz);
  for (const auto& [index, value, type] : port.gids)
    fmt::print("{} GID {}: {} ({})\n", port.name, index, to_string(value), to_string(type));
}

void list_devices() {
  const std::vector<Port> ports = query_ports();
  if (ports.empty()) return;
  for (const Port& port : ports) print_port(port);
  const auto limit = get_memlock_limit();
  fmt::print("locked memory: {}\n", limit ? fmt::format("{} KiB", *limit / 1024) : "unlimited");
  const Settings settings = read_settings();
  print_device_choice(to_network_devices(find_candidates(ports, settings.infiniband)), settings);
}

}  // namespace
}  // namespace lpf::verbs

int main() try { lpf::verbs::list_devices(); } catch (const std::exception& error) {
  std::puts(error.what());
}
