#include "samples.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "launch.hpp"
#include "measure.hpp"
#include "support/affinity.hpp"

namespace bench {
namespace {

/// Latencies within this factor form one class. The latency between CPUs that share a cache and
/// that between CPUs that do not differ by a factor of three or more.
constexpr double max_class_ratio = 1.6;

/// A class with a smaller fraction of the samples would give mostly empty tables.
constexpr double min_class_fraction = 0.1;

/// The predicate tests whether a sample began and ended in the class that starts at `min_latency`.
auto make_class_predicate(double min_latency) {
  return [min_latency](const Sample& sample) {
    const auto [low, high] = std::minmax(sample.latency_before, sample.latency_after);
    return low >= min_latency && high <= min_latency * max_class_ratio;
  };
}

/// The page on which contenders measure the core-to-core latency. The latency depends on the
/// physical address of the cache line, so the whole run uses one page.
class ProbeFile {
 public:
  ProbeFile() : file_(mkstemp(path_.data())) {
    if (file_ < 0) throw std::system_error(errno, std::generic_category(), path_);
  }
  ProbeFile(const ProbeFile&) = delete;
  ProbeFile& operator=(const ProbeFile&) = delete;
  ~ProbeFile() {
    close(file_);
    unlink(path_.c_str());
  }

  /// Zeroes the page for the next launch, and returns its path.
  [[nodiscard]] const std::string& clear() const {
    const std::string zeros(page_bytes, '\0');
    if (pwrite(file_, zeros.data(), zeros.size(), 0) != page_bytes) {
      throw std::system_error(errno, std::generic_category(), path_);
    }
    return path_;
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "lpf-bench-XXXXXX";
  int file_;
};

Job make_job(const Contender& contender, const Options& options, const ProbeFile& probe_file) {
  Job job{contender.program,
          contender.engine,
          options.process_count,
          options.hosts,
          contender.environment,
          {std::to_string(options.process_count), std::to_string(options.sample_count),
           fmt::format("{}", options.sample_seconds), options.has_gaps ? "1" : "0",
           probe_file.clear(), fmt::format("{}", fmt::join(lpf::find_cpus().allowed, ","))}};
  job.options = contender.options;
  for (const Cell& cell : options.cells) {
    job.arguments.push_back(fmt::format("{}:{}:{}", cell.kind, cell.count, cell.size));
    job.expected_seconds += options.sample_count * options.sample_seconds;
  }
  return job;
}

}  // namespace

std::vector<Sample> collect_samples(const Options& options) {
  const ProbeFile probe_file;
  std::vector<Sample> samples;
  for (unsigned round = 1; round <= options.round_count; ++round) {
    if (isatty(STDERR_FILENO)) fmt::print(stderr, "Round {} of {}\r", round, options.round_count);
    for (const Contender* contender : options.contenders) {
      for (const auto& row : run_job(make_job(*contender, options, probe_file), "sample")) {
        const Cell& cell = options.cells.at(static_cast<size_t>(row.at(0)));
        samples.push_back({contender->name, cell, row.at(1), row.at(2), row.at(3)});
      }
    }
  }
  return samples;
}

double LatencyClass::get_median_latency() const {
  std::vector<double> latencies(samples.size());
  std::ranges::transform(samples, latencies.begin(), &Sample::latency_before);
  return compute_median(latencies);
}

std::vector<double> LatencyClass::get_times(std::string_view contender, const Cell& cell) const {
  std::vector<double> seconds;
  for (const Sample& sample : samples) {
    if (sample.contender == contender && sample.cell == cell) seconds.push_back(sample.seconds);
  }
  return seconds;
}

std::vector<LatencyClass> classify_by_latency(std::vector<Sample> samples) {
  const double min_count = min_class_fraction * static_cast<double>(samples.size());
  std::vector<LatencyClass> classes;
  while (true) {
    double best_start = 0;
    std::ptrdiff_t max_count = 0;
    for (const Sample& sample : samples) {
      const double start = std::min(sample.latency_before, sample.latency_after);
      if (const auto count = std::ranges::count_if(samples, make_class_predicate(start));
          count > max_count) {
        max_count = count;
        best_start = start;
      }
    }
    if (static_cast<double>(max_count) <= min_count) return classes;
    std::ranges::copy_if(samples, std::back_inserter(classes.emplace_back().samples),
                         make_class_predicate(best_start));
    std::erase_if(samples, make_class_predicate(best_start));
  }
}

}  // namespace bench
