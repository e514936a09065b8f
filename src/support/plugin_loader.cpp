#include "support/plugin_loader.hpp"

#include <dlfcn.h>

#include <csignal>
#include <filesystem>

#include "support/error.hpp"

namespace lpf {
namespace {

/// Resolved at load time, since the loader's path may be relative to the working directory.
const std::filesystem::path& object_directory = *new std::filesystem::path([] {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&get_plugin_path), &library);
  std::error_code no_working_directory;
  return std::filesystem::absolute(library.dli_fname, no_working_directory).parent_path();
}());

}  // namespace

std::string get_plugin_path(const char* directory, const std::string& file) {
  return object_directory / directory / file;
}

void* load_symbol(const std::string& path, const char* symbol) {
  // The PSM libraries that libfabric links take over these signals, and turn a crash into exit(1).
  constexpr std::array signals{SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM};
  std::array<struct sigaction, signals.size()> actions{};
  for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], nullptr, &actions[i]);
  // Global, because MPI's own plug-ins expect to find its symbols so.
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  for (std::size_t i = 0; i < signals.size(); ++i) sigaction(signals[i], &actions[i], nullptr);
  void* address = handle == nullptr ? nullptr : dlsym(handle, symbol);
  if (address == nullptr) raise_error("cannot load a plug-in: {}", dlerror());
  return address;
}

}  // namespace lpf
