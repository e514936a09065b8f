#pragma once

#include "support/types.hpp"
#include "tools/lpfprobe/compat.hpp"
#include "tools/lpfprobe/lpfrun_options.hpp"

namespace lpf::tools {

/// lpfprobe's command line. The job that it starts parses the same arguments.
struct ProbeOptions {
  Arguments lpfrun_arguments;
  size_t word_size = 8;
  size_t max_volume = 10'000'000;
  double confidence = 0.95;
  bool json = false;
  bool save = false;
  bool verbose = false;
  bool help = false;
  bool is_on_terminal = false;
};

[[nodiscard]] inline ProbeOptions parse_probe_options(const Arguments& arguments) {
  constexpr size_t max_size = 1024 * mebibyte;
  ProbeOptions probe;
  const Arguments probe_arguments = extract_lpfrun_options(arguments, probe.lpfrun_arguments);
  const auto set_engine = [&](OptionValue name) {
    append(probe.lpfrun_arguments, {"-engine", std::string(parse_engine(name).name)});
  };
  const auto set_max_volume = [&](OptionValue value) {
    probe.max_volume = static_cast<size_t>(parse_number_in_range<double>(value, 1, max_size));
  };
  std::vector<Option> options{{"engine", set_engine},
                              {"maximum-volume", set_max_volume},
                              make_number_option<size_t>("word-size", probe.word_size, 1, max_size),
                              make_number_option("confidence", probe.confidence, 0.01, 0.9999),
                              make_flag_option("json", probe.json),
                              make_flag_option("save", probe.save),
                              make_flag_option("verbose", probe.verbose),
                              make_flag_option("on-terminal", probe.is_on_terminal),
                              make_flag_option("h|help", probe.help)};
  add_probe_compat_options(options, probe.help);
  parse_options(probe_arguments, options, UnknownArgumentPolicy::reject);
  if (probe.word_size > probe.max_volume) {
    reject_input("--word-size={} exceeds --maximum-volume={}", probe.word_size, probe.max_volume);
  }
  return probe;
}

}  // namespace lpf::tools
