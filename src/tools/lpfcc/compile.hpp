#pragma once

#include "tools/common/options.hpp"

// From a compiler wrapper's arguments to the compiler's command, without I/O.

namespace lpf::tools {

struct Toolchain {
  std::string compiler;
  std::string prefix;
  Arguments common_flags;  ///< For compiling and for linking.
  Arguments runtime_libraries;
  Arguments mpi_compile_flags;
  Arguments mpi_link_flags;  ///< With the libraries; empty without an MPI.
  bool implies_bsplib = false;
};

enum class OutputKind { object, library, executable };

struct CompileOptions {
  Arguments compiler_arguments;
  const EngineInfo* engine = nullptr;  ///< Null: the program is linked for all engines.
  bool uses_high_level_library = false;
  bool uses_debug_layer = false;
  bool uses_bsplib = false;
  bool uses_mcbsp = false;
  std::optional<OutputKind> queried_kind;  ///< Of an _info option.
  std::optional<Quoting> print_quoting;    ///< If set, the command is printed and not run.
  bool help = false;
};

[[nodiscard]] CompileOptions parse_compile_options(const Arguments& arguments);

[[nodiscard]] Arguments build_compiler_command(const CompileOptions& options,
                                               const Toolchain& toolchain);

}  // namespace lpf::tools
