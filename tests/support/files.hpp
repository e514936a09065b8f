#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace lpf::test {

/// Empty if the file cannot be read.
[[nodiscard]] std::string read_file(const std::filesystem::path& file);

/// A new directory that is removed, with its contents, along with this object.
class TemporaryDirectory {
 public:
  TemporaryDirectory();
  ~TemporaryDirectory();
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  /// Creates the file `name`, and any directories in that name, and returns its full path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

}  // namespace lpf::test
