// lpf-bench --applications.

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <filesystem>
#include <limits>
#include <map>

#include "launch.hpp"
#include "measure.hpp"
#include "modes.hpp"
#include "target.hpp"

namespace bench {
namespace {

/// Up to this exponent, plain MPI's time is dominated by latency.
constexpr unsigned max_latency_bound_exponent = 10;

// FFTW_MEASURE and FFTW_ESTIMATE.
constexpr unsigned fftw_measure_flags = 0;
constexpr unsigned fftw_estimate_flags = 1U << 6;

/// A private directory for FFTW's wisdom, so that only the first round of a peer plans.
class WisdomDirectory {
 public:
  WisdomDirectory() : path_(std::filesystem::temp_directory_path() / "lpf-bench-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr)
      throw std::system_error(errno, std::generic_category(), path_);
  }
  WisdomDirectory(const WisdomDirectory&) = delete;
  WisdomDirectory& operator=(const WisdomDirectory&) = delete;
  ~WisdomDirectory() {
    std::error_code ignored_error;
    std::filesystem::remove_all(path_, ignored_error);
  }

  [[nodiscard]] std::string make_environment_entry(const std::string& variant_name) const {
    return fmt::format("BENCH_FFTW_WISDOM={}/{}", path_, variant_name);
  }

 private:
  std::string path_;
};

struct Application {
  std::string name;
  std::string_view lpf_program, mpi_program;
  /// Of our best engine's time over the best peer's, at the sizes that are not latency-bound.
  Target time_ratio;
};

struct Variant {
  std::string name;
  bool is_lpf;
  Job job;
  /// Seconds, by exponent.
  std::map<unsigned, std::vector<double>> samples{};

  [[nodiscard]] double get_median_seconds(unsigned exponent) const {
    return compute_median(samples.at(exponent));
  }
};

std::vector<Variant> list_variants(const Application& application, const Options& options,
                                   const WisdomDirectory& wisdom) {
  std::vector<Variant> variants;
  const auto add_variant = [&](const std::string& name, std::string_view program,
                               std::string_view engine, const std::string& algorithm,
                               const std::vector<std::string>& lpfrun_options = {}) {
    Job job{program,     engine, options.process_count, options.hosts, {},
            {algorithm}, 300,    lpfrun_options};
    job.arguments.push_back(
        std::to_string(options.use_fftw_measure ? fftw_measure_flags : fftw_estimate_flags));
    if (algorithm == "fftw") job.environment.push_back(wisdom.make_environment_entry(name));
    variants.push_back({name, program == application.lpf_program, job});
  };
  for (const Contender* engine : options.contenders)
    add_variant(engine->name, application.lpf_program, engine->engine, application.name,
                engine->options);
  if (LPF_HAVE_MPI) add_variant("mpi", application.mpi_program, "mpimsg", application.name);
  if (application.name == "cg" && BENCH_PETSC) add_variant("petsc", "cg-petsc", "mpimsg", "cg");
  if (application.name != "fft") return variants;
  if (BENCH_FFTW_MPI) add_variant("fftw-mpi", "fft-mpi", "mpimsg", "fftw");
  if (options.hosts.empty()) add_variant("fftw-threads", "fft-fftw", "pthread", "fftw");
  return variants;
}

/// Without sizes, a program runs one superstep or barrier, and the whole job is timed.
void collect_samples(Variant& variant, const std::vector<unsigned>& exponents) {
  Job job = variant.job;
  for (const unsigned exponent : exponents) job.arguments.push_back(std::to_string(exponent));
  Rows rows;
  const double job_seconds = measure_seconds([&] { rows = run_job(job, "time"); });
  if (exponents.empty()) variant.samples[0].push_back(job_seconds);
  for (const auto& row : rows) {
    if (!row.empty()) variant.samples[static_cast<unsigned>(row[0])].push_back(row.at(1));
  }
}

void print_target(const std::vector<Variant>& variants, unsigned exponent, Target time_ratio) {
  const auto find_min_seconds = [&](auto predicate) {
    double min_seconds = std::numeric_limits<double>::infinity();
    for (const Variant& variant : variants) {
      if (predicate(variant))
        min_seconds = std::min(min_seconds, variant.get_median_seconds(exponent));
    }
    return min_seconds;
  };
  const double lpf_seconds =
      find_min_seconds([](const Variant& variant) { return variant.is_lpf; });
  if (exponent <= max_latency_bound_exponent) {
    print_result(fmt::format("2^{}: plain MPI / our best engine", exponent),
                 find_min_seconds([](const Variant& variant) { return variant.name == "mpi"; }) /
                     lpf_seconds,
                 at_least(2));
  } else {
    print_result(
        fmt::format("2^{}: our best engine / the best peer", exponent),
        lpf_seconds / find_min_seconds([](const Variant& variant) { return !variant.is_lpf; }),
        time_ratio);
  }
}

void compare_variants(const Application& application, const std::vector<unsigned>& exponents,
                      const Options& options) {
  const WisdomDirectory wisdom;
  std::vector<Variant> variants = list_variants(application, options, wisdom);
  for (unsigned round = 0; round < options.round_count; ++round) {
    for (Variant& variant : variants) collect_samples(variant, exponents);
  }
  fmt::print("\n{:<14}", application.name + ", us");
  for (const Variant& variant : variants) fmt::print("{:>13}", variant.name);
  for (const auto& [exponent, samples] : variants.front().samples) {
    fmt::print("\n{:<14}", exponents.empty() ? "one superstep" : fmt::format("2^{}", exponent));
    for (const Variant& variant : variants)
      fmt::print("{:>13.1f}", 1e6 * variant.get_median_seconds(exponent));
  }
  fmt::print("\n");
  for (const unsigned exponent : LPF_HAVE_MPI ? exponents : std::vector<unsigned>())
    print_target(variants, exponent, application.time_ratio);
}

}  // namespace

void time_applications(const Options& options) {
  if (!BENCH_FFTW)
    throw std::runtime_error("--applications needs FFTW with threads (libfftw3-dev) at build time");
  if (!std::has_single_bit(options.process_count) || options.process_count > 32)
    throw std::runtime_error("--applications takes 2, 4, 8, 16 or 32 processes");
  std::vector<unsigned> exponents;
  for (unsigned exponent = 10; exponent <= options.max_exponent; exponent += 2)
    exponents.push_back(exponent);
  compare_variants({"start", "pagerank-lpf", "pagerank-mpi", at_most(1.1)}, {}, options);
  compare_variants({"pagerank", "pagerank-lpf", "pagerank-mpi", at_most(1.1)}, exponents, options);
  compare_variants({"fft", "fft-lpf", "fft-mpi", at_most(1.1)}, exponents, options);
  compare_variants({"cg", "cg-lpf", "cg-mpi", at_most(1)}, exponents, options);
}

}  // namespace bench
