#include "expectations.hpp"

namespace lpf::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

const Strings bootstrap{LPF_SOURCE_DIR "/bootstrap.sh"};

TEST(Bootstrap, InvalidArgumentsPrintOneErrorLine) {
  const TemporaryDirectory directory;
  const auto make_command = [&](const Strings& words) {
    return Command{.argv = bootstrap + words, .directory = directory.path()};
  };
  expect_error(make_command({"--frobnicate"}), 1, "unknown option '--frobnicate'");
  expect_error(make_command({"--prefix", "/opt"}), 1, "--prefix=VALUE");
  expect_error(make_command({"--prefix="}), 1, "needs a value");
  expect_error(make_command({"--with-mpicc=no-such-mpicc"}), 1, "no program 'no-such-mpicc'");
  expect_error(make_command({"--demo", "no-such-file"}), 1, "cannot read");
  expect_error(make_command({"--test", "--bench"}), 1, "only one");
  expect_error({.argv = bootstrap, .directory = LPF_SOURCE_DIR}, 1, "from a build directory");
  EXPECT_TRUE(fs::is_empty(directory.path()));
}

TEST(Bootstrap, PassesOptionsToCMake) {
  const TemporaryDirectory directory;
  const fs::path mock_cmake = directory.write("mock_cmake", "#!/bin/sh\nprintf '[%s]' \"$@\"\n");
  fs::permissions(mock_cmake, fs::perms::owner_all);
  const Strings options{"--with-cmake=./mock_cmake", "--prefix=my dir", "--debug", "--perftests=a",
                        "--without-hwloc",           "--functests",     "-DA=b c", "--trace"};
  EXPECT_THAT(
      get_output({.argv = bootstrap + options, .directory = directory.path()}),
      HasSubstr("[-DCMAKE_INSTALL_PREFIX=" + (fs::canonical(directory.path()) / "my dir").string() +
                "][-DCMAKE_BUILD_TYPE=Debug][-DLPF_BUILD_TESTS=ON][-DA=b c][--trace]"));
}

TEST(Bootstrap, PrintsTheCommandsForAUserWhoCannotInstallPackages) {
  // A system without apt-get, a compiler, make and CMake.
  const TemporaryDirectory directory;
  const char* link_programs = R"(for name; do ln -s "`command -v "$name"`" "$0"; done)";
  get_output({{"sh", "-c", link_programs, directory.path(), "bash", "cat", "dirname", "nproc",
               "readlink"}});
  const CommandResult result =
      run_command({bootstrap + Strings{"--demo"}, {{"PATH", directory.path()}, {"CXX", ""}}});
  EXPECT_EQ(result.status, 1) << result;
  EXPECT_THAT(result.err,
              HasSubstr("conda create -y -p ~/.lpf/conda -c conda-forge gxx make cmake"));
}

TEST(SlowBootstrap, BuildsAndInstallsFromAPathWithSpaces) {
  const TemporaryDirectory directory;
  const fs::path source = directory.path() / "the source";
  fs::create_directory(source);
  for (const char* part :
       {"CMakeLists.txt", "bootstrap.sh", "cmake", "examples", "include", "src"}) {
    fs::copy(fs::path(LPF_SOURCE_DIR) / part, source / part, fs::copy_options::recursive);
  }
  const auto run_in = [](const fs::path& working_directory, const Strings& argv) {
    return get_output(
        {.argv = argv, .directory = working_directory, .timeout = std::chrono::minutes(20)});
  };
  directory.write("a graph", "1 77\n2 77\n");
  EXPECT_THAT(run_in(directory.path(), {source / "bootstrap.sh", "--demo", "a graph"}),
              HasSubstr("77"));

  const fs::path build = source / "build";
  for (const fs::path& prefix : {build, directory.path() / "the prefix"}) {
    run_in(build, Strings{"../bootstrap.sh"} +
                      (prefix == build ? Strings{} : Strings{"--prefix=" + prefix.string()}));
    run_in(build, {"make", "-j2"});
    run_in(build, {"make", "install"});
    EXPECT_THAT(run_in(build, {prefix / "bin/lpfinfo"}), HasSubstr("pthread  works"));
  }
}

}  // namespace
}  // namespace lpf::test
