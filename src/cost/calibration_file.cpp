#include "cost/calibration_file.hpp"

#include <unistd.h>

#include <fstream>
#include <iomanip>

#include "support/error.hpp"
#include "support/text.hpp"

namespace lpf {
namespace {

constexpr std::string_view format_name = "lpf-machine-profile";
constexpr std::string_view format_version = "1";
constexpr auto& sizes = CostModel::message_sizes;

}  // namespace

CalibrationFile::CalibrationFile(const Settings& settings, std::string_view engine, Pid nprocs,
                                 std::uint64_t fingerprint)
    : name_(fmt::format("{}-{}-{:016x}", engine, nprocs, fingerprint)),
      nprocs_(nprocs),
      path_(settings.get_user_directory() / "profiles" / name_) {}

CostModel CalibrationFile::parse_model(std::istream& input) const {
  const auto read_token = [&] {
    std::string token;
    input >> std::setw(100) >> token;
    return token;
  };
  const auto read_seconds = [&](std::string_view key, std::size_t size) {
    const bool has_key = read_token() == key && read_token() == std::to_string(size);
    const double seconds = parse_number<double>(read_token()).value_or(0);
    if (!has_key || !(seconds > 0 && seconds < 1e3))
      raise_error("is corrupt at '{} {}' (expected seconds between 0 and 1000)", key, size);
    return seconds;
  };
  // An editor may have added a byte order mark.
  if (!read_token().ends_with(format_name))
    raise_error("is corrupt at its start (expected '{}')", format_name);
  if (read_token() != format_version)
    raise_error("has an unknown format (expected version {})", format_version);
  if (read_token() != name_) raise_error("is for another machine, engine or process count");
  CostModel model{.process_count = nprocs_, .empty_superstep_seconds = read_seconds("l", 0)};
  for (std::size_t i = 0; i < sizes.size(); ++i)
    model.costs[i] = {read_seconds("g", sizes[i]), read_seconds("l", sizes[i])};
  if (read_token() != "end") raise_error("is corrupt at its end (expected 'end')");
  return model;
}

std::optional<CostModel> CalibrationFile::read_model() const try {
  std::ifstream input(path_);
  return input.is_open() ? std::optional(parse_model(input)) : std::nullopt;
} catch (const std::runtime_error& error) {
  log_info("the machine profile {} {}, so g and l are measured again; lpfprobe --save replaces it",
           path_.string(), error.what());
  return std::nullopt;
}

void CalibrationFile::write_model(const CostModel& model) const {
  std::filesystem::create_directories(path_.parent_path());
  const std::string temporary_path = fmt::format("{}.{}", path_.string(), getpid());
  std::ofstream output(temporary_path);
  output << fmt::format("{} {}\n{}\nl 0 {}\n", format_name, format_version, name_,
                        model.empty_superstep_seconds);
  for (std::size_t i = 0; i < sizes.size(); ++i)
    output << fmt::format("g {0} {1}\nl {0} {2}\n", sizes[i], model.costs[i].g, model.costs[i].l);
  output << "end\n";
  output.close();
  if (!output) raise_errno("cannot write " + temporary_path);
  std::filesystem::rename(temporary_path, path_);
}

}  // namespace lpf
