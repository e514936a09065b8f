#include "tools/lpfcc/compile.hpp"

#include <filesystem>

namespace lpf::tools {
namespace {

/// Whether the compiler precompiles `file` instead of linking it. `language` is the last -x value.
bool is_header(const std::filesystem::path& file, const std::string& language) {
  if (language != "none") return language.ends_with("-header");
  return contains(split(".h .hh .H .hp .hxx .hpp .HPP .h++ .tcc", " "), file.extension().string());
}

/// Without an input file, as for -v, the compiler must not link either.
OutputKind get_output_kind(const Arguments& arguments) {
  const Arguments non_linking_flags = split("-c -S -E -M -MM -fsyntax-only -r --precompile", " ");
  const Arguments flags_with_value = split(
      "-o -x -I -L -D -U -B -MF -MT -MQ -MJ -isystem -iquote -idirafter -isysroot -include "
      "-include-pch -imacros --sysroot --param -target -Xlinker -Xassembler -Xpreprocessor -Xclang",
      " ");
  bool is_shared = false;
  bool has_input = false;
  std::string language = "none";
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    if (contains(non_linking_flags, argument)) return OutputKind::object;
    if (contains(flags_with_value, argument) && i + 1 < arguments.size()) ++i;
    if (argument.starts_with("-x")) language = argument == "-x" ? arguments[i] : argument.substr(2);
    is_shared |= argument == "-shared";
    const bool is_file = argument == "-" || !argument.starts_with('-');
    has_input |= is_file ? !is_header(argument, language)
                         : argument.starts_with("-l") || argument.starts_with("-Wl,");
  }
  if (!has_input) return OutputKind::object;
  return is_shared ? OutputKind::library : OutputKind::executable;
}

Arguments get_link_flags(OutputKind kind, const CompileOptions& options,
                         const Toolchain& toolchain) {
  for (const std::string& argument : options.compiler_arguments) {
    if (!contains({"-static", "--static", "-static-pie"}, argument)) continue;
    reject_input(
        "{}: static linking is unsupported, since liblpf loads its engines at run time; link other "
        "libraries statically with -Wl,-Bstatic -lNAME -Wl,-Bdynamic",
        argument);
  }
  const EngineInfo* engine = options.engine;
  const std::string directory = toolchain.prefix + "/lib";
  // -Wl would split the path at a comma.
  Arguments flags{"-rdynamic", "-L" + directory, "-Xlinker", "-rpath", "-Xlinker", directory};
  if (kind == OutputKind::executable) {
    const std::string suffix = engine == nullptr ? "" : fmt::format("_{}", engine->name);
    append(flags, {"-Wl,--wrap=main", "-Wl,-u,main", "-llpf_start" + suffix});
  }
  if (options.uses_high_level_library || options.uses_bsplib || toolchain.implies_bsplib) {
    flags.emplace_back(options.uses_debug_layer ? "-llpf_hl_debug" : "-llpf_hl");
  }
  flags.emplace_back("-llpf");
  if (engine != nullptr && engine->uses_mpi) append(flags, toolchain.mpi_link_flags);
  if (engine == nullptr && !toolchain.mpi_link_flags.empty()) {
    // The program then depends on MPI only if it calls MPI itself.
    flags.emplace_back("-Wl,--push-state,--as-needed");
    append(flags, toolchain.mpi_link_flags);
    flags.emplace_back("-Wl,--pop-state");
  }
  append(flags, toolchain.runtime_libraries);
  return flags;
}

}  // namespace

CompileOptions parse_compile_options(const Arguments& arguments) {
  CompileOptions options;
  const auto make_print_option = [&](const char* name, std::optional<OutputKind> kind) {
    return Option(name, ValueSyntax::optional, [&, kind](OptionValue value) {
      options.print_quoting = kind ? Quoting::none : Quoting::where_needed;
      if (kind) options.queried_kind = kind;
      if (value.empty()) return;
      require_one_of(value, {"quoted"});
      options.print_quoting = Quoting::always;
    });
  };
  options.compiler_arguments = parse_options(
      arguments,
      {{"engine", [&](OptionValue name) { options.engine = &parse_engine(name); }},
       make_flag_option("llpf_hl", options.uses_high_level_library),
       make_flag_option("llpf_debug", options.uses_debug_layer),
       {"llpf_hl_debug", ValueSyntax::none,
        [&](OptionValue) { options.uses_high_level_library = options.uses_debug_layer = true; }},
       make_flag_option("lbsplib", options.uses_bsplib),
       make_flag_option("lmcbsp", options.uses_mcbsp),
       make_print_option("show", std::nullopt),
       make_print_option("compile_info", OutputKind::object),
       make_print_option("link_lib_info", OutputKind::library),
       make_print_option("link_exe_info", OutputKind::executable),
       make_flag_option("help", options.help)},
      UnknownArgumentPolicy::pass_through);
  options.uses_bsplib |= options.uses_mcbsp;
  // Like an MPI wrapper, `lpfcc -show` without other arguments prints all that it adds.
  if (options.print_quoting && !options.queried_kind && options.compiler_arguments.empty()) {
    options.queried_kind = OutputKind::executable;
  }
  return options;
}

Arguments build_compiler_command(const CompileOptions& options, const Toolchain& toolchain) {
  const std::string include_flag = "-I" + toolchain.prefix + "/include";
  // The user's include paths come first, as they would before the system's. Only the debug layer
  // precedes them, since they may include LPF's.
  Arguments command{toolchain.compiler};
  append(command, toolchain.common_flags);
  if (options.uses_debug_layer) command.push_back(include_flag + "/lpf/debug");
  append(command, options.compiler_arguments);
  if (options.queried_kind == OutputKind::library) command.emplace_back("-shared");
  append(command, {include_flag, "-fPIC"});
  if (options.uses_bsplib || toolchain.implies_bsplib) command.push_back(include_flag + "/bsp");
  if (options.uses_mcbsp) command.emplace_back("-DLPF_USE_MCBSP_API=1");
  append(command, toolchain.mpi_compile_flags);
  const auto kind = options.queried_kind.value_or(get_output_kind(options.compiler_arguments));
  if (kind != OutputKind::object) append(command, get_link_flags(kind, options, toolchain));
  return command;
}

}  // namespace lpf::tools
