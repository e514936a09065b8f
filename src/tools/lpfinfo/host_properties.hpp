#pragma once

#include <map>
#include <string>

namespace lpf::tools {

/// The property that lists the active InfiniBand and RoCE ports, and the value of an empty list.
inline constexpr const char* rdma_ports_property = "RDMA ports";
inline constexpr const char* empty_property = "none";

/// What should be equal on all hosts of a job, by name: the system, its limits and its network.
[[nodiscard]] std::map<std::string, std::string> read_host_properties();

}  // namespace lpf::tools
