// lpf-check-ranks FAILED_STEPS OPTION...: the rest of lpfinfo --check under a launcher. MPI starts
// only once per rank, so all engines run in this one job, each as a group on MPI_COMM_WORLD.

#include <lpf/mpi.h>
#include <mpi.h>

#include <condition_variable>
#include <span>
#include <thread>

#include "runtime/start.h"
#include "support/settings.hpp"
#include "support/sockets.hpp"
#include "tools/common/tool.hpp"
#include "tools/lpfinfo/check_steps.hpp"
#include "tools/lpfinfo/host_properties.hpp"
#include "tools/lpfinfo/sections.hpp"

namespace lpf::tools {
namespace {

/// Unless it is destroyed within `timeout`, prints `message` and exits, which ends the job.
std::jthread start_watchdog(unsigned timeout, bool is_root, const std::string& message) {
  // The other ranks act only if rank 0 cannot.
  const std::chrono::seconds duration(is_root ? timeout : timeout + 10);
  return std::jthread([=](const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    if (std::condition_variable_any().wait_for(lock, stop, duration,
                                               [&] { return stop.stop_requested(); })) {
      return;
    }
    fmt::print("  FAILED: timed out after {} s on {}{}\n", timeout, get_host_name(), message);
    std::fflush(stdout);
    std::_Exit(EXIT_FAILURE);
  });
}

bool is_true_on_any_rank(bool condition) {
  int value = condition ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
  return value != 0;
}

bool run_step(const CheckStep& step, bool is_root) {
  if (step.requires_rdma_port &&
      !is_true_on_any_rank(read_host_properties().at(rdma_ports_property) != empty_property)) {
    if (is_root) fmt::print(no_rdma_port_line);
    return true;
  }
  // A group takes the engine that the executable is said to be linked with.
  const lpf_executable executable{step.engine->name.data(), 0, nullptr, 0, nullptr};
  lpf_start_job(&executable);
  set_last_error("");
  lpf_init_t group = nullptr;
  if (is_true_on_any_rank(lpf_mpi_initialize_with_mpicomm(MPI_COMM_WORLD, &group) != LPF_SUCCESS))
    return false;
  bool has_passed = !is_root;
  const lpf_args_t args{nullptr, 0, &has_passed, sizeof has_passed, nullptr, 0};
  const lpf_err_t result = lpf_hook(group, find_section(step.section), args);
  std::fflush(stdout);
  const bool is_closed = lpf_mpi_finalize(group) == LPF_SUCCESS;
  return !is_true_on_any_rank(result != LPF_SUCCESS || !has_passed || !is_closed);
}

std::string format_remaining_engines(std::span<const CheckStep> steps) {
  std::string names;
  for (const CheckStep& step : steps) {
    if (step.engine != steps.front().engine)
      names += fmt::format("{}{}", names.empty() ? "" : ",", step.engine->name);
  }
  return names.empty() ? "" : ". To check the remaining engines, add --engine=" + names;
}

void print_mpi_version() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  fmt::print("  {}\n", split(version.data(), "\n").at(0));
}

int check_ranks(const Arguments& arguments) {
  if (arguments.empty()) raise_error("only lpfinfo starts lpf-check-ranks");
  Arguments failed_steps = split(arguments[0], " ");
  const InfoOptions info = parse_info_options({arguments.begin() + 1, arguments.end()});
  std::vector<CheckStep> steps = list_check_steps(info);
  std::erase_if(steps, [](const CheckStep& step) { return !step.engine->uses_mpi; });
  for (const char* name : {env::engine, env::auto_initialize}) unsetenv(name);
  const bool is_root = read_launcher_info().value_or(LauncherInfo{}).rank == 0;
  const auto print_heading = [&](const std::string& heading) {
    if (is_root) fmt::print("{}:\n", heading);
    std::fflush(stdout);
  };

  print_heading("MPI");
  if (is_root) print_mpi_version();
  std::jthread watchdog = start_watchdog(info.timeout, is_root, ", in MPI_Init");
  int level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
  for (auto step = steps.begin(); step != steps.end(); ++step) {
    watchdog = start_watchdog(info.timeout, is_root, format_remaining_engines({step, steps.end()}));
    print_heading(step->heading);
    if (run_step(*step, is_root)) continue;
    failed_steps.push_back(step->heading);
    if (is_root)
      fmt::print("  FAILED: {}\n", *lpf_last_error() != 0 ? lpf_last_error() : "see above");
  }
  watchdog = start_watchdog(info.timeout, is_root, ", in MPI_Finalize");
  MPI_Finalize();
  return is_root ? print_check_summary(failed_steps) : EXIT_SUCCESS;
}

}  // namespace
}  // namespace lpf::tools

int main(int argc, char** argv) {
  return lpf::tools::run_tool(argc, argv, lpf::tools::check_ranks);
}
