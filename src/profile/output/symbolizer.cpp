// Resolves an address to a function, file and line, with libdw.

#include <cxxabi.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include <cstdlib>
#include <mutex>

#include "profile/output/summary.hpp"
#include "support/raii.hpp"

namespace lpf::profile {
namespace {

/// Unlike libdw's standard search, this one never asks a debuginfod server.
int find_no_debug_file(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*,
                       GElf_Word, char**) {
  return -1;
}

/// Null if the file cannot be read.
Dwfl_Module* open_object(const std::string& path) {
  static const Dwfl_Callbacks callbacks{nullptr, find_no_debug_file, dwfl_offline_section_address,
                                        nullptr};
  static auto& object_cache =
      *new std::map<std::string, std::pair<Handle<Dwfl, dwfl_end>, Dwfl_Module*>>;
  auto& [session, object] = object_cache[path];
  if (!session) {
    session.reset(dwfl_begin(&callbacks));
    object = dwfl_report_elf(session.get(), path.c_str(), path.c_str(), -1, 0, true);
    dwfl_report_end(session.get(), nullptr, nullptr);
  }
  return object;
}

/// Demangled, and without its parameters or the compiler's suffixes.
std::string format_symbol(const char* symbol) {
  std::string stem(symbol, std::strcspn(symbol, "."));
  if (!stem.starts_with("_Z")) return stem;
  const Handle<char, std::free> demangled(
      abi::__cxa_demangle(stem.c_str(), nullptr, nullptr, nullptr));
  std::string name = demangled ? demangled.get() : stem;
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  for (std::size_t position = 0; (position = name.find(anonymous)) != std::string::npos;)
    name.erase(position, anonymous.size());
  return name.substr(0, name.find('('));
}

bool is_lpf_header(std::string_view file) {
  return file.ends_with("/bsp.h") ||
         (file.ends_with(".hpp") && file.find("include/lpf/") != std::string_view::npos);
}

std::optional<Dwarf_Word> read_attribute(Dwarf_Die& entry, unsigned attribute) {
  Dwarf_Attribute storage;
  Dwarf_Word number = 0;
  return dwarf_formudata(dwarf_attr(&entry, attribute, &storage), &number) == 0
             ? std::optional(number)
             : std::nullopt;
}

/// Skips the frames inlined at `address` that belong to LPF's headers.
void resolve_inlined_frames(SourceLocation& location, Dwarf_Die* unit, Dwarf_Addr address) {
  Dwarf_Die* raw_scopes = nullptr;
  if (dwarf_getscopes(unit, address, &raw_scopes) <= 0) return;
  const Handle<Dwarf_Die, std::free> innermost(raw_scopes);
  const int count = dwarf_getscopes_die(innermost.get(), &raw_scopes);
  if (count <= 0) return;
  const Handle<Dwarf_Die, std::free> scopes(raw_scopes);
  Dwarf_Files* files = nullptr;
  dwarf_getsrcfiles(unit, &files, nullptr);
  for (Dwarf_Die& scope : std::span(scopes.get(), count)) {
    if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine) continue;
    if (!is_lpf_header(location.file)) {
      const char* name = dwarf_diename(&scope);
      if (name != nullptr && !std::string_view(name).starts_with("operator"))
        location.function = name;
      return;
    }
    const char* file =
        dwarf_filesrc(files, read_attribute(scope, DW_AT_call_file).value_or(0), nullptr, nullptr);
    if (file == nullptr) return;
    location.file = file;
    location.line = static_cast<int>(read_attribute(scope, DW_AT_call_line).value_or(0));
  }
}

/// A linear search: Clang omits .debug_aranges, which libdw's lookup needs.
Dwarf_Die* find_unit(Dwfl_Module* object, Dwarf_Addr address, Dwarf_Addr& bias) {
  Dwarf_Die* unit = nullptr;
  while ((unit = dwfl_module_nextcu(object, unit, &bias)) != nullptr &&
         dwarf_haspc(unit, address - bias) != 1) {
  }
  return unit;
}

}  // namespace

SourceLocation resolve_address(const std::string& packed_address) {
  SourceLocation location = SourceLocation::make_unresolved(packed_address);
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  Dwfl_Module* object =
      packed_address.empty() ? nullptr : open_object(packed_address.substr(sizeof(std::uintptr_t)));
  if (object == nullptr) return location;
  // A return address is the one after the call instruction.
  const Dwarf_Addr address = from_bytes<std::uintptr_t>(packed_address) - 1;
  GElf_Off offset = 0;
  GElf_Sym entry;
  const char* symbol =
      dwfl_module_addrinfo(object, address, &offset, &entry, nullptr, nullptr, nullptr);
  if (symbol != nullptr && offset < entry.st_size)
    location.function = fmt::format("{}+{:#x}", format_symbol(symbol), offset + 1);

  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = find_unit(object, address, bias);
  Dwarf_Line* line = unit == nullptr ? nullptr : dwarf_getsrc_die(unit, address - bias);
  const char* file = dwarf_linesrc(line, nullptr, nullptr);
  if (file == nullptr) return location;
  if (symbol != nullptr) location.function = format_symbol(symbol);
  location.file = file;
  dwarf_lineno(line, &location.line);
  resolve_inlined_frames(location, unit, address - bias);
  return location;
}

}  // namespace lpf::profile
