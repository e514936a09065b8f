// Option parsing and command construction, without starting a process.

#include <gmock/gmock.h>

#include <csignal>

#include "tools/lpfcc/compile.hpp"
#include "tools/lpfinfo/self_test_result.hpp"
#include "tools/lpfrun/hosts.hpp"
#include "tools/lpfrun/launch.hpp"
#include "tools/lpfrun/run_options.hpp"

namespace lpf::tools {
namespace {

using testing::HasSubstr;
using testing::Not;

constexpr EngineInfo mpi_engine{.name = "mpimsg", .is_built = true};

Arguments split_arguments(std::string_view line) { return split(line, " "); }

template <typename Function>
std::string get_error_message(Function function) {
  try {
    (void)function();
  } catch (const std::invalid_argument& error) {
    return error.what();
  }
  return "no error";
}

TEST(Quoting, QuotesShellMetacharacters) {
  EXPECT_EQ(format_arguments({"a", "b c", "it's", "", "$x"}, Quoting::where_needed),
            R"(a 'b c' 'it'\''s' '' '$x')");
  EXPECT_EQ(format_arguments({"a", "-b"}, Quoting::always), "'a' '-b'");
  EXPECT_EQ(format_command(Command{{"p"}, {{"A", "1 2"}, {"B", std::nullopt}}}),
            "env -u B 'A=1 2' p");
}

TEST(RunOptions, EndAtTheProgram) {
  const RunOptions run = parse_run_options(split_arguments("-np 3 prog -n 4 -show -- -mpirun,x"));
  EXPECT_EQ(run.process_count, 3U);
  EXPECT_EQ(run.engine->name, "pthread");
  EXPECT_FALSE(run.show);
  EXPECT_EQ(run.program, split_arguments("prog -n 4 -show -- -mpirun,x"));
  EXPECT_EQ(parse_run_options(split_arguments("-- -odd")).program, Arguments{"-odd"});
}

TEST(RunOptions, AcceptAliases) {
  for (const char* line : {"-n 5 p", "-np 5 p", "-npes 5 p", "--np 5 p", "-n=5 p", "-n 1 -n 5 p"}) {
    EXPECT_EQ(parse_run_options(split_arguments(line)).process_count, 5U) << line;
  }
  for (const char* argument : {"-h", "-help", "--help", "--hilfe", "--ausecours", "--alaide"}) {
    EXPECT_TRUE(parse_run_options({argument}).help) << argument;
  }
}

TEST(Options, ParseEachValueSyntax) {
  std::string values;
  const auto record = [&](OptionValue value) { values += "[" + value + "]"; };
  const std::vector<Option> options{{"r|required", record},
                                    {"o", ValueSyntax::optional, record},
                                    {"c", ValueSyntax::after_comma, record}};
  EXPECT_EQ(
      parse_options(split_arguments("-r -o --required=a=b,c -r= -o x -o=y -c,d=e -r,z - -- -req"),
                    options, UnknownArgumentPolicy::pass_through),
      split_arguments("x -r,z - -- -req"));
  EXPECT_EQ(values, "[-o][a=b,c][][][y][d=e]");
  EXPECT_EQ(get_error_message(
                [&] { return parse_options({"x"}, options, UnknownArgumentPolicy::reject); }),
            "unexpected argument 'x'");
}

TEST(RunOptions, PreserveLauncherArguments) {
  EXPECT_EQ(
      parse_run_options({"-mpirun,-genv", "-mpirun,A=1,2 3", "-mpirun,-n", "p"}).launcher_arguments,
      (Arguments{"-genv", "A=1,2 3", "-n"}));
}

TEST(RunOptions, BecomeVariables) {
  const Environment expected{{"LPF_MAX_SECONDS_FOR_PROBE", "0.5"}, {"LPF_LOG_LEVEL", "2"},
                             {"LPF_PROC_PINNING", "scatter"},      {"LPF_MPI_AUTO_INITIALIZE", "0"},
                             {"LPF_BSPLIB_SAFETY_MODE", "0"},      {"LPF_BSPLIB_MAX_HP_REGS", "7"},
                             {"LPF_INFINIBAND_MTU_SIZE", "1024"}};
  EXPECT_EQ(parse_run_options(split_arguments("-probe 0.5 -log 2 -pinning scatter -no-auto-init "
                                              "-bsplib fast:7 -ibverbs-mtu 1024 p"))
                .settings,
            expected);
}

TEST(RunOptions, IgnoreCompatibilityOptions) {
  const RunOptions run = parse_run_options(split_arguments(
      "-spinlock cond -a2amode hoefler -tiny-msg-size 8:64 -write-conflict-block-size 8192 "
      "-max-mpi-msg-size 1000000 -N 2 -process-per socket -process-per 4 p"));
  EXPECT_EQ(run.program, Arguments{"p"});
  EXPECT_EQ(run.settings, Environment{});
}

TEST(RunOptions, ErrorsNameTheOptionAndValue) {
  for (const auto& [line, expected] : std::map<std::string, std::string>{
           {"", "no program"},
           {"-n", "-n needs a value"},
           {"-n abc p", "-n: 'abc' is not a number"},
           {"-n -1 p", "'-1' is not a number"},
           {"-n 2.5 p", "'2.5' is not a number"},
           {"-n 99999999999999999999 p", "is not a number"},
           {"-n 4097 p", "limit of 4096"},
           {"-engine hybrid2 p", "unknown engine 'hybrid2'"},
           {"-eng pthread p", "unknown option '-eng'"},
           {"-show=1 p", "-show takes no value"},
           {"-mpirun -x p", "-mpirun,VALUE"},
           {"-probe nan p", "-probe: 'nan'"},
           {"-probe -1 p", "-probe: '-1'"},
           {"-pinning tight p", "none, compact, scatter"},
           {"-bsplib safe:many p", "-bsplib: 'many'"},
           {"-process-per rack p", "-process-per: 'rack'"},
           {"-spinlock ./p", "-spinlock: './p'"},
           {"-hosts a p", "this host only"},
           {"-hosts a -hostfile f p", "not both"},
       }) {
    const Arguments arguments = split_arguments(line);
    EXPECT_THAT(get_error_message([&] { return parse_run_options(arguments); }),
                HasSubstr(expected))
        << line;
  }
}

TEST(Hosts, ParseAllFormatsAndLineEndings) {
  for (const char* text :
       {"a:2\nb\n", "a slots=2\nb slots=1", "a:2,b", "a;a;b", "a\nb\na\n", "a a b", "a:2\rb\r",
        "\xEF\xBB\xBF# nodes\r\n\r\n  a:2  # big\r\nb\t\r\n",
        "a max_slots=2\nb slots=1 max-slots=4"}) {
    EXPECT_EQ(parse_hosts(text, "f"), (Hosts{{"a", 2}, {"b", 1}})) << text;
  }
}

TEST(Hosts, ErrorsNameTheLine) {
  using namespace std::string_literals;
  for (const auto& [text, expected] : std::map<std::string, std::string>{
           {"a\r\nb:0", "f:2: '0' is not a number"},
           {"a\n\nb:x", "f:3: 'x' is not a number"},
           {"a 4", "f:1: '4' is not a host name; a count is written HOST:4"},
           {"a cpus=4", "f:1: 'cpus=4'"},
           {"slots=4", "f:1: 'slots=4'"},
           {"a:2 slots=4", "f:1: 'slots=4'"},
           {"-v", "f:1: '-v' is not a host name"},
           {"\"a\"", "is not a host name"},
           {"a:16777216\nb", "f:2: more than 16777216 slots"},
           {"# none\n", "f names no host"},
           {"\xFF\xFE"
            "a\0"s,
            "f is UTF-16"},
       }) {
    const std::string& file = text;
    EXPECT_THAT(get_error_message([&] { return parse_hosts(file, "f"); }), HasSubstr(expected))
        << text;
  }
}

TEST(Hosts, OversubscribeInProportion) {
  EXPECT_EQ(oversubscribe_hosts(parse_hosts("a,b,c"), 8), parse_hosts("a:3,b:3,c:2"));
  EXPECT_EQ(oversubscribe_hosts(parse_hosts("a:3,b"), 8), parse_hosts("a:6,b:2"));
  EXPECT_EQ(oversubscribe_hosts(parse_hosts("a:3,b"), 2), parse_hosts("a:3,b"));
}

class LaunchCommand : public testing::Test {
 protected:
  [[nodiscard]] std::string format_pthread_job(std::string_view line) const {
    return format_command(build_launch_command(parse_run_options(split_arguments(line)), host));
  }

  /// Sets the engine and the hosts directly, so that it works in a build without MPI.
  static RunOptions make_mpi_options(std::string_view line, std::string_view hosts = "") {
    RunOptions run = parse_run_options(split_arguments(line));
    run.engine = &mpi_engine;
    if (!hosts.empty()) run.hosts = parse_hosts(hosts);
    return run;
  }

  [[nodiscard]] std::string format_mpi_job(std::string_view line,
                                           std::string_view hosts = "") const {
    return format_command(build_launch_command(make_mpi_options(line, hosts), host));
  }

  const LauncherDialect* open_mpi = &identify_launcher("mpirun (Open MPI) 4.1.4");
  LaunchEnvironment host{.variables = {},
                         .usable_cpu_count = 6,
                         .mpiexec = "mpiexec",
                         .dialect = &identify_launcher("HYDRA build details:"),
                         .rank_wrapper = "wrapper"};
};

TEST_F(LaunchCommand, OverridesInheritedEngineAndThreadCount) {
  host.variables = {{"LPF_MAX_PROCS", "3"}, {"LPF_ENGINE", "mpirma"}};
  EXPECT_EQ(format_pthread_job("p"), "env LPF_ENGINE=pthread LPF_LOG_LEVEL=0 LPF_MAX_PROCS=6 p");
  EXPECT_EQ(format_pthread_job("-n 0 p"), format_pthread_job("p"));
  EXPECT_THAT(format_pthread_job("-n 16 p"), HasSubstr("LPF_MAX_PROCS=16 "));
}

TEST_F(LaunchCommand, BsprunGivesEachProcessAnAddressSpace) {
  const auto format_bsprun = [&](std::string_view line, const std::string& engine_variable = "") {
    const RunOptions defaults = get_bsprun_defaults(engine_variable);
    return format_command(
        build_launch_command(parse_run_options(split_arguments(line), defaults), host));
  };
  EXPECT_EQ(format_bsprun("-engine pthread p"), format_pthread_job("p"));
  EXPECT_EQ(format_bsprun("p", "pthread"), format_pthread_job("p"));
  if (!LPF_HAVE_MPI) {
    EXPECT_EQ(format_bsprun("p"), format_pthread_job("p"));
    return;
  }
  EXPECT_THAT(format_bsprun("p"), HasSubstr("-n 6 wrapper LPF_ENGINE=hybrid "));
  EXPECT_THAT(format_bsprun("-n 4 -N 1 p"), HasSubstr("LPF_THREADS_BY_RANK=4 "));
  host.variables = {{"SLURM_NTASKS", "4"}};
  EXPECT_THAT(format_bsprun("-n 4 p"), HasSubstr("-n 4 wrapper "));
  EXPECT_THAT(format_bsprun("-n 4 p"), HasSubstr("LPF_MAX_PROCS=1 "));
}

TEST_F(LaunchCommand, UnlimitedRemovesTheVariable) {
  host.variables = {{"LPF_BSPLIB_MAX_HP_REGS", "3"}};
  EXPECT_THAT(format_pthread_job("-bsplib safe:unlimited p"),
              HasSubstr("-u LPF_BSPLIB_MAX_HP_REGS"));
}

TEST_F(LaunchCommand, ANestedJobClearsTheLauncherEnvironment) {
  host.variables = {{"LPF_RANK_OWNER", "7"}, {"OMPI_COMM_WORLD_SIZE", "4"}, {"PMI_FD", "5"}};
  const auto removes_variables =
      HasSubstr("env -u LPF_RANK_OWNER -u OMPI_COMM_WORLD_SIZE -u PMI_FD ");
  EXPECT_THAT(format_pthread_job("p"), removes_variables);
  EXPECT_THAT(format_mpi_job("p"), removes_variables);
}

TEST_F(LaunchCommand, HydraGetsHostsAndUserArgumentsButNoInheritedVariables) {
  host.variables = {{"LPF_EXCHANGE_RADIX", "2"}, {"HOME", "/h"}};
  EXPECT_EQ(format_mpi_job("-n 3 -mpirun,-bind-to -mpirun,core p -x", "a,b"),
            "env mpiexec -hosts a:2,b:1 -bind-to core -n 3 wrapper LPF_ENGINE=mpimsg "
            "LPF_LOG_LEVEL=0 LPF_MAX_PROCS=1 UCX_DEBUG_SIGNO=0 run p +-x");
}

TEST_F(LaunchCommand, TheDefaultCountIsTheSlotsOrTheLaunchersChoice) {
  EXPECT_THAT(format_mpi_job("p", "a:2,b"), HasSubstr(" -n 3 "));
  EXPECT_THAT(format_mpi_job("p"), Not(HasSubstr(" -n ")));
}

TEST_F(LaunchCommand, UserSettingsOverrideOpenMpiDefaults) {
  host.dialect = open_mpi;
  EXPECT_THAT(format_mpi_job("p", "a"),
              HasSubstr("--allow-run-as-root --bind-to none --oversubscribe --host a:1"));
  EXPECT_THAT(format_mpi_job("-mpirun,--map-by -mpirun,node:PE=2 p"), Not(HasSubstr("--bind-to")));
  EXPECT_THAT(format_mpi_job("-mpirun,-bind-to -mpirun,core p"),
              HasSubstr(" --bind-to core:overload-allowed"));
  host.variables = {{"OMPI_MCA_hwloc_base_binding_policy", "socket"}};
  EXPECT_THAT(format_mpi_job("p"), Not(HasSubstr("--bind-to")));
}

TEST_F(LaunchCommand, OpenMpiPmlIsSetOnlyForLocalJobsWithoutRdma) {
  host.dialect = open_mpi;
  const auto sets_pml = HasSubstr("OMPI_MCA_pml");
  EXPECT_THAT(format_mpi_job("p"), sets_pml);
  EXPECT_THAT(format_mpi_job("p", "a"), Not(sets_pml));
  EXPECT_THAT(format_mpi_job("-mpirun,-H -mpirun,a p"), Not(sets_pml));
  host.variables = {{"SLURM_JOB_ID", "1"}};
  EXPECT_THAT(format_mpi_job("p"), Not(sets_pml));
  host.variables = {};
  host.has_rdma_device = true;
  EXPECT_THAT(format_mpi_job("p"), Not(sets_pml));
}

TEST_F(LaunchCommand, OpenMpiForwardsVariablesByNameExceptThoseOfAHost) {
  host.dialect = open_mpi;
  host.variables = {{"A", "1"}, {"LPF_B", "2"}};
  EXPECT_THAT(format_mpi_job("p"), HasSubstr("--oversubscribe -x LPF_B wrapper"));
  host.variables = {{"A", "secret"}, {"HOSTNAME", "h"}, {"CUDA_VISIBLE_DEVICES", "1"}};
  EXPECT_THAT(format_mpi_job("p", "a"),
              HasSubstr("--oversubscribe -x A -x CUDA_VISIBLE_DEVICES --host"));
  EXPECT_THAT(format_mpi_job("p", "a"), Not(HasSubstr("secret")));
  host.variables["SLURM_JOB_ID"] = "1";
  EXPECT_THAT(format_mpi_job("p", "a"), HasSubstr("--oversubscribe -x A --host"));
  EXPECT_THAT(format_mpi_job("-mpirun,--mca -mpirun,mca_base_env_list -mpirun,B=1 p"),
              HasSubstr("--oversubscribe --mca mca_base_env_list 'A;B=1' "));
  host.variables["OMPI_MCA_mca_base_env_list"] = "B";
  EXPECT_THAT(format_mpi_job("p"),
              testing::AllOf(HasSubstr("_env_list=A;B'"), Not(HasSubstr(" -x "))));
}

TEST_F(LaunchCommand, TheUsersLauncherOptionsOverrideThePathAndTheDirectory) {
  host.dialect = open_mpi;
  host.variables = {{"PATH", "/mine"}};
  host.working_directory = "/here";
  EXPECT_THAT(format_mpi_job("p"), HasSubstr(" LPF_WORKING_DIRECTORY=/here PATH=/mine "));
  EXPECT_THAT(format_mpi_job("-mpirun,-x -mpirun,PATH=/other p"), Not(HasSubstr("/mine")));
  EXPECT_THAT(format_mpi_job("-mpirun,-wdir -mpirun,/other p"), Not(HasSubstr("/here")));
}

TEST_F(LaunchCommand, OpenMpiNeedsARemoteShellOnlyForOtherHosts) {
  host.dialect = open_mpi;
  host.has_remote_shell = false;
  EXPECT_THAT(format_mpi_job("p", "localhost"), HasSubstr("plm_rsh_agent"));
  EXPECT_THAT(format_mpi_job("p", "localhost,a"), Not(HasSubstr("plm_rsh_agent")));
}

TEST_F(LaunchCommand, TheNodeCountIsLimitedToTheProcessCount) {
  RunOptions run = parse_run_options(split_arguments("-n 1 -N 2 p"));
  run.engine = find_engine("hybrid");
  EXPECT_THAT(format_command(build_launch_command(run, host)), HasSubstr(" -n 1 wrapper "));
}

TEST_F(LaunchCommand, RejectsMoreArgumentsThanHydraSupports) {
  RunOptions run = make_mpi_options("p");
  run.program.resize(1000, "file");
  EXPECT_THAT(get_error_message([&] { return build_launch_command(run, host); }),
              HasSubstr("at most 900"));
}

TEST(Packing, EscapesAndRestoresLauncherArguments) {
  const Command job{{"a=b", ":", "", "--mca", "+", "run", "+:"},
                    {{"LPF_X", "y=z run"}, {"UNSET", {}}}};
  const Arguments packed = pack_rank_command(job);
  for (const char* argument : {":", "", "--mca"})
    EXPECT_THAT(packed, Not(testing::Contains(argument)));
  EXPECT_EQ(unpack_rank_command(packed).arguments, job.arguments);
  EXPECT_EQ(unpack_rank_command(packed).variables, job.variables);
  EXPECT_THROW((void)unpack_rank_command({"run"}), std::invalid_argument);
}

const Toolchain toolchain{"cc", "/p", {}, {"-lstdc++"}, {"-I/mpi"}, {"-lmpi"}};

CompileOptions parse_wrapper_options(std::string_view line) {
  return parse_compile_options(split_arguments(line));
}

std::string format_compilation(std::string_view line) {
  return format_arguments(build_compiler_command(parse_wrapper_options(line), toolchain),
                          Quoting::none);
}

TEST(Wrapper, PassesUnknownArgumentsThroughInOrder) {
  EXPECT_EQ(format_compilation("-c -s -e main -engine pthread -MD -MT x.o -h -link x.c"),
            "cc -c -s -e main -MD -MT x.o -h -link x.c -I/p/include -fPIC -I/mpi");
}

TEST(Wrapper, LinksOnlyWhenTheCompilerWould) {
  for (const char* line :
       {"-c x.c", "x.c -E", "-S x.c", "-MM x.c", "--version", "-v", "-o x", ""}) {
    EXPECT_THAT(format_compilation(line), Not(HasSubstr("-llpf"))) << line;
  }
  for (const char* line : {"x.c", "-MD x.c", "-x c -", "x.o -Xlinker -E", "-lmain", "-show"}) {
    EXPECT_THAT(format_compilation(line), HasSubstr("-llpf_start -llpf ")) << line;
  }
}

TEST(Wrapper, PrecompilesHeadersWithoutLinking) {
  for (const char* line : {"x.h", "x.hpp -o x.gch", "-x c-header x.c", "-xc++-header - -o x.gch",
                           "-iquote include x.h", "-x c -x none x.h"}) {
    EXPECT_THAT(format_compilation(line), Not(HasSubstr("-llpf"))) << line;
  }
  for (const char* line : {"x.h x.c", "-x c x.h", "-include x.h x.c", "-xc-header x -xnone x.o"}) {
    EXPECT_THAT(format_compilation(line), HasSubstr("-llpf ")) << line;
  }
}

TEST(Wrapper, RejectsStaticLinking) {
  for (const char* line : {"-static x.c", "x.o --static", "-static-pie x.c"}) {
    EXPECT_THAT(get_error_message([&] { return format_compilation(line); }),
                HasSubstr("static linking is unsupported"));
  }
  for (const char* line : {"-static -c x.c", "-static-libgcc x.c"}) {
    EXPECT_EQ(get_error_message([&] { return format_compilation(line); }), "no error");
  }
}

TEST(Wrapper, ASharedLibraryGetsNoStartUpCode) {
  for (const char* line : {"-shared x.o", "-link_lib_info"}) {
    EXPECT_THAT(format_compilation(line),
                testing::AllOf(HasSubstr(" -shared "), HasSubstr(" -llpf "), Not(HasSubstr("main")),
                               Not(HasSubstr("start"))));
  }
}

TEST(Wrapper, TheEngineChoosesTheStartUpCodeAndMpi) {
  EXPECT_THAT(format_compilation("x.o -engine pthread"),
              HasSubstr("-llpf_start_pthread -llpf -lstdc++"));
  EXPECT_THAT(format_compilation("x.o"), HasSubstr("--as-needed -lmpi -Wl,--pop-state"));
  EXPECT_THAT(get_error_message([] { return format_compilation("-engine x"); }),
              HasSubstr("unknown engine 'x'"));
  EXPECT_THAT(get_error_message([] { return format_compilation("x.c -engine"); }),
              HasSubstr("needs a value"));
}

TEST(Wrapper, PrintsOnRequest) {
  EXPECT_EQ(parse_wrapper_options("x.c").print_quoting, std::nullopt);
  EXPECT_EQ(parse_wrapper_options("x.c -show").print_quoting, Quoting::where_needed);
  EXPECT_EQ(parse_wrapper_options("-compile_info").print_quoting, Quoting::none);
  EXPECT_EQ(parse_wrapper_options("-link_exe_info=quoted").print_quoting, Quoting::always);
  EXPECT_THAT(get_error_message([] { return format_compilation("-show=loud"); }),
              HasSubstr("'loud'"));
}

TEST(SelfTestResult, QuotesTheErrorAndTheCommand) {
  const auto get_reason = [](const ExitStatus& status, const char* output) {
    const SelfTestResult result = evaluate_self_test(mpi_engine, {"lpfrun", "a b"}, status, output);
    EXPECT_FALSE(result.is_usable);
    return result.reason;
  };
  EXPECT_THAT(get_reason({.code = 1}, "noise\nlpf: no window\n"), HasSubstr("1: lpf: no window. "));
  EXPECT_THAT(get_reason({.code = 1}, "---\nNo\n  slots\n---\nmore"), HasSubstr(": No slots. "));
  EXPECT_THAT(get_reason({.code = 142, .termination_signal = SIGALRM}, ""), HasSubstr("timed out"));
  EXPECT_THAT(get_reason({.code = 1}, ""), HasSubstr("try: lpfrun 'a b'"));
}

}  // namespace
}  // namespace lpf::tools
