#include "support/setup.hpp"

#include <cstdlib>

namespace lpf::test {
namespace {

std::string get_setup_name() {
  const char* name = std::getenv("LPF_TEST_ENGINE");
  return name != nullptr ? name : "pthread";
}

}  // namespace

std::filesystem::path get_build_directory() { return LPF_BUILD_DIR; }

std::string get_tool_path(std::string_view name) { return get_build_directory() / "bin" / name; }

std::string get_engine_name() { return get_setup_name().substr(0, get_setup_name().find('-')); }

Strings make_lpfrun_command(unsigned process_count) {
  return {get_build_directory() / "tests/setups" / get_setup_name(), std::to_string(process_count)};
}

std::string_view get_sanitizer() { return LPF_SANITIZE; }

}  // namespace lpf::test
