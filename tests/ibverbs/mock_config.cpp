#include "mock_config.hpp"

#include <cstdlib>
#include <map>
#include <sstream>

namespace verbs_mock {
namespace {

DeviceConfig parse_config(const std::string& text) {
  DeviceConfig config;
  const std::map<std::string, bool*> flags{{"no_access", &config.no_access},
                                           {"down", &config.down},
                                           {"has_full_member_peers", &config.has_full_member_peers},
                                           {"iwarp", &config.iwarp},
                                           {"infiniband", &config.infiniband},
                                           {"old_kernel", &config.old_kernel},
                                           {"drops_keepalives", &config.drops_keepalives},
                                           {"delays_writes", &config.delays_writes},
                                           {"is_silent", &config.is_silent},
                                           {"requires_grh", &config.requires_grh},
                                           {"prints_counts", &config.prints_counts}};
  const std::map<std::string, std::string*> strings{{"gids", &config.gids},
                                                    {"pkeys", &config.pkeys}};
  const std::map<std::string, std::size_t*> numbers{{"mtu", &config.mtu},
                                                    {"network", &config.network},
                                                    {"speed", &config.speed},
                                                    {"service_level", &config.service_level},
                                                    {"traffic_class", &config.traffic_class},
                                                    {"arp_timeouts", &config.arp_timeouts},
                                                    {"max_message_size", &config.max_message_size},
                                                    {"max_queue_depth", &config.max_queue_depth},
                                                    {"max_cq_entries", &config.max_cq_entries},
                                                    {"max_inline_size", &config.max_inline_size},
                                                    {"link_down_at", &config.link_down_at},
                                                    {"memlock", &config.memlock}};
  for (const std::string& item : split_string(text, ',')) {
    const std::vector<std::string> parts = split_string(item, '=');
    if (config.name.empty()) {
      config.name = item;
    } else if (parts.size() == 1) {
      *flags.at(item) = true;
    } else if (strings.contains(parts[0])) {
      *strings.at(parts[0]) = parts[1];
    } else {
      *numbers.at(parts[0]) = std::stoull(parts[1]);
    }
  }
  return config;
}

}  // namespace

std::vector<std::string> split_string(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

const std::vector<DeviceConfig>& get_device_configs() {
  // Never destroyed: LPF closes its transports after the static destructors.
  static const auto& configs = *new std::vector<DeviceConfig>([] {
    const char* setting = std::getenv("VERBS_MOCK");
    std::vector<DeviceConfig> parsed;
    for (const std::string& text : split_string(setting == nullptr ? "mock0" : setting, ' ')) {
      if (text != "none") parsed.push_back(parse_config(text));
    }
    return parsed;
  }());
  return configs;
}

}  // namespace verbs_mock
