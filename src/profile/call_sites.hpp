#pragma once

#include <string>

#include "profile/output/plugin.hpp"

namespace lpf::profile {

/// The function, file and line of a result of pack_code_address, as far as they are known.
[[nodiscard]] std::string format_call_site(const std::string& packed_address);

/// Throws with the reason if it cannot be loaded.
[[nodiscard]] OutputPlugin& load_output_plugin();

}  // namespace lpf::profile
