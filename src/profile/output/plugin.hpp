#pragma once

#include <fmt/core.h>

#include <string>

#include "profile/profile_data.hpp"
#include "support/serialize.hpp"
#include "support/settings.hpp"

// The interface of profile-views.so, which keeps libdw and the output formats out of liblpf.

namespace lpf::profile {

struct SourceLocation {
  std::string function;
  std::string file;  ///< Empty without debug information.
  int line = 0;

  /// Has the object's name and the offset as its function.
  [[nodiscard]] static SourceLocation make_unresolved(const std::string& packed_address) {
    if (packed_address.empty()) return {"an unknown call site", ""};
    const std::string path = packed_address.substr(sizeof(std::uintptr_t));
    return {fmt::format("{}+{:#x}", path.substr(path.rfind('/') + 1),
                        from_bytes<std::uintptr_t>(packed_address)),
            ""};
  }

  [[nodiscard]] std::string to_string() const {
    if (file.empty()) return function;
    return fmt::format("{} ({}:{})", function, file.substr(file.rfind('/') + 1), line);
  }
};

struct OutputPlugin {
  /// Takes a result of pack_code_address. Thread-safe.
  SourceLocation (*resolve_address)(const std::string& packed_address);

  /// Logs each file that it cannot write, and continues.
  void (*write_outputs)(const ProfileData& data, const ProfilePaths& paths);
};

}  // namespace lpf::profile

extern "C" lpf::profile::OutputPlugin* lpf_profile_views();
