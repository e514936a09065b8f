// lpf-bench --counting.

#include <array>
#include <map>

#include "counting_kinds.hpp"
#include "launch.hpp"
#include "measure.hpp"
#include "modes.hpp"
#include "target.hpp"

namespace bench {

void time_counting_syncs(const Options& options) {
  struct Samples {
    std::vector<double> lpf_seconds, mpi_seconds, ratios;
  };
  std::map<std::pair<CountingKind, std::size_t>, Samples> results;
  const Job job{"counting-times",
                "zero",
                options.process_count,
                options.hosts,
                {},
                {std::to_string(options.sample_count), std::to_string(options.sample_seconds)}};
  for (unsigned round = 0; round < options.round_count; ++round) {
    for (const std::vector<double>& row : run_job(job, "time")) {
      Samples& samples =
          results[{static_cast<CountingKind>(row.at(0)), static_cast<std::size_t>(row.at(1))}];
      samples.lpf_seconds.push_back(row.at(2));
      samples.mpi_seconds.push_back(row.at(3));
      samples.ratios.push_back(row[3] / row[2]);
    }
  }
  constexpr std::array names{"ping-pong", "memory polling", "lock, get, put, unlock"};
  fmt::print("MPI's time / zero's, as the median over adjacent samples\n");
  for (const auto& [key, samples] : results) {
    const auto [kind, size] = key;
    print_result(
        fmt::format("{}, {} bytes: {:.2f} / {:.2f} us", names.at(static_cast<std::size_t>(kind)),
                    size, 1e6 * compute_median(samples.mpi_seconds),
                    1e6 * compute_median(samples.lpf_seconds)),
        compute_median(samples.ratios), at_least(size == 8 ? 2 : 1),
        kind != CountingKind::memory_polling && options.hosts.empty());
  }
}

}  // namespace bench
