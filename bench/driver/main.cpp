#include <fmt/core.h>

#include <exception>

#include "modes.hpp"

int main(int argc, char** argv) try {
  bench::Options options = bench::parse_options({argv + 1, argv + argc});
  if (options.help) {
    fmt::print("{}", bench::format_usage());
    return 0;
  }
  if (options.counting) return bench::time_counting_syncs(options), 0;
  if (options.limits || options.applications) {
    // These modes have their own programs, in which E-alloc would only repeat the engine E.
    std::erase_if(options.contenders, [](auto* contender) {
      return contender->role != bench::Role::engine || contender->name.ends_with("-alloc");
    });
  }
  options.contenders = bench::filter_runnable(options.contenders, options.hosts);
  if (options.limits) {
    bench::measure_limits(options);
  } else if (options.applications) {
    bench::time_applications(options);
  } else {
    bench::time_cells(options);
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "lpf-bench: %s\n", error.what());
  return 1;
}
