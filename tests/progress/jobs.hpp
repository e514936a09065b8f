#pragma once

#include "functional/jobs.hpp"

namespace lpf::test {

/// The path of a program that is built from this directory.
[[nodiscard]] inline std::string get_progress_job_path(const std::string& name) {
  return get_build_directory() / "tests/progress" / name;
}

/// The start of a command that runs `process_count` processes on `engine`.
[[nodiscard]] inline Strings make_engine_command(const std::string& engine,
                                                 unsigned process_count) {
  return {get_tool_path("lpfrun"), "-engine", engine, "-n", std::to_string(process_count)};
}

/// Whether lpfrun can start `engine`. Without MPI, its plug-in serves only lpf_tcp_initialize.
[[nodiscard]] inline bool has_engine(const std::string& engine) {
  const std::filesystem::path plugins = get_build_directory() / "lib/lpf";
  return exists(plugins / "bootstrap-mpi.so") && exists(plugins / ("engine-" + engine + ".so"));
}

}  // namespace lpf::test
