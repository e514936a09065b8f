#pragma once

#include "tools/lpfrun/hosts.hpp"

namespace lpf::tools {

/// lpfrun's command line.
struct RunOptions {
  const EngineInfo* engine = find_engine("pthread");
  unsigned process_count = 0;  ///< 0: the engine's default.
  unsigned node_count = 0;     ///< Likewise.
  std::string process_per;
  bool separate_address_spaces = false;  ///< No two processes are threads of one MPI rank.
  Hosts hosts;
  std::string host_file;  ///< For the caller to read into `hosts`.
  Arguments launcher_arguments;
  Environment settings;  ///< The options that the job receives as variables.
  Arguments program;     ///< With its arguments.
  bool show = false;
  bool verbose = false;
  bool help = false;
  bool version = false;
};

/// Applies `arguments` to the defaults in `run`. Throws std::invalid_argument.
[[nodiscard]] RunOptions parse_run_options(const Arguments& arguments, RunOptions run = {});

/// Classic BSPlib programs expect private global variables, which threads do not have.
/// `engine_variable` is the value of LPF_ENGINE, or empty.
[[nodiscard]] RunOptions get_bsprun_defaults(const std::string& engine_variable);

[[nodiscard]] std::string format_run_usage();

}  // namespace lpf::tools
