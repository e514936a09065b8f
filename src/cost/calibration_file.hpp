#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "cost/cost_model.hpp"
#include "support/settings.hpp"

namespace lpf {

/// A machine profile: the file in which lpfprobe saves the model of one engine and process count on
/// one set of hosts.
class CalibrationFile {
 public:
  CalibrationFile(const Settings& settings, std::string_view engine, Pid nprocs,
                  std::uint64_t fingerprint);

  [[nodiscard]] const std::filesystem::path& get_path() const { return path_; }

  /// Empty if the file is missing or invalid. The latter is logged.
  [[nodiscard]] std::optional<CostModel> read_model() const;

  /// Replaces the file atomically. Throws with the reason.
  void write_model(const CostModel& model) const;

 private:
  [[nodiscard]] CostModel parse_model(std::istream& input) const;

  std::string name_;
  Pid nprocs_;
  std::filesystem::path path_;
};

}  // namespace lpf
