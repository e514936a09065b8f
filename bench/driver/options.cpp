#include "options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>
#include <stdexcept>

#include "tools/common/options.hpp"

namespace bench {
namespace {

/// Expands each name of a comma-separated `list`, and removes duplicates.
template <typename Expand>
auto expand_list(const std::string& list, Expand expand) {
  decltype(expand(list)) items;
  std::istringstream stream(list + ",");
  for (std::string name; std::getline(stream, name, ',');) {
    for (const auto& item : expand(name)) {
      if (std::ranges::find(items, item) == items.end()) items.push_back(item);
    }
  }
  return items;
}

}  // namespace

std::string format_usage() {
  const Options defaults;
  return fmt::format(
      R"(Usage: lpf-bench [OPTION]...
Times supersteps on LPF and on its peers, and compares them.

  --contenders LIST  all (default), lpf, peers, or some of
                     {}
                     (E-alloc is the engine E on memory from lpf_allocate_global);
                     libraries, or bsp@E, hp@E, send@E, debug@E, cpp@E and trace@E for an engine E;
                     plans, or persistent, plan@E, plan-alloc@E and capture@E
  --cells LIST       all (default), small, large, empty, nonempty, put:NxS, get:NxS: N messages of
                     S bytes, a multiple of 8, with K or M for KiB or MiB;
                     patterns, or N puts to each target: put-all:NxS (all-to-all), put-grid:NxS
                     (six neighbours on a periodic 3D grid), put-root:NxS (all-to-one)
  --gaps             follow each destination of a put or get by a gap of its own size
  --collectives      the contenders mpi and coll@E on the cells empty, allreduce:8, broadcast:S,
                     allgather:S, alltoall:S and allcombine:S; later options narrow it
  --rounds N         launches of each contender, in turn (default {})
  --samples N        samples of each cell per launch (default {})
  --sample-ms MS     length of a sample (default {})
  --processes N      (default {})
  --hosts A,B        run the MPI contenders on these hosts
  --limits           measure waiting, memory, scaling and leaks instead, on the engines among the
                     contenders
  --counting         time counting syncs and locks on the engine zero against MPI instead
  --applications     time the start of a job, PageRank, the FFT and an iteration of CG instead, on
                     those engines and their peers; the processes must be a power of two, up to 32
  --most-exponent N  their sizes go from 2^10 to 2^N (default {})
  --fftw-estimate    plan FFTs with FFTW_ESTIMATE, not FFTW_MEASURE

The status is 1 if a contender fails or delivers wrong data; a missed target does not change it.
)",
      format_contender_names(), defaults.round_count, defaults.sample_count,
      defaults.sample_seconds * 1e3, defaults.process_count, defaults.max_exponent);
}

Options parse_options(const std::vector<std::string>& arguments) {
  using namespace lpf::tools;
  using Value = const std::string&;
  Options options;
  options.contenders = expand_contenders("all");
  options.cells = expand_cells("all");
  const auto make_flag = [](const char* name, bool& value) {
    return Option{name, ValueSyntax::none, [&value](Value) { value = true; }};
  };
  const auto make_number_option = []<typename Number>(const char* name, Number& value, Number min,
                                                      Number max) {
    return Option{name, ValueSyntax::required,
                  [=, &value](Value text) { value = parse_number_in_range(text, min, max); }};
  };
  const std::vector<Option> option_table{
      {"contenders", ValueSyntax::required,
       [&](Value list) { options.contenders = expand_list(list, expand_contenders); }},
      {"cells", ValueSyntax::required,
       [&](Value list) { options.cells = expand_list(list, expand_cells); }},
      {"collectives", ValueSyntax::none,
       [&](Value) {
         options.contenders = expand_contenders("collectives");
         options.cells = expand_list("empty,allreduce:8,collective", expand_cells);
       }},
      {"hosts", ValueSyntax::required, [&](Value hosts) { options.hosts = hosts; }},
      {"sample-ms", ValueSyntax::required,
       [&](Value time) { options.sample_seconds = parse_number_in_range(time, 0.01, 1e4) / 1e3; }},
      make_number_option("rounds", options.round_count, 1U, 1000U),
      make_number_option("samples", options.sample_count, 1U, 1000U),
      make_number_option("processes", options.process_count, 2U, 4096U),
      make_number_option("most-exponent", options.max_exponent, 10U, 27U),
      make_flag("gaps", options.has_gaps),
      make_flag("limits", options.limits),
      make_flag("counting", options.counting),
      make_flag("applications", options.applications),
      {"fftw-estimate", ValueSyntax::none, [&](Value) { options.use_fftw_measure = false; }},
      make_flag("help", options.help)};
  const auto operands =
      lpf::tools::parse_options(arguments, option_table, UnknownArgumentPolicy::end_options);
  if (!operands.empty())
    throw std::runtime_error(fmt::format("unexpected argument '{}'", operands.front()));
  if (options.cells.size() > max_cells) {
    throw std::runtime_error(fmt::format("--cells takes at most {} cells", +max_cells));
  }
  for (const Cell& cell : options.cells)
    check_buffer_size(cell, options.process_count, options.has_gaps);
  return options;
}

}  // namespace bench
