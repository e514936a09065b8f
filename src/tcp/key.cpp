#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sodium.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <iomanip>

#include "support/error.hpp"
#include "support/raii.hpp"
#include "support/sockets.hpp"
#include "tcp/protocol.hpp"

namespace lpf::tcp {
namespace {

namespace fs = std::filesystem;

/// The file contains this label, the format version and the secret.
constexpr std::string_view file_label = "lpf-join-key";
constexpr std::string_view file_version = "1";
constexpr std::size_t min_secret_length = 16;

[[noreturn]] void reject_key_file(const fs::path& file, std::string_view reason) {
  raise_error("the key file {} {}; or set {} to one value on all processes", file.string(), reason,
              env::join_key);
}

/// Many processes may call this at once: the file appears atomically, and the first one wins.
void create_key_file(const fs::path& file) {
  mkdir(file.parent_path().c_str(), S_IRWXU);
  std::string temporary_path = file.string() + ".XXXXXX";
  const FileDescriptor descriptor(mkostemp(temporary_path.data(), O_CLOEXEC));
  const std::string text = fmt::format("{} {}\n{:02x}\n", file_label, file_version,
                                       fmt::join(generate_random_value<Key>(), ""));
  const bool is_created = descriptor &&
                          write(descriptor.get(), text.data(), text.size()) == std::ssize(text) &&
                          fsync(descriptor.get()) == 0 &&
                          (link(temporary_path.c_str(), file.c_str()) == 0 || errno == EEXIST);
  const std::string reason = std::generic_category().message(errno);
  if (descriptor) unlink(temporary_path.c_str());
  if (!is_created)
    reject_key_file(file,
                    fmt::format("cannot be created ({}); make its directory writable", reason));
}

std::string read_key_file(const fs::path& file) {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) {
    create_key_file(file);
  } else if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    reject_key_file(file, "is open to other users; run `chmod 600` on it");
  }
  std::ifstream stream(file);
  std::string label;
  std::string version;
  std::string secret;
  stream >> std::setw(256) >> label >> std::setw(256) >> version >> std::setw(4096) >> secret;
  if (!stream.is_open()) reject_key_file(file, "cannot be read; check its owner");
  // An editor may have put a byte order mark first.
  const bool has_label = label.ends_with(file_label);
  if (has_label && !secret.empty() && version != file_version)
    reject_key_file(file, "is from a later LPF; upgrade this one");
  if (!has_label || secret.size() < min_secret_length)
    reject_key_file(file, "is corrupt; delete it to get a new one");
  return secret;
}

}  // namespace

Key load_key(const Settings& settings) {
  if (sodium_init() < 0) raise_error("sodium_init failed");
  const std::string secret = settings.join_key.empty()
                                 ? read_key_file(settings.get_user_directory() / "join-key")
                                 : settings.join_key;
  if (secret.size() < min_secret_length)
    raise_error("{} needs at least {} characters", env::join_key, min_secret_length);
  Key key{};
  crypto_generichash(key.data(), key.size(), reinterpret_cast<const unsigned char*>(secret.data()),
                     secret.size(), nullptr, 0);
  return key;
}

}  // namespace lpf::tcp
