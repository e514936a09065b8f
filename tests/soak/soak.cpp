// Runs the random programs of tests/api on random set-ups, hosts and process counts,
// while their processes are delayed, stopped and killed.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <csignal>
#include <random>
#include <sstream>
#include <thread>

#include "support/process.hpp"
#include "support/setup.hpp"
#include "support/topology.hpp"
#include "tools/common/options.hpp"
#include "tools/common/tool.hpp"

namespace lpf::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr const char* usage = R"(Usage: lpf-soak [OPTION]...
  --minutes M     how long to start new jobs (default 30)
  --jobs N        stop after N jobs
  --seed N        of the first job; the next has N + 1 (default: random)
  --setups A,B    (default: {}; with --hosts: {})
  --processes N   maximum process count of a job on one host (default 9)
  --hosts N       run each job on 2 to N simulated hosts, most with small socket buffers
Without an RDMA device, ibverbs runs on the mock. `--seed N --jobs 1` repeats one job.
)";

struct Options {
  double minutes = 30;
  unsigned job_count = ~0U;
  unsigned seed = std::random_device()() / 2;
  Strings setups;
  unsigned max_processes = 9;
  /// 0 for this host alone.
  unsigned max_hosts = 0;
};

constexpr const char* with_hosts = LPF_SOURCE_DIR "/tests/support/with-hosts";

enum Fault { none, delay, suspension, termination, fault_count };
constexpr std::array fault_names{"no fault", "delayed", "stopped", "killed"};

/// The descendants of `ancestor` that run the tests.
std::vector<pid_t> find_rank_pids(pid_t ancestor) {
  std::vector<pid_t> found;
  const std::filesystem::path directory = fmt::format("/proc/{}", ancestor);
  std::error_code error;
  if (std::filesystem::read_symlink(directory / "exe", error).filename() == "api_tests")
    return {ancestor};
  std::istringstream children(read_file(directory / "task" / directory.filename() / "children"));
  for (pid_t child = 0; children >> child;)
    std::ranges::copy(find_rank_pids(child), back_inserter(found));
  return found;
}

class Job {
 public:
  Job(const Options& options, unsigned seed)
      : random_(seed),
        setup(options.setups[draw_below(options.setups.size())]),
        fault(static_cast<Fault>(draw_below(fault_count))) {
    constexpr std::array loads{std::pair("FewMessages", 40), std::pair("Thousands*", 10),
                               std::pair("LargeMessages", 8), std::pair("Megabytes*", 3),
                               std::pair("ConcurrentPlans", 6)};
    const auto [load, cases] = loads[draw_below(loads.size())];
    const bool is_on_hosts = options.max_hosts > 0;
    is_on_hosts ? launch_on_hosts(options.max_hosts) : launch_locally(options.max_processes);
    // Its rendezvous messages come before all pairs are connected, which a random program's rarely
    // do.
    const bool runs_uneven_puts = is_on_hosts && fault == none;
    command_.argv = command_.argv +
                    (runs_uneven_puts
                         ? Strings{get_build_directory() / "tests/progress/uneven_puts"}
                         : Strings{get_build_directory() / "tests/api/api_tests", "--gtest_brief=1",
                                   fmt::format("--gtest_filter=RandomPrograms.With{}", load)});
    const int case_count = is_on_hosts ? (cases + 3) / 4 : cases;
    // A job that is to be killed must not end first.
    command_.env["RC_PARAMS"] = fmt::format("seed={} max_success={} noshrink=1", seed,
                                            fault == termination ? 1'000'000 : case_count);
    command_.env["LPF_EXCHANGE_RADIX"] = std::to_string(std::array{0, 0, 2, 3}[draw_below(4)]);
    if (fault == delay || (is_on_hosts && draw_below(2) == 0))
      command_.env["LPF_TEST_INJECT_DELAYS"] = "1";
    command_.timeout = is_on_hosts ? 60s : 300s;
  }

  /// Returns whether the job ended as expected. If not, prints its environment and result.
  bool run() {
    Process process(command_);
    if (fault == suspension) stop_and_continue(process.pid());
    const auto kill_time =
        fault == termination ? kill_random_rank(process.pid()) : Clock::time_point();
    const CommandResult result = process.wait();
    const bool has_wrong_data = result.out.find(", superstep ") != std::string::npos;
    // A job that had failed by itself would name another cause. A peer that has lost its connection
    // may end the job before the signal has been reported.
    constexpr std::array kill_messages{"died of signal 9",
                                       "Connection reset by peer",    // Open MPI
                                       "Endpoint timeout",            // MPICH on UCX
                                       "Destination is unreachable",  // The same, in MPI_Init
                                       "transport retry counter exceeded"};
    const bool reports_kill = std::ranges::any_of(kill_messages, [&](const char* message) {
      return result.err.find(message) != std::string::npos;
    });
    const bool failed_from_kill =
        result.status > 0 && Clock::now() < kill_time + 10s && reports_kill;
    const bool passed = result.status == 0 && result.err.find("LPF:") == std::string::npos;
    const bool as_expected = !has_wrong_data && (fault == termination ? failed_from_kill : passed);
    // Open MPI 4's daemon hangs if a rank dies during its PMIx handshake, in any MPI program.
    const bool has_hung_daemon = fault == termination &&
                                 result.err.find("PMIX ERROR: UNREACHABLE") != std::string::npos &&
                                 result.err.find("left running: orted\n") != std::string::npos;
    const bool has_leaked_processes =
        !result.leaked_processes.empty() ||
        (result.err.find("left running:") != std::string::npos && !has_hung_daemon);
    if (as_expected && !has_leaked_processes) return true;
    std::ostringstream report;
    for (const auto& [name, value] : command_.env) report << name << "='" << value << "' ";
    report << result;
    fmt::print("{}\n", report.str());
    return false;
  }

 private:
  void launch_locally(unsigned max_processes) {
    if (setup == "ibverbs" && !has_rdma_device()) {
      command_.argv = {get_build_directory() / "tests/ibverbs/with-mock"};
      command_.env["VERBS_MOCK"] = fmt::format("mock0,max_queue_depth={}", 16 << draw_below(6));
    }
    command_.argv = command_.argv + Strings{get_build_directory() / "tests/setups" / setup,
                                            std::to_string(1 + draw_below(max_processes))};
  }

  void launch_on_hosts(unsigned max_hosts) {
    const std::size_t host_count = 2 + draw_below(max_hosts - 1);
    const std::size_t ranks_per_host = draw_below(4) == 0 ? 1 : 2;
    const Strings name_parts = tools::split(setup, "-");
    Strings hosts;
    for (std::size_t host = 1; host <= host_count; ++host)
      hosts.push_back(fmt::format("host{}:{}", host, ranks_per_host));

    Strings& argv = command_.argv = {with_hosts};
    if (draw_below(4) != 0)
      argv = argv + Strings{"--socket-buffer", std::to_string(16384 << draw_below(3))};
    argv = argv + Strings{std::to_string(host_count),
                          get_tool_path("lpfrun"),
                          "-engine",
                          name_parts.front(),
                          "-hosts",
                          fmt::format("{}", fmt::join(hosts, ","))};
    if (name_parts.front() == "hybrid") {
      // From one thread in each rank to two and a half, on average.
      const std::size_t rank_count = host_count * ranks_per_host;
      argv =
          argv +
          Strings{"-n",           std::to_string(rank_count + draw_below(rank_count * 3 / 2 + 1)),
                  "-N",           std::to_string(host_count),
                  "-process-per", std::to_string(ranks_per_host),
                  "-network",     name_parts.back()};
    } else {
      argv = argv + Strings{"-n", std::to_string(host_count * ranks_per_host)};
      if (name_parts.size() > 1) argv = argv + Strings{"env", "FI_PROVIDER=" + name_parts.back()};
    }
  }

  std::size_t draw_below(std::size_t bound) { return random_() % bound; }
  void sleep_randomly(std::size_t max_ms) {
    std::this_thread::sleep_for(draw_below(1000 * max_ms) * 1us);
  }

  /// Returns 0 if no rank appears within `timeout`.
  pid_t wait_for_random_rank(pid_t launcher, Clock::duration timeout) {
    for (const auto end = Clock::now() + timeout; Clock::now() < end;
         std::this_thread::sleep_for(5ms)) {
      if (const auto ranks = find_rank_pids(launcher); !ranks.empty())
        return ranks[draw_below(ranks.size())];
    }
    return 0;
  }

  void stop_and_continue(pid_t launcher) {
    for (pid_t rank = wait_for_random_rank(launcher, 60s); rank != 0;
         rank = wait_for_random_rank(launcher, 20ms)) {
      kill(rank, SIGSTOP);
      sleep_randomly(draw_below(10) == 0 ? 500 : 30);
      kill(rank, SIGCONT);
      sleep_randomly(200);
      if (++stop_count_ == 50) return;
    }
  }

  /// Returns the time of the kill, or the epoch if the job had ended.
  Clock::time_point kill_random_rank(pid_t launcher) {
    wait_for_random_rank(launcher, 60s);
    sleep_randomly(1500);
    const pid_t rank = wait_for_random_rank(launcher, 1s);
    return rank != 0 && kill(rank, SIGKILL) == 0 ? Clock::now() : Clock::time_point();
  }

  std::mt19937 random_;
  Command command_;
  unsigned stop_count_ = 0;

 public:
  const std::string setup;
  const Fault fault;
};

int run_soak(const Strings& arguments) {
  using tools::ValueSyntax;
  using Text = const std::string&;
  Options options;
  bool show_help = false;
  const Strings positional = tools::parse_options(
      arguments,
      {{"minutes", ValueSyntax::required,
        [&](Text text) { options.minutes = tools::parse_number_in_range(text, 0.0, 1e5); }},
       {"jobs", ValueSyntax::required,
        [&](Text text) { options.job_count = tools::parse_number_in_range(text, 1U, ~0U); }},
       {"seed", ValueSyntax::required,
        [&](Text text) { options.seed = tools::parse_number_in_range(text, 0U, ~0U); }},
       {"setups", ValueSyntax::required,
        [&](Text text) { options.setups = tools::split(text, ","); }},
       {"processes", ValueSyntax::required,
        [&](Text text) { options.max_processes = tools::parse_number_in_range(text, 1U, 256U); }},
       {"hosts", ValueSyntax::required,
        [&](Text text) { options.max_hosts = tools::parse_number_in_range(text, 2U, 9U); }},
       {"help", ValueSyntax::none, [&](Text) { show_help = true; }}},
      tools::UnknownArgumentPolicy::end_options);
  if (show_help || !positional.empty()) {
    fmt::print(usage, LPF_SETUPS, LPF_HOST_SETUPS);
    return show_help ? 0 : 1;
  }
  const Strings known_setups =
      tools::split(options.max_hosts > 0 ? LPF_HOST_SETUPS : LPF_SETUPS, ",");
  if (options.setups.empty()) options.setups = known_setups;
  for (const std::string& setup : options.setups) tools::require_one_of(setup, known_setups);
  if (options.max_hosts > 0) {
    const CommandResult probe = run_command({{with_hosts, "2", "true"}});
    if (probe.status != 0) return fmt::print("{}", probe.err), probe.status;
  }

  std::map<std::string, std::array<unsigned, fault_count>> counts;
  unsigned failure_count = 0;
  const auto end = Clock::now() + options.minutes * 1min;
  for (unsigned index = 0; index < options.job_count && (index == 0 || Clock::now() < end);
       ++index) {
    const unsigned seed = options.seed + index;
    Job job(options, seed);
    ++counts[job.setup][job.fault];
    if (job.run()) continue;
    fmt::print("FAILED: seed {}, {}, {}\n", seed, job.setup, fault_names[job.fault]);
    std::fflush(stdout);
    ++failure_count;
  }
  fmt::print("{:<16}{:>12}\n", "jobs", fmt::join(fault_names, ""));
  for (const auto& [setup, row] : counts) fmt::print("{:<16}{:>12}\n", setup, fmt::join(row, ""));
  fmt::print("{} failed; the first seed was {}\n", failure_count, options.seed);
  return failure_count == 0 ? 0 : 1;
}

}  // namespace
}  // namespace lpf::test

int main(int argc, char** argv) { return lpf::tools::run_tool(argc, argv, lpf::test::run_soak); }
