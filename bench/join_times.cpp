// lpf-join-times PORT: how long 8 and 64 processes of this host take to join over TCP.

#include <lpf/tcp.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <vector>

#include "driver/target.hpp"
#include "measure.hpp"

namespace {

long count_fds_and_threads() {
  const auto count_entries = [](const char* path) {
    return std::distance(std::filesystem::directory_iterator(path), {});
  };
  return count_entries("/proc/self/fd") + count_entries("/proc/self/task");
}

struct Result {
  double seconds;
  long leak_count;
};

/// The first round loads the libraries and synchronises the processes, and is not timed.
Result time_joins(const char* port, lpf_pid_t pid, lpf_pid_t nprocs) {
  const long initial_count = count_fds_and_threads();
  std::vector<double> times;
  for (int round = 0; round < 6; ++round) {
    lpf_init_t init = LPF_INIT_NONE;
    const double seconds = bench::measure_seconds([&] {
      if (lpf_tcp_initialize("localhost", port, 120'000, pid, nprocs, &init) != LPF_SUCCESS)
        _exit(1);
    });
    if (round > 0) times.push_back(seconds);
    lpf_tcp_finalize(init);
  }
  return {bench::compute_median(times), count_fds_and_threads() - initial_count};
}

Result measure_group(const char* port, lpf_pid_t nprocs) {
  for (lpf_pid_t pid = 1; pid < nprocs; ++pid) {
    if (fork() == 0) _exit(time_joins(port, pid, nprocs).leak_count != 0 ? 1 : 0);
  }
  Result result = time_joins(port, 0, nprocs);
  for (int status = 0; wait(&status) > 0;) result.leak_count += status != 0 ? 1 : 0;
  return result;
}

}  // namespace

int main(int argc, char** argv) {
  const char* port = argc > 1 ? argv[1] : "7700";
  const Result small = measure_group(port, 8);
  const Result large = measure_group(port, 64);
  fmt::print("Joining 8 processes takes {:.3f} s, and 64 take {:.3f} s\n", small.seconds,
             large.seconds);
  bench::print_result("time for 8x the processes", large.seconds / small.seconds,
                      bench::at_most(12));
  bench::print_result("descriptors and threads gained",
                      static_cast<double>(small.leak_count + large.leak_count), bench::at_most(0));
}
