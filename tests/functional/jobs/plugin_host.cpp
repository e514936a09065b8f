// plugin_host STEP...: "open" and "close" ./libplugin.so, "run" its section, "chdir" to new/, or
// replace the named file by the one in new/.
#include <dlfcn.h>

#include <filesystem>
#include <span>
#include <string>

#include "job.h"

int job_main(int argc, char** argv) {
  void* library = nullptr;
  for (const std::string step : std::span(argv + 1, argc - 1)) {
    if (step == "open") {
      library = dlopen("./libplugin.so", RTLD_NOW);
      REQUIRE(library != nullptr);
    } else if (step == "close") {
      REQUIRE(library != nullptr && dlclose(library) == 0);
    } else if (step == "run") {
      const auto spmd = reinterpret_cast<lpf_spmd_t>(dlsym(library, "print_versions"));
      if (lpf_exec(LPF_ROOT, LPF_MAX_P, spmd, LPF_NO_ARGS) == LPF_SUCCESS) continue;
      print_line("last error: %s", lpf_last_error());
      return section_failed;
    } else if (step == "chdir") {
      std::filesystem::current_path("new");
    } else {
      std::filesystem::rename("new/" + step, step);
    }
  }
  return 0;
}
