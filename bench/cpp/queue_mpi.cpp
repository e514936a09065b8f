// lpfrun -engine ENGINE lpf-queue-mpi: MPI_Alltoall plus MPI_Alltoallv against lpf::Queue, in one
// job. The MPI side knows a bound on its counts, and so packs in one pass and never allocates.

#include <lpf/mpi.h>

#include <numeric>

#include "comparison.hpp"
#include "queue_step.hpp"

const int LPF_MPI_AUTO_INITIALIZE = 0;

namespace bench {
namespace {

/// The target is for small messages: at most this many values per process.
constexpr std::size_t max_small_count = 128;

class MpiExchange {
 public:
  MpiExchange(lpf_pid_t nprocs, std::size_t capacity)
      : send_(nprocs * capacity),
        receive_(send_.size()),
        cursors_(nprocs),
        send_counts_(nprocs),
        send_offsets_(nprocs),
        receive_counts_(nprocs),
        receive_offsets_(nprocs) {
    for (lpf_pid_t pid = 0; pid < nprocs; ++pid)
      send_offsets_[pid] = static_cast<int>(pid * capacity);
  }

  std::uint64_t run_step(const std::vector<lpf_pid_t>& targets) {
    for (std::size_t pid = 0; pid < cursors_.size(); ++pid)
      cursors_[pid] = &send_[send_offsets_[pid]];
    std::uint64_t next_value = 0;
    for (const lpf_pid_t target : targets) *cursors_[target]++ = next_value++;
    for (std::size_t pid = 0; pid < cursors_.size(); ++pid)
      send_counts_[pid] = static_cast<int>(cursors_[pid] - &send_[send_offsets_[pid]]);
    MPI_Alltoall(send_counts_.data(), 1, MPI_INT, receive_counts_.data(), 1, MPI_INT,
                 MPI_COMM_WORLD);
    std::exclusive_scan(receive_counts_.begin(), receive_counts_.end(), receive_offsets_.begin(),
                        0);
    MPI_Alltoallv(send_.data(), send_counts_.data(), send_offsets_.data(), MPI_UINT64_T,
                  receive_.data(), receive_counts_.data(), receive_offsets_.data(), MPI_UINT64_T,
                  MPI_COMM_WORLD);
    const int count = receive_offsets_.back() + receive_counts_.back();
    return std::accumulate(receive_.begin(), receive_.begin() + count, std::uint64_t{0});
  }

 private:
  std::vector<std::uint64_t> send_, receive_;
  std::vector<std::uint64_t*> cursors_;
  std::vector<int> send_counts_, send_offsets_, receive_counts_, receive_offsets_;
};

void compare_with_mpi(lpf_t ctx, lpf_pid_t pid, lpf_pid_t nprocs, lpf_args_t /*args*/) {
  const lpf::Section self(ctx, pid, nprocs);
  if (pid == 0) fmt::print("MPI_Alltoall + MPI_Alltoallv / lpf::Queue, {} processes\n", nprocs);
  for (const std::size_t count : queue_value_counts) {
    const std::vector<lpf_pid_t> targets = generate_targets(self, count);
    MpiExchange exchange(nprocs, count);
    auto queue = self.create_queue<std::uint64_t>();
    const std::string name = fmt::format("{} values", count);
    const Comparison comparison = compare_steps(
        self, name, [&] { return exchange.run_step(targets); },
        [&] { return run_queue_step(self, queue, targets); });
    if (pid == 0) print_comparison(name, comparison, at_least(2), count <= max_small_count);
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  lpf_init_t init = LPF_INIT_NONE;
  lpf_err_t result = lpf_mpi_initialize_with_mpicomm(MPI_COMM_WORLD, &init);
  if (result == LPF_SUCCESS) {
    result = lpf_hook(init, bench::compare_with_mpi, LPF_NO_ARGS);
    lpf_mpi_finalize(init);
  }
  MPI_Finalize();
  return result == LPF_SUCCESS ? 0 : 1;
}
