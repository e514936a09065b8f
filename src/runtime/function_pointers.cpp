#include "runtime/function_pointers.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>

#include "support/annotations.hpp"
#include "support/error.hpp"
#include "support/loaded_objects.hpp"
#include "support/raii.hpp"
#include "support/serialize.hpp"

namespace lpf {
namespace {

/// Followed by the object's name and path, each with a zero byte; both are empty for the
/// executable.
struct PackedFunction {
  /// Offset 0 is the ELF header, so it can stand for a null pointer.
  std::uintptr_t offset = 0;
  std::size_t fingerprint = 0;
  std::size_t dependency_fingerprint = 0;
};

/// A library that this process loaded because a sender had it.
struct OpenedLibrary {
  Handle<void, dlclose> handle;
  Pid sender;
  LibraryIdentity identity;
};

/// Shared by the threads of a rank.
struct LibraryTable {
  std::mutex mutex;
  LoadedObjects loaded;
  /// By the sender's name for each, which can mean only one loaded library at a time.
  std::map<std::string, OpenedLibrary> opened;
};

/// Never destroyed: exit handlers may point into the libraries.
LibraryTable& get_libraries() {
  static const NeverDestroyed libraries(new LibraryTable);
  return libraries.get();
}

void pack_function(std::string& packed, LoadedObjects& loaded, lpf_func_t function) {
  const auto address = reinterpret_cast<std::uintptr_t>(function);
  std::vector<LoadedObject>& objects = loaded.get_current();
  const auto object = std::ranges::find_if(objects, [&](const LoadedObject& each) {
    return function == nullptr || each.contains(address);
  });
  if (object == objects.end())
    raise_error("the function at {:#x} is in neither the executable nor a shared library", address);
  const LibraryIdentity identity =
      object == objects.begin() ? LibraryIdentity{} : loaded.get_identity(*object);
  packed += to_bytes(PackedFunction{function == nullptr ? 0 : address - object->base,
                                    identity.fingerprint, identity.dependency_fingerprint});
  packed.append(object->name) += '\0';
  packed.append(identity.path) += '\0';
}

std::string_view read_string(const std::byte*& cursor) {
  const std::string_view text(reinterpret_cast<const char*>(cursor));
  cursor += text.size() + 1;
  return text;
}

/// Dependencies may differ between hosts, so only one sender's can be compared over time.
bool is_replaced(const OpenedLibrary& library, Pid sender, const LibraryIdentity& identity) {
  return library.sender == sender ? library.identity != identity
                                  : library.identity.fingerprint != identity.fingerprint;
}

template <typename Predicate>
std::optional<std::uintptr_t> find_base(LoadedObjects& loaded, std::size_t fingerprint,
                                        Predicate is_candidate) {
  for (LoadedObject& object : loaded.get_current()) {
    if (is_candidate(object) && loaded.get_identity(object).fingerprint == fingerprint)
      return object.base;
  }
  return std::nullopt;
}

/// The base address of the library that process `sender` calls `name`.
std::uintptr_t load_library(LibraryTable& libraries, Pid sender, std::string_view name,
                            const LibraryIdentity& identity) {
  std::erase_if(libraries.opened, [&](const auto& entry) {
    const auto& [opened_name, library] = entry;
    return (opened_name == name || library.identity.path == identity.path) &&
           is_replaced(library, sender, identity);
  });

  // No handle is taken on a library that is there already, so that the program can unload it.
  const auto has_name = [&](const LoadedObject& object) {
    return object.name == name || object.name == identity.path;
  };
  if (const auto base = find_base(libraries.loaded, identity.fingerprint, has_name)) return *base;

  Handle<void, dlclose> handle(dlopen(identity.path.c_str(), RTLD_LAZY));
  link_map* map = nullptr;
  if (!handle || dlinfo(handle.get(), RTLD_DI_LINKMAP, &map) != 0)
    raise_error("cannot load its library: {}", dlerror());
  const auto is_opened = [&](const LoadedObject& object) { return object.name == map->l_name; };
  const auto base = find_base(libraries.loaded, identity.fingerprint, is_opened);
  if (!base) {
    raise_error("{} is another version here than the one that process {} has loaded", identity.path,
                sender);
  }
  libraries.opened.insert_or_assign(std::string(name),
                                    OpenedLibrary{std::move(handle), sender, identity});
  return *base;
}

}  // namespace

std::string pack_functions(const SpmdTask& task) {
  LibraryTable& libraries = get_libraries();
  const std::lock_guard lock(libraries.mutex);
  std::string packed;
  pack_function(packed, libraries.loaded, reinterpret_cast<lpf_func_t>(task.spmd));
  for (const lpf_func_t function : std::span(task.args.f_symbols, task.args.f_size)) {
    pack_function(packed, libraries.loaded, function);
  }
  return packed;
}

std::vector<lpf_func_t> unpack_functions(std::string_view packed, Pid sender) {
  LibraryTable& libraries = get_libraries();
  const std::lock_guard lock(libraries.mutex);
  std::vector<lpf_func_t> functions;
  const auto* cursor = reinterpret_cast<const std::byte*>(packed.data());
  for (const std::byte* end = cursor + packed.size(); cursor != end;) {
    const auto function = read_unaligned<PackedFunction>(cursor);
    const std::string_view name = read_string(cursor);
    const LibraryIdentity identity{std::string(read_string(cursor)), function.fingerprint,
                                   function.dependency_fingerprint};
    const std::uintptr_t base = name.empty() ? libraries.loaded.get_current().front().base
                                             : load_library(libraries, sender, name, identity);
    functions.push_back(
        reinterpret_cast<lpf_func_t>(function.offset == 0 ? 0 : base + function.offset));
  }
  return functions;
}

std::size_t get_executable_fingerprint() {
  return LoadedObjects().get_current().front().hash_headers();
}

}  // namespace lpf
