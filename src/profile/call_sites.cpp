#include "profile/call_sites.hpp"

#include "support/error.hpp"
#include "support/plugin_loader.hpp"

namespace lpf::profile {

OutputPlugin& load_output_plugin() {
  if (LPF_HAVE_VIEWS == 0)
    raise_error("install libdw-dev and nlohmann-json3-dev, and build LPF again");
  static OutputPlugin& plugin = *load_function<decltype(lpf_profile_views)>(
      get_plugin_path("lpf", "profile-views.so"), "lpf_profile_views")();
  return plugin;
}

std::string format_call_site(const std::string& packed_address) try {
  return load_output_plugin().resolve_address(packed_address).to_string();
} catch (const std::runtime_error&) {
  return SourceLocation::make_unresolved(packed_address).to_string();
}

}  // namespace lpf::profile
