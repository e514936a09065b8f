#pragma once

#include "engines/registry.hpp"

// The state of LPF in this operating-system process: which engine it runs on, and its main.

namespace lpf {

/// The environment's engine, else the linked one, else the default for the launcher. Throws if
/// there is no such engine.
[[nodiscard]] const EngineInfo& choose_engine();

/// The engine of a universal program under mpiexec or srun.
inline constexpr const EngineInfo& default_mpi_engine = *find_engine("hybrid");

/// Whether the executable links start.c; run_main() needs it.
[[nodiscard]] bool has_main_function();
void run_main();

}  // namespace lpf
