// lpfrun ... lpf-cpp-ratios: the queue, collectives and strided messages of lpf.hpp against
// handwritten.c, on 8-byte elements.

#include <numeric>
#include <span>

#include "comparison.hpp"
#include "handwritten.h"
#include "queue_step.hpp"

namespace bench {
namespace {

using Word = std::uint64_t;

/// In elements: of a range, or of a block of it.
constexpr std::size_t element_counts[] = {1, 16, 1024, 131'072};
constexpr std::size_t max_count = 1'048'576;

class Benchmark {
 public:
  explicit Benchmark(const lpf::Section& self)
      : self_(self),
        send_((max_count + 1) * self.nprocs()),
        receive_(send_.size()),
        cursors_(self.nprocs()),
        send_slot_(self.share(send_)),
        receive_slot_(self.share(receive_)),
        scratch_(self.allocate<Word>(send_.size())),
        work_{self.context(),
              self.pid(),
              self.nprocs(),
              {send_.data(), send_slot_.handle()},
              {receive_.data(), receive_slot_.handle()},
              {scratch_.data(), scratch_.handle()},
              cursors_.data()} {
    self.sync();
  }

  void compare_queue() {
    for (const std::size_t count : queue_value_counts) {
      const std::vector<lpf_pid_t> targets = generate_targets(self_, count);
      auto queue = self_.create_queue<Word>();
      compare(
          "queue", count, [&] { return run_queue_step(self_, queue, targets); },
          [&] { return exchange_values(&work_, targets.data(), count); });
    }
  }

  void compare_scans() {
    for (const bool is_exclusive : {false, true}) {
      const std::string name = is_exclusive ? "exclusive_scan" : "scan";
      compare_in_place(
          name, 1,
          [&] {
            send_[0] = is_exclusive ? self_.exclusive_scan(send_[0], 0, std::plus())
                                    : self_.scan(send_[0], std::plus());
          },
          [&] { compute_prefix_sums(&work_, 1, is_exclusive); });
      for (const std::size_t block_size : element_counts) {
        std::span range(send_.data(), block_size * self_.nprocs());
        compare_in_place(
            name + "_elements", range.size(),
            [&] {
              is_exclusive ? self_.exclusive_scan_elements(range, 0, std::plus())
                           : self_.scan_elements(range, std::plus());
            },
            [&] { compute_prefix_sums(&work_, range.size(), is_exclusive); });
      }
    }
  }

  void compare_alltoalls() {
    const lpf_coll_t coll = create_coll(self_.nprocs());
    for (const std::size_t block_size : element_counts) {
      const std::span send(send_.data(), block_size * self_.nprocs());
      std::span receive(receive_.data(), send.size());
      compare_copies(
          "alltoall", send.size(), [&] { self_.alltoall(send, receive); },
          [&] { exchange_blocks(&work_, coll, block_size); });
    }
    lpf_collectives_destroy(coll);
    for (const std::size_t block_size : element_counts) {
      std::vector<std::size_t> counts(self_.nprocs());
      std::iota(counts.begin(), counts.end(), block_size);
      const std::span send(send_.data(), std::reduce(counts.begin(), counts.end()));
      std::vector<Word> receive;
      compare(
          "alltoallv", send.size(),
          [&] { return self_.alltoallv(send, counts, receive), receive.front() + receive.back(); },
          [&] {
            const std::size_t count = exchange_uneven_blocks(&work_, counts.data());
            return receive_[0] + receive_[count - 1];
          });
    }
  }

  void compare_strided_messages() {
    constexpr std::size_t stride = 5;
    const lpf_pid_t next = (self_.pid() + 1) % self_.nprocs();
    for (const std::size_t count : element_counts) {
      compare_copies(
          "put_strided", count,
          [&] {
            self_.put_strided(send_slot_, {0, stride}, next, receive_slot_, {0, 1}, count);
            self_.sync();
          },
          [&] { put_column(&work_, count, stride); });
      compare_copies(
          "get_strided", count,
          [&] {
            self_.get_strided(next, send_slot_, {0, stride}, receive_slot_, {0, 1}, count);
            self_.sync();
          },
          [&] { get_column(&work_, count, stride); });
    }
  }

  /// The subgroup has the lower half of the pids, but at least two. The others are idle.
  void compare_subgroup() {
    const lpf_pid_t member_count = std::min(std::max(self_.nprocs() / 2, 2U), self_.nprocs());
    const lpf::Group group = self_.split(self_.pid() < member_count ? 0 : self_.pid());
    const lpf_coll_t coll = create_coll(member_count);
    compare_in_place(
        "subgroup allreduce", 1, [&] { send_[0] = group.allreduce(send_[0], std::plus()); },
        [&] { sum_value(&work_, coll); });
    for (const std::size_t count : element_counts) {
      std::span range(send_.data(), count);
      compare_in_place(
          "subgroup allcombine", count, [&] { group.allcombine(range, std::plus()); },
          [&] { sum_array(&work_, coll, count); });
      const auto slot = self_.share(range);
      self_.sync();
      compare_in_place(
          "subgroup broadcast", count, [&] { group.broadcast(slot, 0); },
          [&] { broadcast_array(&work_, coll, count); });
    }
    lpf_collectives_destroy(coll);
  }

 private:
  [[nodiscard]] lpf_coll_t create_coll(lpf_pid_t member_count) const {
    lpf_coll_t coll;
    if (lpf_collectives_init_strided(self_.context(), self_.pid(), self_.nprocs(), 0, member_count,
                                     1, 1, sizeof(Word), max_count * sizeof(Word), &coll) != 0) {
      throw lpf::Error(lpf_last_error());
    }
    return coll;
  }

  template <typename Cpp, typename C>
  void compare(const std::string& operation, std::size_t count, Cpp cpp, C c) {
    std::iota(send_.begin(), send_.end(), self_.pid() + 1);
    const std::string name = fmt::format("{}, {}", operation, count);
    const Comparison comparison = compare_steps(self_, name, cpp, c);
    if (self_.pid() == 0) print_comparison(name, comparison, at_most(1.2));
  }

  /// For steps that replace the first `count` elements of send_.
  template <typename Cpp, typename C>
  void compare_in_place(const std::string& operation, std::size_t count, Cpp cpp, C c) {
    const auto run_step = [&](auto& step) {
      send_[0] = send_[count - 1] = self_.pid() + 1;
      step();
      return send_[0] + send_[count - 1];
    };
    compare(
        operation, count, [&] { return run_step(cpp); }, [&] { return run_step(c); });
  }

  /// For steps that write the first `count` elements of receive_.
  template <typename Cpp, typename C>
  void compare_copies(const std::string& operation, std::size_t count, Cpp cpp, C c) {
    const auto run_step = [&](auto& step) {
      step();
      const Word checksum = receive_[0] + receive_[count - 1];
      receive_[0] = receive_[count - 1] = 0;
      return checksum;
    };
    compare(
        operation, count, [&] { return run_step(cpp); }, [&] { return run_step(c); });
  }

  const lpf::Section& self_;
  std::vector<Word> send_, receive_;
  std::vector<Word*> cursors_;
  lpf::Shared<Word> send_slot_, receive_slot_;
  lpf::Allocated<Word> scratch_;
  Workspace work_;
};

}  // namespace
}  // namespace bench

int main() try {
  lpf::run([](lpf::Section& self) {
    if (self.pid() == 0)
      fmt::print("lpf.hpp / C by operation and element count, {} processes\n", self.nprocs());
    bench::Benchmark benchmark(self);
    benchmark.compare_queue();
    benchmark.compare_scans();
    benchmark.compare_alltoalls();
    benchmark.compare_strided_messages();
    benchmark.compare_subgroup();
  });
} catch (const std::exception& error) {
  fmt::print(stderr, "lpf-cpp-ratios: {}\n", error.what());
  return 1;
}
