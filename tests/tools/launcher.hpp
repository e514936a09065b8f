#pragma once

#include "tools/common/build_config.hpp"
#include "tools/lpfrun/dialects.hpp"

namespace lpf::test {

/// Of this build's MPI launcher.
inline const tools::LauncherDialect& get_dialect() {
  return tools::identify_launcher(tools::build_config::mpiexec_version);
}

inline bool is_srun() { return get_dialect().launcher == tools::Launcher::srun; }

}  // namespace lpf::test
