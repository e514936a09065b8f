#include "support/loaded_objects.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <set>
#include <span>

#include "support/error.hpp"
#include "support/raii.hpp"
#include "support/serialize.hpp"

namespace lpf {
namespace {

/// Calls `predicate(const dl_phdr_info&)` for the loaded objects, until it returns true.
template <typename Predicate>
bool any_loaded_object(Predicate predicate) {
  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* argument) -> int {
    return (*static_cast<Predicate*>(argument))(*object);
  };
  return dl_iterate_phdr(visit, &predicate) != 0;
}

std::size_t combine_hashes(std::size_t first, std::size_t second) { return first * 31 + second; }

std::string_view get_contents(const LoadedObject& object, const ElfW(Phdr) & segment) {
  return {reinterpret_cast<const char*>(object.base + segment.p_vaddr), segment.p_filesz};
}

bool has_build_id(const LoadedObject& object) {
  // A note's type is followed by the name of its owner.
  constexpr struct {
    ElfW(Word) type = NT_GNU_BUILD_ID;
    char owner[4] = "GNU";
  } marker;
  return std::ranges::any_of(object.segments, [&](const auto& segment) {
    return segment.p_type == PT_NOTE && get_contents(object, segment)
                                                .find({reinterpret_cast<const char*>(&marker),
                                                       sizeof marker}) != std::string_view::npos;
  });
}

std::size_t compute_fingerprint(const LoadedObject& library) {
  std::size_t hash = library.hash_headers();
  if (has_build_id(library)) return hash;
  for (const auto& segment : library.segments) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_W)) == PF_R)
      hash = combine_hashes(hash, std::hash<std::string_view>{}(get_contents(library, segment)));
  }
  return hash;
}

void add_needed_names(const LoadedObject& library, std::set<std::string_view>& names) {
  const auto dynamic =
      std::ranges::find(library.segments, ElfW(Word){PT_DYNAMIC}, &ElfW(Phdr)::p_type);
  const std::span entries(reinterpret_cast<const ElfW(Dyn)*>(library.base + dynamic->p_vaddr),
                          dynamic->p_memsz / sizeof(ElfW(Dyn)));
  std::uintptr_t strings = std::ranges::find(entries, DT_STRTAB, &ElfW(Dyn)::d_tag)->d_un.d_ptr;
  // The loader relocates this entry only if the segment is writable.
  if (!library.contains(strings)) strings += library.base;
  for (const auto& entry : entries) {
    if (entry.d_tag == DT_NEEDED)
      names.insert(reinterpret_cast<const char*>(strings + entry.d_un.d_val));
  }
}

/// `later_objects` were loaded after `library`, which puts dependencies in breadth-first order.
std::size_t hash_dependencies(const LoadedObject& library,
                              std::span<const LoadedObject> later_objects) {
  std::set<std::string_view> needed_names;
  add_needed_names(library, needed_names);
  std::size_t hash = 0;
  for (const LoadedObject& object : later_objects) {
    if (!needed_names.contains(object.name) &&
        !needed_names.contains(std::filesystem::path(object.name).filename().native()))
      continue;
    add_needed_names(object, needed_names);
    hash = combine_hashes(hash, compute_fingerprint(object));
  }
  return hash;
}

std::string resolve_path(const std::string& name) {
  if (name.starts_with('/')) return name;
  const Handle<void, dlclose> library(dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD));
  // The loader keeps the directory as it was at the time of loading.
  std::array<char, PATH_MAX> directory{};
  if (!library || dlinfo(library.get(), RTLD_DI_ORIGIN, directory.data()) != 0)
    raise_error("cannot find the directory of {}", name);
  return directory.data() / std::filesystem::path(name).filename();
}

}  // namespace

std::uint64_t get_loader_change_count() {
  std::uint64_t count = 0;
  any_loaded_object([&](const dl_phdr_info& object) {
    count = object.dlpi_adds + object.dlpi_subs;
    return true;
  });
  return count;
}

std::vector<std::string> find_loaded_names(std::string_view substring) {
  std::vector<std::string> names;
  any_loaded_object([&](const dl_phdr_info& object) {
    if (std::string_view(object.dlpi_name).find(substring) != std::string_view::npos)
      names.emplace_back(object.dlpi_name);
    return false;
  });
  return names;
}

bool is_writable_static(const void* address) {
  return any_loaded_object([&](const dl_phdr_info& object) {
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - object.dlpi_addr;
    bool is_writable = false;
    for (const auto& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
      if (offset - segment.p_vaddr >= segment.p_memsz) continue;
      // Constants that need relocation are in a writable segment, which the loader then protects.
      if (segment.p_type == PT_GNU_RELRO) return false;
      is_writable |= segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0;
    }
    return is_writable;
  });
}

std::string pack_code_address(const void* address) {
  Dl_info symbol{};
  link_map* object = nullptr;
  if (dladdr1(address, &symbol, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) return {};
  std::error_code unknown;
  const std::string path = *object->l_name != '\0'
                               ? object->l_name
                               : std::filesystem::read_symlink("/proc/self/exe", unknown);
  return to_bytes(reinterpret_cast<std::uintptr_t>(address) - object->l_addr) + path;
}

bool LoadedObject::contains(std::uintptr_t address) const {
  return std::ranges::any_of(segments, [&](const auto& segment) {
    return segment.p_type == PT_LOAD && address - (base + segment.p_vaddr) < segment.p_memsz;
  });
}

std::size_t LoadedObject::hash_headers() const {
  std::string headers(reinterpret_cast<const char*>(segments.data()),
                      std::span(segments).size_bytes());
  for (const auto& segment : segments) {
    if (segment.p_type == PT_NOTE) headers += get_contents(*this, segment);
  }
  return std::hash<std::string>{}(headers);
}

std::vector<LoadedObject>& LoadedObjects::get_current() {
  const std::uint64_t change_count = get_loader_change_count();
  if (change_count == change_count_) return objects_;
  objects_.clear();
  any_loaded_object([&](const dl_phdr_info& object) {
    objects_.push_back({object.dlpi_name,
                        object.dlpi_addr,
                        {object.dlpi_phdr, object.dlpi_phdr + object.dlpi_phnum},
                        {}});
    return false;
  });
  change_count_ = change_count;
  return objects_;
}

const LibraryIdentity& LoadedObjects::get_identity(LoadedObject& library) {
  if (library.identity) return *library.identity;
  const auto later_objects = std::span(objects_).subspan(&library - objects_.data() + 1);
  return library.identity.emplace(LibraryIdentity{resolve_path(library.name),
                                                  compute_fingerprint(library),
                                                  hash_dependencies(library, later_objects)});
}

}  // namespace lpf
