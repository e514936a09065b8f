#pragma once

#include <link.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lpf {

/// Which file a library was loaded from, and which version.
struct LibraryIdentity {
  bool operator==(const LibraryIdentity&) const = default;

  /// Absolute, whatever the working directory has become.
  std::string path;
  std::size_t fingerprint;
  /// Of the libraries that were loaded because this one needs them.
  std::size_t dependency_fingerprint;
};

/// The executable or a shared library.
struct LoadedObject {
  [[nodiscard]] bool contains(std::uintptr_t address) const;

  /// Of the segment table and the notes, which hold the linker's build id if there is one.
  [[nodiscard]] std::size_t hash_headers() const;

  /// As given to the loader; empty for the executable.
  std::string name;
  std::uintptr_t base;
  std::vector<ElfW(Phdr)> segments;
  /// Cached by LoadedObjects::get_identity.
  std::optional<LibraryIdentity> identity;
};

/// A cache of the loader's list of objects. One thread at a time may use it.
class LoadedObjects {
 public:
  /// The executable, then the libraries in the order of loading. Valid until the next call.
  [[nodiscard]] std::vector<LoadedObject>& get_current();

  /// `library` is from the last get_current().
  [[nodiscard]] const LibraryIdentity& get_identity(LoadedObject& library);

 private:
  std::vector<LoadedObject> objects_;
  /// How many loads and unloads `objects_` reflects.
  std::uint64_t change_count_ = 0;
};

/// Changes whenever an object is loaded or unloaded. Allocates nothing, but takes the loader's
/// lock.
[[nodiscard]] std::uint64_t get_loader_change_count();

/// The names of the loaded objects that contain `substring`.
[[nodiscard]] std::vector<std::string> find_loaded_names(std::string_view substring);

/// Whether `address` is in a global or static variable that the program can write.
[[nodiscard]] bool is_writable_static(const void* address);

/// An address of code as a blob that other processes can use too: its offset in its loaded object,
/// then the object's path. Empty if it is in none.
[[nodiscard]] std::string pack_code_address(const void* address);

}  // namespace lpf
