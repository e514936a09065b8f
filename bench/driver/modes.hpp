// The modes of lpf-bench. Each launches its jobs and prints its tables.
#pragma once

#include "options.hpp"

namespace bench {

/// Launches every contender once per round, and prints a report for each core-to-core latency.
void time_cells(const Options& options);

/// Measures waiting, memory, scaling and leaks on each contender, all of which are engines.
void measure_limits(const Options& options);

/// Times job start-up, PageRank and the FFT on the engines among the contenders and on their peers.
void time_applications(const Options& options);

/// Times counting syncs and locks on the engine zero against MPI.
void time_counting_syncs(const Options& options);

}  // namespace bench
