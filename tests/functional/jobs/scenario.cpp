// scenario NAME [ARGUMENT]...: runs one of the scenarios in the table below.
#include "scenario.hpp"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdint>
#include <iostream>
#include <map>

#include "support/files.hpp"

namespace lpf::test {
namespace {

char** arguments = nullptr;

// Not in main, which only process 0 of an MPI job runs.
[[gnu::constructor]] void set_up(int /*argc*/, char** argv) {
  arguments = argv + 1;
  const rlimit no_core_files{0, 0};
  setrlimit(RLIMIT_CORE, &no_core_files);
}

void print_costs(const TestProcess& self) {
  lpf_machine_t machine = LPF_INVALID_MACHINE;
  SUCCEED(lpf_probe(self.ctx, &machine));
  print_line("%.17g %.17g %.17g", machine.g(self.nprocs, 8, LPF_SYNC_DEFAULT),
             machine.g(self.nprocs, SIZE_MAX, LPF_SYNC_DEFAULT),
             machine.l(self.nprocs, 8, LPF_SYNC_DEFAULT));
}

void print_affinity(const TestProcess& self) {
  char host[256] = "";
  gethostname(host, sizeof host - 1);
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof cpus, &cpus);
  print_line("process %u is on %s, on CPU %d of %d", self.pid, host, sched_getcpu(),
             CPU_COUNT(&cpus));
}

void print_mpi_libraries(const TestProcess& /*self*/) {
  const bool found = read_file("/proc/self/maps").find("/libmpi") != std::string::npos;
  print_line("MPI is %s", found ? "loaded" : "absent");
}

void sync_repeatedly(const TestProcess& self) {
  for (std::size_t i = 0; i < get_integer_argument(1); ++i) self.sync();
  if (self.pid == 0) print_line("%u processes synced", self.nprocs);
}

/// Prints the bytes that the first host's interface has received, after an exchange.
lpf_err_t exchange_and_count_traffic() {
  const lpf_err_t result = lpf_exec(LPF_ROOT, LPF_MAX_P, run_exchange_and_print, LPF_NO_ARGS);
  const std::string table = read_file("/proc/net/dev");
  print_line("received %llu", std::stoull(table.substr(table.find("eth0:") + 5)));
  return result;
}

lpf_err_t exchange_and_exit_main_thread() {
  SUCCEED(lpf_exec(LPF_ROOT, LPF_MAX_P, run_exchange_and_print, LPF_NO_ARGS));
  pthread_exit(nullptr);
}

lpf_err_t echo_input() {
  for (int i = 1; arguments[i] != nullptr; ++i) print_line("[%s]", arguments[i]);
  for (std::string line; std::getline(std::cin, line);) print_line("<%s>", line.c_str());
  return LPF_SUCCESS;
}

}  // namespace

std::string_view get_argument(int index) { return arguments[index]; }
std::size_t get_integer_argument(int index) { return std::stoull(arguments[index]); }

}  // namespace lpf::test

int job_main(int /*argc*/, char** /*argv*/) {
  using namespace lpf::test;
  const std::map<std::string_view, lpf_err_t (*)()> scenarios{
      {"children", exec_section<start_children>},
      {"costs", exec_section<print_costs>},
      {"cycle", measure_leaks},
      {"echo", echo_input},
      {"huge", exec_section<transfer_over_4_gib>},
      {"leave", exec_section<terminate_one_process>},
      {"libraries", exec_section<print_mpi_libraries>},
      {"misuse", exec_section<post_invalid_message>},
      {"affinity", exec_section<print_affinity>},
      {"allocate", exec_section<allocate_until_failure>},
      {"transfer_allocated", exec_section<transfer_without_cma>},
      {"resize", exec_section<resize_randomly>},
      {"exit_main_thread", exchange_and_exit_main_thread},
      {"spin", exec_section<sync_forever>},
      {"stack", exec_section<use_stack>},
      {"exhaust_memory", exec_section<exhaust_memory>},
      {"sync", exec_section<sync_repeatedly>},
      {"traffic", exchange_and_count_traffic},
      {"wait", exec_section<measure_wait_cpu_time>},
  };
  return scenarios.at(get_argument(0))() == LPF_SUCCESS ? 0 : section_failed;
}
