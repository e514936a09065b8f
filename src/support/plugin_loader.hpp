#pragma once

#include <string>

namespace lpf {

/// The path of `file` in a `directory` that is relative to the calling shared object or program.
[[nodiscard]] std::string get_plugin_path(const char* directory, const std::string& file);

/// Loads a plug-in permanently, and returns the address of `symbol`. Throws with the reason.
[[nodiscard]] void* load_symbol(const std::string& path, const char* symbol);

template <typename Function>
[[nodiscard]] Function& load_function(const std::string& path, const char* symbol) {
  return *reinterpret_cast<Function*>(load_symbol(path, symbol));
}

}  // namespace lpf
