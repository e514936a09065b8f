// The wrappers and lpfinfo, in an installed tree that has been moved.

#include <sys/stat.h>

#include <iterator>
#include <nlohmann/json.hpp>
#include <sstream>

#include "engines/registry.hpp"
#include "expectations.hpp"

namespace lpf::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

const std::string client_directory = LPF_SOURCE_DIR "/tests/tools/clients/";

Strings split_at_spaces(const std::string& line) {
  std::istringstream stream(line);
  return {std::istream_iterator<std::string>(stream), {}};
}

class Installed : public testing::Test {
 protected:
  void SetUp() override {
    // With a component, the manifest of a real installation is not overwritten.
    get_output({{CMAKE_COMMAND, "--install", get_build_directory(), "--component", "Unspecified",
                 "--prefix", directory.path() / "first"}});
    fs::rename(directory.path() / "first", prefix);
  }

  [[nodiscard]] std::string get_installed_tool(const char* name) const {
    return prefix / "bin" / name;
  }

  std::string run_in_directory(const Strings& argv) const {
    return get_output({.argv = argv, .directory = directory.path()});
  }

  void expect_program_runs(const char* program, const Strings& options = {},
                           bool mpi_only = false) const {
    for (const EngineInfo& entry : engines) {
      if (!entry.is_built || entry.requires_rdma_device || (mpi_only && !entry.uses_mpi)) continue;
      const Strings lpfrun{get_installed_tool("lpfrun"), "-engine", std::string(entry.name), "-n",
                           "3"};
      EXPECT_EQ(run_in_directory(lpfrun + options + Strings{program}), "3 processes\n")
          << entry.name;
    }
  }

  /// The entries of `lpfinfo --json`, by name.
  [[nodiscard]] std::map<std::string, nlohmann::json> get_engine_results(
      const Strings& options = {}) const {
    const auto info = nlohmann::json::parse(
        run_in_directory(Strings{get_installed_tool("lpfinfo"), "--json"} + options));
    EXPECT_EQ(info.at("version"), LPF_VERSION_TEXT);
    EXPECT_GE(info.at("cpus").at("usable"), 1);
    std::map<std::string, nlohmann::json> by_name;
    for (const auto& entry : info.at("engines")) by_name[entry.at("name")] = entry;
    return by_name;
  }

  /// The output of a failing `lpfinfo --check`, with a job per engine or else as the ranks of one.
  [[nodiscard]] std::string run_failing_check(bool is_rank, const Strings& options) const {
    const Strings lpfrun{get_installed_tool("lpfrun"), "-engine", "mpimsg", "-n", "2"};
    const CommandResult result =
        run_command({(is_rank ? lpfrun : Strings{}) +
                         Strings{get_installed_tool("lpfinfo"), "--check"} + options,
                     check_variables});
    EXPECT_EQ(result.status, 1) << result;
    EXPECT_EQ(result.leaked_processes, Strings{}) << result;
    return result.out;
  }

  std::map<std::string, std::string> check_variables;
  TemporaryDirectory directory;
  fs::path prefix = directory.path() / "moved, it's here";
};

TEST_F(Installed, ACProgramRunsOnEveryEngineAndWithoutLpfrun) {
  run_in_directory({get_installed_tool("lpfcc"), client_directory + "main.c",
                    client_directory + "job.c", "-o", "my client"});
  expect_program_runs("./my client");
  EXPECT_THAT(run_in_directory({"./my client"}), HasSubstr(" processes\n"));
  const std::string libraries = run_in_directory({"ldd", "my client"});
  EXPECT_THAT(libraries, HasSubstr(prefix / "lib/liblpf.so"));
  EXPECT_THAT(libraries, Not(HasSubstr("libmpi")));
}

TEST_F(Installed, MainMayBeInAnArchiveAndTheSectionInASharedLibrary) {
  const std::string library = directory.path() / "libjob.so";
  run_in_directory(
      {get_installed_tool("lpfcxx"), "-shared", client_directory + "job.c", "-o", library});
  run_in_directory(
      {get_installed_tool("lpfcxx"), "-c", client_directory + "main.c", "-engine", "pthread"});
  run_in_directory({"ar", "rcs", "libmain.a", "main.o"});
  run_in_directory(
      {get_installed_tool("lpfcxx"), "-o", "client", "libmain.a", library, "-engine", "pthread"});
  expect_program_runs("./client");
}

TEST_F(Installed, ProgramsThatCallMpiCompileAndLink) {
  if (!LPF_HAVE_MPI) GTEST_SKIP() << "this build has no MPI";
  run_in_directory({get_installed_tool("lpfcxx"), "-engine", "mpimsg", "-x", "c++",
                    client_directory + "host.c", "-o", "linked"});
  expect_program_runs("./linked", {"-no-auto-init"}, true);
  run_in_directory({get_installed_tool("lpfcc"), client_directory + "host.c", "-o", "universal"});
  expect_program_runs("./universal", {"-no-auto-init"}, true);
}

TEST_F(Installed, InfoLinesWorkWhenSplitAtSpaces) {
  const std::string quoted =
      run_in_directory({get_installed_tool("lpfcc"), "-compile_info=quoted"});
  run_in_directory({"sh", "-c", quoted.substr(0, quoted.size() - 1) + R"( -c "$0")",
                    client_directory + "main.c"});

  fs::rename(prefix, directory.path() / "plain");
  prefix = directory.path() / "plain";
  const auto make_info_command = [&](const char* option, const Strings& inputs) {
    Strings arguments = split_at_spaces(run_in_directory({get_installed_tool("lpfcc"), option}));
    arguments.insert(arguments.begin() + (arguments.empty() ? 0 : 1), inputs.begin(), inputs.end());
    return arguments;
  };
  const std::string library = directory.path() / "libjob.so";
  run_in_directory(make_info_command("-compile_info", {}) +
                   Strings{"-c", client_directory + "job.c", "-o", "job.o"});
  run_in_directory(make_info_command("-link_lib_info", {"job.o"}) + Strings{"-o", library});
  run_in_directory(make_info_command("-link_exe_info", {"main.o", library}) +
                   Strings{"-o", "client"});
  expect_program_runs("./client");
}

TEST_F(Installed, TheWrapperPreservesCompilerBehaviour) {
  const CommandResult failure = run_command(
      {{get_installed_tool("lpfcc"), "-fsyntax-only", directory.write("bad.c", "#error mine\n")}});
  EXPECT_EQ(failure.status, 1);
  EXPECT_THAT(failure.err, HasSubstr("mine"));
  run_in_directory(
      {get_installed_tool("lpfcc"), "-fsyntax-only", directory.write("only_c.c", "int class;\n")});
  run_in_directory({get_installed_tool("lpfcxx"), "-fsyntax-only",
                    directory.write("only_cxx.c", "class A {};\n")});
  run_in_directory({get_installed_tool("lpfcc"), "-v"});
  run_in_directory({get_installed_tool("lpfcc"),
                    directory.write("header.h", "#include <lpf/core.h>\n"), "-o", "header.gch"});
  expect_error({{get_installed_tool("lpfcxx"), "-engine", "none", "x.c"}}, 1,
               "unknown engine 'none'");
}

TEST_F(Installed, ToolsWorkThroughSymlinksAndPrintUsage) {
  for (const char* name : {"lpfrun", "lpfcc", "lpfcxx", "lpfinfo"}) {
    fs::create_symlink(get_installed_tool(name), directory.path() / name);
    EXPECT_THAT(run_in_directory({directory.path() / name, "-help"}),
                HasSubstr(std::string("Usage: ") + name));
  }
  EXPECT_THAT(run_in_directory({"./lpfcc", "-compile_info"}), HasSubstr(prefix / "include"));
  EXPECT_THAT(run_in_directory({"./lpfinfo"}), HasSubstr("pthread  works"));
  expect_error({{get_installed_tool("lpfinfo"), "--yaml"}}, 1, "unknown option");
}

TEST_F(Installed, LpfinfoFindsTheBuiltEnginesUsable) {
  const auto results = get_engine_results();
  for (const EngineInfo& entry : engines) {
    if (entry.requires_rdma_device) continue;
    EXPECT_EQ(results.at(std::string(entry.name)).at("usable"), entry.is_built) << entry.name;
  }
}

TEST_F(Installed, LpfinfoReportsAMissingGpuAndHostProgramsLoadNoRuntime) {
  const auto info =
      nlohmann::json::parse(run_in_directory({get_installed_tool("lpfinfo"), "--json"}));
  const std::map<std::string, std::string> nodes{{"hip", "/dev/kfd"}, {"cuda", "/dev/nvidiactl"}};
  ASSERT_EQ(info.at("gpu").size(), nodes.size());
  for (const auto& entry : info.at("gpu")) {
    const std::string& node = nodes.at(entry.at("name"));
    if (fs::exists(node)) continue;
    EXPECT_EQ(entry.at("usable"), false);
    EXPECT_THAT(entry.at("reason").get<std::string>(), HasSubstr("there is no " + node));
  }
  const CommandResult loader_log = run_command({{TOOLS_CLIENT}, {{"LD_DEBUG", "files"}}});
  EXPECT_THAT(loader_log.err, HasSubstr("liblpf.so"));
  EXPECT_THAT(loader_log.err, Not(HasSubstr("gpu-")));
}

TEST_F(Installed, LpfinfoReportsAMissingPlugin) {
  if (!LPF_HAVE_MPI) GTEST_SKIP() << "this build has no MPI";
  ASSERT_TRUE(fs::remove(prefix / "lib/lpf/engine-mpirma.so"));
  const auto results = get_engine_results();
  EXPECT_EQ(results.at("mpimsg").at("usable"), true);
  EXPECT_EQ(results.at("mpirma").at("usable"), false);
  EXPECT_THAT(results.at("mpirma").at("reason").get<std::string>(), HasSubstr("engine-mpirma.so"));
}

TEST_F(Installed, LpfinfoTimesOutAHungSelfTest) {
  directory.write(prefix / "libexec/lpf/lpf-self-test", "#!/bin/sh\nsleep 100\n");
  const auto engine_result = get_engine_results({"--timeout", "1"}).at("pthread");
  EXPECT_EQ(engine_result.at("usable"), false);
  EXPECT_THAT(engine_result.at("reason").get<std::string>(), HasSubstr("timed out"));
}

TEST_F(Installed, TheCheckContinuesAfterAnEngineThatCannotStart) {
  if (!LPF_HAVE_MPI) GTEST_SKIP() << "this build has no MPI";
  ASSERT_TRUE(fs::remove(prefix / "lib/lpf/engine-mpirma.so"));
  const std::string output = run_failing_check(true, {"--engine=mpimsg,mpirma,hybrid"});
  EXPECT_THAT(output, testing::ContainsRegex("mpirma:\n  FAILED: [^\n]*engine-mpirma.so"));
  EXPECT_THAT(output, HasSubstr("hybrid:\n  data verified"));
  EXPECT_THAT(output, HasSubstr("\nFAILED: mpirma. "));
}

TEST_F(Installed, TheCheckReportsWrongBytes) {
  const char* source = R"(#include <dlfcn.h>
    #include <lpf/core.h>
    lpf_err_t lpf_put(lpf_t ctx, lpf_memslot_t source, size_t source_offset, lpf_pid_t pid,
                      lpf_memslot_t target, size_t offset, size_t size, lpf_msg_attr_t attr) {
      __typeof__(&lpf_put) put = dlsym(RTLD_NEXT, "lpf_put");
      return put(ctx, source, source_offset, pid, target, offset, size - 4 * (size > 99999), attr);
    })";
  run_in_directory({"cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-I", prefix / "include",
                    directory.write("short_put.c", source), "-o", "short_put.so"});
  check_variables = {{"LD_PRELOAD", directory.path() / "short_put.so"},
                     {"ASAN_OPTIONS", "verify_asan_link_order=0"}};
  EXPECT_THAT(run_failing_check(false, {"--engine=pthread"}), HasSubstr("  data mismatch: "));
}

using SlowInstalled = Installed;

TEST_F(SlowInstalled, TheCheckTimesOutAHungEngine) {
  if (!LPF_HAVE_MPI) GTEST_SKIP() << "this build has no MPI";
  const fs::path plugin = prefix / "lib/lpf/engine-mpirma.so";
  ASSERT_TRUE(fs::remove(plugin));
  ASSERT_EQ(mkfifo(plugin.c_str(), S_IRWXU), 0);  // Opening it blocks.
  const Strings options{"--engine=mpimsg,mpirma,hybrid", "--timeout=10"};
  EXPECT_THAT(
      run_failing_check(true, options),
      testing::ContainsRegex("mpirma:\n  FAILED: timed out after 10 s .*--engine=hybrid\n"));
  EXPECT_THAT(run_failing_check(false, options),
              testing::ContainsRegex("FAILED: the self-test timed out.*hybrid:\n  data verified"));
}

}  // namespace
}  // namespace lpf::test
