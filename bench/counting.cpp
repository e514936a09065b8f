// Counting syncs and locks against MPI, between processes 0 and 1. Both libraries take turns in one
// job, so that they see the same core-to-core latency.
//
// Arguments: the number of samples, and the seconds of one. Prints "time KIND SIZE LPF MPI" for
// each sample, in seconds.

#include <lpf/mpi.h>
#include <mpi.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "counting_kinds.hpp"
#include "measure.hpp"

extern "C" const int LPF_MPI_AUTO_INITIALIZE = 0;

namespace bench {
namespace {

using Word = std::uint64_t;

constexpr std::size_t max_size = std::size_t{16} << 20;

struct Sampling {
  long sample_count;
  double sample_seconds;
};

void check(lpf_err_t result) {
  if (result != LPF_SUCCESS) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
}

/// The ping-pongs send back what they have received, with the last word incremented. The locks
/// increment a word of process 1. So every kind has one value to check.
class Benchmark {
 public:
  Benchmark(lpf_t ctx, lpf_pid_t pid) : ctx_(ctx), pid_(pid), words_(max_size / sizeof(Word)) {
    check(lpf_resize_memory_register(ctx, 2));
    check(lpf_resize_message_queue(ctx, 2));
    check(lpf_register_global(ctx, words_.data(), max_size, &slot_));
    check(lpf_register_global(ctx, &lock_word_, sizeof lock_word_, &lock_slot_));
    check(lpf_sync(ctx, LPF_SYNC_DEFAULT));
    MPI_Win_create(words_.data(), sizeof(Word), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window_);
  }
  Benchmark(const Benchmark&) = delete;
  Benchmark& operator=(const Benchmark&) = delete;
  ~Benchmark() { MPI_Win_free(&window_); }

  /// Collective. The seconds per message, or per critical section, at process 0.
  double measure(CountingKind kind, bool is_lpf, std::size_t size, std::size_t repeat_count) {
    Word& last_word = words_[size / sizeof(Word) - 1];
    last_word = 0;
    check(lpf_get_rcvd_msg_count_per_slot(ctx_, &received_count_, slot_));
    run_barrier(is_lpf);
    const bool is_lock = kind == CountingKind::lock;
    double seconds = 0;
    if (pid_ < (is_lock ? 1U : 2U)) {
      seconds = measure_seconds([&] { run_round(kind, is_lpf, size, last_word); }, repeat_count);
    }
    run_barrier(is_lpf);
    const std::size_t step_count = is_lock ? repeat_count : 2 * repeat_count;
    if (pid_ == (is_lock ? 1 : 0) && last_word != step_count) {
      std::fprintf(stderr, "wrong data after messages of %zu bytes\n", size);
      MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    }
    return seconds / static_cast<double>(step_count);
  }

 private:
  void run_barrier(bool is_lpf) const {
    is_lpf ? check(lpf_sync(ctx_, LPF_SYNC_DEFAULT))
           : static_cast<void>(MPI_Barrier(MPI_COMM_WORLD));
  }

  void run_round(CountingKind kind, bool is_lpf, std::size_t size, Word& last_word) {
    if (kind == CountingKind::lock) return is_lpf ? increment_with_lpf() : increment_with_mpi();
    const int peer = 1 - static_cast<int>(pid_);
    const int count = static_cast<int>(size);
    for (const lpf_pid_t sender : {0, 1}) {
      if (pid_ == sender) {
        ++last_word;
        if (!is_lpf) {
          MPI_Send(words_.data(), count, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
          continue;
        }
        check(lpf_put(ctx_, slot_, 0, peer, slot_, 0, size, LPF_MSG_DEFAULT));
        if (kind == CountingKind::memory_polling) check(lpf_sync_per_slot(ctx_, 0, slot_));
      } else if (!is_lpf) {
        MPI_Recv(words_.data(), count, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      } else if (kind == CountingKind::ping_pong) {
        check(lpf_counting_sync_per_slot(ctx_, LPF_SYNC_DEFAULT, slot_, 0, ++received_count_));
      } else {
        // Process 0 waits for an even value, and process 1 for an odd one.
        while (std::atomic_ref(last_word).load() % 2 != pid_) {
        }
      }
    }
  }

  void increment_with_lpf() {
    check(lpf_lock_slot(ctx_, lock_slot_, 0, 1, lock_slot_, 0, sizeof(Word), LPF_MSG_DEFAULT));
    check(lpf_get(ctx_, 1, slot_, 0, slot_, 0, sizeof(Word), LPF_MSG_DEFAULT));
    check(lpf_sync_per_slot(ctx_, LPF_SYNC_DEFAULT, slot_));
    ++words_[0];
    check(lpf_put(ctx_, slot_, 0, 1, slot_, 0, sizeof(Word), LPF_MSG_DEFAULT));
    check(lpf_unlock_slot(ctx_, lock_slot_, 0, 1, lock_slot_, 0, sizeof(Word), LPF_MSG_DEFAULT));
  }

  void increment_with_mpi() {
    Word word = 0;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window_);
    MPI_Get(&word, 1, MPI_UINT64_T, 1, 0, 1, MPI_UINT64_T, window_);
    MPI_Win_flush(1, window_);
    ++word;
    MPI_Put(&word, 1, MPI_UINT64_T, 1, 0, 1, MPI_UINT64_T, window_);
    MPI_Win_unlock(1, window_);
  }

  const lpf_t ctx_;
  const lpf_pid_t pid_;
  std::vector<Word> words_;
  Word lock_word_ = 0;
  lpf_memslot_t slot_ = LPF_INVALID_MEMSLOT;
  lpf_memslot_t lock_slot_ = LPF_INVALID_MEMSLOT;
  std::size_t received_count_ = 0;
  MPI_Win window_ = MPI_WIN_NULL;
};

void run_benchmark(lpf_t ctx, lpf_pid_t pid, lpf_pid_t /*nprocs*/, lpf_args_t args) {
  const auto [sample_count, sample_seconds] = *static_cast<const Sampling*>(args.input);
  Benchmark benchmark(ctx, pid);
  const auto sample = [&, seconds = sample_seconds](CountingKind kind, bool is_lpf,
                                                    std::size_t size) {
    double estimate = benchmark.measure(kind, is_lpf, size, size < 65536 ? 50 : 2);
    MPI_Bcast(&estimate, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return benchmark.measure(kind, is_lpf, size,
                             static_cast<std::size_t>(seconds / estimate / 2) + 1);
  };
  std::vector<std::pair<CountingKind, std::size_t>> cases{
      {CountingKind::lock, sizeof(Word)}, {CountingKind::memory_polling, sizeof(Word)}};
  for (std::size_t size = sizeof(Word); size <= max_size; size *= 2)
    cases.emplace_back(CountingKind::ping_pong, size);
  for (const auto& [kind, size] : cases) {
    for (long index = 0; index < sample_count; ++index) {
      const double lpf_seconds = sample(kind, true, size);
      const double mpi_seconds = sample(kind, false, size);
      if (pid == 0)
        std::printf("time %d %zu %g %g\n", static_cast<int>(kind), size, lpf_seconds, mpi_seconds);
    }
  }
}

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  if (argc != 3) return EXIT_FAILURE;
  const bench::Sampling sampling{std::strtol(argv[1], nullptr, 10), std::strtod(argv[2], nullptr)};
  MPI_Init(&argc, &argv);
  lpf_init_t init = LPF_INIT_NONE;
  bench::check(lpf_mpi_initialize_with_mpicomm(MPI_COMM_WORLD, &init));
  bench::check(
      lpf_hook(init, bench::run_benchmark, {&sampling, sizeof sampling, nullptr, 0, nullptr, 0}));
  bench::check(lpf_mpi_finalize(init));
  MPI_Finalize();
}
