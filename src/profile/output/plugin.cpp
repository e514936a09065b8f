#include <fstream>
#include <iostream>

#include "profile/output/summary.hpp"
#include "support/error.hpp"

namespace lpf::profile {
namespace {

void write_outputs(const ProfileData& data, const ProfilePaths& paths) {
  const Summary summary(data);
  const auto write_file = [&](const std::string& path, auto write_format) {
    if (path.empty()) return;
    std::ofstream file;
    file.imbue(std::locale::classic());
    file.open(path);
    write_format(file, summary);
    file.close();
    if (!file) log_error("cannot write {}: {}", path, std::generic_category().message(errno));
  };
  if (paths.profile == ProfilePaths::on_stderr) {
    std::fflush(stdout);
    write_table(std::cerr, summary);
  } else {
    write_file(paths.profile, write_json);
  }
  write_file(paths.trace, write_trace);
  write_file(paths.report, write_report);
}

OutputPlugin plugin{resolve_address, write_outputs};

}  // namespace
}  // namespace lpf::profile

lpf::profile::OutputPlugin* lpf_profile_views() { return &lpf::profile::plugin; }
