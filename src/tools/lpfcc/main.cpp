// The compiler wrappers lpfcc, lpfcxx, bspcc and bspcxx; LPF_WRAPPER is the name.

#include <unistd.h>

#include "tools/common/build_config.hpp"
#include "tools/common/tool.hpp"
#include "tools/lpfcc/compile.hpp"

namespace lpf::tools {
namespace {

constexpr const char* usage = R"(Usage: {} [options] [compiler arguments]

Runs {} with the flags that an LPF program needs. Other arguments pass through in order.

Options:
  -engine E          the engine to use when started without lpfrun, and MPI if it needs it:
                     {}
  -llpf_hl           collectives, BSMP and lpf/bsplib.h
  -llpf_debug        checks every call, and reports misuse with file and line
  -lbsplib, -lmcbsp  bsp.h, with the types of classic BSPlib or of MulticoreBSP
  -c, -shared        compile only; build a shared library
  -show              prints the command and does not run it
  -compile_info      prints the compiler and its flags for compiling
  -link_lib_info     the same for linking a shared library
  -link_exe_info     the same for linking a program
  -help              prints this text

Add =quoted to -show or an _info option to get each argument in single quotes.
)";

constexpr std::string_view wrapper_name = LPF_WRAPPER;

Toolchain detect_toolchain() {
  constexpr bool is_cxx = wrapper_name.ends_with("cxx");
  // The tree may have moved to a machine without MPI, where threaded programs must still link.
  const auto is_readable = [](const std::string& path) { return access(path.c_str(), R_OK) == 0; };
  const bool has_mpi = std::ranges::all_of(split(build_config::mpi_libraries, ";"), is_readable);
  return {.compiler = is_cxx ? build_config::cxx_compiler : build_config::c_compiler,
          .prefix = get_install_prefix(),
          .common_flags = split(build_config::common_flags, ";"),
          .runtime_libraries = is_cxx ? Arguments{} : Arguments{"-lstdc++", "-lm"},
          .mpi_compile_flags = split(build_config::mpi_compile_flags, ";"),
          .mpi_link_flags = split(has_mpi ? build_config::mpi_link_flags : "", ";"),
          .implies_bsplib = wrapper_name.starts_with("bsp")};
}

int run_lpfcc(const Arguments& arguments) {
  const Toolchain toolchain = detect_toolchain();
  const CompileOptions options = parse_compile_options(arguments);
  const Arguments command = build_compiler_command(options, toolchain);
  if (options.help) {
    fmt::print(usage, wrapper_name, toolchain.compiler, format_built_engines());
  } else if (options.print_quoting) {
    fmt::print("{}\n", format_arguments(command, *options.print_quoting));
  } else {
    exec_command({command});
  }
  return 0;
}

}  // namespace
}  // namespace lpf::tools

int main(int argc, char** argv) { return lpf::tools::run_tool(argc, argv, lpf::tools::run_lpfcc); }
